"""The messages of the runner's commits."""

import re

from ralph_check.plans.model import Plan, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.text import one_line

_VARIABLES = ("story_id", "story_title", "project", "branch")
_VARIABLE = re.compile(r"\{+[ \t]*([\w.-]+)[ \t]*\}+")


def require_known_variables(template: str | None) -> None:
    """Raise RalphError unless the setting `commit_message` can be filled in."""
    if template is not None and not template.strip():
        raise RalphError("commit_message in the settings is empty", "write a message, or leave it out")
    for found in _VARIABLE.finditer(template or ""):
        if found[1] not in _VARIABLES:
            known = ", ".join(f"{{{{{name}}}}}" for name in _VARIABLES)
            raise RalphError(
                f"commit_message in the settings has the unknown variable {found[0]}", f"use only: {known}"
            )


def commit_messages(template: str | None, plan: Plan | None, story: Story | None, label: str, verb: str) -> list[str]:
    """The messages to try, in order. `label` names the work, and `verb` says what the commit does with it."""
    is_undoing = verb != "finish"
    if template is None:
        # Most hooks that refuse a plain message want a Conventional Commit.
        conventional = f"{'chore' if is_undoing else 'feat'}: {verb} {label}"
        return [f"{verb.capitalize()} {label}" if is_undoing else label, one_line(conventional, 72)]
    title = one_line(story.title if story else label)
    values = {
        "story_id": one_line(story.id) if story else "",
        "story_title": f"{verb} {title}" if is_undoing else title,
        "project": one_line(plan.name) if plan else "",
        "branch": one_line(plan.branch) if plan else "",
    }
    return [_VARIABLE.sub(lambda found: values[found[1]], template)]
