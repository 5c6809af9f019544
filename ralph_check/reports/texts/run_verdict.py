"""A run's verdict line, and how to carry the run on."""

from ralph_check.ledger.records import agent_notes
from ralph_check.loop.runs.status import Status, status_reason
from ralph_check.model.conclusion import Remedy
from ralph_check.model.drift import drift_note
from ralph_check.model.evidence import discarded_note
from ralph_check.system.text import one_line, some_of
from ralph_check.vocabulary import STOPS, Ending, Grade, RunState

NOTHING_HAS_RUN = "nothing has run here; start with ralph-check arm or ralph-check run"


def left_uncommitted_note(status: Status, most: int) -> str:
    """The files that the runner did not commit, `most` of them by name; empty if there are none."""
    left = [one_line(each) for each in status.run.checkpoint.left_uncommitted] if status.run.checkpoint else []
    return f"left uncommitted, since you have changes there too: {some_of(left, most)}" if left else ""


def resume_advice(status: Status) -> str:
    """How to go on with a run; empty if it is at work or finished."""
    if status.state is RunState.RUNNING or status.run.is_finished:
        return ""
    advice, conclusion = "ralph-check resume continues it", status.run.conclusion
    if conclusion and conclusion.remedy is Remedy.CHECK_BY_HAND:
        return "ralph-check report lists what to check; mark that in the plan, and then run ralph-check check"
    if conclusion and conclusion.remedy:
        return f"then {advice}"
    if status.ending is Ending.STOP_UNVERIFIABLE:
        return "ralph-check report lists what is left for a person"
    if status.ending is Ending.STOP_STALLED:
        return f"ralph-check log may show why, and {advice}"
    if status.ending in STOPS:
        return f"after you fix that, {advice}"
    return advice


def status_action(status: Status) -> str:
    """The text of a run's verdict line: the reason, how to go on, the evidence, what went wrong last, and the drift."""
    conclusion, reason = status.run.conclusion, status_reason(status)
    last = status.iterations[-1] if status.iterations else None
    is_unverified = conclusion and not conclusion.verified and status.run.shown.grade in (None, Grade.MARKED)
    if status.ending is Ending.COMPLETE and is_unverified:
        reason += " (marked, not verified)"
    discarded = discarded_note(status.run.id, status.run.evidence.discarded if status.run.evidence else ())
    merge = status.merge.note() if status.run.is_ours else ""
    parts = [reason, discarded, resume_advice(status), merge, status.run.shown.note(conclusion)]
    if status.ending not in (None, Ending.COMPLETE) and last and last.attempt and last.attempt.issues:
        parts.append(f"last time, {one_line(last.attempt.issues[0])}")
    # The runner's last issue has said as much.
    if status.state is not RunState.RUNNING and status.ending is not Ending.COMPLETE and not (last and last.attempt):
        parts += agent_notes(status.iterations)
    parts.append(left_uncommitted_note(status, 3))
    if status.plan_backup and not status.run.is_finished:
        parts.append(f"{status.run.terms.plan_path} is gone; ralph-check resume puts it back from {status.plan_backup}")
    if last:
        parts.append(drift_note(last.drift))
    return "; ".join(filter(None, parts))
