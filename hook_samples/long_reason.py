"""Defect: it feeds back a prompt of any length, and Codex cuts the middle out of a long one."""

from sound import SoundHook


class LongReason(SoundHook):
    def would_be_cut(self, prompt: str) -> bool:
        return False


LongReason().run()
