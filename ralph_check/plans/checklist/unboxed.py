"""Which of a plan's headings, list items and table rows are tasks, although they have no box.

In a plan that has boxes, only what plainly is work counts. In one that has none, so does all that may be.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from ralph_check.plans.checklist.entries import Entry, Form, heading_entry, item_entries, table_entries
from ralph_check.plans.checklist.ids import first_number
from ralph_check.plans.checklist.markdown import Heading, Outline
from ralph_check.plans.checklist.sections import Section, asks_for_work, says_nothing_is_left, section_of
from ralph_check.plans.checklist.statuses import TaskState

_LISTINGS = (Section.REMAINING, Section.TASKS, Section.COMPLETED)
_ASIDES = (Section.SURVEY, Section.NOTES)
# As in "**Spec:** core.md" and "Note: it is slow", which say something about a task.
_FIELD = re.compile(
    r"(?i)[\W_]*(specs?|files?|notes?|see|why|goal|priority|depend\w+( on)?|estimate|effort|status|owner|tests?"
    r"|problem|solution|impact|result|completed|location|root cause)[*_]*:"
)
_INTRODUCES_DETAIL = re.compile(r"(?i)criteria|acceptance|success|deliverable|verif|done when|exit|expected|test")
_PLAINLY_OPEN = re.compile(r"(?i)[⬜☐🔲□◻▢⏳🚧]|to[ _-]?do|wip|in progress|not started")
_SAYS_WHAT_REMAINS = re.compile(r"(?i)[\W_]*(remaining|still to do|to ?do|left to do|outstanding)( \w+)?[\W_]*")


class Task(NamedTuple):
    """An entry that is a task. A `record` tells of work that is done, and is no story of a plan with boxes."""

    entry: Entry
    state: TaskState
    is_record: bool = False
    is_by_form_alone: bool = False
    """Nothing says that it is open but that it is one of a series."""


class _Place(NamedTuple):
    """What the headings above something say of it."""

    section: Section | None = None
    is_in_task: bool = False


def _is_crossed(entry: Entry) -> bool:
    return [status.words for status in entry.statuses] == ["❌"]


def _is_plainly_open(entry: Entry) -> bool:
    """In a task's detail, words such as "missing" describe the fault that it mends. These cannot."""
    is_plain = entry.is_box or any(_PLAINLY_OPEN.match(status.words) for status in entry.statuses)
    return is_plain and entry.state is not TaskState.DONE


