"""Playing a shape under the real client, against a scripted model."""

import json
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from ralph_check.host.client_settings import system_managed_folder
from ralph_check.host.confinement import installation_of
from ralph_check.host.hook_process import Launch, runaway
from ralph_check.host.hooks import Hook
from ralph_check.host.scratch import Scratch, new_scratch
from ralph_check.host.scripted_model import Json, client_environment
from ralph_check.probe.conversation import content_block, split_replies, stop_reason
from ralph_check.probe.dialects import Dialect
from ralph_check.probe.replay import Play, Stop
from ralph_check.probe.shapes import Shape
from ralph_check.probe.stage import NotPlayableError, Rig, Stage, staged
from ralph_check.protocol.reply import BLOCK_CAP_VARIABLE, PIN_VARIABLE, HookExit, read_reply
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.process import Finished, kill_tagged, new_tag, run_process
from ralph_check.system.text import last_lines

# All that the client takes from the user's environment and settings. The rest reaches the hooks alone.
_CLIENT_VARIABLES = ("PATH", "LANG", BLOCK_CAP_VARIABLE, PIN_VARIABLE)
# What the client sets itself, and what could lead a hook's own client to a real model.
_NOT_FOR_HOOKS = re.compile(r"ANTHROPIC_.*|CLAUDE_CODE_(USE_.*|OAUTH.*|ENTRYPOINT|SESSION_.*)|CLAUDE_PID|CLAUDECODE")
_REHEARSE = "import sys; sys.path.append(sys.argv[1]); from ralph_check.probe.rehearsal import main; main(sys.argv[2])"
_START_SECONDS = 30
# The client hands over a longer reason as its two ends and the path of a file.
_WHOLE_REASON, _REASON_END = 51_000, 24_000


def _why_not_live(shape: Shape) -> str:
    if shape.transcript not in ("whole", "missing"):
        return "a scripted model cannot bring about that transcript"
    if shape.earlier or any(block.kind in ("sidechain", "user", "compaction") for block in shape.reply):
        return "a scripted model cannot bring about that history"
    return "the client runs hooks at once, not in turn" if shape.company == "in_turn" else ""


def _handler(launch: Launch, hook: Hook, stem: Path, client_env: dict[str, str]) -> Json:
    """Register a hook through a script that gives it its own variables."""
    own = [
        f"{name}={value}"
        for name, value in launch.env.items()
        if client_env.get(name) != value and not _NOT_FOR_HOOKS.fullmatch(name)
    ]
    script = stem.with_suffix(".sh")
    script.write_text(f"exec {shlex.join(['/usr/bin/env', *own, *launch.argv])}\n")
    handler = {"type": "command", "command": f". {script}", "timeout": launch.timeout}
    return handler | ({"asyncRewake": True} if hook.rewake else {})


