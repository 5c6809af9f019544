"""The checklists that a request names, and which of their tasks it may be asking for."""

import contextlib
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from ralph_check.plans.checklist.format import CHECKLIST
from ralph_check.plans.checklist.reader import parse_checklist
from ralph_check.plans.known_tasks import known_again, words_of
from ralph_check.plans.locate import NEVER_ADOPTED
from ralph_check.plans.model import PENDING, Plan, Selection, Story
from ralph_check.plans.story_names import Names
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.text import counted

_MOST_NAMES = 20
_TASKS = r"(tasks?|items?|steps?|stories|story|box(es)?|todos?)\b"
_ASKS_FOR_ALL = re.compile(
    rf"(?i)\b(all|every|each|remaining|rest of)\b( \S+){{0,3}} ({_TASKS}|\S+\.md\b)"
    r"|\b(everything (else )?(in|on)|(work|go)(ing)? through( the)? \S+\.md)\b"
)
_ASKS_FOR_WHAT_IT_SAYS = re.compile(r"(?i)\b(implement|do|execute|follow|finish|complete|carry out) (it|them|what)\b")
_ASKS_FOR_ONE = re.compile(rf"(?i)\b(first|next|top|topmost|last|one|a single)( \w+){{0,2}} {_TASKS}(?<!s)")
# A loop's prompt often asks for one task in each iteration.
_MAY_ASK_AGAIN = re.compile(
    r"(?i)\b(all|every\w*|each|remain\w*|left|repeat|until|no|none|empty|loop|iterations?|per|at a time|by one)\b"
)
_EXCEPTION = re.compile(
    r"(?i)(?<!not )(?<!n't )(?<!never )\b(?:except|skip|but not|apart from|other than|leave out)\b"
    r".*?(?=[.;](?: |$)|\bthen\b|$)"
)
# What comes before the name of a file that is only to be read, written, or left alone.
_MERE_MENTION = re.compile(
    r"(?i)\b(see|consult|update|write|create|draft|touch|edit|modify|change|ignore|mentions?|summari[sz]e"
    r"|(add|append|note|record|document|log|list|put|write|tick|mark|check)\b[^.;,]* (in|into|to))"
    r"( (an?|the|new))* \W?$"
)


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


def _is_merely_mentioned(path: Path, request: str) -> bool:
    name = re.escape(path.name.removeprefix("@"))
    mentions = re.finditer(rf"(?i)(?<![\w@./-])[\w@./-]*{name}", request)
    leads = [request[max(0, each.start() - 200) : each.start()] for each in mentions]
    return bool(leads) and all(map(_MERE_MENTION.search, leads))


def _named_tasks(plan: Plan, text: str) -> set[str]:
    """The keys of the tasks whose id, or whose title of several words, is in a text."""
    keys, said = set(Names(plan.stories.values()).in_message(text)), f" {' '.join(words_of(text))} "
    for story in plan.stories.values():
        title = words_of(story.title.removeprefix(story.ref))
        if len(title) > 1 and f" {' '.join(title)} " in said:
            keys.add(story.key)
    return keys


def _has_closed_a_task(earlier_text: str, plan: Plan) -> bool:
    try:
        earlier = parse_checklist(earlier_text, plan.path, Selection()).plan
    except RalphError:
        return False
    titles = {story.key: story.title for story in earlier.stories.values()}
    still_open = {story.key for story in _open_tasks(known_again(plan, titles))}
    return any(story.key not in still_open for story in _open_tasks(earlier))


def _tasks_asked_for(plan: Plan, request: str, is_a_plan: bool, has_closed_a_task: bool) -> list[Story]:
    """A README or a guide may have boxes too, so a file counts only if it `is_a_plan` or is used as one."""
    if not is_a_plan and not has_closed_a_task:
        return []
    excepted = _named_tasks(plan, " ".join(_EXCEPTION.findall(request)))
    tasks = [story for story in _open_tasks(plan) if story.key not in excepted]
    if _ASKS_FOR_ALL.search(request):
        return tasks
    if named := _named_tasks(plan, request) - excepted:
        return [story for story in tasks if story.key in named]
    if has_closed_a_task:
        asks_for_no_more = bool(_ASKS_FOR_ONE.search(request)) and not _MAY_ASK_AGAIN.search(request)
    else:
        asks_for_no_more = _is_merely_mentioned(plan.path, request) and not _ASKS_FOR_WHAT_IT_SAYS.search(request)
    return [] if asks_for_no_more else tasks


def tasks_left(root: Path, request: str, text_before: Callable[[str], str]) -> dict[str, list[Story]]:
    """By each checklist's path, the open tasks that a request may ask for. `text_before` gives a file as it was.

    Unless its wording clearly asks for less, that is all of them.
    """
    root, request, left = root.resolve(), " ".join(request.split()), {}
    for plan in _unfinished_checklists(root, request):
        path = str(plan.path.relative_to(root))
        is_a_plan, has_closed_a_task = _is_a_plan_by_name(root, plan.path), _has_closed_a_task(text_before(path), plan)
        if tasks := _tasks_asked_for(plan, request, is_a_plan, has_closed_a_task):
            left[path] = tasks
    return left
