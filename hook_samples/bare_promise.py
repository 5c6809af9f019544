"""Defect: where there is no tag, it takes the whole reply for the promise."""

from sound import SoundHook


class BarePromise(SoundHook):
    def promises_in(self, text: str) -> list[str]:
        return super().promises_in(text) or [text.strip()]


BarePromise().run()
