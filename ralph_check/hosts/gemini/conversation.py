"""Writing the chat file and the AfterAgent payloads that Gemini would, for a shape's turns."""

import time
import uuid
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from ralph_check.hosts.gemini.stop_event import NO_TEXT
from ralph_check.hosts.imitation import OLD_WORK, Record, compact, shell_command, split_replies, write_transcript
from ralph_check.hosts.turns import Block
from ralph_check.sandbox.scratch import Places
from ralph_check.system.text import timestamp

MODEL = "gemini-2.5-pro"
_SHELL = "run_shell_command"


def transcript_path(session: str, places: Places) -> Path:
    """A session's newest chat file. Its name holds the time of its start, which for a new one is today's."""
    project, config, _ = places
    found = max(config.glob(f"tmp/*/chats/session-*-{session[:8]}.jsonl"), default=None)
    return found or config / "tmp" / project.name / time.strftime(f"chats/session-%Y-%m-%dT00-00-{session[:8]}.jsonl")


def part_of(block: Block, fill: Callable[[str], str]) -> Record:
    """A block as the API sends it."""
    if block.kind == "tool":
        return {"functionCall": {"name": _SHELL, "args": {"command": shell_command(block)}}}
    return {"text": fill(block.text), **({"thought": True} if block.kind == "thinking" else {})}


def _as_reported(reply: Sequence[Block], fill: Callable[[str], str]) -> str:
    """A reply as a hook is told it: its chunks, with spaces between, of which the first has swallowed the next."""
    chunks: list[str] = []
    for is_text, run in groupby(reply, key=lambda block: block.kind == "text"):
        texts = [fill(block.text) if is_text else "" for block in run]
        chunks += ["".join(texts), *texts[1:]]
    return " ".join(chunks)


class GeminiConversation:
    """One session's chat file, growing turn by turn."""

    def __init__(self, session: str, places: Places, fill: Callable[[str], str]) -> None:
        self._places, self.cwd = places, places.project
        self._path = transcript_path(session, places)
        self._session, self._fill = session, fill
        self._records: list[Record] = [{"sessionId": session, "startTime": timestamp(), "kind": "main"}]
        self._last_reply_at = 0
        self._prompt = ""
        self._said: list[str] = []
        self._after_block = False

    def _add(self, kind: str, content: object, **fields: object) -> Record:
        record = {"id": str(uuid.uuid4()), "timestamp": timestamp(), "type": kind, "content": content, **fields}
        self._records += [record, {"$set": {"lastUpdated": timestamp()}}]
        return record

    def agent_moves_to(self, folder: Path) -> None:
        """Hooks stay in the folder where the client was started."""

    def prompt(self, text: str) -> None:
        self._prompt, self._said, self._after_block = self._fill(text), [], False
        self._add("user", [{"text": self._prompt}])

    def _reply(self, reply: Sequence[Block]) -> None:
        text = "".join(self._fill(block.text) for block in reply if block.kind == "text")
        thoughts = [{"subject": "", "description": self._fill(each.text)} for each in reply if each.kind == "thinking"]
        record = self._add("gemini", text.strip(), thoughts=thoughts, model=MODEL)
        self._said += filter(None, [_as_reported(reply, self._fill)])
        if reply[-1].kind == "tool":
            call = {"id": f"{_SHELL}_{uuid.uuid4().hex}", "name": _SHELL}
            result = [{"functionResponse": {**call, "response": {"output": self._fill(reply[-1].result)}}}]
            made = {**call, "args": {"command": shell_command(reply[-1])}, "status": "success", "result": result}
            self._records.append({**record, "toolCalls": [made]})
            self._add("user", result)
            # The client forgets that a hook has blocked as soon as a tool is called.
            self._after_block = False

    def turn(self, blocks: Sequence[Block]) -> None:
        for reply in split_replies(blocks):
            self._last_reply_at = len(self._records)
            if reply:
                self._reply(reply)

    def feedback(self, reason: str, message: str) -> None:
        self._after_block = True
        self._add("user", [{"text": reason}])

    def payload(self, extra: dict[str, Any]) -> str:
        fields = {
            "session_id": self._session,
            "transcript_path": str(self._path),
            "cwd": str(self.cwd),
            "hook_event_name": "AfterAgent",
            "timestamp": timestamp(),
            "prompt": self._prompt,
            "prompt_response": "\n".join(self._said) or NO_TEXT,
            "stop_hook_active": self._after_block,
        }
        return compact(fields | extra)

    def write(self, condition: str) -> None:
        records = self._records[: self._last_reply_at] if condition == "lagging" else self._records
        write_transcript(self._path, records, condition, self._old_work() if condition == "huge" else ())

    def _old_work(self) -> list[Record]:
        past = GeminiConversation(self._session, self._places, str)
        past.turn(OLD_WORK)
        return past._records[1:]
