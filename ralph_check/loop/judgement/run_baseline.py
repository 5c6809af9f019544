"""Running a launch's commands once, before any work."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ralph_check.completion.traversal import traverse
from ralph_check.evidence.commands.baseline import StartingPoint, check_warnings, starting_point, stray_tables
from ralph_check.evidence.commands.trials import NotCheckedError, Trial, Trials
from ralph_check.evidence.commands.unworkable import unworkable
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.ledger.suites import load_suite, save_suite
from ralph_check.loop.handover.users_work import discarded, uncommitted_in, with_ignored_files_saved
from ralph_check.loop.judgement.run_trials import trials_for
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import EvidenceLog
from ralph_check.model.findings import MOST_NAMED
from ralph_check.model.results import SuiteState, Verification, all_green
from ralph_check.plans.known_tasks import known_again
from ralph_check.plans.model import COMPLETE, REQUEST, Plan, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Grade


class Launched(NamedTuple):
    """A run's first log, and what the person should know of it."""

    log: EvidenceLog
    warnings: Sequence[str]


def with_users_work_since(project: Project, terms: Terms, earlier: Run, log: EvidenceLog) -> EvidenceLog:
    """At a resume, note what the user has added to their uncommitted work, if the agent is to work beside it."""
    if terms.commits or not earlier.evidence or not log.launch_tree:
        return log
    trees, rules = trees_of(project.root), file_rules(project, terms, log)
    try:
        tree = trees.save()
        agents: Collection[str] = earlier.checkpoint.origins if earlier.checkpoint else ()
        # What is gone already stays the earlier launch's, so that it can still be brought back.
        known = {*agents, *discarded(trees, log.users_work)}
    except RalphError:
        return log
    added = uncommitted_in(trees, rules, tree, known, since=earlier.evidence.tree)
    return with_ignored_files_saved(trees, rules, log._replace(users_work=[*log.users_work, *added], discarded=()))


def _has_unjudged_work(trials: Trials, log: EvidenceLog, untouched: str) -> bool:
    try:
        return bool(log.tree and trials.change(log.tree, untouched).edits)
    except NotCheckedError:
        return False


def _suite_before_unjudged_work(
    trials: Trials, log: EvidenceLog, earlier: SuiteState, now: StartingPoint
) -> SuiteState:
    if earlier.passed:
        return earlier
    results = now.results
    with contextlib.suppress(NotCheckedError):
        results = [trials.in_workspace(Trial(command, log.tree)) for command in trials.terms.verify]
    suite = trials.suite_state(results)
    checks = (test for bound in log.checks.values() for check in bound for test in check.tests)
    return suite._replace(ignored=earlier.ignored, red_since_launch=[*suite.red_since_launch, *checks])


def _low_grades(terms: Terms, log: EvidenceLog, done: Sequence[Story]) -> Iterator[str]:
    required = terms.evidence.require or Grade.MARKED
    ranks = {story.ref: log.stories[story.key].grade.rank if story.key in log.stories else 0 for story in done}
    if low := [ref for ref, rank in ranks.items() if required.rank > max(Grade.PASSING.rank, rank)]:
        yield (
            f"the grade {required} is required, and these stories were marked done without it, or their tests have "
            f"changed since: {some_of(low)}; leave them out with --story-filter"
        )


def _require_workable(trials: Trials, results: Sequence[Verification], work: Sequence[Story]) -> None:
    for result in results:
        if error := unworkable(result, trials.verifier, work):
            raise error


def launch_evidence(project: Project, run: Run, plan: Plan | None, verifier: Verifier) -> Launched:
    """Run the verify commands and the bound checks, for a run whose log `needs_baseline`. Raises UnworkableError."""
    terms, log = run.terms, run.evidence or EvidenceLog()
    plan = plan and known_again(plan, run.known_titles)
    stories = traverse(plan, terms.scope).stories if plan else [REQUEST]
    open_stories = [each for each in stories if each is REQUEST or each.status != COMPLETE or each.key in log.claims]
    trials = trials_for(project, terms, EvidenceLog(outputs=log.outputs), verifier)
    goes_on = _has_unjudged_work(trials, log, trials.save_tree())
    now = starting_point(trials, open_stories, stories)
    if goes_on:
        suite = _suite_before_unjudged_work(trials, log, load_suite(project.root, log.suite), now)
    else:
        _require_workable(trials, now.results, open_stories if plan else [REQUEST._replace(description=terms.request)])
        suite = trials.suite_state(now.results)
    checks = {key: list(bound) for key, bound in log.checks.items()}
    for key, bound in now.checks.items():
        # A check that has failed keeps the form that it had then.
        failed = [each for each in checks.get(key, ()) if each.failed_then]
        known = {(each.command, each.in_suite) for each in failed}
        checks[key] = [*failed, *(each for each in bound if (each.command, each.in_suite) not in known)]
    is_first = not log.launch_tree
    log = log._replace(
        tree=log.tree if goes_on else now.tree,
        suite=save_suite(project.root, suite),
        is_green=all_green(now.results),
        old_failures=suite.red_since_launch[:MOST_NAMED],
        needs_baseline=False,
        left_at=now.tree,
        checks=checks,
        launch_tree=log.launch_tree or now.tree,
        outputs=sorted({*log.outputs, *now.outputs}),
    )
    if is_first and not terms.commits:
        rules = file_rules(project, terms, log)
        log = log._replace(users_work=uncommitted_in(trials.trees, rules, now.tree))
        log = with_ignored_files_saved(trials.trees, rules, log)
    writes_checks = bool(terms.runner and terms.runner.tests_first)
    warnings = [*now.warnings, *check_warnings(terms.standards, log, open_stories, writes_checks)]
    if plan:
        done = [story for story in stories if story.status == COMPLETE and story.key not in log.claims]
        warnings += [*stray_tables(trials, list(plan.stories.values())), *_low_grades(terms, log, done)]
    return Launched(log, warnings)
