"""Defect: it takes a turn with no closing text for a fault, and ends the loop."""

import os

from sound import SoundHook


class TextlessEnding(SoundHook):
    def go_on(self, header: str, body: str, iteration: int) -> None:
        if self.payload.get("last_assistant_message") or "prompt_response" in self.payload:
            super().go_on(header, body, iteration)
        else:
            os.remove(self.path)


TextlessEnding().run()
