"""Defect: it reads every assistant record, from earlier loops and subagents too."""

from sound import SoundHook


class StalePromise(SoundHook):
    def texts_on_disk(self) -> list[str]:
        return [text for record in self.records() for text in self.texts_of(record)]


StalePromise().run()
