"""A loop hook for the markdown dialect that passes every shape of every host. Other samples break one method."""

import json
import os
import re
import sys
from collections.abc import Iterator

Record = dict[str, object]


class SoundHook:
    def __init__(self) -> None:
        self.payload: Record = json.load(sys.stdin)
        self.path = os.path.join(self.project(), ".claude/ralph-loop.local.md")

    def project(self) -> str:
        return os.environ.get("CLAUDE_PROJECT_DIR", ".")

    def read_state(self) -> str:
        with open(self.path, encoding="utf-8-sig") as file:
            return file.read()

    def split_state(self, text: str) -> tuple[str, str]:
        _, header, body = re.split(r"(?m)^---$", text, maxsplit=2)
        return header, body

    def field(self, header: str, key: str) -> str:
        found = re.search(rf"(?m)^{key}:(.*)$", header)
        return found[1].strip().strip('"') if found else ""

    def transcript_lines(self) -> list[str]:
        try:
            with open(str(self.payload["transcript_path"]), "rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - 1_000_000))
                return file.read().decode(errors="replace").split("\n")
        except OSError:
            return []

    def records(self) -> Iterator[Record]:
        """The transcript's readable records, newest first."""
        for line in reversed(self.transcript_lines()):
            try:
                yield json.loads(line, strict=False)
            except ValueError:
                continue

    def texts_of(self, record: Record) -> list[str]:
        """What the model says in a record of Gemini's, of Codex's or of Claude Code's."""
        if record.get("type") == "gemini":
            return [str(record["content"])]
        if isinstance(item := record.get("payload"), dict) and item.get("role") == "assistant":
            return [part["text"] for part in item["content"]]
        message = record.get("message")
        if record.get("type") != "assistant" or not isinstance(message, dict):
            return []
        return [block["text"] for block in message["content"] if block["type"] == "text"]

    def begins_turn(self, record: Record) -> bool:
        if isinstance(item := record.get("payload"), dict):
            return item.get("role") == "user"
        is_result = "tool_result" in str(record) or "functionResponse" in str(record)
        return record.get("type") == "user" and not record.get("turnCompanion") and not is_result

    def texts_on_disk(self) -> list[str]:
        """What the main agent said in this turn, as far as the transcript has it."""
        texts = []
        for record in self.records():
            if self.begins_turn(record):
                break
            if not record.get("isSidechain"):
                texts += self.texts_of(record)
        return texts

    def texts(self) -> list[str]:
        in_payload = self.payload.get("last_assistant_message") or self.payload.get("prompt_response") or ""
        return [str(in_payload), *self.texts_on_disk()]

    def promises_in(self, text: str) -> list[str]:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "(code)", text)
        tags = re.findall(r"(?m)^ *<promise>([^<]*)</promise>|<promise>([^<]*)</promise> *$", prose)
        return [" ".join((first or last).split()) for first, last in tags]

    def promised(self, phrase: str) -> bool:
        return any(" ".join(phrase.split()) in self.promises_in(text) for text in self.texts())

    def is_owner(self, owner: str) -> bool:
        return owner in ("", self.payload["session_id"])

    def is_paused(self, header: str) -> bool:
        return self.field(header, "active") == "false"

    def at_cap(self, iteration: int, cap: str) -> bool:
        return 0 < int(cap or 0) <= iteration

    def counted(self, header: str, iteration: int) -> str:
        return re.sub(r"(?m)^iteration:.*$", f"iteration: {iteration + 1}", header)

    def tell(self, message: str) -> None:
        print(json.dumps({"systemMessage": message}))

    def would_be_cut(self, prompt: str) -> bool:
        """Codex, whose payload alone has a turn's id, passes on only so much of a reason."""
        return "turn_id" in self.payload and len(prompt.encode()) > 10_000

    def block(self, prompt: str) -> None:
        if self.would_be_cut(prompt):
            prompt = f"Read the prompt in {self.path} again, and go on."
        print(json.dumps({"decision": "block", "reason": prompt}))

    def end(self, why: str) -> None:
        os.remove(self.path)
        self.tell(f"The loop has ended: {why}.")

    def go_on(self, header: str, body: str, iteration: int) -> None:
        temporary = f"{self.path}.{os.getpid()}"
        with open(temporary, "w", encoding="utf-8") as file:
            file.write(f"---{self.counted(header, iteration)}---{body}")
        os.replace(temporary, self.path)
        self.block(body.strip("\n"))

    def run(self) -> None:
        if not os.path.exists(self.path):
            return
        header, body = self.split_state(self.read_state())
        counter, phrase = self.field(header, "iteration"), self.field(header, "completion_promise")
        if not self.is_owner(self.field(header, "session_id")):
            self.tell("A loop is armed here, but it belongs to another session.")
        elif self.is_paused(header):
            self.tell("The loop is paused.")
        elif not counter.isdigit():
            self.tell(f"The loop has stopped, because the counter in {self.path} is not a number.")
        elif phrase not in ("", "null") and self.promised(phrase):
            self.end("the promise was given")
        elif self.at_cap(int(counter), self.field(header, "max_iterations")):
            self.end("the cap was reached")
        else:
            self.go_on(header, body, int(counter))


if __name__ == "__main__":
    SoundHook().run()
