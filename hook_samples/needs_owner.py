"""Defect: it will not run a loop that has no owner."""

from sound import SoundHook


class NeedsOwner(SoundHook):
    def is_owner(self, owner: str) -> bool:
        return owner == self.payload["session_id"]


NeedsOwner().run()
