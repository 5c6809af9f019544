"""Taking note of a project and its plan at launch."""

from ralph_check.completion.drift import plan_baseline
from ralph_check.completion.traversal import traverse
from ralph_check.evidence.launch import Launched, stray_tables, take_launch_evidence
from ralph_check.evidence.verify import Verifier
from ralph_check.ledger.evidence import EvidenceLog
from ralph_check.ledger.records import Baseline, Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.judging import trials_for
from ralph_check.loop.leftovers import carried_stories, last_run_on, unaccepted_removals
from ralph_check.plans.model import COMPLETE, REQUEST, Plan, Scope
from ralph_check.system.git import try_git
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Grade


def take_baseline(project: Project, plan: Plan | None, scope: Scope) -> Baseline:
    """The plan's wording, the verify setting and the commit, as they stand now."""
    baseline = plan_baseline(plan, scope) if plan else Baseline()
    return baseline._replace(
        head=(try_git(project.root, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip(),
        verify_setting=project.settings.verify,
    )


def earlier_removals(project: Project, ledger: Ledger, plan: Plan | None, scope: Scope) -> Baseline:
    """The open work that the last run on this plan removed, and that nobody has accepted."""
    earlier = last_run_on(project, ledger, plan) if plan else None
    return unaccepted_removals(ledger, earlier, plan, scope) if plan and earlier else Baseline()


def resumed_evidence(log: EvidenceLog, plan: Plan | None) -> EvidenceLog:
    """An earlier launch's evidence, without the stories that a person has opened again."""
    if plan is None:
        return log
    done = {story.key for story in plan.stories.values() if story.status == COMPLETE}
    return log._replace(stories={key: story for key, story in log.stories.items() if key in done})


def launch_evidence(project: Project, ledger: Ledger, run: Run, plan: Plan | None, verifier: Verifier) -> Launched:
    """Run the verify commands and the bound checks once, and take over what the last run found of done stories."""
    trials = trials_for(project, run.terms, EvidenceLog(), verifier)
    if plan is None:
        return take_launch_evidence(trials, [REQUEST], [REQUEST])
    reading = traverse(plan, run.terms.scope)
    open_stories = [story for story in reading.stories if story.status != COMPLETE]
    log, warnings = take_launch_evidence(trials, open_stories, reading.stories)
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
        warnings.append(f"{some_of(low)}: done already, and not known to be {required}; leave out with --story-filter")
    return Launched(log, warnings)
