"""Defect: it never reads the active key."""

from sound import SoundHook


class PauseIgnored(SoundHook):
    def is_paused(self, header: str) -> bool:
        return False


PauseIgnored().run()
