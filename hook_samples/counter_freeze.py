"""Defect: it reads a counter with no space after the colon, but does not rewrite one."""

from sound import SoundHook


class CounterFreeze(SoundHook):
    def counted(self, header: str, iteration: int) -> str:
        return header.replace(f"\niteration: {iteration}", f"\niteration: {iteration + 1}")


CounterFreeze().run()
