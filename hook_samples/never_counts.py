"""Defect: it never adds to the counter, so the cap never comes."""

from sound import SoundHook


class NeverCounts(SoundHook):
    def counted(self, header: str, iteration: int) -> str:
        return header


NeverCounts().run()
