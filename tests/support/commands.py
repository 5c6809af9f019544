"""Running the product as a user does, and the files that such tests start from."""

import contextlib
import functools
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psutil

from ralph_check.hosts.claude.install import install_edits
from ralph_check.system.project import bundled
from tests.support import forks, outside
from tests.support.isolation import START_SETTINGS

STATE = ".claude/ralph-loop.local.md"
LEDGER = ".ralph-check/runs/runs.db"
SESSION = "session-1"
SOUND = f"{sys.executable} -B {bundled('hook_samples')}/sound.py"
_TIMEOUT = 300


def run(*command, stdin="", env=None, **options):
    done = subprocess.run(
        list(map(str, command)),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=_TIMEOUT,
        env=os.environ | (env or {}),
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli(*arguments, stdin="", env=None, cwd=None, check=False):
    has_no_sandbox = outside.IMITATES_MACOS or "RALPH_TEST_UNCONFINED" in os.environ
    if has_no_sandbox and "--hook" in arguments and arguments[0] in ("probe", "gate", "arm"):
        # The tests' hooks are their own, so they agree to run them.
        arguments = (*arguments, "--all-hooks")
    env = os.environ | (env or {})
    if forks.is_allowed and forks.start_settings(env) == START_SETTINGS:
        done = forks.run(list(map(str, arguments)), stdin, env, cwd or ".", _TIMEOUT)
        assert "Traceback" not in done.stderr, done.stderr
    else:
        done = run(sys.executable, "-P", "-m", "ralph_check", *arguments, stdin=stdin, env=env, cwd=cwd)
    assert "internal error" not in done.stdout, done.stdout
    assert not (check and done.returncode), done.stdout
    return done


@functools.cache
def _validator(path):
    """Checking a schema takes far longer than checking a document against it, so that is done once."""
    import jsonschema

    schema = json.loads(path.read_text())
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


def cli_json(*arguments, **options):
    """A command's JSON, checked against its published schema, with the exit code under `exit`."""
    done = cli(*arguments, "--json", **options)
    document = json.loads(done.stdout)
    name = {"gate": "probe", "setup": "probe", "run": "status", "report": "status"}.get(arguments[0], arguments[0])
    name = "review" if "merge_base" in document else name
    schemas = Path(__file__).resolve().parents[2] / "ralph_check/schemas"
    has_own = (schemas / f"{name}.json").exists() and (name != "status" or "status" in document)
    _validator(schemas / f"{name if has_own else 'common'}.json").validate(document)
    return document | {"exit": done.returncode}


def run_pytest(*arguments, **options):
    return run(sys.executable, "-m", "pytest", *arguments, **options)


def last_line(done):
    return done.stdout.strip().splitlines()[-1]


def git(*arguments, **options):
    return run("git", *arguments, check=True, **options).stdout.strip()


def commit_all(message="work"):
    if not Path(".git").exists():
        git("init", "-q", "-b", "main")
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", message)


def write(path, content, mode=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content, indent=2)).encode()
    )
    if mode:
        path.chmod(mode)
    return path.absolute()


def tree(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def stop_settings(*handlers, **rest):
    listed = [each if isinstance(each, dict) else {"type": "command", "command": each} for each in handlers]
    return {"hooks": {"Stop": [{"hooks": listed}]}, **rest}


def write_prd(count=2, path="prd.json", done=0, **top):
    stories = [
        {
            "id": f"US-{n}",
            "title": f"Story {n}",
            "acceptanceCriteria": [f"Thing {n} works"],
            "priority": n,
            "passes": n <= done,
        }
        for n in range(1, count + 1)
    ]
    return write(path, {"project": "Exporter", **top, "userStories": stories})


def edit_prd(change, path="prd.json"):
    document = json.loads(Path(path).read_text())
    change(document["userStories"])
    write(path, document)


def mark(*numbers):
    edit_prd(lambda stories: [story.update(passes=True) for story in stories if int(story["id"][3:]) in numbers])


def marks(path="prd.json"):
    return [story["passes"] for story in json.loads(Path(path).read_text())["userStories"]]


def install_hook(root=None):
    """`ralph-check install` without its closing probe. Returns the registered command."""
    root = root or Path.cwd()
    for edit in install_edits(root, "local")[0]:
        edit.apply()
    return hook_command(root)


def hook_command(root=None):
    settings = json.loads(((root or Path.cwd()) / ".claude/settings.local.json").read_text())
    return settings["hooks"]["Stop"][-1]["hooks"][0]["command"]


def payload(text="Working.", session=SESSION, **extra):
    return json.dumps({"hook_event_name": "Stop", "session_id": session, "last_assistant_message": text, **extra})


def stop(text="Working.", command=None, cwd=None, env=None, **extra):
    """One Stop through the installed hook. Returns its reply."""
    variables = {"CLAUDE_PROJECT_DIR": os.getcwd(), **(env or {})}
    done = run("/bin/sh", "-c", command or hook_command(), stdin=payload(text, **extra), env=variables, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if done.stdout.startswith("{") else {}


def arm(*arguments):
    armed = cli_json("arm", "--yes", "--session-id", SESSION, *arguments)
    assert armed["exit"] == 0, armed["action"]
    return armed


def write_state(iteration=1, cap=10, owner=SESSION, prompt="Build it.", extra=""):
    header = (
        f"active: true\niteration: {iteration}\nsession_id: {owner}\nmax_iterations: "
        f'{cap}\ncompletion_promise: "DONE"\n{extra}'
    )
    return write(STATE, f"---\n{header}---\n\n{prompt}\n")


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)


def processes_with(marker):
    """The ids of live processes whose command line holds `marker`."""
    return [
        str(each.pid)
        for each in psutil.process_iter(["cmdline"])
        if marker in " ".join([*(each.info["cmdline"] or ()), ""])
    ]


def arm_unprobed(*arguments):
    """Arm in a project that has no hook installed, which spares a test the probe."""
    return arm("--allow-unsafe-hook", *arguments)


def announce_endings(more=""):
    """Write settings whose on_end command lists each ending outside the project, for `announced`."""
    write("ralph-check.toml", f"""on_end = 'echo "$RALPH_CHECK_ENDING" >> ../announced'\n{more}""")


def announced():
    path = Path("../announced")
    return path.read_text().split() if path.exists() else []


def query_ledger(statement, *values):
    with contextlib.closing(sqlite3.connect(LEDGER)) as ledger, ledger:
        return ledger.execute(statement, values).fetchall()


def open_rows():
    """How many runs the ledger has no ending for."""
    return query_ledger("SELECT count(*) FROM runs WHERE ending IS NULL")[0][0] if os.path.exists(LEDGER) else 0


def after_launch(command):
    """A verify command that is green when the baseline is taken, and runs `command` from then on."""
    return f'if [ -e "$HOME/launched" ]; then {command}; else touch "$HOME/launched"; fi'
