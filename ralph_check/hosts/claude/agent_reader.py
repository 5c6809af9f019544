"""What Claude Code reports of its work when it runs headless."""

import json
from collections.abc import Callable
from typing import Any

from ralph_check.hosts.agents.output import Reader, amount_in, count_in
from ralph_check.model.background import is_service
from ralph_check.system.documents import mapping, sequence


class ClaudeReader(Reader):
    """See `Reader` for the contract of each method."""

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
