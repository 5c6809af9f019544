"""Real clients against a scripted model. Call these only inside `loopback_only`."""

import json
import os
import shutil
import socket
import uuid
from pathlib import Path

from ralph_check.hosts.claude.scripted_model import Answer, client_environment, saying, scripted_model
from ralph_check.hosts.live.server import event_stream
from tests.support import outside
from tests.support.commands import run, write


def calling(tool, **given):
    return Answer([{"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": given}], "tool_use")


def bash(command, tool="Bash"):
    return calling(tool, command=command, description="work")


class Script:
    """Answers in order, the last one for ever. A string is a text reply."""

    def __init__(self, *answers):
        self.answers = answers
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        answer = self.answers[min(len(self.requests), len(self.answers)) - 1]
        return saying(answer) if isinstance(answer, str) else answer

    def news(self, number):
        """All that request `number` added after the model's last reply, as JSON text."""
        messages = self.requests[number]["messages"]
        replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        return json.dumps(messages[replies[-1] + 1 if replies else 0 :])


def program(name):
    assert not [each for _, each in socket.if_nameindex() if each.startswith(("eth", "en", "wl"))], "the network is up"
    return str(outside.npm(f".bin/{name}"))


def claude(*arguments, script=None, prompt="", path=None):
    pinned = program("claude")
    with scripted_model(script or Script("ok")) as url:
        return run(path or pinned, *arguments, stdin=prompt, env=client_environment(url))


def converse(prompt, script, *arguments):
    return claude(
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        *arguments,
        "--allowedTools",
        "Bash",
        script=script,
        prompt=prompt,
    )


def install_dpm(monkeypatch):
    """Install the real DPM plugin from a marketplace beside the project, with a Node that can run its server."""
    monkeypatch.setenv("PATH", f"{Path(shutil.which(outside.node_for_dpm())).parent}:{os.environ['PATH']}")
    market = Path("../market").resolve()
    shutil.copytree(outside.peer("dpm"), market / "dpm")
    catalogue = {"name": "m", "owner": {"name": "test"}, "plugins": [{"name": "dpm", "source": "./dpm"}]}
    write(market / ".claude-plugin/marketplace.json", catalogue)
    for arguments in (("marketplace", "add", market), ("install", "dpm@m")):
        assert claude("plugin", *arguments).returncode == 0


def codex_model(command):
    """A Responses API that runs `command` once and then says so."""

    def respond(_, request):
        item = {
            "type": "function_call",
            "call_id": uuid.uuid4().hex,
            "name": "exec_command",
            "arguments": json.dumps({"cmd": command}),
        }
        if request["input"][-1].get("type") == "function_call_output":
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        usage = {
            "input_tokens": 420,
            "input_tokens_details": {"cached_tokens": 300},
            "output_tokens": 7,
            "total_tokens": 427,
        }
        events = [
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r", "usage": usage}},
        ]
        return 200, event_stream(iter(events))

    return respond


def skip_onboarding(project):
    """The answers that the interactive client would otherwise ask for on its first start."""
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy-key"], "rejected": []},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    with open(os.path.join(os.environ["CLAUDE_CONFIG_DIR"], ".claude.json"), "w") as file:
        json.dump(answers, file)
