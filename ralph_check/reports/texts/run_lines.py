"""A run's status, its iterations and the history, a line at a time."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from ralph_check.completion.reading import counts_line
from ralph_check.ledger.in_hand import InHand
from ralph_check.ledger.records import Iteration, Terms
from ralph_check.loop.runs.status import Status
from ralph_check.model.opinions import Spending
from ralph_check.reports.terminal import aligned
from ralph_check.summary.history import HistoryEntry, Span
from ralph_check.system.text import counted, duration, one_line
from ralph_check.vocabulary import Grade, RunKind, StoryPhase

_PHASES = {
    StoryPhase.BASELINE: "running the verify commands",
    StoryPhase.CHECK: "having its check written",
    StoryPhase.BUILD: "being built",
    StoryPhase.BACKGROUND: "waiting on background work",
    StoryPhase.LIMIT: "waiting out a limit or an outage",
    StoryPhase.JUDGE: "being judged",
}


def _usage(tokens: int | None, cost: float | None) -> Iterator[str]:
    """What some calls have used, as far as that is known."""
    if tokens is not None:
        yield f"{tokens} tokens"
    if cost is not None:
        yield f"${cost:.4f}"


def reviewers_usage(spent: Spending) -> str:
    """The reviewer's calls, and what they have used."""
    return ", ".join([counted(spent.calls, "call"), *_usage(spent.tokens, spent.cost)])


def _result(entry: Iteration) -> str:
    """A story's outcome under the runner, and the check's verdict in a loop."""
    if entry.attempt is None:
        return entry.verdict
    subject = entry.subject
    if entry.attempt.writes_check:
        return f"{subject} has a failing check" if entry.attempt.passed else f"{subject} has no failing check"
    if not entry.attempt.passed:
        return f"{subject} failed"
    if entry.attempt.grade not in (None, Grade.MARKED):
        return f"{subject} passed ({entry.attempt.grade})"
    if not entry.verified:
        return f"{subject} passed (marked, not verified)"
    return f"{subject} passed"


def _iteration_parts(entry: Iteration) -> Iterator[str]:
    attempt = entry.attempt
    yield _result(entry)
    if attempt and attempt.score is not None:
        yield f"score {attempt.score:.0%}"
    if entry.counts.get("stories"):
        yield counts_line(entry.counts)
    if entry.refused:
        yield "promise refused"
    if entry.sent_back and not attempt:
        yield "sent back"
    if entry.waiting:
        yield "waiting on background tasks"
    if entry.denied:
        yield counted(len(entry.denied), "denied tool call")
    if attempt:
        yield from _usage(attempt.tokens, attempt.cost)
    if attempt and attempt.seconds is not None:
        yield duration(attempt.seconds)
    elif entry.tree:
        yield f"commit {entry.commit}"


def iteration_line(entry: Iteration) -> str:
    """One iteration on one line."""
    return one_line(f"iteration {entry.number}: {', '.join(_iteration_parts(entry))}", 300)


def iteration_report(entry: Iteration) -> str:
    """An iteration with its issues and drift, as the runner prints it."""
    issues = [f"  issue: {one_line(text, 400)}" for text in (entry.attempt.issues if entry.attempt else ())]
    drift = [f"  changed since launch: {one_line(each.text)}" for each in entry.drift[:5]]
    return "\n".join([iteration_line(entry), *issues, *drift])


def subject_of(terms: Terms) -> str:
    """The plan or the request that a run is on."""
    return one_line(terms.plan_path, 200) or one_line(terms.request, 60)


def _headline(status: Status) -> str:
    """What the run is on, and how far it has come."""
    run = status.run
    cap = f" of {status.max_iterations}" if status.max_iterations else ""
    noun = "loop" if run.kind is RunKind.LOOP else "run"
    where = f"at iteration {status.iteration}"
    if run.kind is RunKind.RUNNER and status.in_hand:
        # The runner counts an iteration once it is over.
        where = f"in iteration {status.iteration + 1}"
    return f"{noun} on {subject_of(run.terms)}: {status.state}, {where}{cap}"


def _in_hand_line(work: InHand) -> str:
    now = time.time()
    phase = f"{_PHASES[work.phase]} for {duration(max(0, now - work.phase_began_at))}"
    in_all = f", {duration(now - work.began_at)} in all" if work.phase_began_at - work.began_at >= 1 else ""
    return f"in hand: {work.label}: {phase}{in_all}"


def review_lines(status: Status, most: int) -> list[str]:
    """The worst review items, at least five of them."""
    review = status.run.shown.review
    lines = [f"review: {item.line(400)}" for item in review[: max(most, 5)]]
    if len(lines) < len(review):
        lines.append(f"review: and {len(review) - len(lines)} more (ralph-check report -v lists all)")
    return lines


def status_text(status: Status, most: int) -> str:
    """The headline, and the last `most` iterations."""
    lines = [_headline(status), f"last activity: {duration(status.idle_seconds)} ago"]
    lines += [iteration_line(entry) for entry in status.iterations[-most:]]
    lines += map(_in_hand_line, status.in_hand)
    return "\n".join(lines + review_lines(status, most))


def totals(status: Status, span: Span) -> str:
    """What a run and those that it resumed took, on one line."""
    parts = [counted(status.iteration, "iteration"), duration(span.seconds)]
    spent, reviewers = status.run.spent, status.run.reviewer_spent
    if status.run.checkpoint:
        parts += _usage(spent.tokens, spent.cost)
    if refused := sum(entry.refused for entry in status.iterations):
        parts.append(counted(refused, "refused promise"))
    if span.launches > 1:
        parts.append(counted(span.launches - 1, "resume"))
    if not reviewers.calls:
        return ", ".join(parts)
    return f"{', '.join(parts)}; the reviewer's share: {reviewers_usage(reviewers)}"


def local_time(seconds: float) -> str:
    """A moment, to the minute, in this machine's time zone."""
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")


def history_line(past: HistoryEntry) -> str:
    """An earlier run, and how to open it."""
    run = past.status.run
    review = f", with {counted(len(run.shown.review), 'review item')}" if run.shown.review else ""
    began = local_time(past.span.started_at)
    return f"{past.status.verdict}{review}, begun {began}; ralph-check report {run.id} opens it"


def _history_row(past: HistoryEntry) -> list[str]:
    status, run = past.status, past.status.run
    counts = next((entry.counts for entry in reversed(status.iterations) if entry.counts), {})
    return [
        one_line(run.id, 40),
        local_time(past.span.started_at),
        status.verdict,
        run.shown.grade or "",
        f"{counts.get('stories_done', 0)}/{counts['stories']}" if counts.get("stories") else "",
        str(len(run.shown.review) or ""),
        str(status.iteration),
        duration(past.span.seconds),
        subject_of(run.terms),
    ]


def history_text(runs: Sequence[HistoryEntry]) -> str:
    """A table with a line for each run."""
    heading = ["run", "began", "result", "grade", "stories", "review", "iterations", "time", "on"]
    return "\n".join(aligned([heading, *map(_history_row, runs)]))
