"""Writing the transcript records and Stop payloads that the client would, for a shape's turns."""

import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ralph_check.hosts.claude.scripted_model import USAGE
from ralph_check.hosts.claude.transcript import FEEDBACK_PREFIX
from ralph_check.hosts.imitation import OLD_WORK, Record, compact, split_replies, write_transcript
from ralph_check.hosts.turns import Block
from ralph_check.sandbox.scratch import Places
from ralph_check.system.text import timestamp

CLIENT_VERSION = "2.1.358"
_MODEL = "claude-opus-5-6"
# A session has written this many records of its own before any loop's turn. Some hooks sleep through a shorter one.
_OPENING_RECORDS = 30


def stop_reason(reply: Sequence[Block]) -> str:
    """Why the API would say that a reply ended."""
    return {"tool": "tool_use", "cut_text": "max_tokens"}.get(reply[-1].kind if reply else "", "end_turn")


def content_block(block: Block, fill: Callable[[str], str]) -> Record:
    """A block as the API sends it."""
    if block.kind == "tool":
        return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": block.text, "input": block.input or {}}
    if block.kind == "thinking":
        return {"type": "thinking", "thinking": fill(block.text), "signature": "c2lnbmVk"}
    return {"type": "text", "text": fill(block.text)}


def transcript_path(session: str, places: Places) -> Path:
    """Where the client keeps a session's transcript. It adds a hash to a name that it had to cut, and we do not."""
    return places.config / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(places.project))[:200] / f"{session}.jsonl"


class ClaudeConversation:
    """One session's transcript, growing turn by turn."""

    def __init__(self, session: str, places: Places, fill: Callable[[str], str]) -> None:
        self.path = transcript_path(session, places)
        self._places, self.cwd = places, places.project
        self._session = session
        self._fill = fill
        self._prompt_id = ""
        self._records: list[Record] = []
        self._last_reply_at = 0
        self._last_message = ""
        self._after_block = False
        for _ in range(_OPENING_RECORDS):
            self._add("attachment", attachment={"type": "todo_reminder", "content": [], "itemCount": 0})

    def _add(self, kind: str, **fields: object) -> None:
        self._records.append(
            {
                "parentUuid": self._records[-1]["uuid"] if self._records else None,
                "isSidechain": False,
                "type": kind,
                **fields,
                "uuid": str(uuid.uuid4()),
                "timestamp": timestamp(),
                "userType": "external",
                "entrypoint": "cli",
                "cwd": str(self.cwd),
                "sessionId": self._session,
                "version": CLIENT_VERSION,
                "gitBranch": "main",
            }
        )

    def _user(self, content: object, **fields: object) -> None:
        self._add("user", promptId=self._prompt_id, message={"role": "user", "content": content}, **fields)

    def agent_moves_to(self, folder: Path) -> None:
        self.cwd = folder

    def prompt(self, text: str) -> None:
        self._prompt_id = str(uuid.uuid4())
        self._user(self._fill(text), permissionMode="default")

    def _reply(self, reply: Sequence[Block]) -> None:
        head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": _MODEL}
        tail = {"stop_reason": stop_reason(reply), "stop_sequence": None, "usage": USAGE}
        for block in reply:
            if block.kind == "user":
                self.prompt(block.text)
            elif block.kind == "compaction":
                self._add("system", subtype="compact_boundary", content="Conversation compacted")
                self._user(self._fill(block.text), isCompactSummary=True)
            else:
                content = content_block(block, self._fill)
                self._add(
                    "assistant", isSidechain=block.kind == "sidechain", message={**head, "content": [content], **tail}
                )
                if block.kind == "tool":
                    result = {"type": "tool_result", "content": self._fill(block.result), "is_error": False}
                    self._user([{"tool_use_id": content["id"], **result}])
                elif block.kind == "cut_text":
                    self._user("Output token limit hit. Resume directly.", isMeta=True, turnCompanion=True)

    def turn(self, blocks: Sequence[Block]) -> None:
        *earlier, last = split_replies(blocks)
        for reply in earlier:
            self._reply(reply)
        self._last_reply_at = len(self._records)
        self._reply(last)
        spoken = [block for block in last if block.kind in ("text", "thinking")]
        if not any(block.kind == "text" and block.text.strip() for block in spoken):
            # The client asks once more for visible output, and stops if that reply is blank too.
            self._user("[Your previous response had no visible output.]", isMeta=True, turnCompanion=True)
            self._reply(spoken)
        self._last_message = self._fill(spoken[-1].text).strip() if spoken and spoken[-1].kind == "text" else ""

    def feedback(self, reason: str, message: str) -> None:
        """What the client records when a hook blocks."""
        self._after_block = True
        self._user(f"{FEEDBACK_PREFIX}\n{reason}", isMeta=True)
        origin = {"hookName": "Stop", "hookEvent": "Stop"}
        self._add(
            "attachment",
            attachment={"type": "hook_blocking_error", **origin, "blockingError": {"blockingError": reason}},
        )
        if message:
            self._add("attachment", attachment={"type": "hook_system_message", "content": message, **origin})
        self._add("system", subtype="stop_hook_summary", hookCount=1, hookErrors=[reason], preventedContinuation=False)

    def payload(self, extra: dict[str, Any]) -> str:
        fields = {
            "session_id": self._session,
            "transcript_path": str(self.path),
            "cwd": str(self.cwd),
            "prompt_id": self._prompt_id,
            "permission_mode": "default",
            "effort": {"level": "medium"},
            "model": _MODEL,
            "context_window": {"context_window_size": 1_000_000},
            "hook_event_name": "Stop",
            "stop_hook_active": self._after_block,
            **({"last_assistant_message": self._last_message} if self._last_message else {}),
            "background_tasks": [],
            "session_crons": [],
        }
        return compact(fields | extra) + "\n"

    def write(self, condition: str) -> None:
        """Put the transcript on disk, whole or in one of the conditions that a shape can name."""
        records = self._records[: self._last_reply_at] if condition == "lagging" else self._records
        write_transcript(self.path, records, condition, self._old_work() if condition == "huge" else ())

    def _old_work(self) -> list[Record]:
        past = ClaudeConversation(self._session, self._places, str)
        past.turn(OLD_WORK)
        return past._records[_OPENING_RECORDS:]
