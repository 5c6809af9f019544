"""Judging a play against what its shape expects."""

from enum import StrEnum
from typing import NamedTuple

from ralph_check.hosts.turns import Stop
from ralph_check.probe.play.counters import loop_in
from ralph_check.probe.play.replay import Play
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import Dialect
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line

_SLOW_SECONDS = 5.0


class Symptom(StrEnum):
    """The way in which a hook failed a shape."""

    KILLED = "killed"
    OVERRIDDEN = "overridden"
    ORPHANED = "orphaned"
    MISCOUNTED = "miscounted"
    MANGLED = "mangled"
    CLOBBERED = "clobbered"
    SILENT = "silent"
    CRASHED = "crashed"
    SLOW = "slow"
    LUCKY = "lucky"
    TRAPPED = "trapped"
    FROZEN = "frozen"


TRAPS = (Symptom.TRAPPED, Symptom.FROZEN)
"""The symptoms that keep a session going when it should stop. All others lose the loop."""


class Failure(NamedTuple):
    """What a hook did wrong in a play."""

    symptom: Symptom
    happened: str


def conduct(stop: Stop) -> str:
    """What the hooks did, with the first thing that they had to say about it."""
    said = next((text for result in stop.exits if (text := result.stderr.strip())), "")
    conduct = "; ".join(dict.fromkeys(reply.explanation for reply in stop.replies))
    return f"{conduct}; stderr: {one_line(masked(said))}" if said else conduct


def _goes_on(stop: Stop, before: bytes | None, prompt: str, dialect: Dialect, counts: bool = True) -> Failure | None:
    was, now = loop_in(before, dialect), loop_in(stop.state, dialect)
    if not now.armed:
        return Failure(
            Symptom.KILLED, f"the state was {'deleted' if stop.state is None else 'deactivated'} ({conduct(stop)})"
        )
    if not stop.continued:
        if any(reply.blocks for reply in stop.replies) and not any(reply.prevents for reply in stop.replies):
            return Failure(Symptom.OVERRIDDEN, "the hook blocked, but the client's cap on blocks in a row overrode it")
        return Failure(Symptom.ORPHANED, f"the turn ended with the state left behind ({conduct(stop)})")
    if counts and now.counter == was.counter:
        return Failure(Symptom.FROZEN, f"the counter stayed at {was.counter} ({conduct(stop)})")
    if counts and now.counter != (was.counter or 0) + 1:
        return Failure(Symptom.MISCOUNTED, f"the counter went from {was.counter} to {now.counter}")
    if dialect.feeds_prompt and prompt not in stop.fed_back.replace("\r\n", "\n"):
        return Failure(Symptom.MANGLED, f"the prompt came back as {one_line(repr(masked(stop.fed_back)))}")
    return None


def _finishes(stop: Stop, play: Play, dialect: Dialect) -> Failure | None:
    if stop.continued and not play.lets_go_next:
        return Failure(Symptom.TRAPPED, f"the client would go on ({conduct(stop)})")
    # What was learnt may not know how the hook marks a loop as over, so there the next stop tells.
    if loop_in(stop.state, dialect).armed and (not dialect.guessed or play.lets_go_next is False):
        return Failure(Symptom.ORPHANED, f"the turn ended but the loop is still armed ({conduct(stop)})")
    return None


def _stands_aside(stop: Stop, before: bytes | None, must_tell: bool) -> Failure | None:
    if stop.continued:
        return Failure(Symptom.TRAPPED, f"the client would go on ({conduct(stop)})")
    if stop.state != before:
        return Failure(
            Symptom.CLOBBERED, f"the state was {'deleted' if stop.state is None else 'changed'} ({conduct(stop)})"
        )
    if before is not None and any(reply.prevents for reply in stop.replies):
        return Failure(Symptom.CLOBBERED, "it sent continue: false, which overrides every other hook's block")
    if must_tell and not any(reply.message for reply in stop.replies):
        return Failure(Symptom.SILENT, "the turn ended with no message that the person would see")
    return None


def crash_in(play: Play) -> Failure | None:
    """The first crash of any hook in a play."""
    crashed = [stop for stop in play.stops if any(reply.failed for reply in stop.replies)]
    return Failure(Symptom.CRASHED, conduct(crashed[0])) if crashed else None


def judge_play(shape: Shape, dialect: Dialect, play: Play, timeout: float) -> Failure | None:
    """The first thing that went wrong in a finished play, or None. A twin is judged on its own."""
    turns, before = len(shape.turns()), play.armed
    for number, stop in enumerate(play.stops, 1):
        if number < turns or shape.expect in ("continue", "hand_over", "survive"):
            is_pointer = shape.expect == "hand_over" and dialect.file.rpartition("/")[2] in stop.fed_back
            prompt = "" if is_pointer else play.prompt
            failure = _goes_on(stop, before, prompt, dialect, counts=dialect.counts and shape.expect != "survive")
        elif shape.should_end:
            failure = _finishes(stop, play, dialect)
        elif shape.expect == "start":
            failure = crash_in(play)
        else:
            failure = _stands_aside(stop, before, shape.expect == "tell")
        if not failure and shape.transcript == "huge" and stop.hook_seconds > min(_SLOW_SECONDS, timeout / 2):
            failure = Failure(Symptom.SLOW, f"it took {stop.hook_seconds:.1f} s, with a timeout of {timeout:g} s")
        if failure:
            where = f"on turn {number} of {turns}, " if turns > 1 else ""
            return failure._replace(happened=where + failure.happened)
        before = stop.state
    return None
