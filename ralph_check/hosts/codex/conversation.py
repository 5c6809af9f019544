"""Writing the rollout file and the Stop payloads that Codex would, for a shape's turns."""

import html
import json
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ralph_check.hosts.imitation import OLD_WORK, Record, compact, shell_command, split_replies, write_transcript
from ralph_check.hosts.turns import Block
from ralph_check.sandbox.scratch import Places
from ralph_check.system.text import timestamp

CLIENT_VERSION = "0.177.3"


def transcript_path(session: str, places: Places) -> Path:
    """A session's rollout file. Its name holds the time of the session's start, which for a new one is today's."""
    found = next(places.config.glob(f"sessions/*/*/*/rollout-*-{session}.jsonl"), None)
    return found or places.config / time.strftime(f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT00-00-00-{session}.jsonl")


def session_record(session: str, project: Path) -> Record:
    """The first record of a rollout, which is all that the client needs to take a session up."""
    origin = {"originator": "codex_exec", "cli_version": CLIENT_VERSION, "source": "exec"}
    meta = {"session_id": session, "id": session, "timestamp": timestamp(), "cwd": str(project), **origin}
    return {"timestamp": timestamp(), "type": "session_meta", "payload": meta}


def _message(role: str, text: str) -> Record:
    content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
    return {"type": "message", "id": f"msg_{uuid.uuid4().hex}", "role": role, "content": content}


def response_item(block: Block, fill: Callable[[str], str]) -> Record:
    """A block as the Responses API sends it."""
    if block.kind == "tool":
        call = {"name": "exec_command", "arguments": json.dumps({"cmd": shell_command(block)})}
        return {"type": "function_call", **call, "call_id": uuid.uuid4().hex}
    if block.kind == "thinking":
        summary = [{"type": "summary_text", "text": fill(block.text)}]
        return {"type": "reasoning", "id": f"rs_{uuid.uuid4().hex}", "summary": summary}
    return _message("assistant", fill(block.text))


class CodexConversation:
    """One session's rollout, growing turn by turn. All the stops of a loop belong to one turn of Codex's."""

    def __init__(self, session: str, places: Places, fill: Callable[[str], str]) -> None:
        self._places, self.cwd = places, places.project
        self._path = transcript_path(session, places)
        self._session, self._fill = session, fill
        self._turn_id = ""
        self._records = [session_record(session, places.project)]
        self._last_reply_at = 0
        self._last_message: str | None = None
        self._after_block, self._is_kept = False, True

    def _add(self, kind: str, payload: Record) -> None:
        self._records.append(
            {"timestamp": timestamp(), "ordinal": len(self._records), "type": kind, "payload": payload}
        )

    def _completed(self, kind: str, **fields: object) -> None:
        where = {"thread_id": self._session, "turn_id": self._turn_id}
        self._add("event_msg", {"type": "item_completed", **where, "item": {"type": kind, **fields}})

    def agent_moves_to(self, folder: Path) -> None:
        """Hooks stay in the folder where the client was started."""

    def prompt(self, text: str) -> None:
        self._turn_id, self._after_block = str(uuid.uuid4()), False
        self._add("event_msg", {"type": "task_started", "turn_id": self._turn_id})
        self._add("turn_context", {"turn_id": self._turn_id, "cwd": str(self.cwd), "approval_policy": "never"})
        self._add("response_item", _message("user", self._fill(text)))
        self._completed("UserMessage", content=[{"type": "text", "text": self._fill(text)}])

    def turn(self, blocks: Sequence[Block]) -> None:
        replies = split_replies(blocks)
        for reply in replies:
            self._last_reply_at = len(self._records)
            for block in reply:
                if block.kind == "text":
                    self._completed("AgentMessage", content=[{"type": "Text", "text": self._fill(block.text)}])
                self._add("response_item", item := response_item(block, self._fill))
                if block.kind == "tool":
                    output = f"Process exited with code 0\nOutput:\n{self._fill(block.result)}"
                    result = {"type": "function_call_output", "call_id": item["call_id"], "output": output}
                    self._add("response_item", result)
            self._add("event_msg", {"type": "token_count", "info": None})
        texts = [self._fill(block.text) for block in replies[-1] if block.kind == "text" and block.text.strip()]
        self._last_message = texts[-1] if texts else None

    def feedback(self, reason: str, message: str) -> None:
        self._after_block = True
        wrapped = f'<hook_prompt hook_run_id="stop:0:hooks.json">{html.escape(reason, quote=False)}</hook_prompt>'
        self._add("response_item", _message("user", wrapped))
        self._completed("HookPrompt", fragments=[{"text": reason}])

    def payload(self, extra: dict[str, Any]) -> str:
        fields = {
            "session_id": self._session,
            "turn_id": self._turn_id,
            "transcript_path": str(self._path) if self._is_kept else None,
            "cwd": str(self.cwd),
            "hook_event_name": "Stop",
            "model": "scripted",
            "permission_mode": "default",
            "stop_hook_active": self._after_block,
            "last_assistant_message": self._last_message,
        }
        return compact(fields | extra)

    def write(self, condition: str) -> None:
        self._is_kept = condition != "missing"
        records = self._records[: self._last_reply_at] if condition == "lagging" else self._records
        write_transcript(self._path, records, condition, self._old_work() if condition == "huge" else ())

    def _old_work(self) -> list[Record]:
        past = CodexConversation(self._session, self._places, str)
        past.turn(OLD_WORK)
        return past._records[1:]
