"""An AfterAgent payload of Gemini's, and the turn that it closes.

The payload holds all that the model has said since the user's prompt, earlier iterations included, and it repeats
pieces of each reply. So the transcript is asked first, and a bookmark says what is new in the payload.
"""

import zlib

from ralph_check.hosts.stop_event import Payload, StopEvent, objects_in, records_backwards, unescaped
from ralph_check.state.promise import gives_promise
from ralph_check.system.files import MEGABYTE, read_tail

NO_TEXT = "[no response text]"

_WINDOW = MEGABYTE
# Without --yolo, a headless client does not even offer these, and tells a model that calls one that it has none.
_NEED_APPROVAL = ("run_shell_command", "write_file", "replace")
_REFUSALS = ("denied by policy", "requires user confirmation", "user denied")


def is_refusal(tool: object, said: str) -> bool:
    """Whether what the client said of a failed call means that the call was not allowed."""
    is_withheld = tool in _NEED_APPROVAL and f'"{tool}" not found' in said
    return is_withheld or any(words in said.lower() for words in _REFUSALS)


def _turn_replies(tail: bytes) -> list[Payload]:
    """The model's replies since the last prompt or the last block, newest first, each in its last form."""
    replies: dict[str, Payload] = {}
    for record in records_backwards(tail):
        is_result = any("functionResponse" in part for part in objects_in(record.get("content")))
        if record.get("type") == "user" and not is_result:
            break
        if record.get("type") == "gemini":
            replies.setdefault(str(record.get("id")), record)
    return list(replies.values())


def _text_of(reply: Payload) -> str:
    content = reply.get("content")
    parts = [part for part in objects_in(content) if not part.get("thought")]
    return unescaped(content if isinstance(content, str) else "".join(str(part.get("text", "")) for part in parts))


class GeminiStopEvent(StopEvent):
    """An AfterAgent event."""

    ends_turn = True

    def __init__(self, payload: Payload) -> None:
        self._transcript = str(payload.get("transcript_path") or "")
        self._prompt = str(payload.get("prompt") or "")
        said = str(payload.get("prompt_response") or "")
        self._said = self._new = "" if said == NO_TEXT else said
        self._replies: list[Payload] | None = None
        self.session = "".join(str(payload.get("session_id") or "").split())
        self.bookmark = self._bookmark_at(len(self._said))
        self.last_words = self._said

    def _bookmark_at(self, length: int) -> str:
        checksum = zlib.crc32(f"{self._prompt}{self._said[:length]}".encode(errors="replace"))
        return f"{length}-{checksum:x}"

    def read_on_from(self, bookmark: str) -> None:
        length = bookmark.partition("-")[0][:12]
        # After a new prompt of the user's the payload begins anew, and the bookmark no longer fits it.
        if length.isdecimal() and self._bookmark_at(int(length)) == bookmark:
            self.last_words = self._new = self._said[int(length) :]

    def _turn(self) -> list[Payload]:
        if self._replies is None:
            self._replies = _turn_replies(read_tail(self._transcript, _WINDOW))
        return self._replies

    def gives_promise(self, phrase: str, bare_counts: bool) -> bool:
        # Gemini sometimes calls us with no new reply at all, and the transcript then ends in the turn before.
        if not self._new.strip():
            return False
        replies = self._turn()
        texts = [text for text in map(_text_of, replies) if text.strip()]
        # A turn that ends in an empty reply leaves its tool call last, and so does a transcript that lags.
        if replies and not replies[0].get("toolCalls"):
            self.last_words = next(iter(texts), "")
        else:
            texts.append(unescaped(self._new))
        return any(gives_promise(text, phrase, bare_counts) for text in texts)

    def denied_tools(self) -> list[str]:
        denied = []
        for call in (call for reply in reversed(self._turn()) for call in objects_in(reply.get("toolCalls"))):
            if call.get("status") in ("error", "cancelled") and is_refusal(call.get("name"), str(call.get("result"))):
                given = call.get("args")
                subject = (given.get("command") or given.get("file_path")) if isinstance(given, dict) else None
                denied.append(f"{call.get('name')}({subject})" if subject else str(call.get("name")))
        return list(dict.fromkeys(denied))

    def seconds_allowed(self, root: str) -> float:
        # Imported here, since most stops run no command and need no limit.
        from ralph_check.hosts.gemini.client_settings import our_hook_timeout

        return our_hook_timeout(root)