class LiveClient:
    def __init__(self, rig: Rig, named: str | None) -> None:
        found = shutil.which(os.path.expanduser(named or "claude"))
        if not found:
            raise RalphError(
                f"the client {named or 'claude'} was not found", "install Claude Code, or name it with --client"
            )
        if not rig.confinement.bubblewrap and any(system_managed_folder().glob("managed-settings*")):
            raise RalphError(
                f"the managed settings in {system_managed_folder()} could lead the client to a real model",
                "install bubblewrap, which hides them",
            )
        self._rig = rig
        self._program = Path(found).absolute()
        self._readable = installation_of(self._program)
        with new_scratch() as scratch:
            wrapper = rig.confinement.wrapper(scratch.folder, self._readable)
            started = self._confined([str(self._program), "--version"], scratch, wrapper, _START_SECONDS)
        version = re.search(r"\d+\.\d+\.\d+", started.stdout)
        if started.exit_code or not version:
            said = last_lines(started.stderr or started.stdout, 3) or f"exit {started.exit_code}"
            raise RalphError(
                f"the client {self._program} will not start ({said})", "mend it, or name another with --client"
            )
        self.version = version[0]

    def _environment(self, scratch: Scratch) -> dict[str, str]:
        return {
            **{name: self._rig.env[name] for name in _CLIENT_VARIABLES if name in self._rig.env},
            "HOME": str(scratch.places.home),
            "CLAUDE_CONFIG_DIR": str(scratch.places.config),
            "TMPDIR": str(scratch.folder / "tmp"),
            # Nothing listens there. The rehearsal replaces it with the scripted model's address.
            **client_environment("http://127.0.0.1:9"),
        }

    def _confined(self, command: list[str], scratch: Scratch, wrapper: list[str], timeout: float) -> Finished:
        tag, project = new_tag(), scratch.places.project
        try:
            return run_process(
                [*wrapper, "--chdir", str(project), *command] if wrapper else command,
                project,
                timeout,
                env={**self._environment(scratch), tag: "1"},
                stop_when=lambda: bool(runaway(tag)),
                keep=64 * MEGABYTE,
            )
        finally:
            kill_tagged(tag)

    def _orders(self, stage: Stage, hooks: Sequence[Hook], shape: Shape) -> Json:
        folder, client_env = stage.scratch.folder, self._environment(stage.scratch)
        handlers = [{"type": "command", "command": f"cat >> {folder}/payloads"}] + [
            _handler(launch, hook, folder / f"handler-{index}", client_env)
            for index, (launch, hook) in enumerate(zip(stage.launches, hooks, strict=True))
        ]
        (stage.scratch.places.config / "settings.json").write_text(
            json.dumps({"hooks": {"Stop": [{"hooks": handlers}]}})
        )
        calls = [block for block in shape.reply if block.kind == "tool"]
        return {
            "command": [
                *(str(self._program), "-p", "--session-id", stage.session),
                *("--output-format", "stream-json", "--verbose", "--include-hook-events"),
                *(["--no-session-persistence"] if shape.transcript == "missing" else []),
                *("--allowedTools", ",".join({"Bash", *(block.text for block in calls)})),
            ],
            "prompt": stage.fill(shape.instruction),
            "turns": [
                [
                    ([content_block(block, stage.fill) for block in reply], stop_reason(reply))
                    for reply in split_replies(turn)
                ]
                for turn in shape.turns()
            ],
            "subagents": {
                block.input["prompt"]: stage.fill(block.result)
                for block in calls
                if block.text == "Agent" and block.input
            },
            "project": str(stage.scratch.places.project),
            "state": str(stage.state_path),
            "payloads": str(folder / "payloads"),
            "events": str(folder / "events"),
            "timeout": _START_SECONDS + self._rig.limit * len(shape.turns()),
        }

    def play(self, hooks: Sequence[Hook], shape: Shape, dialect: Dialect) -> Play:
        if reason := _why_not_live(shape):
            raise NotPlayableError(reason)
        started = time.monotonic()
        with staged(self._rig, hooks, shape, dialect, self._readable) as stage:
            armed, prompt = stage.read_state(), stage.words["prompt"]
            orders, orders_file = self._orders(stage, hooks, shape), stage.scratch.folder / "orders.json"
            orders_file.write_text(json.dumps(orders, default=str))
            packages = str(Path(__file__).resolve().parents[2])
            command = [sys.executable, "-I", "-S", "-c", _REHEARSE, packages, str(orders_file)]
            finished = self._confined(command, stage.scratch, stage.wrapper, orders["timeout"] + 10)
            seen: Json = (
                json.loads(finished.stdout) if finished.exit_code == 0 else {"stops": [], "complaint": finished.stderr}
            )
            exits = _hook_exits(orders["events"], len(hooks) + 1)
            stops = tuple(
                _stop(each, exits[n] if n < len(exits) else [], prompt) for n, each in enumerate(seen["stops"])
            )
            excuse = stage.excuse(self._rig, stops[-1].exits) if stops else ""
        whole = stops and (len(stops) == len(shape.turns()) or not stops[-1].continued)
        cut_off = (
            ""
            if whole
            else f"the client did not play the shape: {last_lines(seen['complaint'], 3, 300) or 'it was cut off'}"
        )
        return Play(prompt, armed, stops, time.monotonic() - started, cut_off, excuse)


def _hook_exits(events_file: str, hooks_per_stop: int) -> list[list[HookExit]]:
    """What the client says that the hooks printed, Stop by Stop."""
    exits = []
    for line in read_tail(events_file, 64 * MEGABYTE).splitlines():
        if b'"subtype":"hook_response"' in line and line.endswith(b"}"):
            event = json.loads(line)
            code, cancelled = event.get("exit_code") or 0, event.get("outcome") == "cancelled"
            exits.append(HookExit(code, event.get("stdout", ""), event.get("stderr", ""), cancelled))
    return [exits[start : start + hooks_per_stop] for start in range(0, len(exits), hooks_per_stop)]


def _stop(seen: Json, exits: list[HookExit], prompt: str) -> Stop:
    # The hook that records payloads is silent, and so is dropped here unless every hook was.
    exits = [each for each in exits if each != HookExit(0)] or exits[:1]
    fed_back = seen["fed_back"]
    if len(prompt) > _WHOLE_REASON and prompt[:_REASON_END] in fed_back and prompt[-_REASON_END:] in fed_back:
        fed_back = prompt
    state = None if seen["state"] is None else seen["state"].encode("latin-1")
    replies = tuple(read_reply(each, "hook") for each in exits)
    return Stop(seen["continued"], fed_back, replies, tuple(exits), state, seen["payload"])
