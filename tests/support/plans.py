"""Reading a plan of any format, as the check does."""

from pathlib import Path

from ralph_check.completion.traversal import traverse
from ralph_check.plans.locate import locate_plan
from ralph_check.plans.scope import resolve_scope
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from tests.support.commands import write


def saved(content, name="plan.md", **work):
    return locate_plan(Project.at(Path.cwd()), Work(plan=str(write(name, content)), **work))


def reading_of(content, name="plan.md", story_filter=None, **work):
    plan = saved(content, name, **work).read()
    return traverse(plan, resolve_scope(plan, (), story_filter))


def titles(stories):
    return [story.title for story in stories]
