"""What the report of a run says."""

from collections.abc import Iterator, Sequence

from ralph_check.completion.reading import OpenKind
from ralph_check.ledger.records import LAST_WORDS_SHOWN
from ralph_check.loop.runs.status import status_reason
from ralph_check.model.conclusion import reason_text
from ralph_check.model.drift import Drift, VerifySettingChanged
from ralph_check.model.evidence import discarded_note
from ralph_check.model.findings import Narrowed, Reworded
from ralph_check.reports.outlines.outline import TONES, Excerpt, Item, ReportOutline, Tone, lists
from ralph_check.reports.outlines.story_outline import (
    NEEDS_A_PERSON,
    answer_text,
    failure,
    grade_text,
    refusal_item,
    review_items,
    story_notes,
    story_outlines,
    with_titles,
)
from ralph_check.reports.texts.run_lines import history_line, iteration_report, local_time, subject_of, totals
from ralph_check.reports.texts.run_verdict import left_uncommitted_note, resume_advice
from ralph_check.summary.run_summary import RunSummary
from ralph_check.summary.story_summaries import StoryState
from ralph_check.system.text import counted, end_of
from ralph_check.vocabulary import Ending, Verdict


def _standing_drift(summary: RunSummary) -> Sequence[Drift]:
    if summary.reading:
        return summary.reading.drift
    return summary.status.iterations[-1].drift if summary.status.iterations else ()


def _for_a_person(summary: RunSummary) -> Iterator[Item]:
    status = summary.status
    if files := summary.discarded:
        # The note itself names five.
        all_of_them = [Excerpt("The files", "\n".join(files))] if len(files) > 5 else []
        yield Item(discarded_note(status.run.id, files), all_of_them)
    yield from review_items(summary.review, summary.stories)
    for story in summary.stories:
        if story.state is StoryState.REFUSED:
            yield refusal_item(story)
        elif story.state is StoryState.SKIPPED:
            yield failure(story, f"{story.ref} was skipped: ")
    yield from (Item(f"check by hand: {item.text}") for item in summary.open_work(for_a_person=True))
    reviewed = {item.change for item, _ in summary.review if isinstance(item, Reworded)}
    if any(isinstance(item, Narrowed) for item, _ in summary.review):
        reviewed.add(VerifySettingChanged())
    yield from (Item(f"changed since launch: {each.text}") for each in _standing_drift(summary) if each not in reviewed)
    if left := left_uncommitted_note(status, 20):
        yield Item(left)


def _why_it_stopped(summary: RunSummary) -> dict[str, Sequence[str | Item]]:
    status = summary.status
    denied = list(dict.fromkeys(each for entry in status.iterations for each in entry.denied))
    if status.ending is Ending.COMPLETE:
        return {"Denied to the agent": denied}
    failing = [story for story in summary.stories if story.state is StoryState.OPEN and story.why_not_done]
    return {
        "The agent's last words": [end_of(entry.last_words, LAST_WORDS_SHOWN) for entry in status.iterations[-1:]],
        "Denied to the agent": denied,
        "What went wrong last": [failure(story, f"{story.ref}: ") for story in failing],
    }


def _still_open(summary: RunSummary) -> list[str]:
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


def _facts(summary: RunSummary) -> Iterator[str]:
    status = summary.status
    if grade := status.run.shown.grade:
        lead = "Grade" if status.ending in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE) else "Grade so far"
        yield f"{lead}: {grade_text(grade)}"
    began = local_time(summary.span.started_at)
    yield f"Run {status.run.id} on {subject_of(status.run.terms)}, begun {began}: {totals(status, summary.span)}."
    if earlier := [story for story in summary.stories if story.state is StoryState.DONE_BEFORE]:
        lowest = min((story.grade for story in earlier if story.grade), key=lambda each: each.rank, default=None)
        graded = f", of which the lowest grade is {lowest}" if lowest else ""
        yield f"Done before this run began: {counted(len(earlier), 'story', 'stories')}{graded}."


def run_outline(summary: RunSummary) -> ReportOutline:
    """The report of a run."""
    status, log = summary.status, summary.status.run.evidence
    settled = {*_standing_drift(summary), *(each for past in summary.accepted for each in past.changes)}
    put_back = [each.text for each in summary.drift if each not in settled]
    accepted = [f"{local_time(each.at)}: {line}" for each in summary.accepted for line in each.lines]
    shown = [
        each for each in summary.stories if each.state is not StoryState.DONE_BEFORE or each.review or each.was_built
    ]
    outline = ReportOutline(
        verdict=status.verdict,
        tone=TONES[status.merge.merge] if status.ending else Tone.WARN,
        reason="; ".join(filter(None, [status_reason(status), resume_advice(status) if summary.is_latest else ""])),
        answer=answer_text(status.merge, bool(status.run.terms.evidence.reviewer)),
        facts=list(_facts(summary)),
        before_stories=lists({NEEDS_A_PERSON: list(_for_a_person(summary)), **_why_it_stopped(summary)}),
        story_notes=story_notes(status.merge, summary.stories),
        stories=story_outlines(shown, summary.review, summary.trees),
        after_stories=lists(
            {
                "Still open": _still_open(summary),
                "Commits": list(map(str, summary.commits)),
                "Accepted by a person": accepted,
                "Tests that changed while no agent was at work": log.owners_tests if log else (),
                "Changed during the run, and since put back or accepted": put_back,
                "The run before this one": [history_line(summary.previous)] if summary.previous else [],
            }
        ),
        points=summary.points,
        iterations=list(map(iteration_report, status.iterations)),
    )
    return with_titles(outline, summary.stories)
