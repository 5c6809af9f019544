"""Reading what each agent reports of its work: its text, its usage and its faults."""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ralph_check.system.documents import mapping, sequence
from ralph_check.system.files import MEGABYTE
from ralph_check.system.process import Finished
from ralph_check.system.text import last_lines, one_line
from ralph_check.vocabulary import AgentFault

# Whole phrases of the clients', since a failing test may well be named for a rate limiter or a login page.
_RATE_LIMIT = re.compile(
    r"(?i)\b(rate[ -]limit(ed)?|rate_limit_error|too many requests|usage limit|hit your \w* ?limit)\b"
)
_LOGIN = re.compile(
    r"(?i)\b(invalid api key|not logged in|run /login|401 unauthorized|authentication_error|ProviderAuthError)\b"
)
_KEPT_TEXT = 4 * MEGABYTE


class AgentResult(NamedTuple):
    """What one call of an agent came to."""

    text: str = ""
    tokens: int | None = None
    cost: float | None = None
    context_used: int = 0
    """The size of the last request. The run's sums say nothing of how full the context was."""
    context_size: int = 0
    fault: AgentFault | None = None
    message: str = ""
    denied: tuple[str, ...] = ()


def _amount(value: object) -> float:
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 else 0.0


def _number(value: object) -> int:
    return int(_amount(value))


class Reader:
    """Reads an agent's output as it comes. This one takes it all for plain text."""

    headless: tuple[str, ...] = ()
    reports: tuple[str, ...] = ()

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._pending = b""
        self._texts: list[str] = []
        self._text_size = 0
        self.seen = AgentResult()
        self.error = ""
        self.status = 0
        self.finished = not self.headless

    def say(self, text: object) -> None:
        """Keep a piece of the agent's text, and pass it on."""
        self._texts.append(str(text))
        self._text_size += len(self._texts[-1]) + 1
        if self._text_size > 2 * _KEPT_TEXT:
            self._texts, self._text_size = ["\n".join(self._texts)[-_KEPT_TEXT:]], _KEPT_TEXT
        self._on_text(str(text))

    def feed(self, chunk: bytes) -> None:
        """Take the next piece of output, which may end in the middle of a line."""
        *lines, self._pending = (self._pending[-_KEPT_TEXT:] + chunk).split(b"\n")
        for line in (each.decode(errors="replace") for each in lines):
            if not self.headless:
                self.say(line)
                continue
            with contextlib.suppress(ValueError, RecursionError):
                parsed = json.loads(line)
                # With the user's own --output-format json, claude prints all of its events as one list.
                for event in parsed if isinstance(parsed, list) else [parsed]:
                    self.event(mapping(event))

    def event(self, event: dict[str, Any]) -> None:
        """Take one JSON event. Only a reader with `headless` arguments is given any."""
        raise NotImplementedError

    def deny(self, what: object) -> None:
        """Note a tool that the agent was refused."""
        self.seen = self.seen._replace(denied=(*self.seen.denied, str(what)))

    def _fault(self, done: Finished, said: str) -> AgentFault:
        if self.status in (429, 529) or _RATE_LIMIT.search(said):
            return AgentFault.RATE_LIMIT
        if self.status in (401, 403) or _LOGIN.search(said):
            return AgentFault.LOGIN
        if done.exit_code in (126, 127) and not any(self._texts):
            return AgentFault.MISSING
        return AgentFault.ERROR

    def result(self, done: Finished) -> AgentResult:
        """What the call came to, once its process is over."""
        if self._pending:
            self.feed(b"\n")
        seen = self.seen._replace(text="\n".join(self._texts))
        if done.timed_out:
            return seen._replace(fault=AgentFault.TIMEOUT, message=f"the agent was stopped after {done.seconds:.0f} s")
        if done.exit_code:
            message = f"the agent exited {done.exit_code}"
        elif self.error:
            message = "the agent reported an error"
        elif not self.finished:
            message = "the agent gave no result that can be read"
        else:
            return seen
        said = self.error or last_lines(done.stderr or done.stdout, 3, 400)
        if said:
            message += f": {one_line(said, 400)}"
        return seen._replace(fault=self._fault(done, said), message=message)


