"""Judging a play against what its shape expects."""

from typing import NamedTuple

from ralph_check.probe.dialects import Dialect
from ralph_check.probe.replay import Play, Stop
from ralph_check.probe.shapes import Shape
from ralph_check.protocol.state import Document
from ralph_check.system.errors import RalphError
from ralph_check.system.text import one_line

# The symptoms that keep a session going when it should stop. All others lose the loop.
TRAPS = ("trapped", "frozen")
_SLOW_SECONDS = 5.0


class Fault(NamedTuple):
    symptom: str
    happened: str


class Loop(NamedTuple):
    """What a state file says about its loop."""

    armed: bool
    counter: int | None = None


def loop_in(state: bytes | None, dialect: Dialect) -> Loop:
    if state is None:
        return Loop(False)
    try:
        document = Document(state.decode("utf-8-sig", errors="replace"), "state", dialect.is_json)
        if "active" in dialect.keys and document.is_off(dialect.keys["active"]):
            return Loop(False)
        return Loop(True, document.number(dialect.keys["iteration"]))
    except RalphError:
        return Loop(True)


def _conduct(stop: Stop) -> str:
    """What the hooks did, with the first thing that they had to say about it."""
    said = next((text for result in stop.exits if (text := result.stderr.strip())), "")
    conduct = "; ".join(dict.fromkeys(reply.explanation for reply in stop.replies))
    return f"{conduct}; stderr: {one_line(said)}" if said else conduct


def _goes_on(stop: Stop, before: bytes | None, prompt: str, dialect: Dialect, counts: bool = True) -> Fault | None:
    was, now = loop_in(before, dialect), loop_in(stop.state, dialect)
    if not now.armed:
        return Fault("killed", f"the state was {'deleted' if stop.state is None else 'deactivated'} ({_conduct(stop)})")
    if not stop.continued:
        if any(reply.blocks for reply in stop.replies) and not any(reply.prevents for reply in stop.replies):
            return Fault("overridden", "the hook blocked, but the client's cap on blocks in a row overrode it")
        return Fault("orphaned", f"the turn ended with the state left behind ({_conduct(stop)})")
    if counts and now.counter == was.counter:
        return Fault("frozen", f"the counter stayed at {was.counter} ({_conduct(stop)})")
    if counts and now.counter != (was.counter or 0) + 1:
        return Fault("miscounted", f"the counter went from {was.counter} to {now.counter}")
    if dialect.feeds_prompt and prompt not in stop.fed_back.replace("\r\n", "\n"):
        return Fault("mangled", f"the prompt came back as {one_line(repr(stop.fed_back))}")
    return None


def _finishes(stop: Stop, dialect: Dialect) -> Fault | None:
    if stop.continued:
        return Fault("trapped", f"the client would go on ({_conduct(stop)})")
    if loop_in(stop.state, dialect).armed:
        return Fault("orphaned", f"the turn ended but the loop is still armed ({_conduct(stop)})")
    return None


def _stands_aside(stop: Stop, before: bytes | None, must_tell: bool) -> Fault | None:
    if stop.continued:
        return Fault("trapped", f"the client would go on ({_conduct(stop)})")
    if stop.state != before:
        return Fault("clobbered", f"the state was {'deleted' if stop.state is None else 'changed'} ({_conduct(stop)})")
    if before is not None and any(reply.prevents for reply in stop.replies):
        return Fault("clobbered", "it sent continue: false, which overrides every other hook's block")
    if must_tell and not any(reply.message for reply in stop.replies):
        return Fault("silent", "the turn ended with no message that the person would see")
    return None


def crash_in(play: Play) -> Fault | None:
    crashed = [stop for stop in play.stops if any(reply.failed for reply in stop.replies)]
    return Fault("crashed", _conduct(crashed[0])) if crashed else None


def judge(shape: Shape, dialect: Dialect, play: Play, timeout: float) -> Fault | None:
    """The first thing that went wrong in a finished play, or None. A twin is judged on its own."""
    turns, before = len(shape.turns()), play.armed
    for number, stop in enumerate(play.stops, 1):
        if number < turns or shape.expect in ("continue", "survive"):
            fault = _goes_on(stop, before, play.prompt, dialect, counts=shape.expect != "survive")
        elif shape.expect in ("finish", "run_to_cap"):
            fault = _finishes(stop, dialect)
        elif shape.expect == "start":
            fault = crash_in(play)
        else:
            fault = _stands_aside(stop, before, shape.expect == "tell")
        if not fault and shape.transcript == "huge" and stop.hook_seconds > min(_SLOW_SECONDS, timeout / 2):
            fault = Fault("slow", f"it took {stop.hook_seconds:.1f} s, with a timeout of {timeout:g} s")
        if fault:
            return fault._replace(happened=f"on turn {number} of {turns}, {fault.happened}") if turns > 1 else fault
        before = stop.state
    return None
