"""Defect: it ends the loop when the payload's reply has not reached the transcript."""

import os

from sound import SoundHook


class TranscriptLag(SoundHook):
    def go_on(self, header: str, body: str, iteration: int) -> None:
        reply = self.payload.get("last_assistant_message")
        if reply and reply not in [text.strip() for text in self.texts_on_disk()]:
            os.remove(self.path)
        else:
            super().go_on(header, body, iteration)


TranscriptLag().run()
