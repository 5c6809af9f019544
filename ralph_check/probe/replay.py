"""Playing a shape against hooks, with this module standing in for the client."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.turns import Stop
from ralph_check.probe.setup import ProbeSetup
from ralph_check.probe.shapes import Shape
from ralph_check.probe.stage import Stage, staged
from ralph_check.sandbox.hook_process import HookRun, run_hook
from ralph_check.state.dialect import Dialect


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


def _run_hooks(setup: ProbeSetup, stage: Stage, cwd: Path, payload: str, at_once: bool) -> list[HookRun]:
    run = partial(
        run_hook, wrapper=stage.wrapper, cwd=cwd, scratch=stage.scratch.folder, payload=payload, limit=setup.limit
    )
    if not at_once:
        return list(map(run, stage.launches))
    with ThreadPoolExecutor(len(stage.launches)) as pool:
        return list(pool.map(run, stage.launches))


def replay(setup: ProbeSetup, hooks: Sequence[Hook], shape: Shape, dialect: Dialect) -> Play:
    """Play a shape's turns until they run out or the host would stop."""
    started = time.monotonic()
    with staged(setup, hooks, shape, dialect) as stage:
        play = replay_on(stage, setup, hooks, shape)
    return play._replace(seconds=time.monotonic() - started)


def replay_on(stage: Stage, setup: ProbeSetup, hooks: Sequence[Hook], shape: Shape) -> Play:
    """Play a shape on a stage that has been set."""
    host = setup.host
    armed = stage.read_state()
    conversation = host.conversation(stage.session, stage.scratch.places, stage.fill)
    if shape.earlier:
        conversation.prompt("Carry on with the earlier task.")
        conversation.turn(shape.earlier)
    conversation.prompt(stage.opening(shape))
    conversation.agent_moves_to(stage.scratch.places.project / shape.folder)
    blocks_in_a_row, cut_off = 0, ""
    stops: list[Stop] = []
    for number, blocks in enumerate(shape.turns()):
        conversation.turn(blocks)
        conversation.write("whole" if number < shape.lead_in else shape.transcript)
        payload = conversation.payload(shape.payload)
        runs = _run_hooks(setup, stage, conversation.cwd, payload, at_once=shape.other_hooks == "at_once")
        if cut_off := next((run.cut_off for run in runs if run.cut_off), ""):
            break
        if any(block.kind == "tool" for block in blocks):
            blocks_in_a_row = 0
        blocks_in_a_row += 1
        replies = tuple(host.read_reply(run.result, hook) for run, hook in zip(runs, hooks, strict=True))
        stop = Stop(
            continued=host.continues(replies, blocks_in_a_row, setup.env),
            fed_back="\n".join(reply.reason for reply in replies if reply.blocks),
            replies=replies,
            exits=tuple(run.result for run in runs),
            state=stage.read_state(),
            payload=payload,
            hook_seconds=max(run.seconds for run in runs),
        )
        stops.append(stop)
        if not stop.continued:
            break
        conversation.feedback(stop.fed_back, replies[0].message)
    confinement_fault = stage.confinement_fault(setup, stops)
    return Play(stage.words["prompt"], armed, tuple(stops), 0, cut_off, confinement_fault)
