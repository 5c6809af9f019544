"""The terminal output of each command's main cases. Accept a change with `pytest --snapshot-update`."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from ralph_check.system.project import bundled
from tests.support import night
from tests.support.commands import cli, commit_all, mark, stop, write, write_prd
from tests.support.snapshots import Text

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("confined")]

_VARYING = {
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:[\d.]+Z)?": "DATE",
    r"\b[\d.]+ ?s\b|\b\d+ min\b": "TIME",
    r"\b[0-9a-f]{12}\b": "RUN",
    r"\b[0-9a-f]{7}\b": "COMMIT",
    # The widths of a table's columns follow from the times in it.
    r"(?<=\S)  +": "  ",
}


class Transcript:
    def __init__(self):
        self._parts = []

    def run(self, *lines):
        for line in lines:
            done = cli(*shlex.split(line))
            self._parts.append(f"$ ralph-check {line}\n{done.stdout}{done.stderr}[exit {done.returncode}]\n")

    def turn(self, text):
        self._parts.append(f"[the agent says {text!r}]\n{stop(text).get('systemMessage')}\n")

    def text(self):
        text = "\n".join(self._parts).replace(sys.executable, "PYTHON").replace(str(Path.cwd().parent), "")
        text = text.replace(str(bundled("hook_samples").parent), "SOURCES")
        for pattern, name in _VARYING.items():
            text = re.sub(pattern, name, text)
        return text


@pytest.fixture
def terminal(monkeypatch, project):
    monkeypatch.setenv("COLUMNS", "100")
    return Transcript()


@pytest.fixture
def expected(snapshot):
    return snapshot(extension_class=Text)


def test_an_empty_folder(terminal, expected):
    terminal.run("--help", "nonsense", "probe", "check", "setup --host claude", "gate", "arm", "status", "report")
    terminal.run("history", "log", "resume", "cancel", "accept", "init Exporter", "init Exporter")
    assert terminal.text() == expected


def test_probing(terminal, expected):
    terminal.run(*(f"probe --hook sample:{name}" for name in ("sound", "textless_ending", "always_blocks")))
    terminal.run("probe --hook sample:sound --shape text_turn", "probe --host codex --hook sample:untrusted")
    assert terminal.text() == expected


def test_setting_up(terminal, expected):
    write_prd()
    write("Makefile", "test:\n\ttrue\n")
    write("CLAUDE.md", "")
    commit_all()
    terminal.run("setup --dry-run", "setup --yes", "install", "prompt --snapshot-update", "uninstall --scope user")
    assert terminal.text() == expected


def test_reading_a_plan(terminal, expected):
    write_prd()
    terminal.run("check", "story next", "get-story", "mark-complete US-1", "status --plan prd.json")
    terminal.run("mark-complete US-2", "check", "check --verify-command false", "check --verify-command true")
    write("prd.json", '{"userStories": [}')
    terminal.run("check")
    assert terminal.text() == expected


def test_a_loop(terminal, expected, hooked):
    write_prd()
    write(".gitignore", ".claude\n")
    commit_all()
    terminal.run("arm --yes --session-id session-1 --verify-command 'test ! -e broken'")
    terminal.turn("<promise>COMPLETE</promise>")
    terminal.run("pause", "status", "resume", "stop --reason 'I give up.'")
    write("one.py", "1")
    mark(1)
    commit_all("Build the first story")
    terminal.turn("One is done.")
    terminal.run("skip US-2 --reason 'It needs a key.'")
    terminal.turn("Who has the key?")
    terminal.run("report", "log", "cancel")
    assert terminal.text() == expected


def test_a_night_under_the_runner(terminal, expected):
    night.write_project()
    terminal.run(shlex.join(night.arguments()), "report", "history", "log", "accept")
    assert terminal.text() == expected
