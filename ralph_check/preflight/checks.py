"""The pre-flight checks. Each only looks, and returns notes; `arm` acts on them."""

import os
import time
from collections.abc import Iterator

from ralph_check.completion.reading import Reading, counts_line
from ralph_check.completion.traversal import traverse
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.hosts.agents.agent import Agent
from ralph_check.loop.check import PING_VARIABLE
from ralph_check.loop.runs.status import Status, status_reason
from ralph_check.model.conclusion import reason_text
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.model import PENDING, Plan, Scope, Story
from ralph_check.plans.named_in_request import checklist_advice
from ralph_check.preflight.draft import Draft
from ralph_check.preflight.notes import Note, Topic
from ralph_check.preflight.test_command import missing_program
from ralph_check.prompts.loop_prompt import Brief
from ralph_check.reviewer.read_only_clients import missing_reviewer
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.system.project import Project
from ralph_check.system.text import counted, duration, last_lines, one_line
from ralph_check.vocabulary import STOPS, Ending, Level

_PING_SECONDS = 60
_SECONDS_TO_READ = 120


def _epic_notes(plan: Plan, scope: Scope) -> Iterator[Note]:
    live = [epic for epic in scope.epics(plan) if epic.live]
    for epic in sorted(live, key=lambda epic: bool(plan.unmet(epic))):
        standing = "ready" if epic.status == PENDING else epic.status
        if blockers := plan.unmet(epic):
            standing = f"waiting for {', '.join(each.label for each in blockers)}"
        yield Note(Topic.WORK, Level.OK, f"{epic.label}: {standing}")


def _first_step_note(project: Project, reading: Reading, brief: Brief, verify_seconds: float) -> Note:
    # Marks that leave nothing to do may yet be untrue, and then there is work.
    if verify_seconds and reading.verdict is Ending.STOP_UNVERIFIABLE:
        verifier = Verifier(project.root, project.settings.verify_timeout, brief.evidence.junit)
        verifier = verifier._replace(deadline=time.monotonic() + verify_seconds)
        reading = reading.with_verification(list(map(verifier.run, brief.verify)))
    conclusion = reading.conclusion
    if not conclusion.ending:
        return Note(Topic.WORK, Level.OK, f"first step: {reason_text(conclusion)}")
    level = Level.FAIL if conclusion.ending in STOPS else Level.WARN
    return Note(Topic.WORK, level, f"the loop would end at once, as {conclusion.ending}: {reason_text(conclusion)}")


def _plan_notes(project: Project, plan: Plan, brief: Brief, verify_seconds: float) -> Iterator[Note]:
    reading = traverse(plan, brief.scope).with_commands(brief.verify)
    yield Note(
        Topic.WORK, Level.OK, f"{project.shown(plan.path)}: {brief.scope.described(counts_line(reading.counts))}"
    )
    yield from _epic_notes(plan, brief.scope)
    yield _first_step_note(project, reading, brief, verify_seconds)
    yield from (Note(Topic.WORK, Level.WARN, warning) for warning in plan.warnings[:5])
    if not brief.verify:
        unverified = (
            "with no verify command, nothing tests the agent's claim that it is done; set verify in the settings"
        )
        yield Note(Topic.WORK, Level.WARN, unverified)
    yield from (Note(Topic.VERIFY, Level.OK, f"{command} must pass before a finish") for command in brief.verify)
    if brief.rules:
        yield Note(Topic.RULES, Level.OK, f"{counted(len(brief.rules), 'project rule')} in the prompt")


def work_notes(project: Project, draft: Draft, verify_seconds: float = 0) -> list[Note]:
    """What the loop would work on and do first, and what would verify it. Commands get `verify_seconds` at most."""
    if draft.plan:
        return list(_plan_notes(project, draft.plan, draft.brief, verify_seconds))
    advice = [Note(Topic.WORK, Level.WARN, text) for text in checklist_advice(project, draft.brief.request)]
    if draft.brief.verify:
        return [Note(Topic.WORK, Level.OK, "a plain request"), *advice]
    return [Note(Topic.WORK, Level.WARN, "a plain request, which no verify command will check"), *advice]


