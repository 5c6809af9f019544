"""Reading what an agent reports of its work: its text, its usage and its faults."""

import contextlib
import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ralph_check.hosts.agents.faults import clients_message, fault_in, refusal_in
from ralph_check.hosts.agents.reset_times import reset_time
from ralph_check.system.documents import mapping
from ralph_check.system.files import MEGABYTE
from ralph_check.system.process import Finished
from ralph_check.system.secrets import masked
from ralph_check.system.text import last_lines, one_line
from ralph_check.vocabulary import AgentFault

_KEPT_TEXT = 4 * MEGABYTE
GRACE_SECONDS = 10
_DAY = 86400
_LONGEST_LIMIT = 40 * _DAY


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
    cut_off: tuple[str, ...] = ()
    """What it still had running in the background when it was ended."""


def amount_in(value: object) -> float:
    """A number that an agent reports; 0 for anything that cannot be one."""
    return float(value) if isinstance(value, int | float) and 0 <= value < 2**53 else 0.0


def count_in(value: object) -> int:
    """The same, as a whole number."""
    return int(amount_in(value))


class Reader:
    """Reads an agent's output as it comes. This one takes it all for plain text."""

    headless: tuple[str, ...] = ()
    reports: tuple[str, ...] = ()
    """Of tokens, cost, context, and subagents (that its sums include them)."""

    def __init__(self, on_text: Callable[[str], None], role: str = "agent") -> None:
        self._on_text, self._role = on_text, role
        self._pending = b""
        self._texts: list[str] = []
        self._text_size = 0
        self.seen = AgentResult()
        self.error = ""
        self._complaint = "it gave no reason"
        self.status = 0
        self.resets_at = 0.0
        self.finished = not self.headless
        self.is_at_its_end = False
        """Its last event was its result."""
        self.heard_at = time.monotonic()
        self.shells: dict[str, str] = {}
        """What each of its background commands is, by its id. The end of one starts another turn."""
        self._is_given_up = False
        self._cut_off: tuple[str, ...] = ()

    def say(self, text: object) -> None:
        """Keep a piece of the agent's text, and pass it on."""
        self._texts.append(str(text))
        self._text_size += len(self._texts[-1]) + 1
        if self._text_size > 2 * _KEPT_TEXT:
            self._texts, self._text_size = ["\n".join(self._texts)[-_KEPT_TEXT:]], _KEPT_TEXT
        self._on_text(masked(str(text)))

    def feed(self, chunk: bytes) -> None:
        """Take the next piece of output, which may end in the middle of a line."""
        whole_lines, line_end, self._pending = (self._pending[-_KEPT_TEXT:] + chunk).rpartition(b"\n")
        text = whole_lines.decode(errors="replace")
        lines = text.split("\n")
        if line_end and not self.headless:
            # All at once, since each piece is masked, logged and shown.
            self.say(text)
            lines = [line for line in lines if line.startswith("{") and '"type"' in line]
        for line in lines:
            with contextlib.suppress(ValueError, RecursionError):
                parsed = json.loads(line)
                # With the user's own --output-format json, claude prints all of its events as one list.
                for event in parsed if isinstance(parsed, list) else [parsed]:
                    self._note_trouble(mapping(event))
                    self.event(mapping(event))
                    self.heard_at = time.monotonic()

    def event(self, event: dict[str, Any]) -> None:
        """Take one JSON event."""

    def _note_trouble(self, event: dict[str, Any]) -> None:
        """Take an error in the form of any of the agents, since a script may pass their events on."""
        kind, error = event.get("type"), mapping(event.get("error"))
        if kind == "rate_limit_event":
            limit = mapping(event.get("rate_limit_info"))
            self.resets_at = amount_in(limit.get("resetsAt")) if limit.get("status") == "rejected" else 0
        elif kind == "result" and "stats" in event:
            self.error = str(error.get("message") or self._complaint) if event.get("status") == "error" else ""
        elif kind == "error" and event.get("severity") == "error":
            self._complaint = str(event.get("message"))
        elif kind == "result":
            # Claude Code's subtype is "success" even after an API error.
            self.error = str(event.get("result") or event.get("subtype")) if event.get("is_error") else ""
            self.status = count_in(event.get("api_error_status"))
        elif kind == "turn.failed":
            self.error = str(error.get("message", "the turn failed"))
        elif kind == "error" and "name" in error:
            data = mapping(error.get("data"))
            self.error, self.status = f"{error['name']}: {data.get('message', '')}", count_in(data.get("statusCode"))
            if (wait := str(mapping(data.get("responseHeaders")).get("retry-after"))[:9]).isdecimal():
                self.resets_at = time.time() + int(wait)

    def hangs(self, patience: Callable[[], float]) -> bool:
        """Whether it gave its result a while ago, and has neither left nor gone on.

        `patience` gives the seconds for which its background commands are waited for.
        """
        silence = time.monotonic() - self.heard_at
        # A client that is being ended reports its commands as stopped, so they are noted now.
        self._cut_off = tuple(self.shells.values()) if self.is_at_its_end else ()
        self._is_given_up = self.is_at_its_end and silence > GRACE_SECONDS and (not self.shells or silence > patience())
        return self._is_given_up

    def deny(self, what: object) -> None:
        """Note a tool that the agent was refused."""
        self.seen = self.seen._replace(denied=(*self.seen.denied, str(what)))

    @staticmethod
    def _printed_message(done: Finished) -> str:
        messages = [clients_message(each, has_failed=done.exit_code != 0) for each in (done.stderr, done.stdout)]
        return next((each for each in messages if fault_in(0, each)), messages[0] or messages[1])

    def _failure(self, done: Finished, message: str) -> AgentResult:
        """The result of a call that failed, for the reason that its output gives."""
        seen, now = self.seen, time.time()
        reported = self.error or self._printed_message(done)
        fault = fault_in(self.status, reported)
        said = reported or last_lines(masked(done.stderr.strip() or done.stdout), 3, 400)
        if self.resets_at and fault is None:
            fault = AgentFault.RATE_LIMIT
        if not self.error and not seen.tokens and (refusal := refusal_in(f"{done.stderr}\n{done.stdout}")):
            # Under a script, the program that refused may be one that the agent itself called.
            said, fault = refusal, AgentFault.COMMAND_LINE if self.headless else AgentFault.ERROR
        if fault is None and done.exit_code in (126, 127) and not any(self._texts):
            fault = AgentFault.MISSING
        resets_at = self.resets_at or reset_time(reported, now)
        if fault is AgentFault.BILLING and resets_at and now < resets_at < now + _DAY:
            # The credit for going beyond a limit is used up, and the limit itself lifts soon.
            fault = AgentFault.RATE_LIMIT
        return seen._replace(
            fault=fault or AgentFault.ERROR,
            message=f"{message}: {one_line(masked(said), 400)}" if said else message,
            resets_at=resets_at if resets_at and now < resets_at < now + _LONGEST_LIMIT else None,
        )

    def result(self, done: Finished) -> AgentResult:
        """What the call came to, once its process is over."""
        if self._is_given_up:
            # We ended it, so how it exited says nothing.
            done = done._replace(exit_code=0, timed_out=False)
        if self._pending:
            self.feed(b"\n")
        self.seen = self.seen._replace(text="\n".join(self._texts), cut_off=self._cut_off)
        if done.timed_out and not self.is_at_its_end:
            message = f"the {self._role} was stopped after {done.seconds:.0f} s"
            return self.seen._replace(fault=fault_in(self.status, "") or AgentFault.TIMEOUT, message=message)
        if done.exit_code and not done.timed_out:
            return self._failure(done, f"the {self._role} exited {done.exit_code}")
        if not self.headless and not self.error:
            self.error = self._printed_message(done)
        if self.error:
            return self._failure(done, f"the {self._role} reported an error")
        return self.seen if self.finished else self._failure(done, f"the {self._role} gave no result that can be read")
