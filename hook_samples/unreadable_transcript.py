"""Defect: it crashes unless every line of the transcript is strict, compact JSON."""

import json

from sound import SoundHook


class UnreadableTranscript(SoundHook):
    def transcript_lines(self) -> list[str]:
        with open(str(self.payload["transcript_path"]), encoding="utf-8") as file:
            lines = file.read().splitlines()
        assert all(f'"type":"{json.loads(line)["type"]}"' in line for line in lines)
        return lines


UnreadableTranscript().run()
