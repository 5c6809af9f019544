"""What the report of a run and that of a branch both say of their stories."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ralph_check.model.findings import EarlierTestBroken, FailureHidden, ReviewItem
from ralph_check.model.grades import GRADE_MEANINGS
from ralph_check.model.merge import HOW_TO_GET_A_REVIEWER, MergeAnswer
from ralph_check.plans.model import REQUEST
from ralph_check.plans.story_names import MADE_UP_ID, is_made_up
from ralph_check.reports.outlines.outline import (
    WHAT_WAS_ASKED,
    CriterionRow,
    Excerpt,
    Item,
    Lists,
    ReportOutline,
    StoryOutline,
    Tone,
    excerpts,
    lists,
)
from ralph_check.summary.changes import KeptTrees, ReviewWithDiff
from ralph_check.summary.story_summaries import Effort, StoryState, StorySummary
from ralph_check.system.text import duration, end_of, one_line, some_of
from ralph_check.vocabulary import Grade, Merge, ReadBy

NEEDS_A_PERSON = "Needs a person"
_READERS = {ReadBy.REVIEWER: "the reviewer", ReadBy.PERSON: "a person"}
_SHORT_WORDS = 340
_LONGEST_TITLE_IN_A_COMMAND = 200


def answer_text(answer: MergeAnswer, has_reviewer: bool) -> str:
    """The question whether the work can be merged, and its answer."""
    if answer.merge is Merge.NO:
        text = f"No: {answer.why}"
    elif answer.merge is Merge.YES:
        readers = {each.story.read_by for each in answer.stories}
        who = " or ".join(name for reader, name in _READERS.items() if reader in readers)
        text = f"Yes. No review item is open, and {who} has read each story against what was asked"
    elif to_read := [each.name for each in answer.to_read]:
        text = f"Not before you have read {some_of(to_read, 3)}. Then say so with ralph-check accept STORY"
    else:
        text = f"Not before you have read it: {answer.why}"
    if answer.merge is Merge.READ and answer.lacks_a_reviewer and not has_reviewer:
        text += f". Only the author has seen this work; {HOW_TO_GET_A_REVIEWER}"
    return f"Can I merge this? {text}."


def failure(story: StorySummary, lead: str = "") -> Item:
    """Why a story is not done."""
    first, _, rest = story.why_not_done.partition("\n")
    return Item(f"{lead}{first}", excerpts(Excerpt("The rest", rest, is_output=True)), story.id)


def refusal_item(story: StorySummary) -> Item:
    """Why a story's mark was not accepted."""
    return failure(story, f"{story.ref} is marked done, and was refused: ")


def grade_text(grade: Grade) -> str:
    """The grade of a run or a branch, and what it means."""
    return f"{grade}, the lowest of any story. {GRADE_MEANINGS[grade]}"


def _evidence_for(item: ReviewItem, diff: str, story: StorySummary | None) -> list[Excerpt]:
    """Whether a test was rightly changed is told from what the plan asked for, and seldom from its output."""
    asked = ""
    if story and isinstance(item, EarlierTestBroken | FailureHidden):
        asked = "\n".join(filter(None, [story.title, story.description, *(f"- {each}" for each in story.criteria)]))
    return excerpts(
        Excerpt("The change", diff, is_diff=True),
        Excerpt(WHAT_WAS_ASKED, asked),
        Excerpt("The output", item.output, is_output=True),
    )


def review_items(review: Sequence[ReviewWithDiff], stories: Sequence[StorySummary]) -> Iterator[Item]:
    """Each review item, after the name of its story."""
    by_id = {story.id: story for story in stories}
    for item, diff in review:
        story = by_id.get(item.story)
        text = item.replace(story=story.ref if story else item.story).line(2000)
        yield Item(text, _evidence_for(item, diff, story), item.story)


def _what_to_read(answer: MergeAnswer, stories: Sequence[StorySummary]) -> Iterator[Item]:
    by_title = {(each.answer.story.id, each.answer.story.title): each for each in stories if each.answer}
    for each in answer.to_read:
        story = by_title.get((each.story.id, each.story.title))
        label, criteria = (story.label, story.criteria) if story else (each.name, ())
        asked = f". Asked: {'; '.join(criteria)}" if criteria and not each.story.read_by else ""
        yield Item(f"{one_line(label, 120)}: {'; '.join(each.reasons)}{asked}")


