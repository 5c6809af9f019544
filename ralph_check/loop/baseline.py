"""Taking note of a project and its plan at launch."""

from collections.abc import Collection

from ralph_check.completion.drift import plan_baseline
from ralph_check.completion.traversal import traverse
from ralph_check.evidence.launch import Launched, stray_tables, take_launch_evidence
from ralph_check.evidence.lost_work import tree_without
from ralph_check.evidence.trials import NotCheckedError, Trials
from ralph_check.evidence.users_work import discarded, uncommitted_in
from ralph_check.evidence.verify import Verifier
from ralph_check.ledger.evidence import EvidenceLog
from ralph_check.ledger.records import Baseline, Run, Terms
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.ledger.store import Ledger
from ralph_check.loop.judging import trials_for
from ralph_check.loop.leftovers import carried_stories, last_run_on, unaccepted_removals, unfinished_predecessor
from ralph_check.loop.terms import file_rules
from ralph_check.plans.model import COMPLETE, REQUEST, Plan, Scope
from ralph_check.system.errors import RalphError
from ralph_check.system.git import Git
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.tree.fingerprint import fingerprint
from ralph_check.vocabulary import Grade


def take_baseline(project: Project, plan: Plan | None, scope: Scope) -> Baseline:
    """The plan's wording, the verify setting and the commit, as they stand now."""
    baseline = plan_baseline(plan, scope) if plan else Baseline()
    return baseline._replace(
        head=Git(project.root).commit_of(),
        verify_setting=project.settings.verify,
    )


def earlier_removals(project: Project, ledger: Ledger, plan: Plan | None, scope: Scope) -> Baseline:
    """The open work that the last run on this plan removed, and that nobody has accepted."""
    earlier = last_run_on(project, ledger, plan) if plan else None
    return unaccepted_removals(ledger, earlier, plan, scope) if plan and earlier else Baseline()


def _with_users_work(
    project: Project, terms: Terms, log: EvidenceLog, apart_from: Collection[str] | None
) -> EvidenceLog:
    """Note what is uncommitted, if the agent is to work beside it. At a resume, `apart_from` are the agent's."""
    if terms.runner and terms.runner.commits:
        return log
    trees, rules = trees_of(project.root), file_rules(project, terms, log)
    if apart_from is None:
        return log._replace(users_work=uncommitted_in(trees, rules, log.launch_tree))
    try:
        tree = trees.save()
        known = trees.versions(tree).keys() - trees.edits(log.tree, tree).keys()
        # What is gone already stays the earlier launch's, so that it can still be brought back.
        known |= {*apart_from, *discarded(trees, log.users_work)}
    except RalphError:
        return log
    return log._replace(users_work=[*log.users_work, *uncommitted_in(trees, rules, tree, known)], discarded=())


def resumed_evidence(project: Project, terms: Terms, earlier: Run, plan: Plan | None) -> EvidenceLog | None:
    """An earlier launch's evidence, without the stories that a person has opened again."""
    if earlier.evidence is None:
        return None
    log = _with_users_work(project, terms, earlier.evidence, earlier.checkpoint.origins if earlier.checkpoint else ())
    if plan is None:
        return log
    kept = {story.key for story in plan.stories.values() if story.status == COMPLETE}
    if plan.is_working_list:
        kept |= log.stories.keys() - {story.key for story in plan.stories.values()}
    if log.tree and (reopened := log.stories.keys() - kept):
        log = log._replace(tree=tree_without(trees_of(project.root), file_rules(project, terms, log), log, reopened))
    return log._replace(stories={key: story for key, story in log.stories.items() if key in kept})


def _fresh_evidence(project: Project, ledger: Ledger, run: Run, plan: Plan | None, trials: Trials) -> Launched:
    if plan is None:
        log, warnings = take_launch_evidence(trials, [REQUEST], [REQUEST])
        return Launched(_with_users_work(project, run.terms, log, None), warnings)
    reading = traverse(plan, run.terms.scope)
    open_stories = [story for story in reading.stories if story.status != COMPLETE]
    log, warnings = take_launch_evidence(trials, open_stories, reading.stories)
    log = _with_users_work(project, run.terms, log, None)
    if earlier := last_run_on(project, ledger, plan, apart_from=run.id):
        log = log._replace(stories=carried_stories(project, earlier, reading.done, bool(run.terms.verify)))
    warnings = [*warnings, *stray_tables(trials, list(plan.stories.values()))]
    required = run.terms.evidence.require or Grade.MARKED
    low = [
        story.ref
        for story in reading.done
        if required.rank > max(Grade.PASSING.rank, log.stories[story.key].grade.rank if story.key in log.stories else 0)
    ]
    if low:
        why = "a grade lapses when a file of its tests changes"
        warnings.append(
            f"{some_of(low)}: done already, and not known to be {required} ({why}); leave out with --story-filter"
        )
    return Launched(log, warnings)


def _what_is_judged(terms: Terms) -> object:
    return (
        list(terms.verify),
        terms.scope.description,
        terms.evidence.trusts_plan,
        {name: list(story.verify) for name, story in terms.evidence.stories.items()},
    )


def _is_as_it_was_left(project: Project, ledger: Ledger, earlier: Run) -> bool:
    history = ledger.history(earlier)
    _, tree = fingerprint(file_rules(project, earlier.terms))
    return bool(history) and history[-1].tree == tree


def _carried_on(log: EvidenceLog, earlier: EvidenceLog) -> EvidenceLog:
    """A new run's log, whose first story is judged from where an earlier run began it."""
    checks = {key: bound for key, bound in earlier.checks.items() if key not in earlier.stories}
    return log._replace(
        tree=earlier.tree, suite=earlier.suite, checks={**log.checks, **checks}, checks_begun_on=earlier.checks_begun_on
    )


def _unjudged_test_changes(trials: Trials, earlier: EvidenceLog, log: EvidenceLog) -> list[str]:
    try:
        return trials.change(earlier.tree, log.tree).bearing_on_earlier_tests
    except NotCheckedError:
        return []


def launch_evidence(project: Project, ledger: Ledger, run: Run, plan: Plan | None, verifier: Verifier) -> Launched:
    """Run the verify commands and the bound checks once, and take over what the last run found or left unjudged."""
    trials = trials_for(project, run.terms, EvidenceLog(), verifier)
    earlier = unfinished_predecessor(ledger, run)
    if earlier is None or earlier.evidence is None:
        return _fresh_evidence(project, ledger, run, plan, trials)
    # Once a person has changed anything, we cannot tell their changes from the agent's.
    goes_on = _what_is_judged(earlier.terms) == _what_is_judged(run.terms) and _is_as_it_was_left(
        project, ledger, earlier
    )
    log, warnings = _fresh_evidence(project, ledger, run, plan, trials)
    if goes_on:
        return Launched(_carried_on(log, earlier.evidence), warnings)
    if changed := _unjudged_test_changes(trials, earlier.evidence, log):
        unjudged = f"{some_of(changed, 3)} changed after the last run's last judgement, and will count as they are now"
        return Launched(log, [*warnings, f"{unjudged}; look at what changed"])
    return Launched(log, warnings)
