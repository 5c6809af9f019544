"""The real Gemini CLI, set up to play a script against a scripted model on loopback."""

import json
from collections.abc import Mapping

from ralph_check.hosts.gemini.client_settings import EVENT, SYSTEM_VARIABLE
from ralph_check.hosts.gemini.conversation import MODEL, part_of
from ralph_check.hosts.gemini.replies import read_reply
from ralph_check.hosts.gemini.scripted_model import OFFLINE_SETTINGS, client_environment
from ralph_check.hosts.imitation import split_replies
from ralph_check.hosts.live.live_client import Client, LiveScript
from ralph_check.hosts.live.orders import find_client, player_orders, started_on
from ralph_check.hosts.live.recorder import recorded_commands, recorded_stops
from ralph_check.hosts.turns import Stop
from ralph_check.sandbox.scratch import Scratch
from ralph_check.system.process import Finished


class GeminiClient(Client):
    """`gemini`, headless."""

    can_drop_transcript = knows_transcript_path = False

    def __init__(self, named: str | None, env: Mapping[str, str], is_confined: bool) -> None:
        self.program = find_client(named, "gemini", "Gemini CLI")
        self._inherited = {name: env[name] for name in ("PATH", "LANG") if name in env}

    def environment(self, scratch: Scratch) -> dict[str, str]:
        return {
            **self._inherited,
            "HOME": str(scratch.places.home),
            "TMPDIR": str(scratch.folder / "tmp"),
            # An administrator's settings could lead the client to a real model.
            SYSTEM_VARIABLE: str(scratch.folder / "no-settings.json"),
            # Nothing listens there. What starts the client replaces it with the scripted model's address.
            **client_environment("http://127.0.0.1:9"),
        }

    def stage(self, script: LiveScript) -> list[str]:
        handlers = [
            {"type": "command", "command": command, "timeout": round(seconds * 1000)}
            for command, seconds in recorded_commands(script, self.environment(script.scratch))
        ]
        # A shape repeats its turns word for word, which the client would take for a model that is stuck.
        settings = {
            **OFFLINE_SETTINGS,
            "model": {"disableLoopDetection": True},
            "hooks": {EVENT: [{"hooks": handlers}]},
        }
        (script.scratch.places.config / "settings.json").write_text(json.dumps(settings))
        # The project and the extensions are the user's own, and would register the hooks a second time.
        command = [str(self.program), "--skip-trust", "--extensions=none", "--yolo", f"--model={MODEL}"]
        command += [f"--session-id={script.session}", "--output-format=stream-json"]
        turns = [
            [[part_of(block, script.fill) for block in reply] for reply in split_replies(turn)] for turn in script.turns
        ]
        orders = {**player_orders(script), "command": command, "turns": turns}
        return started_on(orders, "gemini.scripted_model", script.scratch)

    def stops(self, script: LiveScript, finished: Finished) -> tuple[tuple[Stop, ...], str]:
        return recorded_stops(script, finished, read_reply)
