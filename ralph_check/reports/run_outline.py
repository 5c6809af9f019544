"""What a run's report says, and in which order. The terminal, the page and markdown each lay this out."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from ralph_check.completion.reading import OpenKind
from ralph_check.ledger.records import LAST_WORDS_SHOWN
from ralph_check.loop.status import status_reason
from ralph_check.model.conclusion import reason_text
from ralph_check.model.drift import Drift, VerifySettingChanged
from ralph_check.model.evidence import discarded_note
from ralph_check.model.findings import Narrowed, Reworded
from ralph_check.model.grades import GRADE_MEANINGS
from ralph_check.model.merge import HOW_TO_GET_A_REVIEWER, MergeAnswer
from ralph_check.reports.run_lines import listed_line, local_time, subject_of, totals
from ralph_check.reports.run_verdict import resume_advice
from ralph_check.summary.run import Summary
from ralph_check.summary.stories import Effort, StoryState, StorySummary
from ralph_check.system.text import counted, duration, end_of, one_line, some_of
from ralph_check.vocabulary import Ending, Grade, Merge, ReadBy, Verdict


class Tone(StrEnum):
    """How a result is coloured."""

    GOOD = "good"
    WARN = "warn"
    BAD = "bad"
    PLAIN = "soft"


class Excerpt(NamedTuple):
    """Output or a patch, which is shown line by line."""

    title: str
    text: str
    is_diff: bool = False


class Item(NamedTuple):
    """One entry of a list, and the evidence that it opens on."""

    text: str
    excerpts: Sequence[Excerpt] = ()


Lists = dict[str, list[Item]]
"""Lists by their titles. None is empty."""


class StoryRow(NamedTuple):
    """A story in the table, and what it opens on."""

    label: str
    tone: Tone
    cells: dict[str, str]
    """By the name of their column."""
    details: Lists


class ReportOutline(NamedTuple):
    """A whole report, but for its chart."""

    verdict: str
    tone: Tone
    reason: str
    answer: str
    """To the question whether the work can be merged."""
    facts: list[str]
    first: Lists
    columns: list[str]
    rows: list[StoryRow]
    last: Lists


_READERS = {ReadBy.REVIEWER: "the reviewer", ReadBy.PERSON: "a person"}
_TONES = {Merge.NO: Tone.BAD, Merge.READ: Tone.WARN, Merge.YES: Tone.GOOD}
_SHORT_WORDS = 340
_COLUMNS = ("merge", "grade", "checks", "criteria", "attempts", "time", "cost", "commits", "files", "test files")
_NEEDS_A_PERSON = "Needs a person"


def _lists(texts: dict[str, Sequence[str | Item]]) -> Lists:
    items = {
        title: [Item(each) if isinstance(each, str) else each for each in listed if each]
        for title, listed in texts.items()
    }
    return {title: listed for title, listed in items.items() if listed}


def _excerpts(*excerpts: Excerpt) -> list[Excerpt]:
    return [each for each in excerpts if each.text.strip()]


def _failure(story: StorySummary, lead: str = "") -> Item:
    first, _, rest = story.why_not_done.partition("\n")
    return Item(f"{lead}{first}", _excerpts(Excerpt("The rest", rest)))


def _standing_drift(summary: Summary) -> Sequence[Drift]:
    if summary.reading:
        return summary.reading.drift
    return summary.status.iterations[-1].drift if summary.status.iterations else ()


def _for_a_person(summary: Summary) -> Iterator[Item]:
    refs, status = {story.id: story.ref for story in summary.stories}, summary.status
    if files := summary.discarded:
        yield Item(discarded_note(status.run.id, files), [Excerpt("The files", "\n".join(files))] if files[5:] else ())
    for item, diff in summary.review:
        evidence = _excerpts(Excerpt("The output", item.output), Excerpt("The change", diff, is_diff=True))
        yield Item(item.replace(story=refs.get(item.story, item.story)).line(2000), evidence)
    for story in summary.stories:
        if story.state is StoryState.REFUSED:
            yield _failure(story, f"{story.ref} is marked done, and was refused: ")
        elif story.state is StoryState.SKIPPED:
            yield _failure(story, f"{story.ref} was skipped: ")
    yield from (Item(f"check by hand: {item.text}") for item in summary.open_work(for_a_person=True))
    reviewed = {item.change for item, _ in summary.review if isinstance(item, Reworded)}
    if any(isinstance(item, Narrowed) for item, _ in summary.review):
        reviewed.add(VerifySettingChanged())
    yield from (Item(f"changed since launch: {each.text}") for each in _standing_drift(summary) if each not in reviewed)
    if status.run.checkpoint and (left := status.run.checkpoint.left_uncommitted):
        yield Item(f"left uncommitted, since you have changes there too: {some_of(left, 20)}")


def _why_it_stopped(summary: Summary) -> dict[str, Sequence[str | Item]]:
    status = summary.status
    denied = list(dict.fromkeys(each for entry in status.iterations for each in entry.denied))
    if status.ending is Ending.COMPLETE:
        return {"Denied to the agent": denied}
    failing = [story for story in summary.stories if story.state is StoryState.OPEN and story.why_not_done]
    return {
        "The agent's last words": [end_of(entry.last_words, LAST_WORDS_SHOWN) for entry in status.iterations[-1:]],
        "Denied to the agent": denied,
        "What went wrong last": [_failure(story, f"{story.ref}: ") for story in failing],
    }


def _still_open(summary: Summary) -> list[str]:
    """What the table of stories does not show."""
    in_the_table = {story.id for story in summary.stories if story.state in (StoryState.OPEN, StoryState.REFUSED)}
    texts = [
        item.text
        for item in summary.open_work(for_a_person=False)
        if item.kind is not OpenKind.STORY or item.id not in in_the_table
    ]
    if summary.reading and summary.reading.verdict is Verdict.COULD_NOT_RUN:
        texts.insert(0, reason_text(summary.reading.conclusion))
    return texts


def _answer(answer: MergeAnswer, has_reviewer: bool) -> str:
    if answer.merge is Merge.NO:
        return f"No: {answer.why}."
    if answer.merge is Merge.YES:
        readers = {each.story.read_by for each in answer.stories}
        who = " or ".join(name for reader, name in _READERS.items() if reader in readers)
        return f"Yes. No review item is open, and {who} has read each story against what was asked."
    if to_read := [each.name for each in answer.to_read]:
        text = f"Not before you have read {some_of(to_read, 3)}. Then say so with ralph-check accept STORY"
    else:
        text = f"Not before you have read it: {answer.why}"
    if answer.lacks_a_reviewer and not has_reviewer:
        text += f". Only the author has seen this work; {HOW_TO_GET_A_REVIEWER}"
    return f"{text}."


def _what_to_read(summary: Summary) -> Iterator[Item]:
    stories = {(each.answer.story.id, each.answer.story.title): each for each in summary.stories if each.answer}
    for answer in summary.status.merge.to_read:
        story = stories.get((answer.story.id, answer.story.title))
        label, criteria = (story.label, story.criteria) if story else (answer.name, ())
        asked = f". Asked: {'; '.join(criteria)}" if criteria and not answer.story.read_by else ""
        yield Item(f"{one_line(label, 120)}: {'; '.join(answer.reasons)}{asked}")


def _closing_words(summary: Summary) -> Iterator[Item]:
    """What an agent admits, it most often says at the end, and perhaps only the first time."""
    for story in sorted(summary.stories, key=lambda story: _standing(story)[0]):
        if words := list(dict.fromkeys(story.effort.closing_words)):
            last = story.effort.closing_words[-1]
            rest = [each for each in words if each != last or len(each) > _SHORT_WORDS]
            yield Item(
                f"{story.ref}: {end_of(last, _SHORT_WORDS)}", _excerpts(Excerpt("In each attempt", "\n".join(rest)))
            )


def _standing(story: StorySummary) -> tuple[int, Tone, str]:
    """A story's place in the table, its tone, and the text of its grade's cell."""
    if story.review:
        return 0, Tone.WARN, f"{story.grade}, review"
    if story.state in (StoryState.REFUSED, StoryState.SKIPPED):
        return 1, Tone.BAD, story.state
    if story.state is StoryState.OPEN:
        return (2, Tone.BAD, story.state) if story.effort.iterations else (9, Tone.PLAIN, story.state)
    grade = story.grade or Grade.MARKED
    text = f"{grade}, earlier run" if story.state is StoryState.DONE_BEFORE else grade
    return 3 + grade.rank, Tone.GOOD if grade in (Grade.TESTED, Grade.PROVEN) else Tone.WARN, text


def _count(number: int) -> str:
    return str(number) if number else ""


def _cells(story: StorySummary) -> dict[str, str]:
    evidence, effort, files = story.evidence, story.effort, story.files or ()
    untested = len(evidence.criteria_without_test) if evidence else 0
    tests = sum(file.is_test for file in files)
    return {
        "merge": story.merge,
        "grade": _standing(story)[2],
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
    untested = evidence.criteria_without_test if evidence else ()
    criteria = [f"{text} (no test)" if number in untested else text for number, text in enumerate(story.criteria, 1)]
    read = [f"{each.number}: {'met' if each.is_met else 'not met'}. {each.why}" for each in story.criteria_read]
    return _lists(
        {
            "Criteria": criteria,
            "The reviewer, on each criterion": read,
            "Checks that failed before it, and pass now": evidence.tests if evidence else (),
            "Checks written by": [facts.get("check written by", "")],
            "Not checked": [facts.get("not checked", "")],
            "Worked on in": [_effort_text(story.effort)],
            "Commits": list(map(str, story.effort.commits)),
            "Files": [f"{file.path} ({file.change})" for file in files if not file.is_test],
            "Test files": [f"{file.path} ({file.change})" for file in files if file.is_test],
        }
    )


def _rows(stories: Sequence[StorySummary]) -> list[StoryRow]:
    """Those that most need a look come first."""
    shown = [story for story in stories if story.state is not StoryState.DONE_BEFORE or story.review or story.was_built]
    return [
        StoryRow(one_line(story.label, 300), _standing(story)[1], _cells(story), _details(story))
        for story in sorted(shown, key=lambda story: _standing(story)[0])
    ]


def _facts(summary: Summary) -> Iterator[str]:
    status = summary.status
    if grade := status.run.shown.grade:
        lead = "Grade" if status.ending in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE) else "Grade so far"
        yield f"{lead}: {grade}, that of its lowest story. {GRADE_MEANINGS[grade]}"
    began = local_time(summary.span.started_at)
    yield f"Run {status.run.id} on {subject_of(status.run.terms)}, begun {began}: {totals(status, summary.span)}."
    if earlier := [story for story in summary.stories if story.state is StoryState.DONE_BEFORE]:
        lowest = min((story.grade for story in earlier if story.grade), key=lambda each: each.rank, default=None)
        graded = f", of which the lowest grade is {lowest}" if lowest else ""
        yield f"Done before it began: {counted(len(earlier), 'story', 'stories')}{graded}."


def run_outline(summary: Summary) -> ReportOutline:
    """The report of a run."""
    status, for_a_person, rows = summary.status, list(_for_a_person(summary)), _rows(summary.stories)
    answer = _answer(status.merge, bool(status.run.terms.evidence.reviewer))
    settled = {*_standing_drift(summary), *(each for past in summary.accepted for each in past.changes)}
    put_back = [each.text for each in summary.drift if each not in settled]
    accepted = [f"{local_time(each.at)}: {line}" for each in summary.accepted for line in each.lines]
    previous = [listed_line(summary.previous)] if summary.previous else []
    return ReportOutline(
        verdict=status.verdict,
        tone=_TONES[status.merge.merge] if status.ending else Tone.WARN,
        reason="; ".join(filter(None, [status_reason(status), resume_advice(status) if summary.is_latest else ""])),
        answer=f"Can I merge this? {answer}",
        facts=list(_facts(summary)),
        first=_lists(
            {
                _NEEDS_A_PERSON: for_a_person,
                **_why_it_stopped(summary),
                "To read, the most doubtful first": list(_what_to_read(summary)),
                "The agent's closing words": list(_closing_words(summary)),
            }
        ),
        columns=[column for column in _COLUMNS if any(row.cells[column] for row in rows)],
        rows=rows,
        last=_lists(
            {
                "Still open": _still_open(summary),
                "Commits": list(map(str, summary.commits)),
                "Accepted by a person": accepted,
                "Tests that changed while no agent was at work": status.run.evidence.owners_tests
                if status.run.evidence
                else (),
                "Changed during the run, and since put back or accepted": put_back,
                "The run before this one": previous,
            }
        ),
    )
