"""Defect: its block has a key that Claude Code takes, and for which Codex drops the whole reply."""

import json

from sound import SoundHook


class UnknownKey(SoundHook):
    def block(self, prompt: str) -> None:
        print(json.dumps({"decision": "block", "reason": prompt, "hookSpecificOutput": {"hookEventName": "Stop"}}))


UnknownKey().run()
