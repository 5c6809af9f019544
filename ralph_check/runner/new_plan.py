"""Starting a PRD: from a template, or by having an agent write it."""

import json
import os
import re
import shutil
from pathlib import Path

from ralph_check.completion.traversal import traverse
from ralph_check.hosts.agents.agent import Agent
from ralph_check.ledger.store import runs_folder
from ralph_check.plans.model import Plan
from ralph_check.plans.prd.reader import parse_prd
from ralph_check.plans.scope import resolve_scope
from ralph_check.system.activity import doing
from ralph_check.system.errors import RalphError
from ralph_check.system.files import lock_beside, read_text, write_atomic
from ralph_check.system.project import Project
from ralph_check.vocabulary import Verdict

_NEW_PRD_PROMPT = """\
Write a plan for the work described below, as small stories that an agent can each finish in one sitting.
Look at the project first if that helps, but change no file. Reply with one JSON object and nothing else,
shaped like this example. Lower priorities go first, every criterion must be checkable, and passes is false.

{example}
The work:
{description}
"""


def starter(name: str) -> str:
    """The text of a PRD with one story, to be filled in."""
    story = {
        "id": "US-001",
        "title": "Replace this with the first story",
        "description": "Say who needs what, and why.",
        "acceptanceCriteria": ["Say what a test can check", "The tests pass"],
        "priority": 1,
        "dependsOn": [],
        "passes": False,
    }
    branch = f"ralph/{re.sub('[^a-z0-9]+', '-', name.lower()).strip('-') or 'work'}"
    document = {"project": name, "branchName": branch, "description": "", "baseContext": "", "userStories": [story]}
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _refuse_overwriting(path: Path) -> None:
    if os.path.lexists(path):
        raise RalphError(f"{path} already exists", "name another file with --prd, or move it aside")


def create_prd(path: Path, text: str) -> None:
    """Write a new PRD. Raises RalphError if there is a file of that name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock_beside(path):
        _refuse_overwriting(path)
        write_atomic(path, text)


def _json_in(reply: str) -> str:
    """The longest JSON object or array in a reply, which may have prose or a code fence around it."""
    decoder, best, position = json.JSONDecoder(), "", 0
    for opening in list(re.finditer(r"[\[{]", reply))[:2000]:
        if opening.start() >= position:
            try:
                position = decoder.raw_decode(reply, opening.start())[1]
            except (ValueError, RecursionError):
                continue
            best = max(best, reply[opening.start() : position], key=len)
    return best


def write_prd_by_agent(project: Project, path: Path, description: str, agent: Agent, timeout: float) -> Plan:
    """Save the PRD that an agent writes, if it is a valid plan of open stories. Raises RalphError if it is not."""
    _refuse_overwriting(path)
    agent.require_installed(project.root)
    example = starter("Project name")
    with doing(f"{agent.name} is writing the plan"):
        result = agent.call(
            _NEW_PRD_PROMPT.format(example=example, description=description),
            project.root,
            timeout,
            os.environ,
            lambda _: None,
        )
    text = _json_in(result.text)
    if path.is_file():
        # The agent wrote the file itself. It is held to the same test as a reply, and kept beside the ledger.
        text = read_text(path)
        shutil.move(path, runs_folder(project.root) / "prd-as-written.json")
    if result.fault:
        raise RalphError(result.message, "no PRD was saved; try again")
    plan = parse_prd(text or "{}", Path("the agent's reply"))
    reading = traverse(plan, resolve_scope(plan))
    if (
        reading.verdict is not Verdict.WORK
        or reading.counts["stories_done"]
        or text.strip() == example.strip()
        or not all(story.title for story in plan.stories.values())
    ):
        raise RalphError("the agent's reply is not a plan of open stories with titles", "no PRD was saved; try again")
    create_prd(path, json.dumps(json.loads(_json_in(text)), indent=2, ensure_ascii=False) + "\n")
    return plan
