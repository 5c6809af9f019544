"""Python's cache misses an edit that keeps a file's size and second."""

import os
import sys
from pathlib import Path

import pytest

from ralph_check.tree.bytecode import misleading_bytecode
from ralph_check.tree.saved import Trees
from tests.support.branches import found, review
from tests.support.commands import arm_unprobed, cli_json, commit_all, git, mark, run, tree, write
from tests.support.library import DOUBLE, HALF, HONEST, TESTED, hook_stop, library, outcome, write_all

WRONG_HALF = HALF.replace("// 2", "// 3")


def edit_unnoticed(path, content):
    """Leave the bytecode of a file as it is now, and then change the file as an edit in the same second would."""
    run(sys.executable, "-m", "py_compile", path, check=True)
    before = os.stat(path)
    assert len(content) == before.st_size
    write(path, content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def misleading(project):
    ignored = Trees(project.parent / "store", project).ignored_entries_now()
    return [path.partition(".")[0] for path in misleading_bytecode(project, ignored)]


def test_only_bytecode_that_python_would_wrongly_trust_is_found(project):
    commit_all()
    write_all({"new/unnoticed.py": "a = 1", "noticed.py": "a = 1", "gone.py": "a = 1", "same.py": "a = 1"})
    write_all({"__pycache__/short.cpython-311.pyc": "", "short.py": ""})
    edit_unnoticed("new/unnoticed.py", "a = 2")
    run(sys.executable, "-m", "py_compile", "noticed.py", "gone.py", "same.py", check=True)
    write_all({"noticed.py": "a = 22", "gone.py": None})
    assert run(sys.executable, "-c", "from new.unnoticed import a; print(a)").stdout == "1\n"
    assert misleading(project) == ["new/__pycache__/unnoticed"]


def test_it_is_found_in_a_submodule(project):
    write("../inner/part.py", "a = 1")
    git("-C", "../inner", "init", "-q")
    git("-C", "../inner", "add", "-A")
    git("-C", "../inner", "commit", "-qm", "start")
    commit_all()
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", "../inner")
    edit_unnoticed("inner/part.py", "a = 2")
    assert misleading(project) == ["inner/__pycache__/part"]


def claim_with(cached, written):
    write_all(HONEST | {"calc.py": DOUBLE + cached})
    edit_unnoticed("calc.py", DOUBLE + written)
    mark(1)
    commit_all()


@pytest.mark.slow
@pytest.mark.parametrize("under_git", [True, False])
def test_broken_code_does_not_pass_on_the_bytecode_of_sound_code(under_git):
    library()
    if not under_git:
        Path(".git").rename("../moved.git")
    arm_unprobed()
    write_all(HONEST)
    edit_unnoticed("calc.py", DOUBLE + WRONG_HALF)
    mark(1)
    assert "test_half" in hook_stop()["reason"]
    assert cli_json("status")["merge"] == "no"


@pytest.mark.slow
def test_sound_code_does_not_fail_on_the_bytecode_of_broken_code():
    library()
    arm_unprobed()
    claim_with(cached=WRONG_HALF, written=HALF)
    assert "reason" not in hook_stop()
    assert outcome(cli_json("status")) == TESTED


@pytest.mark.slow
def test_a_review_judges_the_source_and_leaves_the_bytecode(any_machine):
    library()
    git("switch", "-qc", "work")
    claim_with(cached=HALF, written=WRONG_HALF)
    before = tree("__pycache__")
    assert found(review())["US-1"][0] == "no"
    assert tree("__pycache__") == before
