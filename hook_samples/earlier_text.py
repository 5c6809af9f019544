"""Defect: it reads only the first tag in Gemini's payload, which may be an earlier iteration's."""

from sound import SoundHook


class EarlierText(SoundHook):
    def promised(self, phrase: str) -> bool:
        return self.promises_in(self.texts()[0])[:1] == [" ".join(phrase.split())]


EarlierText().run()
