"""The checklists that a request names, and which of their tasks it may be asking for."""

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from ralph_check.plans.checklist.format import CHECKLIST
from ralph_check.plans.checklist.reader import parse_checklist
from ralph_check.plans.known_tasks import known_again
from ralph_check.plans.locate import NEVER_ADOPTED
from ralph_check.plans.model import PENDING, Plan, Selection, Story
from ralph_check.plans.story_names import Names
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.text import counted

_MOST_NAMES = 20


def _named_files(root: Path, request: str) -> Iterator[Path]:
    words = (word.rstrip(".") for word in re.findall(r"[\w@./-]+", request))
    names = list(dict.fromkeys(word for word in words if word.lower().endswith(".md")))[:_MOST_NAMES]
    usual = {path.name.lower(): path for path in CHECKLIST.find_others(root)} if names else {}
    for name in names:
        # A client's `@file` is the file.
        plain = name.removeprefix("@")
        places = (root / name, root / plain, usual.get(name.lower()), usual.get(plain.lower()))
        with contextlib.suppress(OSError):
            path = next((each.resolve() for each in places if each and each.is_file()), None)
            if path and path.is_relative_to(root):
                yield path


def _open_tasks(plan: Plan) -> list[Story]:
    return [story for story in plan.stories.values() if story.status == PENDING]


def _unfinished_checklists(root: Path, request: str) -> Iterator[Plan]:
    for path in dict.fromkeys(_named_files(root, request)):
        with contextlib.suppress(RalphError):
            if _open_tasks(plan := CHECKLIST.read(path, Selection())):
                yield plan


def checklist_advice(project: Project, request: str) -> list[str]:
    """A sentence for each checklist of the project that a request names, and that has open tasks."""
    return [
        f"the request names {project.shown(plan.path)}, a checklist with {counted(len(_open_tasks(plan)), 'open task')}"
        f"; to have each task judged by itself, give --plan {shlex.quote(project.shown(plan.path))} in place of the "
        "request"
        for plan in _unfinished_checklists(project.root, request)
    ]


def _is_a_plan_by_name(root: Path, path: Path) -> bool:
    return path.name.lower() in map(str.lower, NEVER_ADOPTED) or path in CHECKLIST.find_others(root)


def _has_closed_a_task(earlier_text: str, plan: Plan) -> bool:
    try:
        earlier = parse_checklist(earlier_text, plan.path, Selection()).plan
    except RalphError:
        return False
    titles = {story.key: story.title for story in earlier.stories.values()}
    still_open = {story.key for story in _open_tasks(known_again(plan, titles))}
    return any(story.key not in still_open for story in _open_tasks(earlier))


def tasks_left(root: Path, request: str, text_before: Callable[[str], str]) -> dict[str, list[Story]]:
    """By each checklist's path, the open tasks that a request may ask for. `text_before` gives a file as it was.

    A README or a guide may have boxes too. So a file counts only if its name is a plan's, or if the agent has closed a
    task in it. A request that gives the ids of some tasks asks for no others.
    """
    root, left = root.resolve(), {}
    for plan in _unfinished_checklists(root, request):
        path = str(plan.path.relative_to(root))
        if _is_a_plan_by_name(root, plan.path) or _has_closed_a_task(text_before(path), plan):
            named = Names(plan.stories.values()).in_message(" ".join(request.split()))
            if tasks := [story for story in _open_tasks(plan) if not named or story.key in named]:
                left[path] = tasks
    return left
