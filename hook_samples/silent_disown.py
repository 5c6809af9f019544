"""Defect: it explains itself on stderr, which the client does not show."""

import sys

from sound import SoundHook


class SilentDisown(SoundHook):
    def tell(self, message: str) -> None:
        print(message, file=sys.stderr)


SilentDisown().run()
