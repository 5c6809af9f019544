"""Single acts on a plan: picking a story, giving its prompt, and marking it once it is verified."""

import os
from pathlib import Path
from typing import NamedTuple

from ralph_check.completion.reading import Reading
from ralph_check.evidence.story_checks.test_tasks import last_builder
from ralph_check.evidence.story_checks.tests_first import awaited
from ralph_check.ledger.suites import load_suite, save_refused_mark
from ralph_check.loop.check import InRun, callers_run, marks_under_settings
from ralph_check.loop.judgement.mark_check import judge_marks, terms_of
from ralph_check.loop.judgement.run_trials import remember, trials_for, verifier_for
from ralph_check.loop.run_terms import evidence_terms, verify_commands
from ralph_check.loop.runs.runner_lock import runner_root
from ralph_check.model.findings import Objection, SuiteRed
from ralph_check.model.results import Verification
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import FORMATS, locate_plan
from ralph_check.plans.model import Plan, Story
from ralph_check.plans.scope import one_story, resolve_scope
from ralph_check.prompts.story_prompt import Assignment, story_prompt
from ralph_check.runner.attempts.progress_file import recent_progress
from ralph_check.system.project import Project
from ralph_check.system.settings import Work


class Pick(NamedTuple):
    """A plan, a reading of it, and the story that was picked; None if no story is ready."""

    plan: Plan
    reading: Reading
    story: Story | None


def _run_over_plan(project: Project, work: Work) -> InRun | None:
    """The run that is on, unless we cannot mark its plan or the flags name another."""
    found = callers_run(project)
    plan = found.reading.plan if found else None
    if not found or not plan or not FORMATS[plan.format_name].can_mark:
        return None
    if work.plan and Path(work.plan).resolve() != plan.path.resolve():
        return None
    commands = tuple(dict.fromkeys([*found.reading.verify_commands, *work.verify]))
    return found._replace(reading=found.reading._replace(verify_commands=commands))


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
    in_run = _run_over_plan(project, work)
    return _pick_from(in_run.reading if in_run else _reading_on_its_own(project, work), token)


def prompt_for(project: Project, work: Work, pick: Pick | None, template: str | None, progress: str) -> str:
    """The prompt that a run would open with: for the picked story, or else for the request."""
    root, settings = project
    assignment = Assignment(
        plan=pick.plan if pick else None,
        story=pick.story if pick else None,
        prd=os.path.relpath(pick.plan.path, root) if pick else "",
        progress_file=os.path.relpath(root / progress, root),
        verify=pick.reading.verify_commands if pick else verify_commands(settings, work, None),
        rules=settings.rules,
        request=work.request or "",
        progress=recent_progress(root / progress),
        evidence=pick.reading.terms if pick else evidence_terms(settings, work, None),
    )
    return story_prompt(assignment, template)


class Marking(NamedTuple):
    """What came of `mark-complete`. `objection` is what kept the story from being marked."""

    story: Story
    open_parts: list[str]
    results: tuple[Verification, ...] = ()
    objection: Objection | None = None
    is_left_to_the_run: bool = False
    """Nothing was run, since the run will judge the story."""


def _tested(project: Project, in_run: InRun | None, reading: Reading, marking: Marking) -> Marking:
    """In a run, the suite may be red as far as the run's baseline allows. The run judges the rest."""
    assert reading.plan
    story, log = marking.story, reading.log
    terms = in_run.run.terms._replace(verify=reading.verify_commands) if in_run else terms_of(project, reading)
    verifier = verifier_for(project, terms)._replace(is_in_agents_sandbox=in_run is not None)
    root = runner_root(project) or project.root
    # A worktree's agent cannot write to the run's records.
    run_id = in_run.run.id if in_run and root == project.root else ""
    trials, among = trials_for(project, terms, log, verifier, run_id), list(reading.plan.stories.values())
    findings = judge_marks(trials, [story], among, load_suite(root, log.suite), awaited(log.checks, [story]))
    objection = next((each for each in findings if isinstance(each, Objection)), None)
    remember(project, run_id, trials, with_failures=objection is None)
    if run_id and isinstance(objection, SuiteRed):
        save_refused_mark(root, run_id, story.key, objection.replace(after=trials.tree))
    return marking._replace(results=tuple(trials.latest.values()), objection=objection)


def mark_complete(project: Project, work: Work, token: str) -> Marking:
    """Mark a story, unless the verify commands or its own refuse it.

    They are left to our hook, since a client moves a slow command to the background. And only a run can tell whether
    the tests that fail are those that a task was to write.
    """
    in_run = _run_over_plan(project, work)
    plan, reading, story = _pick_from(in_run.reading if in_run else _reading_on_its_own(project, work), token)
    assert story
    marking = Marking(story, open_parts=[each.id for each in plan.unmet(story) if each.id in story.parts])
    if in_run and not work.verify and (in_run.is_judged_at_stop or last_builder(story, reading.stories)):
        marking = marking._replace(is_left_to_the_run=True)
    else:
        marking = _tested(project, in_run, reading, marking)
    if marking.objection is None:
        PlanFile(FORMATS[plan.format_name], plan.path, plan.selection).mark([story])
    return marking
