"""A run's status, iterations and report, for a terminal."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter

from ralph_check.completion.reading import MARKS_ONLY
from ralph_check.completion.relay import counts_line, drift_note
from ralph_check.ledger.records import LOOP, Iteration
from ralph_check.loop.status import Status
from ralph_check.loop.summary import Point, Summary
from ralph_check.system.text import counted, duration, one_line

_BARS = "_\u2581\u2582\u2583\u2584\u2585\u2586\u2587\u2588"
_CHART_WIDTH = 50
_LABEL_WIDTH = 10
_MARK_SIGNS = {"refused": "!", "stalled": "=", "resumed": "|"}
_LISTED = 10


def conclusion(status: Status) -> tuple[str, str]:
    """A run's verdict, and what to do about it."""
    last = status.iterations[-1].details if status.iterations else {}
    parts = [status.reason.removeprefix("stop; ")]
    if status.ending == "complete":
        parts[0] += " (marked, not verified)" if MARKS_ONLY in status.reason else ""
    elif status.status != "running":
        parts += [f"last time, {one_line(last['issues'][0])}"] if status.ending and last.get("issues") else []
        if "resume" not in status.reason and not (status.run.checkpoint or {}).get("closed"):
            is_stop = (status.ending or "").startswith("stop")
            parts.append(f"{'once that is mended, ' if is_stop else ''}ralph-check resume carries it on")
    return status.ending or status.status, "; ".join(filter(None, [*parts, drift_note(last.get("drift", ()))]))


def usage_text(tokens: int | None, cost: float | None) -> list[str]:
    return [*([f"{tokens} tokens"] if tokens is not None else []), *([f"${cost:.4f}"] if cost is not None else [])]


def _result(entry: Iteration) -> str:
    """A story's outcome under the runner, and the check's verdict in a loop."""
    details = entry.details
    if "passed" not in details:
        return entry.verdict
    passed = "passed" if details.get("verified", True) else "passed (marked, not verified)"
    return f"{details.get('story') or 'request'} {passed if details['passed'] else 'failed'}"


def iteration_line(entry: Iteration) -> str:
    details, parts = entry.details, [_result(entry)]
    parts += [f"score {details['score']:.0%}"] if "score" in details else []
    parts += [counts_line(entry.counts)] if entry.counts.get("stories") else []
    parts += ["promise refused"] if details.get("refused") else []
    parts += ["waiting on background tasks"] if details.get("waiting") else []
    parts += usage_text(details.get("tokens"), details.get("cost"))
    if "seconds" in details:
        parts.append(duration(details["seconds"]))
    elif entry.tree:
        parts.append(f"commit {entry.commit}")
    return one_line(f"iteration {entry.number}: {', '.join(parts)}", 300)


def iteration_report(entry: Iteration) -> str:
    issues = [f"  issue: {one_line(text, 400)}" for text in entry.details.get("issues", ())]
    drift = [f"  changed since launch: {one_line(text)}" for text in entry.details.get("drift", ())[:5]]
    return "\n".join([iteration_line(entry), *issues, *drift])


def headline(status: Status) -> str:
    run = status.run
    cap = f" of {status.max_iterations}" if status.max_iterations else ""
    subject = run.terms.plan_path or one_line(run.terms.request, 60)
    return (
        f"{'loop' if run.kind == LOOP else 'run'} on {subject}: {status.status}, at iteration {status.iteration}{cap}"
    )


def status_text(status: Status, most: int = 5) -> str:
    lines = [headline(status), f"last activity: {duration(status.idle_seconds)} ago"]
    return "\n".join(lines + [iteration_line(entry) for entry in status.iterations[-most:]])


def totals(summary: Summary) -> str:
    parts = [
        counted(summary.status.iteration, "iteration"),
        duration(summary.seconds),
        *usage_text(summary.tokens, summary.cost),
    ]
    refused = sum("refused" in point.marks for point in summary.points)
    parts += [counted(refused, "refused promise")] if refused else []
    parts += [counted(summary.launches - 1, "resume")] if summary.launches > 1 else []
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
        for name, field in (("open", "open"), ("marked", "done"), ("verified", "verified")):
            count = attrgetter(field)
            values = [count(column[-1]) for column in columns]
            yield _bars(name, values, work, f"{count(points[0])} -> {count(points[-1])}")
    costs = [sum(point.cost for point in column) for column in columns]
    if any(costs):
        yield _bars("cost", costs, max(costs), f"${sum(costs):.4f}")
    for mark, sign in _MARK_SIGNS.items():
        counts = [sum(mark in point.marks for point in column) for column in columns]
        if any(counts):
            yield _row(mark, "".join(sign if count else "." for count in counts), str(sum(counts)))


def sections(summary: Summary) -> dict[str, Sequence[str]]:
    reading = summary.reading
    unreadable = [reading.action] if reading and reading.verdict == "could_not_run" else []
    failure = "\n".join((summary.status.run.checkpoint or {}).get("last_failure", {}).values())
    return {
        **({"What went wrong last": failure.splitlines()} if failure else {}),
        "Commits": summary.commits,
        "Still open": unreadable + [item.text for item in summary.open_work(for_a_person=False)],
        "Only a person can verify": [item.text for item in summary.open_work(for_a_person=True)],
        "Changed since launch": summary.drift,
    }


def report_text(summary: Summary, verbose: bool = False) -> str:
    status = summary.status
    lines = [
        f"{status.ending or status.status}: {status.reason.removeprefix('stop; ')}",
        f"{headline(status)}; {totals(summary)}",
    ]
    lines += ["", *_chart(summary.points)] if summary.points else []
    listed = sections(summary) | {"Iterations": list(map(iteration_line, status.iterations)) if verbose else []}
    for title, texts in listed.items():
        if texts:
            shown = texts if verbose else texts[:_LISTED]
            lines += [
                "",
                f"{title} ({len(texts)})",
                *(f"  {one_line(text, 2000 if verbose else 140)}" for text in shown),
            ]
            lines += [f"  and {len(texts) - len(shown)} more (-v lists all)"] if len(shown) < len(texts) else []
    return "\n".join([*lines, ""])
