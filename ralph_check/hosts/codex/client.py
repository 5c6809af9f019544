"""The real Codex, set up to play a script against a scripted model on loopback."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from ralph_check.hosts.codex.conversation import response_item, session_record, transcript_path
from ralph_check.hosts.codex.replies import read_reply
from ralph_check.hosts.imitation import split_replies, write_transcript
from ralph_check.hosts.live.live_client import Client, LiveScript
from ralph_check.hosts.live.orders import find_client, player_orders, started_on
from ralph_check.hosts.live.recorder import recorded_commands, recorded_stops
from ralph_check.hosts.turns import Stop
from ralph_check.sandbox.scratch import Scratch
from ralph_check.system.errors import RalphError
from ralph_check.system.process import Finished

SYSTEM_FOLDER = Path("/etc/codex")


class CodexClient(Client):
    """`codex exec`. It lets nobody choose a session's id, so it is given the start of a session to resume."""

    can_drop_transcript = False
    knows_transcript_path = True

    def __init__(self, named: str | None, env: Mapping[str, str], is_confined: bool) -> None:
        self.program = find_client(named, "codex", "Codex")
        if not is_confined and any(SYSTEM_FOLDER.glob("*.toml")):
            raise RalphError(
                f"the managed settings in {SYSTEM_FOLDER} could lead the client to a real model",
                "install bubblewrap, which hides them",
            )
        self._inherited = {name: env[name] for name in ("PATH", "LANG") if name in env}

    def environment(self, scratch: Scratch) -> dict[str, str]:
        return {**self._inherited, "HOME": str(scratch.places.home), "TMPDIR": str(scratch.folder / "tmp")}

    def stage(self, script: LiveScript) -> list[str]:
        project, config, _ = script.scratch.places
        handlers = [
            {"type": "command", "command": command, "timeout": math.ceil(seconds)}
            for command, seconds in recorded_commands(script, self.environment(script.scratch))
        ]
        (config / "hooks.json").write_text(json.dumps({"hooks": {"Stop": [{"hooks": handlers}]}}))
        # The project is the user's own, and its files would register the hooks a second time.
        distrust = f'[projects.{json.dumps(str(project), ensure_ascii=False)}]\ntrust_level = "untrusted"\n'
        (config / "config.toml").write_text(f'approval_policy = "never"\n{distrust}', encoding="utf-8")
        transcript = transcript_path(script.session, script.scratch.places)
        write_transcript(transcript, [session_record(script.session, project)], "whole")
        # The flag is for this throw-away home alone. Whether the user trusts a hook is asked apart.
        command = [str(self.program), "exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
        command += ["--disable", "plugins", "--disable", "shell_snapshot", "--sandbox", "danger-full-access"]
        turns = [
            [[response_item(block, script.fill) for block in reply] for reply in split_replies(turn)]
            for turn in script.turns
        ]
        orders = {**player_orders(script), "command": [*command, "resume", script.session, "-"], "turns": turns}
        return started_on(orders, "codex.scripted_model", script.scratch)

    def stops(self, script: LiveScript, finished: Finished) -> tuple[tuple[Stop, ...], str]:
        return recorded_stops(script, finished, read_reply)
