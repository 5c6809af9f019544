"""Defect: it lets go on every stop that follows a block."""

from sound import SoundHook


class ReentryGuard(SoundHook):
    def run(self) -> None:
        if not self.payload["stop_hook_active"]:
            super().run()


ReentryGuard().run()
