"""Defect: its time grows with the size of the transcript."""

import os
import time

from sound import SoundHook


class SlowHook(SoundHook):
    def transcript_lines(self) -> list[str]:
        path = str(self.payload["transcript_path"])
        if os.path.exists(path):
            time.sleep(os.path.getsize(path) / 50_000_000)
        return super().transcript_lines()


SlowHook().run()
