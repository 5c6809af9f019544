"""The reader of each agent that we know by name."""

import json
import re
import time
from collections.abc import Callable
from typing import Any

from ralph_check.agents.output import GRACE_SECONDS, AgentResult, Reader, amount_in, count_in
from ralph_check.model.background import is_service
from ralph_check.system.documents import mapping, sequence
from ralph_check.system.process import Finished
from ralph_check.vocabulary import AgentFault


class _Claude(Reader):
    headless = ("-p", "--output-format", "stream-json", "--verbose")
    reports = ("tokens", "cost", "context", "subagents")
    _INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    _BY_MODEL = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")

    def __init__(self, on_text: Callable[[str], None], role: str = "agent") -> None:
        super().__init__(on_text, role)
        self._by_message: dict[str, int] = {}
        self._model = ""
        self._subagents: set[str] = set()
        self._commands: dict[str, str] = {}
        """By the id of each tool call."""

    def _system_event(self, event: dict[str, Any]) -> None:
        subtype, task = event.get("subtype"), str(event.get("task_id"))
        if subtype == "task_started" and event.get("task_type") != "local_bash":
            self._subagents.add(task)
        elif subtype == "task_started":
            command = self._commands.get(str(event.get("tool_use_id"))) or str(event.get("description") or task)
            if not is_service(command):
                self.shells[task] = command
        elif subtype == "task_notification":
            self._subagents.discard(task)
            self.shells.pop(task, None)
        elif subtype == "api_retry":
            # Should it run out of time now, that is the provider's doing.
            self.status = count_in(event.get("error_status"))
        elif subtype == "init":
            self.is_at_its_end = False

    def event(self, event: dict[str, Any]) -> None:
        if event.get("type") == "system":
            self._system_event(event)
        elif event.get("type") == "assistant":
            self.is_at_its_end, self.status = False, 0
            message = mapping(event.get("message"))
            request = sum(count_in(mapping(message.get("usage")).get(key)) for key in self._INPUT)
            # Until the result gives the sums, this is all that is known of a run that gets cut off.
            self._by_message[str(message.get("id"))] = request
            self.seen = self.seen._replace(tokens=sum(self._by_message.values()))
            if not event.get("parent_tool_use_id"):
                self._model = str(message.get("model"))
                self.seen = self.seen._replace(context_used=request or self.seen.context_used)
                for block in map(mapping, sequence(message.get("content"))):
                    if block.get("type") == "text":
                        self.say(block.get("text", ""))
                    elif command := mapping(block.get("input")).get("command"):
                        self._commands[str(block.get("id"))] = str(command)
        elif event.get("type") == "result":
            self.finished, usage = True, mapping(event.get("usage"))
            if "structured_output" in event:
                self.say(json.dumps(event["structured_output"]))
            # A subagent in the background will start another turn.
            self.is_at_its_end = not self._subagents
            models = {name: mapping(each) for name, each in mapping(event.get("modelUsage")).items()}
            windows = {name: count_in(each.get("contextWindow")) for name, each in models.items()}
            # Only the sums by model include what subagents spent.
            by_model = sum(count_in(each.get(key)) for each in models.values() for key in self._BY_MODEL)
            self.seen = self.seen._replace(
                tokens=max(by_model, sum(count_in(usage.get(key)) for key in (*self._INPUT, "output_tokens"))),
                cost=amount_in(event.get("total_cost_usd")),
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
            used = sum(count_in(mapping(event.get("usage")).get(key)) for key in ("input_tokens", "output_tokens"))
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
        result, silence = super().result(done), time.monotonic() - self.heard_at
        if result.fault is AgentFault.TIMEOUT and self._awaits_model and silence > max(GRACE_SECONDS, done.seconds / 2):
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
            request = count_in(tokens.get("input")) + sum(map(count_in, mapping(tokens.get("cache")).values()))
            used = request + count_in(tokens.get("output")) + count_in(tokens.get("reasoning"))
            self.finished = True
            self.seen = self.seen._replace(
                tokens=(self.seen.tokens or 0) + used,
                cost=(self.seen.cost or 0) + amount_in(part.get("cost")),
                context_used=request,
            )


class _Gemini(Reader):
    headless = ("--output-format=stream-json",)
    reports = ("tokens",)
    _UNTRUSTED_FOLDER = 55

    def __init__(self, on_text: Callable[[str], None], role: str = "agent") -> None:
        super().__init__(on_text, role)
        self._unfinished_line = ""
        self._tools: dict[str, str] = {}

    def _end_message(self) -> None:
        if self._unfinished_line:
            self.say(self._unfinished_line)
        self._unfinished_line = ""

    def event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        self.is_at_its_end = kind == "result"
        if kind == "message" and event.get("role") == "assistant":
            # A message comes in pieces, which may end in the middle of a word.
            lines, _, self._unfinished_line = f"{self._unfinished_line}{event.get('content', '')}".rpartition("\n")
            if lines:
                self.say(lines)
            return
        self._end_message()
        if kind == "tool_use":
            self._tools[str(event.get("tool_id"))] = str(event.get("tool_name"))
        elif kind == "tool_result":
            tool = self._tools.pop(str(event.get("tool_id")), "a tool")
            if mapping(event.get("error")).get("type") == "policy_violation" or self._is_withheld(tool, event):
                self.deny(tool)
        elif kind == "result":
            # Its total counts cached input and thoughts.
            self.finished = True
            self.seen = self.seen._replace(tokens=count_in(mapping(event.get("stats")).get("total_tokens")))

    def _is_withheld(self, tool: str, event: dict[str, Any]) -> bool:
        """Headless, it does not even offer the tools that would need approval."""
        is_unknown = mapping(event.get("error")).get("type") == "tool_not_registered"
        return is_unknown and tool in ("run_shell_command", "write_file", "replace")

    def result(self, done: Finished) -> AgentResult:
        self._end_message()
        # Only its log gives the HTTP status, both of a failure and of the tries that it is still waiting out.
        if (statuses := re.findall(r"\bstatus:? (\d{3})\b", done.stderr)) and (self.error or not self.finished):
            self.status = int(statuses[-1])
        result = super().result(done)
        if done.exit_code == self._UNTRUSTED_FOLDER:
            message = "Gemini does not trust this folder; trust it, or use --agent 'gemini --skip-trust'"
            return result._replace(fault=AgentFault.COMMAND_LINE, message=message)
        return result


READERS: dict[str, type[Reader]] = {"claude": _Claude, "codex": _Codex, "gemini": _Gemini, "opencode": _Opencode}