class TaskFinder:
    """Goes through an outline once."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._has_boxes = outline, bool(outline.boxes)
        self.headings = {heading: heading_entry(heading) for heading in outline.headings}
        self._all_items = {heading: list(item_entries(heading)) for heading in outline.headings}
        self._boxed = {heading for box in outline.boxes for heading in box.heading.upwards()}
        self._containers = {outline.headings[0], outline.title}
        self._sections = {heading: self._section_of(heading) for heading in outline.headings}
        marked = [each for each in outline.headings if each not in self._containers and self._is_marked(each)]
        self._marked_forms = {self._form(each) for each in marked}
        self._series = {(each.parent, self._form(each)) for each in marked}

    def _form(self, heading: Heading) -> str | None:
        label = self.headings[heading].label
        return label.form if label else None

    def _is_marked(self, heading: Heading) -> bool:
        """Whether it is a task's heading that has boxes or a status."""
        if section_of(heading.text) in _LISTINGS or self._sections[heading]:
            return False
        return heading in self._boxed or self.headings[heading].state is not None

    def _section_of(self, heading: Heading) -> Section | None:
        entry = self.headings[heading]
        # The status may be all that a section's heading has, as in "✅ Completed".
        section = section_of(heading.text) or section_of(entry.title)
        is_marked_task = entry.state and (entry.label or (section is Section.NOTES and not self._has_boxes))
        if section in _ASIDES and (entry.state is TaskState.OPEN or is_marked_task):
            return None
        if section is Section.SURVEY and self._has_boxes:
            # It was written before the boxes were ticked, and nobody keeps it up.
            return Section.NOTES
        return None if section is Section.TASKS and heading in self._boxed else section

    def _is_task(self, heading: Heading, place: _Place) -> bool:
        entry, form = self.headings[heading], self._form(heading)
        if heading in self._containers or self._sections[heading]:
            return False
        if place.section is Section.NOTES:
            return bool(entry.state and (form or not self._has_boxes))
        if entry.state or (form and (form in self._marked_forms or not self._has_boxes)):
            return True
        if place.section in _LISTINGS and not place.is_in_task:
            return True
        is_one_of_a_series = (heading.parent, form) in self._series and place.section is not Section.SURVEY
        if form == "":
            return is_one_of_a_series or not (self._has_boxes or place.is_in_task or place.section)
        return is_one_of_a_series and (not self._has_boxes or asks_for_work(entry.title))

    def _is_sequel(self, heading: Heading) -> bool:
        """Phase 5 is no part of phase 4, even if its heading lies under that one's, so it is not done with it."""
        own, *above = (self.headings[each].label for each in heading.upwards())
        if own is None or not own.form:
            return False
        whole = next((each for each in above if each and each.form == own.form), None)
        return whole is not None and first_number(own.id) > first_number(whole.id)

    def _task(self, entry: Entry, place: _Place) -> Task:
        state = entry.state or (TaskState.DONE if place.section is Section.COMPLETED else TaskState.OPEN)
        if place.section is Section.COMPLETED and not place.is_in_task and entry.statuses[1:]:
            # As in "Hardening (partial) ✅", whose rest is listed elsewhere.
            state = entry.statuses[-1].state
        is_labelled_heading = entry.form is Form.HEADING and entry.label is not None
        is_marked_in_place = entry.state and (place.section is Section.REMAINING or entry.is_box or is_labelled_heading)
        return Task(
            entry,
            state,
            is_record=self._has_boxes and state in (TaskState.DONE, TaskState.RETIRED) and not is_marked_in_place,
            is_by_form_alone=not entry.state and place.section not in (Section.REMAINING, Section.COMPLETED),
        )

    def _rows(self, heading: Heading, place: _Place, is_listing: bool) -> Iterator[Entry]:
        for rows in filter(None, table_entries(heading)):
            with_state = [row for row in rows if row.state]
            is_of_work = rows[0].is_in_table_of_work and place.section is not Section.NOTES
            if is_listing or any(row.is_box for row in rows):
                yield from rows
            elif self._has_boxes:
                yield from with_state if is_of_work else ()
            elif with_state and (is_of_work or (place.section not in _ASIDES and 2 * len(with_state) >= len(rows))):
                yield from rows

    def _list(self, items: Sequence[Entry], place: _Place, is_listing: bool) -> Sequence[Entry]:
        """The tasks of one list, of whose items none stands for a box."""
        if is_listing:
            return [each for each in items if not says_nothing_is_left(each.title)]
        if place.section is Section.NOTES or (place.is_in_task and _INTRODUCES_DETAIL.search(items[0].lead_in[:60])):
            return []
        with_state = [each for each in items if each.state]
        if self._has_boxes:
            # Beside boxes, a cross or the word "skipped" mostly reports on a check.
            return [each for each in with_state if each.state is not TaskState.BLOCKED and not _is_crossed(each)]
        if place.section is Section.SURVEY:
            return with_state
        labelled = [each for each in items if each.label and each.label.form]
        orders = [each for each in items if asks_for_work(each.title) and not place.is_in_task]
        return items if with_state or 2 * max(len(labelled), len(orders)) >= len(items) else []

    def _items(self, heading: Heading, place: _Place, is_listing: bool) -> Iterator[Entry]:
        entries = [each for each in self._all_items[heading] if each.is_box or not each.is_nested]
        yield from (each for each in entries if each.is_box)
        items = (each for each in entries if not each.is_box and not _FIELD.match(each.title))
        for lead_in, alike in groupby(items, key=lambda each: each.lead_in):
            is_what_remains = place.section is not Section.NOTES and _SAYS_WHAT_REMAINS.fullmatch(lead_in)
            yield from self._list(list(alike), place, is_listing or bool(is_what_remains))

    def _in_body(self, heading: Heading, place: _Place, is_task: bool) -> list[Task]:
        """The tasks among a heading's own lines. Those of a task with a status of its own are its detail."""
        is_listing = place.section in _LISTINGS and not place.is_in_task
        if heading in self._boxed and self._sections[heading] is not Section.REMAINING:
            is_listing = is_listing and place.section is Section.COMPLETED
        entries = [*self._rows(heading, place, is_listing), *self._items(heading, place, is_listing)]
        remaining = {each for each in entries if _SAYS_WHAT_REMAINS.fullmatch(each.lead_in)}
        if is_task and self.headings[heading].state:
            own = set(self.headings[heading].statuses)
            others = (each for each in entries if own.isdisjoint(each.statuses))
            entries = [each for each in others if each in remaining or _is_plainly_open(each)]
        return [self._task(each, _Place(Section.REMAINING) if each in remaining else place) for each in entries]

    def _tasks_under(self, heading: Heading, above: _Place) -> list[Task]:
        if above.is_in_task and self._is_sequel(heading):
            above = _Place()
        entry, is_task, place = self.headings[heading], self._is_task(heading, above), above
        section = self._sections[heading]
        if is_task:
            is_done = entry.state in (TaskState.DONE, TaskState.RETIRED)
            place = _Place(Section.COMPLETED if is_done else above.section, is_in_task=True)
        elif section is Section.TASKS and above.section in _LISTINGS:
            # "High priority" may stand under "Completed".
            place = _Place(above.section)
        elif section and not (section in _ASIDES and heading in self._containers):
            place = _Place(section, above.is_in_task and section in _ASIDES)
        tasks = self._in_body(heading, place, is_task)
        for child in heading.children:
            tasks += self._tasks_under(child, place)
        if heading in self._boxed:
            return tasks
        is_still_open = entry.state in (TaskState.OPEN, TaskState.BLOCKED) and all(
            each.state is TaskState.DONE for each in tasks
        )
        if is_task and (not tasks or is_still_open or entry.state is TaskState.DONE):
            return [*tasks, self._task(entry, above)]
        if section is Section.REMAINING and not tasks and not says_nothing_is_left(self._prose(heading)):
            return [self._task(entry, place)]
        return tasks

    @staticmethod
    def _prose(heading: Heading) -> str:
        return next((line.text for line in heading.body if "|" not in line.text), "")

    def tasks(self) -> list[Task]:
        """In the file's order."""
        return sorted(self._tasks_under(self._outline.headings[0], _Place()), key=lambda task: task.entry.line)

    def marked_done(self) -> list[Entry]:
        """Every heading and item that says it is done. One that is no task may have been one while it was open."""
        entries = chain(self.headings.values(), *self._all_items.values())
        return [each for each in entries if each.state is TaskState.DONE]
