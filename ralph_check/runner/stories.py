"""Single acts on a plan: picking a story, giving its prompt, and marking it once it is verified."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.completion.reading import Reading
from ralph_check.evidence.binding import Binder, commands_of
from ralph_check.evidence.red_suite import why_red_refuses
from ralph_check.evidence.verify import Verification, Verifier
from ralph_check.ledger.suites import load_suite
from ralph_check.loop.check import marks_under_settings, marks_under_terms
from ralph_check.loop.runner_lock import runner_root
from ralph_check.loop.terms import evidence_terms
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import FORMATS, locate_plan
from ralph_check.plans.model import Plan, Story
from ralph_check.plans.scope import one_story, resolve_scope
from ralph_check.prompts.story_prompt import Assignment, story_prompt
from ralph_check.runner.progress import recent_progress
from ralph_check.system.project import Project
from ralph_check.system.settings import Work


class Pick(NamedTuple):
    """A plan, a reading of it, and the story that was picked; None if no story is ready."""

    plan: Plan
    reading: Reading
    story: Story | None


def _reading_under_terms(project: Project, work: Work) -> Reading | None:
    """The plan as the run that is on sees it, unless we cannot mark that plan or the flags name another."""
    reading = marks_under_terms(project)
    if not reading or not reading.plan or not FORMATS[reading.plan.format_name].can_mark:
        return None
    if work.plan_file and Path(work.plan_file).resolve() != reading.plan.path.resolve():
        return None
    return reading._replace(verify_commands=tuple(dict.fromkeys([*reading.verify_commands, *work.verify])))


def _reading_on_its_own(project: Project, work: Work) -> Reading:
    plan = locate_plan(project, work, to_mark=True).read()
    return marks_under_settings(project, work, plan, resolve_scope(plan, (), work.story_filter))


def _pick_from(reading: Reading, token: str | None) -> Pick:
    plan = reading.plan
    assert plan
    if token is None:
        return Pick(plan, reading, reading.next)
    return Pick(plan, reading, one_story(plan, list(plan.stories.values()), token))


def pick_story(project: Project, work: Work, token: str | None = None) -> Pick:
    """The story that `token` names, or else the next one."""
    return _pick_from(_reading_under_terms(project, work) or _reading_on_its_own(project, work), token)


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
        evidence=pick.reading.terms if pick else evidence_terms(settings, work, None),
    )
    return story_prompt(assignment, template)


class Marking(NamedTuple):
    """What came of `mark-complete`. `failure` is the command that kept the story from being marked."""

    story: Story
    results: tuple[Verification, ...]
    failure: Verification | None
    open_parts: list[str]


def _by_exit_code_if_no_test_is_named(result: Verification) -> Verification:
    """In Codex's sandbox, `node --test` loses its tests' names. The run judges the mark again, from outside."""
    if result.exit_code == 0 and result.report == {}:
        return result._replace(passed=True, result="exited 0")
    return result


def mark_complete(project: Project, work: Work, token: str) -> Marking:
    """Run the verify commands and the story's own, and mark the story unless one refuses it.

    In a run, the suite may be red as far as the run's baseline allows. The run judges the rest when it sees the mark.
    """
    in_a_run = _reading_under_terms(project, work)
    plan, reading, story = _pick_from(in_a_run or _reading_on_its_own(project, work), token)
    assert story
    verifier = Verifier(project.root, project.settings.verify_timeout, reading.terms.junit)
    before = load_suite(runner_root(project) or project.root, reading.log.suite)

    def run_all(commands: Sequence[str]) -> tuple[Verification, ...]:
        ran = verifier.run_all(commands, before.reports)
        return tuple(map(_by_exit_code_if_no_test_is_named, ran)) if in_a_run else ran

    results = run_all(reading.verify_commands)
    done = {story.key, *(each.key for each in reading.done)}
    deciding = results
    if why_red_refuses(before, results, Binder(plan.stories.values()), done) is None:
        deciding = run_all(list(commands_of(reading.terms, story)))
        results += deciding
    failure = next((each for each in deciding if not each.passed), None)
    if failure is None:
        PlanFile(FORMATS[plan.format_name], plan.path, plan.selection).mark([story])
    return Marking(story, results, failure, [each.id for each in plan.unmet(story) if each.id in story.parts])
