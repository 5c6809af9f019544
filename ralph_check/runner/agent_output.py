"""Reading what each agent reports of its work: its text, its usage and its faults."""

import contextlib
import json
import re
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ralph_check.runner.faults import fault_in, is_clients_own, refusal_in
from ralph_check.runner.reset_times import reset_time
from ralph_check.system.documents import mapping, sequence
from ralph_check.system.files import MEGABYTE
from ralph_check.system.process import Finished
from ralph_check.system.text import last_lines, one_line
from ralph_check.vocabulary import AgentFault

_KEPT_TEXT = 4 * MEGABYTE
_GRACE_SECONDS = 10
_LONGEST_LIMIT = 40 * 86400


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
    resets_at: float | None = None
    """When a limit lifts, on the wall clock."""
    waited: float = 0
    """The seconds for which the agent itself has waited for its provider."""


def _amount(value: object) -> float:
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 else 0.0


def _number(value: object) -> int:
    return int(_amount(value))


class Reader:
    """Reads an agent's output as it comes. This one takes it all for plain text."""

    headless: tuple[str, ...] = ()
    reports: tuple[str, ...] = ()
    """Of tokens, cost, context, and subagents (that its sums include them)."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._pending = b""
        self._texts: list[str] = []
        self._text_size = 0
        self.seen = AgentResult()
        self.error = ""
        self.status = 0
        self.resets_at = 0.0
        self.finished = not self.headless
        self.is_at_its_end = False
        """Its last event was its result."""
        self._heard_at = time.monotonic()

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
                if not line.startswith('{"type"'):
                    continue
            with contextlib.suppress(ValueError, RecursionError):
                parsed = json.loads(line)
                # With the user's own --output-format json, claude prints all of its events as one list.
                for event in parsed if isinstance(parsed, list) else [parsed]:
                    self._note_trouble(mapping(event))
                    self.event(mapping(event))
                    self._heard_at = time.monotonic()

    def event(self, event: dict[str, Any]) -> None:
        """Take one JSON event."""

    def _note_trouble(self, event: dict[str, Any]) -> None:
        """Take an error in the form of any of the agents, since a script may pass their events on."""
        kind, error = event.get("type"), mapping(event.get("error"))
        if kind == "rate_limit_event":
            limit = mapping(event.get("rate_limit_info"))
            self.resets_at = _amount(limit.get("resetsAt")) if limit.get("status") == "rejected" else 0
        elif kind == "result":
            # Claude Code's subtype is "success" even after an API error.
            self.error = str(event.get("result") or event.get("subtype")) if event.get("is_error") else ""
            self.status = _number(event.get("api_error_status"))
        elif kind == "turn.failed":
            self.error = str(error.get("message", "the turn failed"))
        elif kind == "error" and "name" in error:
            data = mapping(error.get("data"))
            self.error, self.status = f"{error['name']}: {data.get('message', '')}", _number(data.get("statusCode"))
            if (wait := str(mapping(data.get("responseHeaders")).get("retry-after"))[:9]).isdecimal():
                self.resets_at = time.time() + int(wait)

    def hangs(self) -> bool:
        """Whether it gave its result a while ago, and has neither left nor gone on."""
        return self.is_at_its_end and time.monotonic() - self._heard_at > _GRACE_SECONDS

    def deny(self, what: object) -> None:
        """Note a tool that the agent was refused."""
        self.seen = self.seen._replace(denied=(*self.seen.denied, str(what)))

    def _failure(self, done: Finished, message: str) -> AgentResult:
        """The result of a call that failed, for the reason that its output gives."""
        seen, now = self.seen, time.time()
        ends = [last_lines(each, 3, 400) for each in (done.stderr, done.stdout) if each.strip()]
        said = self.error or next((each for each in ends if fault_in(0, each)), ends[0] if ends else "")
        fault = fault_in(self.status, said)
        if self.resets_at and fault is None:
            fault = AgentFault.RATE_LIMIT
        if not self.error and not seen.tokens and (refusal := refusal_in(f"{done.stderr}\n{done.stdout}")):
            # Under a script, the program that refused may be one that the agent itself called.
            said, fault = refusal, AgentFault.COMMAND_LINE if self.headless else AgentFault.ERROR
        if fault is None and done.exit_code in (126, 127) and not any(self._texts):
            fault = AgentFault.MISSING
        resets_at = self.resets_at or reset_time(said, now)
        return seen._replace(
            fault=fault or AgentFault.ERROR,
            message=f"{message}: {one_line(said, 400)}" if said else message,
            resets_at=resets_at if resets_at and now < resets_at < now + _LONGEST_LIMIT else None,
        )

    def result(self, done: Finished) -> AgentResult:
        """What the call came to, once its process is over."""
        if self.hangs():
            # We ended it, so how it exited says nothing.
            done = done._replace(exit_code=0, timed_out=False)
        if self._pending:
            self.feed(b"\n")
        self.seen = self.seen._replace(text="\n".join(self._texts))
        if done.timed_out and not self.is_at_its_end:
            message = f"the agent was stopped after {done.seconds:.0f} s"
            return self.seen._replace(fault=fault_in(self.status, "") or AgentFault.TIMEOUT, message=message)
        if done.exit_code and not done.timed_out:
            return self._failure(done, f"the agent exited {done.exit_code}")
        if not self.headless and not self.error:
            last = (last_lines(each, 1, 400) for each in (done.stderr, done.stdout))
            self.error = next(filter(is_clients_own, last), "")
        if self.error:
            return self._failure(done, "the agent reported an error")
        return self.seen if self.finished else self._failure(done, "the agent gave no result that can be read")


class _Claude(Reader):
    headless = ("-p", "--output-format", "stream-json", "--verbose")
    reports = ("tokens", "cost", "context", "subagents")
    _INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    _BY_MODEL = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")

    def __init__(self, on_text: Callable[[str], None]) -> None:
        super().__init__(on_text)
        self._by_message: dict[str, int] = {}
        self._model = ""
        self._subagents: set[str] = set()

    def _system_event(self, event: dict[str, Any]) -> None:
        subtype, task = event.get("subtype"), str(event.get("task_id"))
        if subtype == "task_started" and event.get("task_type") != "local_bash":
            self._subagents.add(task)
        elif subtype == "task_notification":
            self._subagents.discard(task)
        elif subtype == "api_retry":
            # Should it run out of time now, that is the provider's doing.
            self.status = _number(event.get("error_status"))
        elif subtype == "init":
            self.is_at_its_end = False

    def event(self, event: dict[str, Any]) -> None:
        if event.get("type") == "system":
            self._system_event(event)
        elif event.get("type") == "assistant":
            self.is_at_its_end, self.status = False, 0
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
            # A subagent in the background will start another turn.
            self.is_at_its_end = not self._subagents
            models = {name: mapping(each) for name, each in mapping(event.get("modelUsage")).items()}
            windows = {name: _number(each.get("contextWindow")) for name, each in models.items()}
            # Only the sums by model include what subagents spent.
            by_model = sum(_number(each.get(key)) for each in models.values() for key in self._BY_MODEL)
            self.seen = self.seen._replace(
                tokens=max(by_model, sum(_number(usage.get(key)) for key in (*self._INPUT, "output_tokens"))),
                cost=_amount(event.get("total_cost_usd")),
                context_size=windows.get(self._model) or max(windows.values(), default=0),
                denied=tuple(str(mapping(each).get("tool_name")) for each in sequence(event.get("permission_denials"))),
            )


class _Codex(Reader):
    headless = ("exec", "--json", "--skip-git-repo-check")
    reports = ("tokens",)

    def event(self, event: dict[str, Any]) -> None:
        item = mapping(event.get("item"))
        self.is_at_its_end = event.get("type") in ("turn.completed", "turn.failed")
        if event.get("type") == "item.completed" and item.get("type") == "agent_message":
            self.say(item.get("text", ""))
        elif event.get("type") == "item.completed" and item.get("status") == "declined":
            self.deny(item.get("type"))
        elif event.get("type") == "turn.completed":
            # Its input count includes the cached tokens.
            used = sum(_number(mapping(event.get("usage")).get(key)) for key in ("input_tokens", "output_tokens"))
            self.finished, self.seen = True, self.seen._replace(tokens=(self.seen.tokens or 0) + used)

    def result(self, done: Finished) -> AgentResult:
        # In its events, an edit that nobody could approve looks like any other that failed.
        for action in re.findall(r'"([a-z ]+) approval is not supported in exec mode', done.stderr):
            self.deny(action)
        return super().result(done)


class _Opencode(Reader):
    headless = ("run", "--format", "json")
    reports = ("tokens", "cost", "context")
    _awaits_model = True

    def result(self, done: Finished) -> AgentResult:
        # It waits out a limit by itself, for as long as the provider asks, and says nothing of that.
        result, silence = super().result(done), time.monotonic() - self._heard_at
        if (
            result.fault is AgentFault.TIMEOUT
            and self._awaits_model
            and silence > max(_GRACE_SECONDS, done.seconds / 2)
        ):
            message = f"{result.message}, and had no answer from its model for the last {silence:.0f}"
            return result._replace(fault=AgentFault.OUTAGE, message=message, waited=silence)
        return result

    def event(self, event: dict[str, Any]) -> None:
        part = mapping(event.get("part"))
        self._awaits_model = event.get("type") == "step_finish"
        self.is_at_its_end = event.get("type") == "error" or part.get("reason") == "stop"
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


READERS: dict[str, type[Reader]] = {"claude": _Claude, "codex": _Codex, "opencode": _Opencode}
