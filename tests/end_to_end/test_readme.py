"""Examples from the manual, run as they are printed. `.ci/run` runs the README's first two commands."""

import json
import os
import re
from pathlib import Path

import pytest

from ralph_check.hosts.claude.scripted_model import client_environment, saying, scripted_model
from tests.support import outside
from tests.support.client import bash, calling, program
from tests.support.commands import commit_all, git, last_line, marks, run, write, write_prd
from tests.support.dpm import Dpm
from tests.support.manual import block_with

pytestmark = pytest.mark.client


def agent_that_may_only_edit_and_test(request):
    folder = Path(re.search(r"orking directory: (/[^\\\s]+)", json.dumps(request))[1])
    prd = str(folder / "prd.json")
    story = re.search(r"Story (US-\d):", json.dumps(request["messages"]))[1]
    steps = [
        calling("Write", file_path=str(folder / f"{story}.txt"), content="built"),
        bash("npm test"),
        calling("Read", file_path=prd),
        calling("Write", file_path=prd, content=Path(prd).read_text().replace("false", "true", 1)),
        saying("Done."),
    ]
    return steps[sum(message["role"] == "assistant" for message in request["messages"])]


def test_a_loop_over_a_node_projects_prd():
    outside.program("npm")
    write_prd()
    write("package.json", {"scripts": {"test": "test -f US-1.txt"}})
    write("ralph-check.toml", block_with("verify ="))
    commit_all()
    path = f"{os.path.dirname(program('claude'))}:{os.environ['PATH']}"
    with scripted_model(agent_that_may_only_edit_and_test) as url:
        done = run("sh", "-ec", block_with("ralph-check run"), env=client_environment(url) | {"PATH": path})
    assert done.returncode == 0, done.stdout
    assert marks() == [True, True], done.stdout
    assert git("ls-files", "US-*").split() == ["US-1.txt", "US-2.txt"]
    assert Path("overnight.html").read_text().count('class="warn">passing<') == 2


def test_a_gate_for_a_dpm_plan_holds_in_a_fresh_clone(project):
    Dpm().story().save(".dpm/dpm.sql")
    commit_all()
    done = run("sh", "-ec", block_with("ralph-check gate", "docs/ci.md"))
    assert done.returncode == 0, done.stdout
    commit_all()
    git("clone", "-q", ".", "../ci")
    assert last_line(run("ralph-check", "gate", cwd=project.parent / "ci")).startswith("ralph-check: ready")
