"""Single acts on a PRD: starting one, picking a story, and marking it once it is verified."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from ralph_check.completion.reading import Reading
from ralph_check.completion.traversal import traverse
from ralph_check.evidence.verify import Verification, run_verify
from ralph_check.ledger.store import runs_folder
from ralph_check.loop.check import marks_under_terms
from ralph_check.plans.locate import locate_plan
from ralph_check.plans.model import Plan, Story
from ralph_check.plans.prd.marks import mark_story
from ralph_check.plans.prd.reader import parse_prd
from ralph_check.plans.scope import one_story, resolve_scope
from ralph_check.prompts.story_prompt import Assignment, story_prompt
from ralph_check.runner.agents import Agent
from ralph_check.runner.progress import recent_progress
from ralph_check.system.errors import RalphError
from ralph_check.system.files import lock_beside, read_text, write_atomic
from ralph_check.system.project import Project
from ralph_check.system.settings import Work

_NEW_PRD_PROMPT = """\
Write a plan for the work described below, as small stories that an agent can each finish in one sitting.
Look at the project first if that helps, but change no file. Reply with one JSON object and nothing else,
shaped like this example. Lower priorities go first, every criterion must be checkable, and passes is false.

{example}
The work:
{description}
"""


class Pick(NamedTuple):
    plan: Plan
    reading: Reading
    story: Story | None


def pick_story(project: Project, work: Work, token: str | None = None) -> Pick:
    """The story that `token` names, or else the next one."""
    reading = marks_under_terms(project)
    plan = reading.plan if reading else None
    if (
        not reading
        or not plan
        or plan.source != "prd"
        or (work.prd and Path(work.prd).resolve() != plan.path.resolve())
    ):
        plan = locate_plan(project, work, to_mark=True).read()
        reading = traverse(plan, resolve_scope(plan, (), work.story_filter))
        reading = reading._replace(verify_commands=work.verify or project.settings.verify)
    else:
        reading = reading._replace(verify_commands=tuple(dict.fromkeys([*reading.verify_commands, *work.verify])))
    return Pick(plan, reading, reading.next if token is None else one_story(plan, list(plan.stories.values()), token))


def prompt_for(project: Project, work: Work, pick: Pick | None, template: str | None, progress: str) -> str:
    """The prompt that a run would open with: for the picked story, or else for the request."""
    root, settings = project
    assignment = Assignment(
        plan=pick.plan if pick else None,
        story=pick.story if pick else None,
        prd=os.path.relpath(pick.plan.path, root) if pick else "",
        progress_file=os.path.relpath(root / progress, root),
        verify=pick.reading.verify_commands if pick else work.verify or settings.verify,
        rules=settings.rules,
        request=work.request or "",
        progress=recent_progress(root / progress),
    )
    return story_prompt(assignment, template)


def mark_complete(project: Project, work: Work, token: str) -> tuple[Story, tuple[Verification, ...]]:
    """Run the verify commands, and mark the story only if all of them pass."""
    plan, reading, story = pick_story(project, work, token)
    assert story
    results = run_verify(reading.verify_commands, project.root, project.settings.verify_timeout)
    if all(each.passed for each in results):
        mark_story(plan.path, story.id)
    return story, results


def starter(name: str) -> str:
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
    _refuse_overwriting(path)
    agent.require_installed(project.root)
    example = starter("Project name")
    outcome = agent.call(
        _NEW_PRD_PROMPT.format(example=example, description=description),
        project.root,
        timeout,
        os.environ,
        lambda _: None,
    )
    text = _json_in(outcome.text)
    if path.is_file():
        # The agent wrote the file itself. It is held to the same test as a reply, and kept beside the ledger.
        text = read_text(path)
        shutil.move(path, runs_folder(project.root) / "prd-as-written.json")
    if outcome.fault:
        raise RalphError(outcome.message, "no PRD was saved; try again")
    plan = parse_prd(text or "{}", Path("the agent's reply"))
    reading = traverse(plan, resolve_scope(plan))
    if (
        reading.verdict != "work"
        or reading.counts["stories_done"]
        or text.strip() == example.strip()
        or not all(story.title for story in plan.stories.values())
    ):
        raise RalphError("the agent's reply is not a plan of open stories with titles", "no PRD was saved; try again")
    create_prd(path, json.dumps(json.loads(_json_in(text)), indent=2, ensure_ascii=False) + "\n")
    return plan
