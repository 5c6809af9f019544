"""A scripted reviewer, which keeps all that it is given."""

import json
import shlex
import sys
from pathlib import Path

from tests.support.commands import write

_REVIEWER = """
import json, os, pathlib, sys
home = pathlib.Path.home()
files = {str(path): path.read_text(errors="replace") for path in pathlib.Path().rglob("*") if path.is_file()}
story = os.environ["RALPH_CHECK_STORY"]
with open(home / "readings.jsonl", "a") as log:
    print(json.dumps({"story": story, "prompt": sys.stdin.read(), "files": files, "env": dict(os.environ)}), file=log)
script = json.loads((home / "reviewer.json").read_text())
pathlib.Path("calc.py").write_text("spoilt")
is_met = script["needs"].get(story, "") in "".join(files.values())
reply = {"criteria": [{"number": 1, "met": is_met, "why": "see calc.py:1"}], "findings": [], "needs_test": True}
print("Let me see.", json.dumps(reply | script["reply"]), sep="\\n")
"""


def reviewer(needs=None, **reply):
    """Its command. A story's one criterion is met if some file holds the words that it `needs`."""
    write(Path.home() / "reviewer.json", {"needs": needs or {}, "reply": reply})
    return shlex.join([sys.executable, "-S", str(write(Path.home() / "reviewer.py", _REVIEWER))])


def readings():
    """Each call so far, with its story, prompt, files and env."""
    log = Path.home() / "readings.jsonl"
    return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def stories_read():
    return [each["story"] for each in readings()]


def answers(document):
    """The merge answer for the whole, and then for each done story."""
    return [document["merge"], *(story["merge"] for story in document["evidence"]["stories"])]
