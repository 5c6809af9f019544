import os
from pathlib import Path

import pytest

from ralph_check.tree import fingerprint as fingerprints
from ralph_check.tree.rules import FileRules
from tests.support.commands import STATE, commit_all, git, write

BOOKKEEPING = [
    STATE,
    ".ralph-loop/state.json",
    ".dpm/dpm.sql",
    "progress.txt",
    "scripts/ralph/progress.txt",
    "notes/log.md",
    ".ralph-check/runs/x",
]


def fingerprint(root, progress=""):
    return fingerprints.fingerprint(FileRules(root, progress))


@pytest.fixture(params=["git", "no commit", "no repository", "no git"])
def setting(request, monkeypatch):
    write("code.py", "0")
    if request.param != "no repository":
        git("init", "-q") if request.param == "no commit" else commit_all()
    if request.param == "no git":
        monkeypatch.setenv("PATH", "/nowhere")
    return request.param


def test_a_file_that_keeps_changing_while_uncommitted_is_progress(project, setting):
    seen = set()
    for content in "123":
        write("code.py", content)
        seen.add(fingerprint(project))
    os.remove("code.py")
    assert len(seen | {fingerprint(project)}) == 4


def test_bookkeeping_cannot_hide_a_stall(project, setting):
    before = fingerprint(project, "notes/log.md")
    for path in BOOKKEEPING:
        write(path, "more")
    os.utime("code.py")
    assert fingerprint(project, "notes/log.md") == before
    assert (before[0] == "none") == (setting != "git")
    if setting == "git":
        commit_all()
        commit_all("an empty one")
        assert fingerprint(project, "notes/log.md") == before


def test_a_project_inside_a_larger_repository_sees_only_itself(project):
    write("app/code.py", "0")
    commit_all()
    before = fingerprint(project / "app")
    write("other/code.py", "1")
    commit_all()
    assert fingerprint(project / "app") == before
    Path("app/code.py").write_text("1")
    assert fingerprint(project / "app") != before