def _closing_words(stories: Sequence[StorySummary]) -> Iterator[Item]:
    """What an agent admits, it most often says at the end, and perhaps only the first time."""
    for story in sorted(stories, key=lambda story: _grade_cell(story).place):
        if words := list(dict.fromkeys(story.effort.closing_words)):
            last = story.effort.closing_words[-1]
            rest = [each for each in words if each != last or len(each) > _SHORT_WORDS]
            in_full = excerpts(Excerpt("In each attempt", "\n".join(rest)))
            yield Item(f"{story.ref}: {end_of(last, _SHORT_WORDS)}", in_full)


def story_notes(answer: MergeAnswer, stories: Sequence[StorySummary], with_closing_words: bool = True) -> Lists:
    """What to read each story for, and what its agent said."""
    return lists(
        {
            "To read, the most doubtful first": list(_what_to_read(answer, stories)),
            "The agent's closing words": list(_closing_words(stories)) if with_closing_words else (),
        }
    )


def _is_untouched(story: StorySummary) -> bool:
    return story.state is StoryState.OPEN and not story.effort.iterations and not story.changes


class _GradeCell(NamedTuple):
    """How a story's grade is shown, and where that puts its row in the table."""

    place: int
    tone: Tone
    text: str


def _grade_cell(story: StorySummary) -> _GradeCell:
    if story.review and story.state is not StoryState.OPEN:
        return _GradeCell(0, Tone.WARN, f"{story.grade}, review")
    if story.state in (StoryState.REFUSED, StoryState.SKIPPED):
        return _GradeCell(1, Tone.BAD, story.state)
    if _is_untouched(story):
        return _GradeCell(9, Tone.PLAIN, story.state)
    if story.state is StoryState.OPEN:
        return _GradeCell(2, Tone.BAD, story.state)
    grade = story.grade or Grade.MARKED
    text = f"{grade}, earlier run" if story.state is StoryState.DONE_BEFORE else grade
    return _GradeCell(3 + grade.rank, Tone.GOOD if grade in (Grade.TESTED, Grade.PROVEN) else Tone.WARN, text)


def _urgency(story: StorySummary) -> tuple[int, ...]:
    if _is_untouched(story):
        return (2,)
    if story.merge is Merge.YES:
        return (1,)
    doubts = story.answer.doubts if story.answer else ()
    return 0, doubts[0] if doubts else 0, -len(doubts)


def _count(number: int) -> str:
    return str(number) if number else ""


def _cells(story: StorySummary) -> dict[str, str]:
    evidence, effort, files = story.evidence, story.effort, story.files or ()
    untested = len(evidence.criteria_without_test) if evidence else 0
    tests = sum(file.is_test for file in files)
    return {
        "merge": story.merge,
        "grade": _grade_cell(story).text,
        "checks": _count(len(evidence.tests) if evidence else 0),
        "criteria": _count(len(story.criteria)) + (f" ({untested} untested)" if untested else ""),
        "attempts": _count(len(effort.iterations)) + (" (shared)" if effort.is_shared else ""),
        "time": duration(effort.seconds) if effort.iterations else "",
        "cost": "" if effort.cost is None else f"${effort.cost:.2f}",
        "commits": _count(len(effort.commits)),
        "files": _count(len(files) - tests),
        "test files": _count(tests),
    }


def _effort_text(effort: Effort) -> str:
    if not effort.iterations:
        return ""
    numbers = some_of(list(map(str, effort.iterations)), 12)
    text = f"{'iteration' if len(effort.iterations) == 1 else 'iterations'} {numbers}"
    if effort.tokens is not None:
        text += f"; {effort.tokens} tokens"
    return f"{text}; shared with the stories that were marked at the same time" if effort.is_shared else text


def _details(story: StorySummary) -> Lists:
    evidence, files = story.evidence, story.files or ()
    facts = evidence.facts() if evidence else {}
    return lists(
        {
            "Checks that failed before it, and pass now": evidence.tests if evidence else (),
            "Checks written by": [facts.get("check written by", "")],
            "Flaky tests, which passed only on a retry": evidence.flaky if evidence else (),
            "Not checked": [facts.get("not checked", "")],
            "Judged together with": story.together_with,
            "Worked on in": [_effort_text(story.effort)],
            "Commits": list(map(str, story.effort.commits)),
            "Files": [f"{file.path} ({file.change})" for file in files if not file.is_test],
            "Test files": [f"{file.path} ({file.change})" for file in files if file.is_test],
        }
    )


