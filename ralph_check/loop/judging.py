"""Judging a run's newly marked stories and its finish, for the hook, the check and the runner alike."""

from collections.abc import Iterable, Sequence

from ralph_check.completion.grading import graded, held_to_requirement
from ralph_check.completion.reading import Reading
from ralph_check.conclusion import Cause, Conclusion
from ralph_check.evidence.binding import Binder
from ralph_check.evidence.judge import Claim, Judge
from ralph_check.evidence.red_suite import why_red_is_news
from ralph_check.evidence.trials import Trials
from ralph_check.evidence.uncommitted import uncommitted_work
from ralph_check.evidence.verify import Verification, Verifier, all_green
from ralph_check.ledger.evidence import EvidenceLog, ReviewItem
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.saved_trees import trials_folder
from ralph_check.loop.terms import file_rules
from ralph_check.loop.turn import Turn
from ralph_check.plans.model import Story
from ralph_check.system.project import Project
from ralph_check.system.watcher import watched
from ralph_check.vocabulary import Ending, ReviewKind, Verdict


def verifier_for(project: Project, terms: Terms) -> Verifier:
    """How a run's commands are run."""
    return Verifier(project.root, terms.verify_timeout, terms.evidence.junit)


def trials_for(project: Project, terms: Terms, log: EvidenceLog, verifier: Verifier) -> Trials:
    """What one judgement of a run works with."""
    return Trials(project.root, verifier, terms, file_rules(project, terms, log), log)


def _uncommitted(trials: Trials, log: EvidenceLog, run: Run) -> Iterable[ReviewItem]:
    options = run.terms.runner
    if options is None:
        return uncommitted_work(trials, log, is_users=lambda _: False) if run.terms.plan_format else ()
    left = run.checkpoint.left_uncommitted if run.checkpoint and options.commits else ()
    return uncommitted_work(trials, log, lambda path: path not in left) if left else ()


def _refused(reading: Reading, results: Sequence[Verification], turn: Turn, unjudged: Sequence[Story]) -> Reading:
    refusal = reading.log.refusal
    assert refusal
    refusal = refusal._replace(among=tuple(story.key for story in unjudged), fingerprint=turn.fingerprint)
    if refusal.is_for_red_suite:
        reading = reading.with_verification(results)
    else:
        reading = reading._replace(verification=tuple(results))
    return graded(reading.with_refusal(refusal), refusal.among)


def _mendable(reading: Reading, run: Run, turn: Turn) -> Reading | None:
    """Under `require`, a finish that is held back by what the agent can put right is more work."""
    if reading.terms.require is None or (turn.closing and turn.is_last):
        return None
    log = reading.log
    for item in log.shown.review:
        if item.kind is ReviewKind.UNCOMMITTED and run.terms.runner is None:
            return _more_work(reading, item)
        if item.kind is ReviewKind.REWORDED and not log.is_told_of_rewording:
            # Only a stop uses the telling up, since the check may be run several times before the agent acts.
            return _more_work(reading._replace(log=log._replace(is_told_of_rewording=turn.closing)), item)
    return None


def _more_work(reading: Reading, item: ReviewItem) -> Reading:
    return reading._replace(
        conclusion=Conclusion(Verdict.WORK, Cause.REVIEW_MENDABLE, detail=f"{item.story}: {item.text}")
    )


def _is_red_for_blocked_work(reading: Reading, trials: Trials, results: Sequence[Verification]) -> bool:
    """Whether all that fails is tests of the stories that are blocked, which no further iteration could mend."""
    if reading.verdict is not Ending.STOP_BLOCKED or not reading.log.stories:
        return False
    done = {story.key for story in reading.done}
    return not all_green(results) and why_red_is_news(trials.before, results, Binder(reading.stories), done) is None


def _judged(project: Project, run: Run, reading: Reading, turn: Turn, unjudged: Sequence[Story]) -> Reading:
    verifier = turn.verifier() if turn.verifier else verifier_for(project, run.terms)._replace(deadline=turn.deadline)
    if not run.is_ours:
        # Another tool's loop had no launch, so there is nothing to compare with.
        return held_to_requirement(graded(reading.with_verification(verifier.run_all(run.terms.verify))))
    trials = trials_for(project, run.terms, reading.log, verifier)
    results = trials.verify() if turn.verification is None else turn.verification
    claim = Claim(unjudged, reading.stories, may_tell=not (turn.closing and turn.is_last), closing=turn.closing)
    if unjudged:
        reading = reading._replace(log=Judge(trials, reading.log, claim, results).of_claim())
        if reading.log.refusal:
            return _refused(reading, results, turn, unjudged)
        if not reading.is_at_an_end:
            return graded(reading._replace(verification=tuple(results) if reading.log.is_green else ()))
        trials = trials_for(project, run.terms, reading.log, verifier)
    if _is_red_for_blocked_work(reading, trials, results):
        return graded(reading)
    reading = reading.with_verification(results)
    # What a blocked story has left in the tree is no finished story's doing, so there is no finish to judge.
    if reading.verdict not in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE) or not reading.done:
        return held_to_requirement(graded(reading))
    reading = reading._replace(
        log=Judge(trials, reading.log, claim._replace(stories=reading.done), results).of_finish()
    )
    if reading.log.refusal:
        return _refused(reading, results, turn, ())
    reading = graded(reading, more=_uncommitted(trials, reading.log, run))
    return _mendable(reading, run, turn) or held_to_requirement(reading)


def judged(project: Project, run: Run, reading: Reading, turn: Turn, unjudged: Sequence[Story]) -> Reading:
    """Run the verify commands, judge the `unjudged` stories, and then the finish if nothing is left to do."""
    with watched(folder=trials_folder(project.root)):
        return _judged(project, run, reading, turn, unjudged)
