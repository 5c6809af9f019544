"""Defect: it searches the whole transcript for the tag, whoever wrote it."""

from sound import SoundHook


class PromiseEcho(SoundHook):
    def promised(self, phrase: str) -> bool:
        written = any(f"<promise>{phrase}</promise>" in line for line in self.transcript_lines())
        return written or super().promised(phrase)


PromiseEcho().run()
