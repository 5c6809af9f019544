"""A plan often has one task twice: as a box or a heading, and in a summary table or a section of details."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ralph_check.plans.checklist.entries import Entry, Form
from ralph_check.plans.checklist.markdown import Box, Heading, Outline
from ralph_check.plans.checklist.sections import Label, label_of
from ralph_check.plans.checklist.unboxed import Task
from ralph_check.plans.known_tasks import words_of

_MOST_ALIKE = 20


class _Mention(NamedTuple):
    """A place where a task is named. `within` is the label of the nearest heading above that has one."""

    thing: Box | Entry
    id: str
    form: str
    words: tuple[str, ...]
    within: str

    def is_same_as(self, other: "_Mention") -> bool:
        """Every phase may have a task 1, or one that is called "Write tests"."""
        if self.thing is other.thing or (self.within and other.within and self.within != other.within):
            return False
        if not self.id or not other.id:
            return self.words == other.words
        is_of_one_series = self.form == other.form or not (self.form and other.form)
        has_same_title = self.words[:2] == other.words[:2] or (
            self.form == other.form != "" and not (self.words and other.words)
        )
        return self.id == other.id and is_of_one_series and has_same_title


class _Index:
    def __init__(self, mentions: Iterable[_Mention]) -> None:
        self._by_key: dict[object, list[_Mention]] = defaultdict(list)
        for mention in mentions:
            for key in filter(None, (mention.id, mention.words)):
                self._by_key[key].append(mention)

    def duplicate_of(self, mention: _Mention) -> Box | Entry | None:
        """The one thing that is the same task, if there is only one."""
        near = [each for key in (mention.id, mention.words) for each in self._by_key.get(key, ())[:_MOST_ALIKE]]
        duplicates = {each.thing for each in near if each.is_same_as(mention)}
        return duplicates.pop() if len(duplicates) == 1 else None


class Duplicates:
    """`tasks` are those that are left. `rows` has the rows that repeat each box or entry, whose status they share."""

    def __init__(self, outline: Outline, headings: Mapping[Heading, Entry], tasks: Sequence[Task]) -> None:
        self.rows: dict[Box | Entry, list[Entry]] = defaultdict(list)
        self.tasks, self._headings = list(tasks), headings
        if not tasks:
            return
        self._boxes = [self._mention(box, box.text, label_of(box.text), box.heading) for box in outline.boxes]
        marked: list[Box | Entry] = [*outline.boxes, *(task.entry for task in tasks if task.entry.state)]
        groups = {each for thing in marked for each in thing.heading.upwards()}
        self._groups = [self._of_entry(headings[each]) for each in groups]
        self._drop_repeated_rows()
        self._drop_descriptions()
        self._drop_recaps()

    def _mention(self, thing: Box | Entry, title: str, label: Label | None, above: Heading | None) -> _Mention:
        labels = (self._headings[each].label for each in (above.upwards() if above else ()))
        within = next((f"{each.form} {each.id}" for each in labels if each), "")
        if label is None:
            return _Mention(thing, "", "", words_of(title), within)
        return _Mention(thing, label.id.lower().lstrip("0") or "0", label.form, words_of(label.rest), within)

    def _of_entry(self, entry: Entry) -> _Mention:
        above = entry.heading.parent if entry.form is Form.HEADING else entry.heading
        return self._mention(entry, entry.title, entry.label, above)

    def _drop(self, entries: set[Entry]) -> None:
        self.tasks = [task for task in self.tasks if task.entry not in entries]

    def _drop_repeated_rows(self) -> None:
        """Where boxes or headings have statuses of their own, those decide."""
        with_status = [task.entry for task in self.tasks if task.entry.form is not Form.ROW and task.entry.state]
        holders, groups = _Index([*self._boxes, *map(self._of_entry, with_status)]), _Index(self._groups)
        repeated = set()
        for row in (task.entry for task in self.tasks if task.entry.form is Form.ROW):
            mention = self._of_entry(row)
            if task := holders.duplicate_of(mention):
                self.rows[task].append(row)
                repeated.add(row)
            elif (group := groups.duplicate_of(mention)) and group.heading not in row.heading.upwards():
                repeated.add(row)
        self._drop(repeated)

    def _drop_descriptions(self) -> None:
        """A labelled heading with no status only describes the task of that label which has one."""
        stated = [self._of_entry(task.entry) for task in self.tasks if not task.is_by_form_alone]
        labelled = _Index(each for each in (*self._boxes, *stated, *self._groups) if each.id and each.form)
        rows = _Index(each for each in stated if isinstance(each.thing, Entry) and each.thing.form is Form.ROW)
        described = set()
        for entry in (task.entry for task in self.tasks if task.is_by_form_alone):
            above = (rows.duplicate_of(self._of_entry(self._headings[each])) for each in entry.heading.upwards())
            row = next(filter(None, above), None)
            if isinstance(row, Entry):
                row.detail += [entry.title, *entry.detail]
            if row or (entry.form is Form.HEADING and entry.label and labelled.duplicate_of(self._of_entry(entry))):
                described.add(entry)
        self._drop(described)

    def _drop_recaps(self) -> None:
        """A list that repeats boxes word for word sums them up, and is seldom kept up."""
        texts = {words_of(each.thing.text) for each in self._boxes if isinstance(each.thing, Box)}
        items = [task.entry for task in self.tasks if task.entry.form is Form.ITEM and task.entry.statuses]
        repeats = Counter((each.heading, each.lead_in) for each in items if words_of(each.title) in texts)
        self._drop({each for each in items if repeats[each.heading, each.lead_in] > 1 and not each.is_box})
