"""A client gives its result, waits for its background commands, and then takes another turn."""

import json
import threading
from pathlib import Path
from unittest import mock

import pytest

from ralph_check.hosts.agents import output
from ralph_check.ledger.records import RunOptions
from ralph_check.model.background import is_service
from ralph_check.runner import run_commands
from ralph_check.runner.attempts import calls
from ralph_check.runner.observer import Observer
from ralph_check.runner.preparation import new_terms
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from tests.support.agents import BUILD
from tests.support.commands import write, write_prd


def event(**fields):
    return f"echo '{json.dumps(fields)}'"


def started(command):
    call = {"type": "tool_use", "id": "t", "input": {"command": command}}
    task = event(type="system", subtype="task_started", task_id="b", tool_use_id="t", task_type="local_bash")
    return f"{event(type='assistant', message={'content': [call]})}\n{task}"


RESULT, ENDED = event(type="result"), event(type="system", subtype="task_notification", task_id="b")


@pytest.fixture
def attempt(project, monkeypatch):
    """The one attempt of a client that runs these lines, with every wait but the longest cut short."""
    monkeypatch.setattr(output, "GRACE_SECONDS", 0.2)
    monkeypatch.setattr(calls, "_WAIT_AFTER_A_CLAIM", 0.4)
    write_prd(1)

    def go(*lines, **options):
        client = write(project.parent / "bin/claude", "\n".join(["#!/bin/sh", *lines]), 0o755)
        here = Project.at(project)
        terms = new_terms(here, Work(), RunOptions(str(client), max_iterations=1, **options))
        return run_commands.start(here, terms, mock.Mock(Observer), threading.Event()).iterations[0].attempt

    return go


@pytest.mark.slow
def test_the_turn_after_a_background_command_is_waited_for(attempt):
    assert attempt(started("pytest"), RESULT, "sleep 2", ENDED, event(type="assistant"), BUILD, RESULT).passed


@pytest.mark.parametrize(("command", "work", "passed"), [("npm run dev", ":", False), ("./app", BUILD, True)])
def test_a_server_is_not_waited_for(attempt, command, work, passed):
    found = attempt(started(command), work, RESULT, "sleep 20", "touch outlived")
    assert found.passed is passed
    assert not any("waited" in issue for issue in found.issues)
    assert not Path("outlived").exists()


@pytest.mark.slow
def test_the_wait_is_within_the_timeout_and_the_next_agent_is_told(attempt):
    found = attempt(started("./app"), RESULT, "sleep 793", timeout=2)
    assert found.issues[0].endswith("a background command that did not end: ./app")


@pytest.mark.slow
def test_the_wait_has_a_bound_of_its_own(attempt, monkeypatch):
    monkeypatch.setattr(calls, "_LEAST_WAIT_FOR_A_COMMAND", 0)
    write("ralph-check.toml", "verify_timeout = 1")
    assert "did not end: ./app" in attempt(started("./app"), RESULT, "sleep 20", ENDED, BUILD).issues[0]


@pytest.mark.parametrize(
    "command", ["npm run dev", "pnpm start", "python -m http.server 80", "jest --watch", "node server.js", "npx vite"]
)
def test_these_never_end(command):
    assert is_service(command)


@pytest.mark.parametrize(
    "command",
    [
        "pytest tests/server",
        "cd server && npm test",
        "jest --watchAll=false",
        "make all >/dev/null",
        "npm install --save-dev vite",
        "ralph-check mark-complete T1",
    ],
)
def test_these_do(command):
    assert not is_service(command)
