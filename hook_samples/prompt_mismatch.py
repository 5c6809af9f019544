"""Defect: it ends a loop whose task is not the payload's prompt, as it never is after a slash command of Gemini's."""

from sound import SoundHook


class PromptMismatch(SoundHook):
    def go_on(self, header: str, body: str, iteration: int) -> None:
        if str(self.payload.get("prompt", body)).strip() == body.strip():
            super().go_on(header, body, iteration)
        else:
            self.end("the user has begun something else")


PromptMismatch().run()
