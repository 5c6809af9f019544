"""The real client, set up to play a script against a scripted model on loopback."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from ralph_check.hosts.claude import dress_rehearsal
from ralph_check.hosts.claude.client_settings import MANAGED_FOLDER
from ralph_check.hosts.claude.conversation import content_block, stop_reason
from ralph_check.hosts.claude.replies import BLOCK_CAP_VARIABLE, PIN_VARIABLE, read_reply
from ralph_check.hosts.claude.scripted_model import client_environment
from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.imitation import split_replies
from ralph_check.hosts.live.live_client import LiveScript, RehearsingClient, StepsScript
from ralph_check.hosts.live.orders import find_client, player_orders, started_on, state_seen
from ralph_check.hosts.steps import Denial
from ralph_check.hosts.turns import Stop
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Scratch
from ralph_check.system.documents import JsonObject
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.process import Finished
from ralph_check.system.text import last_lines

# All that the client takes from the user's environment and settings. The rest reaches the hooks alone.
_CLIENT_VARIABLES = ("PATH", "LANG", BLOCK_CAP_VARIABLE, PIN_VARIABLE)
# What the client sets itself, and what could lead a hook's own client to a real model.
_NOT_FOR_HOOKS = re.compile(r"ANTHROPIC_.*|CLAUDE_CODE_(USE_.*|OAUTH.*|ENTRYPOINT|SESSION_.*)|CLAUDE_PID|CLAUDECODE")
# The client hands over a longer reason as its two ends and the path of a file.
_WHOLE_REASON, _REASON_END = 51_000, 24_000


def _handler(launch: Launch, hook: Hook, stem: Path, client_env: dict[str, str]) -> JsonObject:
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


def _hook_exits(events_file: str, hooks_per_stop: int) -> list[list[HookExit]]:
    """What the client says that the hooks printed, Stop by Stop."""
    exits = []
    for line in read_tail(events_file, 64 * MEGABYTE).splitlines():
        if b'"subtype":"hook_response"' in line and line.endswith(b"}"):
            event = json.loads(line)
            code, cancelled = event.get("exit_code") or 0, event.get("outcome") == "cancelled"
            exits.append(HookExit(code, event.get("stdout", ""), event.get("stderr", ""), cancelled))
    return [exits[start : start + hooks_per_stop] for start in range(0, len(exits), hooks_per_stop)]


def _stop(seen: JsonObject, exits: list[HookExit], prompt: str) -> Stop:
    # The hook that records payloads is silent, and so is dropped here unless every hook was.
    exits = [each for each in exits if each != HookExit(0)] or exits[:1]
    fed_back = seen["fed_back"]
    if len(prompt) > _WHOLE_REASON and prompt[:_REASON_END] in fed_back and prompt[-_REASON_END:] in fed_back:
        fed_back = prompt
    replies = tuple(read_reply(each, "hook") for each in exits)
    return Stop(seen["continued"], fed_back, replies, tuple(exits), state_seen(seen), seen["payload"])


class ClaudeClient(RehearsingClient):
    """`claude -p`, started by `shape_player.py` or `step_player.py` inside the confinement."""

    can_drop_transcript = knows_transcript_path = True

    def __init__(self, named: str | None, env: Mapping[str, str], is_confined: bool) -> None:
        self.program = find_client(named, "claude", "Claude Code")
        if not is_confined and any(MANAGED_FOLDER.glob("managed-settings*")):
            raise RalphError(
                f"the managed settings in {MANAGED_FOLDER} could lead the client to a real model",
                "install bubblewrap, which hides them",
            )
        self._inherited = {name: env[name] for name in _CLIENT_VARIABLES if name in env}

    def environment(self, scratch: Scratch) -> dict[str, str]:
        return {
            **self._inherited,
            "HOME": str(scratch.places.home),
            "CLAUDE_CONFIG_DIR": str(scratch.places.config),
            "TMPDIR": str(scratch.folder / "tmp"),
            # Nothing listens there. What starts the client replaces it with the scripted model's address.
            **client_environment("http://127.0.0.1:9"),
        }

    def _register_hooks(self, script: LiveScript) -> None:
        folder, client_env = script.scratch.folder, self.environment(script.scratch)
        handlers = [{"type": "command", "command": f"cat >> {folder}/payloads"}]
        for index, (hook, launch) in enumerate(script.hooks):
            handlers.append(_handler(launch, hook, folder / f"handler-{index}", client_env))
        settings = {"hooks": {"Stop": [{"hooks": handlers}]}}
        (script.scratch.places.config / "settings.json").write_text(json.dumps(settings))

    def _orders(self, script: LiveScript) -> JsonObject:
        calls = [block for turn in script.turns for block in turn if block.kind == "tool"]
        command = [str(self.program), "-p", "--session-id", script.session]
        command += ["--output-format", "stream-json", "--verbose", "--include-hook-events"]
        # The project is the user's own, and its settings would register the hooks a second time.
        command += ["--setting-sources", "user", "--strict-mcp-config"]
        if not script.keeps_transcript:
            command.append("--no-session-persistence")
        command += ["--allowedTools", ",".join({"Bash", *(block.text for block in calls)})]
        return {
            "command": command,
            **player_orders(script),
            "turns": [
                [
                    ([content_block(block, script.fill) for block in reply], stop_reason(reply))
                    for reply in split_replies(turn)
                ]
                for turn in script.turns
            ],
            "subagents": {
                block.input["prompt"]: script.fill(block.result)
                for block in calls
                if block.text == "Agent" and block.input
            },
            "events": str(script.scratch.folder / "events"),
        }

    def stage(self, script: LiveScript) -> list[str]:
        self._register_hooks(script)
        return started_on(self._orders(script), "claude.shape_player", script.scratch)

    def stops(self, script: LiveScript, finished: Finished) -> tuple[tuple[Stop, ...], str]:
        if finished.exit_code:
            return (), finished.stderr
        seen = json.loads(finished.stdout)
        exits = iter(_hook_exits(str(script.scratch.folder / "events"), len(script.hooks) + 1))
        return tuple(_stop(each, next(exits, []), script.loop_prompt) for each in seen["stops"]), seen["complaint"]

    def stage_steps(self, script: StepsScript) -> list[str]:
        hooks: JsonObject = {}
        for index, (gate, launch) in enumerate(script.gates):
            stem = script.scratch.folder / f"handler-{index}"
            handler = _handler(launch, gate.hook, stem, self.environment(script.scratch))
            hooks.setdefault(gate.event, []).append({"matcher": gate.matcher, "hooks": [handler]})
        return started_on(dress_rehearsal.orders(script, self.program, hooks), "claude.step_player", script.scratch)

    def denials(self, script: StepsScript, finished: Finished) -> list[Denial]:
        if finished.exit_code or finished.timed_out:
            raise RalphError(f"the client could not be run ({last_lines(finished.stderr, 3, 300)})", "fix that")
        return dress_rehearsal.denials(script, finished.stdout)
