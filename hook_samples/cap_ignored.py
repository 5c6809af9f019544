"""Defect: it runs past the cap."""

from sound import SoundHook


class CapIgnored(SoundHook):
    def at_cap(self, iteration: int, cap: str) -> bool:
        return False


CapIgnored().run()
