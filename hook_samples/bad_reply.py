"""Defect: it builds its reply by hand, and prints it through a command-line argument."""

import subprocess

from sound import SoundHook


class BadReply(SoundHook):
    def block(self, prompt: str) -> None:
        reason = prompt.replace("\n", "\\n")
        subprocess.run(["printf", '{"decision": "block", "reason": "%s"}', reason], check=True)


BadReply().run()
