"""Defect: it holds only the first tag of the last text against the phrase as written."""

from sound import SoundHook


class PromiseMissed(SoundHook):
    def promised(self, phrase: str) -> bool:
        return self.promises_in(self.texts()[0])[:1] == [phrase]


PromiseMissed().run()
