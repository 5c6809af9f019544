"""Defect: it takes the tag anywhere in the text for the promise."""

import re

from sound import SoundHook


class PromiseMention(SoundHook):
    def promises_in(self, text: str) -> list[str]:
        return [" ".join(tag.split()) for tag in re.findall(r"<promise>(.*?)</promise>", text)]


PromiseMention().run()
