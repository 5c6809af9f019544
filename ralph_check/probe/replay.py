"""Playing a shape against hooks, with this module standing in for the client."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from ralph_check.host.hook_process import run_hook
from ralph_check.host.hooks import Hook
from ralph_check.probe.conversation import Conversation
from ralph_check.probe.dialects import Dialect
from ralph_check.probe.shapes import Shape
from ralph_check.probe.stage import Rig, staged
from ralph_check.protocol.reply import BLOCK_CAP_VARIABLE, HookExit, Reply, block_cap, host_continues, read_reply


class Stop(NamedTuple):
    """One Stop event and what came of it."""

    continued: bool
    fed_back: str
    """What the model is given next."""
    replies: tuple[Reply, ...]
    exits: tuple[HookExit, ...]
    state: bytes | None
    payload: str = ""
    hook_seconds: float = 0


class Play(NamedTuple):
    """What was seen, by a replay or under the real client. The same judgement reads both."""

    prompt: str = ""
    armed: bytes | None = None
    stops: tuple[Stop, ...] = ()
    seconds: float = 0
    cut_off: str = ""
    """Why the play could not be finished, if it could not."""
    excuse: str = ""
    """Why a failure would not be the hook's fault, if it would not."""


def replay(rig: Rig, hooks: Sequence[Hook], shape: Shape, dialect: Dialect) -> Play:
    started = time.monotonic()
    with staged(rig, hooks, shape, dialect) as stage:
        places = stage.scratch.places
        armed = stage.read_state()
        conversation = Conversation(stage.session, places.project, places.config, stage.fill)
        if shape.earlier:
            conversation.prompt("Carry on with the earlier task.")
            conversation.turn(shape.earlier)
        conversation.prompt(shape.instruction)
        conversation.cwd = places.project / shape.folder
        cap, in_a_row, cut_off = block_cap(rig.env.get(BLOCK_CAP_VARIABLE)), 0, ""
        stops: list[Stop] = []
        for number, blocks in enumerate(shape.turns()):
            conversation.turn(blocks)
            conversation.write("whole" if number < shape.lead_in else shape.transcript)
            payload = conversation.payload(shape.payload)
            run = partial(
                run_hook,
                wrapper=stage.wrapper,
                cwd=conversation.cwd,
                scratch=stage.scratch.folder,
                payload=payload,
                limit=rig.limit,
            )
            if shape.company == "at_once":
                with ThreadPoolExecutor(len(hooks)) as pool:
                    runs = list(pool.map(run, stage.launches))
            else:
                runs = list(map(run, stage.launches))
            if cut_off := next((ran.cut_off for ran in runs if ran.cut_off), ""):
                break
            replies = tuple(
                read_reply(ran.result, hook.command, hook.rewake) for ran, hook in zip(runs, hooks, strict=True)
            )
            in_a_row = 1 if any(block.kind == "tool" for block in blocks) else in_a_row + 1
            continued = host_continues(replies) and (cap is None or in_a_row <= cap)
            fed_back = "\n".join(reply.reason for reply in replies if reply.blocks)
            exits, slowest = tuple(ran.result for ran in runs), max(ran.seconds for ran in runs)
            stops.append(Stop(continued, fed_back, replies, exits, stage.read_state(), payload, slowest))
            if not continued:
                break
            conversation.feedback(fed_back, replies[0].message)
        excuse = stage.excuse(rig, stops[-1].exits) if stops else ""
    return Play(stage.words["prompt"], armed, tuple(stops), time.monotonic() - started, cut_off, excuse)