def _criteria(story: StorySummary) -> list[CriterionRow]:
    read, evidence = {each.number: each for each in story.criteria_read}, story.evidence
    # The reviewer takes the text of a story that has no criteria for its one criterion.
    texts = ["What the story says"] if read and not story.criteria else story.criteria
    return [
        CriterionRow(
            text,
            read.get(number),
            tests=evidence.tests_by_criterion.get(str(number), ()) if evidence else (),
            lacks_a_test=evidence is not None and number in evidence.criteria_without_test,
        )
        for number, text in enumerate(texts, 1)
    ]


def _commands(story: StorySummary, has_unique_title: bool) -> dict[str, str]:
    if story.state in (StoryState.OPEN, StoryState.SKIPPED):
        return {}
    is_typable = has_unique_title and len(story.title) <= _LONGEST_TITLE_IN_A_COMMAND and story.title[:1].isalnum()
    name = shlex.quote(story.title if is_made_up(story.id) and is_typable else story.id)
    commands = {}
    if not (story.evidence and story.evidence.read_by is ReadBy.PERSON and not story.review):
        commands["Accept it"] = f"ralph-check accept {name}"
    if story.id != REQUEST.id:
        commands["Send it back"] = f"ralph-check redo {name} --note 'what is wrong'"
    return commands


def story_outlines(
    stories: Sequence[StorySummary], review: Sequence[ReviewWithDiff], trees: KeptTrees
) -> list[StoryOutline]:
    """In the order of the table, where those that most need a look come first."""
    titles, diffs = Counter(story.title.lower() for story in stories), dict(review)
    outlines = []
    for story in sorted(stories, key=lambda story: _grade_cell(story).place):
        # One that has a line is shown there, in the story's own diff.
        items = [
            Item(each.text, [] if each.line_number else _evidence_for(each, diffs.get(each, ""), story))
            for each in story.review
        ]
        if story.why_not_done:
            items.insert(0, failure(story))
        outline = StoryOutline(
            id=story.id,
            label=one_line(story.label, 300),
            merge=story.merge,
            tone=_grade_cell(story).tone,
            cells=_cells(story),
            urgency=_urgency(story),
            reasons=story.answer.reasons if story.answer else [f"it is {story.state}"],
            description=story.description,
            criteria=_criteria(story),
            items=items,
            findings=story.review,
            closing_words=list(dict.fromkeys(story.effort.closing_words)),
            details=_details(story),
            commands=_commands(story, titles[story.title.lower()] == 1),
            changes=tuple(story.changes),
            patches=partial(trees.patches, story.changes),
        )
        outlines.append(outline)
    return outlines


def title_replacer(stories: Sequence[StorySummary]) -> Callable[[str], str]:
    """A function that puts a task's title in the place of an id that we made up for it."""
    titles = {story.id: story.title for story in stories if is_made_up(story.id) and story.title}

    def title_of(found: re.Match[str]) -> str:
        if found[1] not in titles:
            return found[0]
        is_followed_by_it = found[2] and found.string.startswith(titles[found[1]][:20], found.end())
        return "" if is_followed_by_it else f'"{one_line(titles[found[1]], 80)}"{found[2]}'

    return partial(re.compile(rf"(?<![\w-])({MADE_UP_ID})(?![\w-])( ?)").sub, title_of) if titles else str


def with_titles(outline: ReportOutline, stories: Sequence[StorySummary]) -> ReportOutline:
    """A report that has none of those ids."""
    titled = title_replacer(stories)

    def items(given: Sequence[Item]) -> list[Item]:
        return [item._replace(text=titled(item.text)) for item in given]

    def each_list(given: Lists) -> Lists:
        return {title: items(listed) for title, listed in given.items()}

    return outline._replace(
        reason=titled(outline.reason),
        facts=list(map(titled, outline.facts)),
        before_stories=each_list(outline.before_stories),
        story_notes=each_list(outline.story_notes),
        stories=[each._replace(items=items(each.items), details=each_list(each.details)) for each in outline.stories],
        after_stories=each_list(outline.after_stories),
        iterations=list(map(titled, outline.iterations)),
    )
