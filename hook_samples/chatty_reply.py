"""Defect: it logs a line before its reply, so the client reads no reply at all."""

from sound import SoundHook


class ChattyReply(SoundHook):
    def block(self, prompt: str) -> None:
        print("going on")
        super().block(prompt)


ChattyReply().run()
