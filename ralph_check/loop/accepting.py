"""A person's acceptance of what runs left for review."""

import contextlib
import time
from collections.abc import Collection

from ralph_check.completion.drift import accepting, plan_drift
from ralph_check.completion.grading import graded
from ralph_check.completion.reading import Reading
from ralph_check.ledger.records import Baseline, Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.loop.assess import read_marks, unjudged_stories
from ralph_check.loop.caller import is_called_by_agent
from ralph_check.loop.lifecycle import Lifecycle
from ralph_check.loop.narrowing import standards_in
from ralph_check.loop.terms import file_rules
from ralph_check.loop.transitions import Phase
from ralph_check.model.drift import Drift
from ralph_check.model.evidence import Acceptance, EvidenceLog, StoryEvidence
from ralph_check.model.findings import Finding, NotChecked, Reworded, SuiteRed
from ralph_check.plans.model import REQUEST, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.vocabulary import Ending, Grade


def _changes_to_plan(run: Run, reading: Reading) -> list[Drift]:
    """What the owner has changed since a run finished needs no acceptance. A resume would hold any removal."""
    seen = set(reading.log.altered)
    changes = [each for each in reading.drift if each.key in seen or (each.hides_open_work and not run.is_finished)]
    if reading.plan:
        whole_plan = run.terms.scope._replace(story_filter="", story_ids=())
        changes += plan_drift(Baseline(stories=run.baseline.set_aside), reading.plan, whole_plan)
    return changes


def _claims(run: Run, reading: Reading) -> dict[Story, list[Finding]]:
    """The done stories that the run did not accept, each with what stands against it."""
    log, claims = run.evidence or EvidenceLog(), {}
    for story in reading.done:
        found = [each for each in log.claims.get(story.key, ()) if not isinstance(each, SuiteRed)]
        # A paused run will judge its marks itself.
        if found or (story.key in log.claims and run.conclusion):
            claims[story] = found or [NotChecked(story=story.id, what="its work", why="its run ended first")]
    return claims


def _after_last_story(project: Project, run: Run, reading: Reading) -> list[Finding]:
    """What the agent changed once every story was accepted, if the run ended before its finish was judged."""
    log = reading.log
    if run.ending in (None, Ending.COMPLETE) or not reading.is_at_an_end or not log.tree or not log.left_at:
        return []
    with contextlib.suppress(RalphError):
        if trees_of(project.root).work(log.tree, log.left_at, file_rules(project, run.terms, log)):
            return [NotChecked(what="what changed after the last story", why="the run ended first")]
    return []


def _cleared(log: EvidenceLog, waived: Collection[Story]) -> EvidenceLog:
    stories = {story.key: StoryEvidence(story.id, Grade.MARKED, story.title, was_built=True) for story in waived}
    return log._replace(
        stories={key: story._replace(review=()) for key, story in {**stories, **log.stories}.items()},
        former=[story._replace(review=()) for story in log.former if story.is_weak],
        claims={key: findings for key, findings in log.claims.items() if key not in stories},
        altered=(),
    )


def _accept_run(lifecycle: Lifecycle, run: Run) -> Acceptance | None:
    project = lifecycle.project
    reading = read_marks(project, lifecycle.ledger, run)
    if REQUEST.key in reading.log.stories and not reading.plan:
        reading = reading._replace(stories=(REQUEST,))
    claims = _claims(run, reading)
    unjudged = [each for found in claims.values() for each in found] or _after_last_story(project, run, reading)
    since = () if run.is_finished else graded(reading).log.shown.review
    findings = [each.replace(output="") for each in dict.fromkeys([*run.shown.review, *since, *unjudged])]
    reworded = {each.change for each in findings if isinstance(each, Reworded)}
    changes = [each for each in _changes_to_plan(run, reading) if each not in reworded]
    if not findings and not changes:
        return None
    acceptance = Acceptance(time.time(), findings, changes)
    log = _cleared(reading.log, claims)._replace(accepted=[*reading.log.accepted, acceptance])
    if unjudged:
        log = log._replace(tree=log.left_at or log.tree)
    baseline = accepting(run.baseline, reading.plan, run.terms.scope) if reading.plan else run.baseline
    baseline = baseline._replace(settings=standards_in(project.settings), narrowed=())
    reading = reading._replace(log=log, reworded=(), narrowed=())
    lifecycle.start_anew(run, baseline, graded(reading, [each.key for each in unjudged_stories(run, reading)]).log)
    return acceptance


def accept(lifecycle: Lifecycle) -> list[Acceptance]:
    """Accept the review items and the removed work of every plan, and of the last request.

    Raises RalphError unless a person calls it, and no agent is at work.
    """
    if is_called_by_agent(lifecycle.project, lifecycle.ledger):
        raise RalphError(
            "only a person may accept a run's review items, and this command came from the run's own session",
            "leave them to a person, who works from a terminal of their own",
        )
    found = lifecycle.survey()
    # A check may end a run in the middle of the agent's turn, which is over only once the hook has let go.
    state_file = found.current.state_file if found.current else None
    if (state_file and state_file.active) or found.phase in (Phase.LOOP_ARMED, Phase.RUNNER_ALIVE):
        raise RalphError(
            "a run is in progress, and only a person may accept its review items", "wait until the run is over"
        )
    return list(filter(None, (_accept_run(lifecycle, run) for run in lifecycle.ledger.last_on_each_plan())))