def gated_stories(draft: Draft) -> list[Story]:
    """The open stories in scope that would wait for a person to approve their plan."""
    stories = draft.brief.scope.stories(draft.plan) if draft.plan else []
    return [story for story in stories if story.plan_gate and story.status == PENDING]


def plan_gate_notes(draft: Draft) -> Iterator[Note]:
    """A warning for each story that would wait for a person to approve its plan."""
    remedy = (
        ""
        if can_clear_plan_gates(draft)
        else "; a dump cannot be changed, so start DPM's server first, which makes the database"
    )
    for story in gated_stories(draft):
        yield Note(Topic.PLAN_GATES, Level.WARN, f"{story.label} would wait for its plan to be approved{remedy}")


def can_clear_plan_gates(draft: Draft) -> bool:
    """Whether the plan is one whose gates we can clear."""
    return draft.plan is not None and draft.plan.source == "database"


def _tests_note(project: Project, draft: Draft) -> Note:
    if draft.test_command is None:
        return Note(
            Topic.TESTS,
            Level.WARN,
            "no test runner was found, so the agent is told to find one; to name one, set test_command",
        )
    found = f"{draft.test_command.command}, from {draft.test_command.origin}"
    if program := missing_program(project.root, draft.test_command.command):
        return Note(Topic.TESTS, Level.WARN, f"{found}; {program} must be installed first")
    return Note(Topic.TESTS, Level.OK, f"{found}; runnable as written")


def check_command_note(project: Project, command: str) -> Note:
    """Prove that the check command reaches us, without letting it check anything."""
    token = os.urandom(8).hex()
    env = os.environ | {PING_VARIABLE: token, "PYTHONDONTWRITEBYTECODE": "1"}
    done = run_process(shell(command), project.root, _PING_SECONDS, env=env, merge_output=True)
    if token in done.stdout:
        return Note(Topic.CHECK, Level.OK, f"{command} runs")
    said = one_line(last_lines(done.stdout, 4), 200) or f"exit {done.exit_code}"
    return Note(
        Topic.CHECK,
        Level.WARN,
        f"{command} does not reach ralph-check here ({said}); install ralph-check where that command looks for it, "
        'or set check_command to a command that works, such as "ralph-check check"',
    )


def earlier_notes(status: Status) -> Iterator[Note]:
    """Where the earlier run stands, and its last iterations."""
    level = Level.OK if status.ending is Ending.COMPLETE else Level.WARN
    yield Note(Topic.EARLIER_RUN, level, f"{status.verdict} at iteration {status.iteration}: {status_reason(status)}")
    for entry in status.iterations[-3:]:
        measured = f"{counts_line(entry.counts)}, commit {entry.commit}, tree {entry.tree}"
        yield Note(Topic.EARLIER_RUN, Level.OK, f"iteration {entry.number}: {measured}")


def reviewer_notes(project: Project, terms: EvidenceTerms) -> Iterator[Note]:
    """Whether the reviewer can start. It is not called, since that would cost money."""
    if not terms.reviewer:
        return
    try:
        Agent.parse(terms.reviewer, "reviewer")
        missing = missing_reviewer(project.root, terms.reviewer)
    except RalphError as error:
        yield Note(Topic.REVIEWER, Level.FAIL, f"the reviewer cannot start: {error}")
        return
    if missing:
        remedy = "install it, or name another with --reviewer"
        yield Note(Topic.REVIEWER, Level.FAIL, f"the reviewer cannot start, since {missing} was not found; {remedy}")
    elif 0 < terms.reviewer_timeout < _SECONDS_TO_READ:
        text = (
            f"{duration(terms.reviewer_timeout)} may be too short for a model to read a story; raise reviewer_timeout"
        )
        yield Note(Topic.REVIEWER, Level.WARN, text)
    else:
        yield Note(Topic.REVIEWER, Level.OK, f"{one_line(terms.reviewer)} reads each story once its tests pass")


def readiness_notes(project: Project, draft: Draft) -> Iterator[Note]:
    """The checks on a run that need no answer from anyone."""
    yield _tests_note(project, draft)
    yield from reviewer_notes(project, draft.brief.evidence)
    if draft.plan:
        yield check_command_note(project, draft.brief.check_command)
