"""The prompts that the runner gives a fresh agent, from the built-in templates or the user's."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.story_checks.test_tasks import note_on_test_task
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.locate import FORMATS
from ralph_check.plans.model import COMPLETE, REQUEST, Plan, Story
from ralph_check.prompts.plain import wrap
from ralph_check.prompts.what_is_checked import checks_of_story, what_is_checked
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_text
from ralph_check.system.text import printable, without_promise_tags
from ralph_check.vocabulary import ScopeMode

VARIABLES = (
    *("project", "description", "base_context", "branch", "prd", "stories", "request"),
    *("story_id", "story_argument", "story_title", "story_description", "criteria", "prerequisites", "how_to_mark"),
    *("progress", "progress_file", "last_failure", "verify", "checks", "rules"),
)
_VARIABLE = re.compile(r"\{\{[ \t]*([\w.-]+)[ \t]*\}\}")


class Assignment(NamedTuple):
    """One story of a plan, or a request."""

    plan: Plan | None
    story: Story | None
    prd: str
    progress_file: str
    verify: Sequence[str]
    rules: Sequence[str]
    request: str = ""
    progress: str = ""
    last_failure: str = ""
    evidence: EvidenceTerms = EvidenceTerms()
    checks: Sequence[str] = ()
    """The tests and commands that are bound to the work, and have been seen to fail."""
    old_failures: str = ""


def read_template(path: Path) -> str:
    """A user's template. Raises RalphError if it is empty or holds an unknown variable."""
    template = read_text(path, MEGABYTE)
    for found in _VARIABLE.finditer(template):
        if found[1] not in VARIABLES:
            line = template.count("\n", 0, found.start()) + 1
            raise RalphError(
                f"{path} has the unknown variable {found[0]} on line {line}", f"use only: {', '.join(VARIABLES)}"
            )
    if not template.strip():
        raise RalphError(f"{path} is empty", "write the prompt in it")
    return template


def _listed(texts: Iterable[str]) -> str:
    return "\n".join(f"- {text}" for text in texts) or "None."


def story_detail(plan: Plan, story: Story) -> str:
    """All that a plan says of a story beyond its title and criteria: its text, its notes and its place."""
    paragraphs = ["" if story.description == story.title else story.description]
    if story.note.strip():
        paragraphs.append(f"Notes on it: {story.note.strip()}")
    if any(criterion.is_marked is False for criterion in story.criteria):
        paragraphs.append("Each of its criteria has a mark of its own in the plan. Set each once it is met.")
    if story.section:
        paragraphs.append(f"It stands under: {story.section}")
    for whole in plan.wholes(story):
        lines = [f"It is part of {whole.label}", whole.description, *(each.text for each in whole.criteria)]
        paragraphs.append("\n".join(filter(None, lines)))
    return "\n\n".join(filter(None, paragraphs))


def _values(assignment: Assignment) -> dict[str, str]:
    plan, story = assignment.plan, assignment.story
    own_checks = list(checks_of_story(assignment.evidence, story or REQUEST, assignment.checks))
    if plan and story and (note := note_on_test_task(story, list(plan.stories.values()))):
        own_checks.append(f"An exception, which holds for the guardrails too: {note}")
    if assignment.old_failures:
        own_checks.append(f"One exception: {assignment.old_failures}")
    values = dict.fromkeys(VARIABLES, "") | {
        "checks": "\n".join([wrap(what_is_checked(assignment.evidence)), *own_checks]),
        "prd": assignment.prd,
        "request": assignment.request,
        "progress": assignment.progress.strip() or "None yet.",
        "progress_file": assignment.progress_file,
        "last_failure": assignment.last_failure.strip() or "Nothing.",
        "verify": "; then ".join(assignment.verify) or "the project's own tests",
        "rules": "\n".join(f"Project rule: {rule}" for rule in assignment.rules),
    }
    if plan:
        values |= {
            "project": plan.name or f"in {assignment.prd}",
            "description": plan.description,
            "base_context": plan.context,
            "branch": plan.branch,
            "how_to_mark": FORMATS[plan.format_name].words(ScopeMode.PRD).how_to_mark,
            "stories": _listed(
                f"{each.label} ({'done' if each.status == COMPLETE else 'open'})"
                for each in plan.stories.values()
                if each.live
            ),
        }
    if plan and story:
        values |= {
            "story_id": story.id,
            "story_argument": shlex.quote(story.id),
            "story_title": story.title,
            "story_description": story_detail(plan, story),
            "criteria": _listed(criterion.text for criterion in story.criteria),
            "prerequisites": _listed(plan.stories[each].label for each in story.blockers),
        }
    return values


def fill_template(template: str, values: Mapping[str, str]) -> str:
    """A template with its variables' values. It is one pass, so that no value is read as a variable."""
    text = _VARIABLE.sub(lambda found: without_promise_tags(printable(values[found[1]])), template)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def story_prompt(assignment: Assignment, template: str | None = None) -> str:
    """The prompt for a story or a request, from the user's template or else our own."""
    if template is None or (assignment.plan and not assignment.story):
        template = read_text(Path(__file__).with_name("story.txt" if assignment.story else "request.txt"))
    return fill_template(template, _values(assignment))


def check_prompt(assignment: Assignment) -> str:
    """The prompt that asks for a story's or a request's check, before the work itself."""
    if assignment.plan and (story := assignment.story):
        parts = [f"Story {story.label}", story_detail(assignment.plan, story)]
        parts += ["Acceptance criteria:", _listed(criterion.text for criterion in story.criteria)]
        assignment = assignment._replace(request="\n".join(filter(None, parts)))
    return fill_template(read_text(Path(__file__).with_name("check.txt")), _values(assignment))
