"""Seeing that a request names a checklist, whose open tasks would not hold up its finish."""

import contextlib
import re
import shlex

from ralph_check.plans.checklist.format import CHECKLIST
from ralph_check.plans.model import PENDING, Selection
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.text import counted

_MOST_NAMES = 20


def checklist_advice(project: Project, request: str) -> list[str]:
    """A sentence for each checklist of the project that a request names, and that has open tasks."""
    words = (word.rstrip(".") for word in re.findall(r"[\w@./-]+", request))
    names = list(dict.fromkeys(word for word in words if word.lower().endswith(".md")))[:_MOST_NAMES]
    usual = {path.name.lower(): path for path in CHECKLIST.find_others(project.root)} if names else {}
    advice = {}
    for name in names:
        # A client's `@file` is the file.
        plain = name.removeprefix("@")
        places = (project.root / name, project.root / plain, usual.get(name.lower()), usual.get(plain.lower()))
        with contextlib.suppress(RalphError, OSError, StopIteration):
            path = next(each for each in places if each and each.is_file()).resolve()
            stories = CHECKLIST.read(path, Selection()).stories.values() if path.is_relative_to(project.root) else ()
            if count := sum(story.status == PENDING for story in stories):
                shown = project.shown(path)
                advice[path] = (
                    f"the request names {shown}, a checklist with {counted(count, 'open task')}, and can end complete "
                    f"with tasks open; to be held to it, give --plan {shlex.quote(shown)} in place of the request"
                )
    return list(advice.values())