class _Claude(Reader):
    headless = ("-p", "--output-format", "stream-json", "--verbose")
    reports = ("tokens", "cost", "context")
    _INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")

    def __init__(self, on_text: Callable[[str], None]) -> None:
        super().__init__(on_text)
        self._by_message: dict[str, int] = {}
        self._model = ""

    def event(self, event: dict[str, Any]) -> None:
        if event.get("type") == "assistant":
            message = mapping(event.get("message"))
            request = sum(_number(mapping(message.get("usage")).get(key)) for key in self._INPUT)
            # Until the result gives the sums, this is all that is known of a run that gets cut off.
            self._by_message[str(message.get("id"))] = request
            self.seen = self.seen._replace(tokens=sum(self._by_message.values()))
            if not event.get("parent_tool_use_id"):
                self._model = str(message.get("model"))
                self.seen = self.seen._replace(context_used=request or self.seen.context_used)
                for block in map(mapping, sequence(message.get("content"))):
                    if block.get("type") == "text":
                        self.say(block.get("text", ""))
        elif event.get("type") == "result":
            self.finished, usage = True, mapping(event.get("usage"))
            windows = {
                name: _number(mapping(each).get("contextWindow"))
                for name, each in mapping(event.get("modelUsage")).items()
            }
            self.seen = self.seen._replace(
                tokens=sum(_number(usage.get(key)) for key in (*self._INPUT, "output_tokens")),
                cost=_amount(event.get("total_cost_usd")),
                context_size=windows.get(self._model) or max(windows.values(), default=0),
                denied=tuple(str(mapping(each).get("tool_name")) for each in sequence(event.get("permission_denials"))),
            )
            # Its subtype is "success" even after an API error.
            if event.get("is_error"):
                self.error = str(event.get("result") or event.get("subtype"))
                self.status = _number(event.get("api_error_status"))


class _Codex(Reader):
    headless = ("exec", "--json", "--skip-git-repo-check")
    reports = ("tokens",)

    def event(self, event: dict[str, Any]) -> None:
        item = mapping(event.get("item"))
        if event.get("type") == "item.completed" and item.get("type") == "agent_message":
            self.say(item.get("text", ""))
        elif event.get("type") == "item.completed" and item.get("status") == "declined":
            self.deny(item.get("type"))
        elif event.get("type") == "turn.completed":
            # Its input count includes the cached tokens.
            used = sum(_number(mapping(event.get("usage")).get(key)) for key in ("input_tokens", "output_tokens"))
            self.finished, self.seen = True, self.seen._replace(tokens=(self.seen.tokens or 0) + used)
        elif event.get("type") == "turn.failed":
            self.error = str(mapping(event.get("error")).get("message", "the turn failed"))

    def result(self, done: Finished) -> AgentResult:
        # In its events, an edit that nobody could approve looks like any other that failed.
        for action in re.findall(r'"([a-z ]+) approval is not supported in exec mode', done.stderr):
            self.deny(action)
        return super().result(done)


class _Opencode(Reader):
    headless = ("run", "--format", "json")
    reports = ("tokens", "cost", "context")

    def event(self, event: dict[str, Any]) -> None:
        part = mapping(event.get("part"))
        if event.get("type") == "text":
            self.say(part.get("text", ""))
        elif event.get("type") == "tool_use" and re.search(
            "permission|prevents you", str(mapping(part.get("state")).get("error"))
        ):
            self.deny(part.get("tool"))
        elif event.get("type") == "step_finish":
            tokens = mapping(part.get("tokens"))
            request = _number(tokens.get("input")) + sum(map(_number, mapping(tokens.get("cache")).values()))
            used = request + _number(tokens.get("output")) + _number(tokens.get("reasoning"))
            self.finished = True
            self.seen = self.seen._replace(
                tokens=(self.seen.tokens or 0) + used,
                cost=(self.seen.cost or 0) + _amount(part.get("cost")),
                context_used=request,
            )
        elif event.get("type") == "error":
            error = mapping(event.get("error"))
            data = mapping(error.get("data"))
            self.error = f"{error.get('name')}: {data.get('message', '')}"
            self.status = _number(data.get("statusCode"))


READERS: dict[str, type[Reader]] = {"claude": _Claude, "codex": _Codex, "opencode": _Opencode}
