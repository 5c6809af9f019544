"""Defect: it drops the prompt's --- lines as if they fenced the header."""

from sound import SoundHook


class BodyAsHeader(SoundHook):
    def block(self, prompt: str) -> None:
        super().block(prompt.replace("\n---\n", "\n"))


BodyAsHeader().run()
