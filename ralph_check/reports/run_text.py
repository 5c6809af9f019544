"""A run's status, iterations and report, for a terminal."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter

from ralph_check.ledger.records import Iteration
from ralph_check.loop.status import Status
from ralph_check.loop.summary import Highlight, Point, Summary
from ralph_check.reports.sentences.evidence import review_line, story_lines
from ralph_check.reports.sentences.runs import counts_line, reason_text
from ralph_check.reports.sentences.status import status_reason
from ralph_check.system.text import counted, duration, one_line
from ralph_check.vocabulary import Ending, Grade, RunKind, Verdict

_BARS = "_\u2581\u2582\u2583\u2584\u2585\u2586\u2587\u2588"
_CHART_WIDTH = 50
_LABEL_WIDTH = 10
_HIGHLIGHT_SIGNS = {Highlight.REFUSED: "!", Highlight.STALLED: "=", Highlight.RESUMED: "|"}
_LISTED = 10


def _usage(tokens: int | None, cost: float | None) -> Iterator[str]:
    if tokens is not None:
        yield f"{tokens} tokens"
    if cost is not None:
        yield f"${cost:.4f}"


def _result(entry: Iteration) -> str:
    """A story's outcome under the runner, and the check's verdict in a loop."""
    if entry.attempt is None:
        return entry.verdict
    subject = entry.attempt.story or "request"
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
    drift = [f"  changed since launch: {one_line(text)}" for text in entry.drift[:5]]
    return "\n".join([iteration_line(entry), *issues, *drift])


def headline(status: Status) -> str:
    """What the run is on, and how far it has come."""
    run = status.run
    cap = f" of {status.max_iterations}" if status.max_iterations else ""
    subject = run.terms.plan_path or one_line(run.terms.request, 60)
    noun = "loop" if run.kind is RunKind.LOOP else "run"
    return f"{noun} on {subject}: {status.state}, at iteration {status.iteration}{cap}"


def review_lines(status: Status, most: int) -> list[str]:
    """The worst review items, at least five of them."""
    review = status.run.shown.review
    lines = [f"review: {review_line(item, 400)}" for item in review[: max(most, 5)]]
    if len(lines) < len(review):
        lines.append(f"review: and {len(review) - len(lines)} more (ralph-check report -v lists all)")
    return lines


def status_text(status: Status, most: int = 5) -> str:
    """The headline, and the last `most` iterations."""
    lines = [headline(status), f"last activity: {duration(status.idle_seconds)} ago"]
    lines += [iteration_line(entry) for entry in status.iterations[-most:]]
    return "\n".join(lines + review_lines(status, most))


def totals(summary: Summary) -> str:
    """What a run and its predecessors took, on one line."""
    parts = [counted(summary.status.iteration, "iteration"), duration(summary.seconds)]
    if spent := summary.status.run.checkpoint:
        parts += _usage(spent.tokens, spent.cost)
    if refused := sum(Highlight.REFUSED in point.highlights for point in summary.points):
        parts.append(counted(refused, "refused promise"))
    if summary.launches > 1:
        parts.append(counted(summary.launches - 1, "resume"))
    return ", ".join(parts)


def _row(name: str, cells: str, legend: str) -> str:
    return f"  {name:<{_LABEL_WIDTH}}{cells}  {legend}"


def _bars(name: str, values: Sequence[float], top: float, legend: str) -> str:
    return _row(name, "".join(_BARS[max(0, math.ceil(8 * value / top))] for value in values), legend)


def _chart(points: Sequence[Point]) -> Iterator[str]:
    size = math.ceil(len(points) / _CHART_WIDTH)
    columns = [points[start : start + size] for start in range(0, len(points), size)]
    yield f"work after each iteration, {points[0].number} to {points[-1].number}"
    if work := max(point.open + point.done for point in points):
        for name, field in (("open", "open"), ("marked", "done"), ("passing", "verified")):
            count = attrgetter(field)
            values = [count(column[-1]) for column in columns]
            yield _bars(name, values, work, f"{count(points[0])} -> {count(points[-1])}")
    costs = [sum(point.cost for point in column) for column in columns]
    if any(costs):
        yield _bars("cost", costs, max(costs), f"${sum(costs):.4f}")
    for highlight, sign in _HIGHLIGHT_SIGNS.items():
        counts = [sum(highlight in point.highlights for point in column) for column in columns]
        if any(counts):
            yield _row(highlight, "".join(sign if count else "." for count in counts), str(sum(counts)))


def sections(summary: Summary) -> dict[str, Sequence[str]]:
    """The lists of a report, by their titles and in their order."""
    evidence = summary.status.run.shown
    listed: dict[str, Sequence[str]] = {
        "For a person to review": [review_line(item, 2000) for item in evidence.review],
        "What is known of each done story": story_lines(evidence),
    }
    checkpoint = summary.status.run.checkpoint
    if checkpoint and (failure := "\n".join(checkpoint.last_failure.values())):
        listed["What went wrong last"] = failure.splitlines()
    if summary.status.ending is not Ending.COMPLETE:
        iterations = summary.status.iterations
        listed["The agent's last words"] = [entry.last_words for entry in iterations[-1:] if entry.last_words]
    listed["Denied to the agent"] = list(
        dict.fromkeys(each for entry in summary.status.iterations for each in entry.denied)
    )
    still_open = [item.text for item in summary.open_work(for_a_person=False)]
    if summary.reading and summary.reading.verdict is Verdict.COULD_NOT_RUN:
        still_open.insert(0, reason_text(summary.reading.conclusion))
    return listed | {
        "Commits": summary.commits,
        "Still open": still_open,
        "Only a person can verify": [item.text for item in summary.open_work(for_a_person=True)],
        "Changed since launch": summary.drift,
    }


def _section(title: str, texts: Sequence[str], verbose: bool) -> Iterator[str]:
    shown = texts if verbose else texts[:_LISTED]
    yield ""
    yield f"{title} ({len(texts)})"
    yield from (f"  {one_line(text, 2000 if verbose else 300)}" for text in shown)
    if len(shown) < len(texts):
        yield f"  and {len(texts) - len(shown)} more (-v lists all)"


def report_text(summary: Summary, verbose: bool = False) -> str:
    """The ending, a chart, and each section that is not empty."""
    status = summary.status
    lines = [f"{status.verdict}: {status_reason(status)}", f"{headline(status)}; {totals(summary)}"]
    if summary.points:
        lines += ["", *_chart(summary.points)]
    listed = sections(summary)
    if verbose:
        listed["Iterations"] = [iteration_line(entry) for entry in status.iterations]
    for title, texts in listed.items():
        if texts:
            lines += _section(title, texts, verbose)
    return "\n".join([*lines, ""])
