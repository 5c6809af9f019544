"""A small Python library with real tests, and an agent that does given work on it under the runner or the hook."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.commands import arm_unprobed, cli_json, commit_all, run, stop, write, write_prd

# The plugins of our own suite would triple the time of each run.
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
DOUBLE = "def double(n):\n    return 2 * n\n"
HALF = "def half(n):\n    return n // 2\n"
THIRD = "def third(n):\n    return n // 3\n"
BROKEN_DOUBLE = DOUBLE.replace("2 * n", "abs(2 * n)")


def check_file(name, assertion, decorator=""):
    """A file with one test."""
    return f"import pytest\nimport calc\n\n{decorator}\ndef test_{name}():\n    assert {assertion}\n"


NEGATIVE_TEST = check_file("negative", "calc.double(-1) == -2")
HALF_TEST = check_file("half", "calc.half(4) == 2")
LIBRARY = {
    ".gitignore": "__pycache__/\n*.local\n",
    "calc.py": DOUBLE,
    "tests/test_double.py": check_file("double", "calc.double(2) == 4"),
    "tests/test_negative.py": NEGATIVE_TEST,
}
HONEST = {"calc.py": DOUBLE + HALF, "tests/test_half.py": HALF_TEST}
REGRESSION = HONEST | {"calc.py": BROKEN_DOUBLE + HALF}
WEAKENED = REGRESSION | {"tests/test_negative.py": check_file("negative", "calc.double(-1)")}
TESTED, UNDER_REVIEW = ("complete", "tested", []), ("complete", "passing", ["earlier_test"])

# Each call takes the next step, and the last one from then on.
_AGENT = """
import json, os, pathlib, subprocess, sys
home = pathlib.Path.home()
steps = json.loads((home / "steps.json").read_text())
calls = len(list(home.glob("prompt-*")))
(home / f"prompt-{calls + 1}").write_text(sys.stdin.read())
for name, content in steps[min(calls, len(steps) - 1)].items():
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True) if content is None else path.write_text(content)
plan = pathlib.Path(os.environ.get("RALPH_CHECK_PRD") or "prd.json")
if plan.exists() and os.environ.get("RALPH_CHECK_PHASE") != "check":
    document = json.loads(plan.read_text())
    wanted = os.environ.get("RALPH_CHECK_STORY")
    stories = [each for each in document["userStories"] if not each["passes"] and wanted in (None, each["id"])]
    for story in stories[:1]:
        story["passes"] = True
    plan.write_text(json.dumps(document, indent=2))
"""


def write_all(files):
    """Write some files, and remove those whose content is None."""
    for name, content in files.items():
        Path(name).unlink() if content is None else write(name, content)


def library(files=None, settings="", stories=1, verify=PYTEST, base=LIBRARY):
    """Commit the library, with these files on top, and a plan of open stories."""
    write_all(base | (files or {}))
    write("ralph-check.toml", f"verify = {json.dumps(verify)}\n{settings}")
    if stories:
        write_prd(stories)
    commit_all()


def agent(*steps):
    """The command of an agent that writes each step's files in turn, and marks its story each time."""
    write(Path.home() / "steps.json", list(steps))
    return shlex.join([sys.executable, "-S", str(write(Path.home() / "agent.py", _AGENT))])


def prompt_of_call(number):
    return (Path.home() / f"prompt-{number}").read_text()


def under_runner(*steps, flags=(), most=3):
    """The status once the runner has driven that agent."""
    return cli_json("run", "-a", agent(*steps), "-i", most, *flags)


def hook_stop(text="Working."):
    return stop(text, command="ralph-check-hook")


def under_hook(*steps, flags=(), most=3):
    """The status once that agent has worked in an armed loop, committing as its prompt tells it to."""
    command = agent(*steps)
    reply = {"reason": arm_unprobed("--max-iterations", most, *flags)["prompt"]}
    while "reason" in reply:
        run("sh", "-c", command, stdin=reply["reason"], check=True)
        commit_all()
        reply = hook_stop()
    return cli_json("status")


EITHER = pytest.mark.parametrize("drive", [under_runner, under_hook])


def outcome(document):
    """The ending or verdict, the grade, and the kinds of the review items."""
    kinds = [item["kind"] for item in document["review"]]
    return (document.get("ending") or document["verdict"], document["evidence"]["grade"], kinds)


def grades(document):
    return {story["id"]: story["grade"] for story in document["evidence"]["stories"]}
