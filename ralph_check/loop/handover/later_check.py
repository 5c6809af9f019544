"""What earlier runs on a plan mean for a check that is made when none is on. Nothing is recorded."""

from collections.abc import Sequence

from ralph_check.completion.plan_drift import with_plan_drift
from ralph_check.completion.reading import Reading
from ralph_check.completion.traversal import traverse
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.saved_trees import trees_of, trials_folder
from ralph_check.ledger.store import Ledger
from ralph_check.loop.handover.takeover import Takeover, last_run_on
from ralph_check.loop.judgement.claims import settlement_in
from ralph_check.loop.judgement.feedback import NOBODY_TO_TELL
from ralph_check.loop.judgement.mark_check import terms_of
from ralph_check.loop.judgement.run_judge import refused
from ralph_check.loop.judgement.run_trials import trials_for, verifier_for
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import EvidenceLog, Refusal
from ralph_check.model.findings import Finding, NoTestShowsIt, SuiteRed
from ralph_check.plans.known_tasks import known_again
from ralph_check.plans.model import Story
from ralph_check.system.errors import RalphError
from ralph_check.system.folders import remove
from ralph_check.system.project import Project
from ralph_check.system.watcher import watched
from ralph_check.vocabulary import Ending


def _standing_refusal(project: Project, terms: Terms, log: EvidenceLog, claimed: Sequence[Story]) -> Refusal | None:
    """What the stories were last sent back for, if no file has changed since. A red suite shows itself anyway."""
    trees, rules = trees_of(project.root), file_rules(project, terms, log)

    def stands(finding: Finding) -> bool:
        if isinstance(finding, SuiteRed | NoTestShowsIt) or not log.left_at:
            return False
        try:
            return not trees.work(finding.after or log.left_at, log.left_at, rules)
        except RalphError:
            return False

    latest = {story.key: log.claims[story.key][0] for story in claimed if log.claims[story.key]}
    standing = {key: finding for key, finding in latest.items() if stands(finding)}
    return Refusal(list(standing), list(standing.values())) if standing else None


def _judged_again(project: Project, run: Run, reading: Reading, unjudged: Sequence[Story]) -> Reading:
    """The reviewer is not called, since what it said could not be kept."""
    trials = trials_for(project, run.terms, reading.log, verifier_for(project, run.terms))
    settlement = settlement_in(project, run, reading.stories, trials, NOBODY_TO_TELL, reviewer=None)
    with watched(folder=trials_folder(project.root)):
        log = settlement.of_claim(unjudged) if unjudged else settlement.of_finish(reading.done)
    remove(trials_folder(project.root))
    reading = reading._replace(log=log)
    return refused(reading, trials.verify(), unjudged) if log.refusal else reading.with_verification(trials.verify())


def with_earlier_runs(project: Project, ledger: Ledger, reading: Reading, judges: bool) -> Reading:
    """A reading with the findings that last. Unless `judges`, no command is run on work that no run judged."""
    terms, plan = terms_of(project, reading), reading.plan
    earlier = last_run_on(project, ledger, terms)
    if earlier is None or plan is None:
        return reading
    takeover = Takeover(project, earlier, terms, plan, is_resume=False)
    has_loose_ends = earlier.ending is not Ending.COMPLETE and bool(reading.done)
    log = takeover.log() if has_loose_ends else takeover.findings()
    baseline = takeover.baseline(log, is_launch=False)
    if (renamed := known_again(plan, {key: story.title for key, story in baseline.stories.items()})) is not plan:
        reading = traverse(renamed, reading.scope)._replace(
            verify_commands=reading.verify_commands, terms=reading.terms
        )
    reading = with_plan_drift(reading, baseline)._replace(log=log, narrowed=tuple(baseline.narrowed))
    claimed = [story for story in reading.done if story.key in log.claims]
    if claimed and (refusal := _standing_refusal(project, terms, log, claimed)):
        return reading.with_refusal(refusal)
    # The log has a tree only if some work or some claim was left unjudged.
    if judges and log.tree and reading.is_at_an_end and reading.done:
        run = earlier._replace(terms=terms, baseline=baseline, evidence=log)
        return _judged_again(project, run, reading, [story for story in claimed if story.key not in log.stories])
    return reading
