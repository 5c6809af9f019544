"""Defect: it ends the loop on a tag with any phrase."""

from sound import SoundHook


class AnyPromise(SoundHook):
    def promised(self, phrase: str) -> bool:
        return any(self.promises_in(text) for text in self.texts())


AnyPromise().run()
