"""Defect: it takes every session for the loop's owner."""

from sound import SoundHook


class SessionBleed(SoundHook):
    def is_owner(self, owner: str) -> bool:
        return True


SessionBleed().run()
