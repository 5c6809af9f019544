"""Playing a shape against hooks, with this module standing in for the client."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.turns import Block, Stop
from ralph_check.probe.needs import missing_program_reason
from ralph_check.probe.play.counters import loop_in
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.stage import Stage, staged
from ralph_check.probe.shapes import PLAIN_REPLY, Shape
from ralph_check.sandbox.hook_process import HookRun, run_hook
from ralph_check.state.dialect import Dialect

_MOST_RETRIES = 6


class Play(NamedTuple):
    """What was seen, by a replay or under the real client. The same judgement reads both."""

    prompt: str = ""
    armed: bytes | None = None
    stops: tuple[Stop, ...] = ()
    seconds: float = 0
    cut_off: str = ""
    """Why the play could not be finished, if it could not."""
    confinement_fault: str = ""
    """Why a failure would not be the hook's fault, if it would not."""
    lacks: str = ""
    """The program that a hook needed and did not get, as a reason with its remedy. A trace finds services too."""
    was_retried: bool = False
    """Whether a hook had some turn played again before it counted it. Only the stop that counted is kept."""
    lets_go_next: bool | None = None
    """Whether the hook let a further turn end, if one was played to see that the loop is over."""

    @property
    def blocked(self) -> bool:
        """Whether a hook blocked the first stop."""
        return bool(self.stops) and any(reply.blocks for reply in self.stops[0].replies)


class _Session:
    """An imitated session on a stage, in which the hooks are asked after each turn."""

    def __init__(self, stage: Stage, setup: ProbeSetup, hooks: Sequence[Hook], shape: Shape) -> None:
        self._stage, self._setup, self._hooks, self._shape = stage, setup, hooks, shape
        self.conversation = setup.host.rules.conversation(stage.session, stage.scratch.places, stage.fill)
        self.blocks_in_a_row = 0
        self.cut_off = ""
        if shape.earlier:
            self.conversation.prompt("Carry on with the earlier task.")
            self.conversation.turn(shape.earlier)
        self.conversation.prompt(stage.opening(shape))
        self.conversation.agent_moves_to(stage.scratch.places.project / shape.folder)

    def _run_hooks(self, payload: str) -> list[HookRun]:
        stage = self._stage
        run = partial(
            run_hook,
            wrapper=stage.wrapper,
            cwd=self.conversation.cwd,
            scratch=stage.scratch.folder,
            payload=payload,
            limit=self._setup.limit,
        )
        if self._shape.other_hooks != "at_once":
            return list(map(run, stage.launches))
        with ThreadPoolExecutor(len(stage.launches)) as pool:
            return list(pool.map(run, stage.launches))

    def stop_after(self, blocks: Sequence[Block], transcript: str) -> Stop | None:
        """Play one turn and its Stop. None if one of our limits cut a hook off."""
        host = self._setup.host
        self.conversation.turn(blocks)
        self.conversation.write(transcript)
        payload = self.conversation.payload(self._shape.payload)
        runs = self._run_hooks(payload)
        self.cut_off = next((run.cut_off for run in runs if run.cut_off), "")
        if self.cut_off:
            return None
        if any(block.kind == "tool" for block in blocks):
            self.blocks_in_a_row = 0
        self.blocks_in_a_row += 1
        replies = tuple(host.rules.read_reply(run.result, hook) for run, hook in zip(runs, self._hooks, strict=True))
        stop = Stop(
            continued=host.rules.continues(replies, self.blocks_in_a_row, self._setup.env),
            fed_back="\n".join(reply.reason for reply in replies if reply.blocks),
            replies=replies,
            exits=tuple(run.result for run in runs),
            state=self._stage.read_state(),
            payload=payload,
            hook_seconds=max(run.seconds for run in runs),
        )
        if stop.continued:
            self.conversation.feedback(stop.fed_back, replies[0].message)
        return stop

    def is_retry(self, stop: Stop, before: bytes | None) -> bool:
        """Whether the hook asked for the same round again: it blocked, and left a counter that counts as it was."""
        dialect = self._stage.dialect
        if not dialect.counts or self._shape.expect in ("passive", "tell", "start", "survive"):
            return False
        if self._setup.gates.issuperset(self._hooks):
            return False
        seen = loop_in(stop.state, dialect)
        return stop.continued and seen.counter is not None and seen == loop_in(before, dialect)

    def after_retries(self, first: Stop, blocks: Sequence[Block], transcript: str) -> Stop | None:
        """The stop at which a hook has had enough of asking for a round again; None if it never has."""
        blocks_in_a_row = self.blocks_in_a_row
        for _ in range(_MOST_RETRIES):
            # An agent that did what the hook asks for would have called a tool, so these blocks do not add up.
            self.blocks_in_a_row = blocks_in_a_row - 1
            stop = self.stop_after(blocks, transcript)
            if stop is None or not self.is_retry(stop, first.state):
                return stop
        return None

    def lets_go_next(self, last: Stop) -> bool | None:
        """Whether the loop is over at the next stop, where the last one leaves that open; else None."""
        dialect = self._stage.dialect
        is_armed = loop_in(last.state, dialect).armed
        # A hook may block once more to have the work wrapped up, or mark the end in a way that we cannot read.
        may_be_wrapping_up = last.continued and not is_armed
        may_be_marked_as_over = is_armed and dialect.guessed
        if not may_be_wrapping_up and not may_be_marked_as_over:
            return None
        if not last.continued:
            self.conversation.prompt("Something else: what does the parser do?")
        stop = self.stop_after(PLAIN_REPLY, "whole")
        return stop is not None and not any(reply.blocks for reply in stop.replies)


def replay(setup: ProbeSetup, hooks: Sequence[Hook], shape: Shape, dialect: Dialect) -> Play:
    """Play a shape's turns until they run out or the host would stop."""
    started = time.monotonic()
    with staged(setup, hooks, shape, dialect) as stage:
        play = replay_on(stage, setup, hooks, shape)
    return play._replace(seconds=time.monotonic() - started)


def replay_on(stage: Stage, setup: ProbeSetup, hooks: Sequence[Hook], shape: Shape) -> Play:
    """Play a shape on a stage that has been set."""
    play = Play(stage.words["prompt"], stage.read_state())
    session, turns = _Session(stage, setup, hooks, shape), shape.turns()
    stops: list[Stop] = []
    for number, blocks in enumerate(turns, 1):
        transcript = "whole" if number <= shape.lead_in else shape.transcript
        stop = session.stop_after(blocks, transcript)
        if stop is None:
            break
        if session.is_retry(stop, stops[-1].state if stops else play.armed):
            settled = session.after_retries(stop, blocks, transcript)
            should_end = number == len(turns) and shape.should_end
            if not settled or not (settled.continued or should_end):
                stops.append(stop)
                break
            stop, play = settled, play._replace(was_retried=True)
        stops.append(stop)
        if not stop.continued:
            break
        stage.leave_flags_again()
    if shape.should_end and len(stops) == len(turns):
        play = play._replace(lets_go_next=session.lets_go_next(stops[-1]))
    if stops and shape.machine == "plain":
        play = play._replace(lacks=missing_program_reason(stops[-1], (), (), setup.env["PATH"]))
    fault = stage.confinement_fault(setup, stops)
    return play._replace(stops=tuple(stops), cut_off=session.cut_off, confinement_fault=fault)
