"""Judging a run's newly marked stories and its finish, at a step of the hook, the check or the runner."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence

from ralph_check.completion.reading import Reading
from ralph_check.completion.required_grade import graded, held_to_requirement
from ralph_check.evidence.commands.trials import OutOfTimeError, Trials
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.ledger.in_hand import InHand, post
from ralph_check.ledger.records import Run
from ralph_check.ledger.saved_trees import trials_folder
from ralph_check.ledger.suites import load_suite
from ralph_check.loop.judgement.claims import Settlement, settlement_in
from ralph_check.loop.judgement.feedback import FeedbackContext
from ralph_check.loop.judgement.red_finish import red_finish
from ralph_check.loop.judgement.run_trials import (
    leaves_nothing_to_mend,
    remember,
    reviewer_for,
    trials_for,
    verifier_for,
)
from ralph_check.loop.judgement.uncommitted import uncommitted_work
from ralph_check.loop.turn import Turn, declares_changed_tests
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.model.evidence import EvidenceLog
from ralph_check.model.findings import MOST_NAMED, ReviewItem, Reworded, Uncommitted
from ralph_check.model.results import Verification
from ralph_check.plans.model import Story
from ralph_check.reviewer.reviewer_call import Reviewer
from ralph_check.system.activity import doing
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.text import one_line, some_of
from ralph_check.system.watcher import watched
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import Trees
from ralph_check.vocabulary import Ending, StoryPhase, Verdict

# A command that changes some code each time must not keep a run from ending.
_MOST_TRIES_AT_THE_FINISH = 3


def _uncommitted(trials: Trials, log: EvidenceLog, run: Run) -> Iterable[ReviewItem]:
    if run.terms.runner is None and run.terms.plan_format:
        return uncommitted_work(trials, log)
    if run.terms.commits and run.checkpoint and run.checkpoint.left_uncommitted:
        return uncommitted_work(trials, log, only=run.checkpoint.left_uncommitted)
    return ()


def refused(
    reading: Reading, results: Sequence[Verification], unjudged: Sequence[Story], fingerprint: str = ""
) -> Reading:
    """A reading whose log holds a refusal, as the verdict that follows from that."""
    refusal = reading.log.refusal
    assert refusal
    refusal = refusal._replace(among=tuple(story.key for story in unjudged), fingerprint=fingerprint)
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
        if isinstance(item, Uncommitted) and run.terms.runner is None:
            return _more_work(reading, item)
        if isinstance(item, Reworded) and not log.is_told_of_rewording:
            # The agent counts as told only at a stop, since the check may be run several times before the agent acts.
            return _more_work(reading._replace(log=log._replace(is_told_of_rewording=turn.closing)), item)
    return None


def _more_work(reading: Reading, item: ReviewItem) -> Reading:
    return reading._replace(conclusion=Conclusion(Verdict.WORK, Cause.REVIEW_MENDABLE, detail=item.line(300)))


def _judged(
    project: Project,
    run: Run,
    reading: Reading,
    turn: Turn,
    unjudged: Sequence[Story],
    trials: Trials,
    reviewer: Reviewer | None,
) -> Reading:
    # The finish must hold with the plan as it is marked, since a command may read that.
    results = trials.verify(with_same_plan=reading.is_at_an_end)
    feedback = FeedbackContext(
        is_possible=not (turn.closing and turn.is_last),
        closing=turn.closing,
        changes_tests=declares_changed_tests(turn.last_words),
    )

    def settlement(log: EvidenceLog) -> Settlement:
        return settlement_in(project, run._replace(evidence=log), reading.stories, trials, feedback, reviewer)

    if unjudged:
        reading = reading._replace(log=settlement(reading.log).of_claim(unjudged))
        if reviewer:
            reviewer.log = reading.log.reviewer
        if reading.log.refusal:
            return refused(reading, results, unjudged, turn.fingerprint)
        if not reading.is_at_an_end:
            return graded(reading._replace(verification=results if reading.log.is_green else ()))
    if excused := red_finish(load_suite(project.root, reading.log.suite), reading, results, turn):
        return graded(excused)
    reading = reading.with_verification(results)
    # What a blocked story has left in the tree is no finished story's doing, so there is no finish to judge.
    if reading.verdict not in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE) or not reading.done:
        return held_to_requirement(graded(reading))
    try:
        log = settlement(reading.log).of_finish(reading.done)
    except OutOfTimeError:
        return _cut_short(reading, (), trials, reviewer)
    reading = reading._replace(log=log)
    if log.refusal:
        return refused(reading, results, (), turn.fingerprint)
    reading = graded(reading, more=_uncommitted(trials, log, run))
    return _mendable(reading, run, turn) or held_to_requirement(reading)


def _cut_short(reading: Reading, unjudged: Sequence[Story], trials: Trials, reviewer: Reviewer | None) -> Reading:
    log = reading.log._replace(reviewer=reviewer.log) if reviewer else reading.log
    conclusion = Conclusion(Verdict.WORK, Cause.STILL_JUDGING, amount=len(trials.known) + log.reviewer.spent.calls)
    return graded(reading._replace(conclusion=conclusion, log=log), [story.key for story in unjudged])


@contextlib.contextmanager
def _announced(project: Project, run: Run, unjudged: Sequence[Story]) -> Iterator[None]:
    """Say that a loop is judging. The runner says so itself."""
    if run.terms.runner:
        yield
        return
    now = time.time()
    labels = {each.id: one_line(each.label, 70) for each in unjudged[:MOST_NAMED]} or {"": "the finish"}
    post(project.root, run.id, [InHand(each, label, StoryPhase.JUDGE, now, now) for each, label in labels.items()])
    try:
        with doing(f"judging {some_of(list(labels.values()), 2)}"):
            yield
    finally:
        post(project.root, run.id, ())


def verifier_in(project: Project, run: Run, turn: Turn) -> Verifier:
    """How commands are run in this turn."""
    return turn.verifier() if turn.verifier else verifier_for(project, run.terms)._replace(deadline=turn.deadline)


def has_changed_since(trees: Trees, rules: FileRules, tree: str) -> bool:
    """Whether the checkout's work differs from a tree. The user may save a file after the tests have read it."""
    try:
        return bool(trees.work(tree, trees.save(), rules))
    except (RalphError, OSError):
        return True


def judged(project: Project, run: Run, reading: Reading, turn: Turn, unjudged: Sequence[Story]) -> Reading:
    """Run the verify commands, judge the `unjudged` stories, and then the finish if nothing is left to do.

    The finish of a plain run is judged again if the checkout has changed meanwhile.
    """
    may_be_edited = run.terms.runner is not None and not run.terms.commits and reading.is_at_an_end
    for _ in range(_MOST_TRIES_AT_THE_FINISH):
        trials = trials_for(project, run.terms, reading.log, verifier_in(project, run, turn), run.id)
        begun_on = trials.save_tree() if may_be_edited else ""
        result = _judged_once(project, run, reading, turn, unjudged, trials)
        is_finish = result.verdict in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE)
        if not (begun_on and is_finish and has_changed_since(trials.trees, trials.rules, begun_on)):
            break
        reading, turn, unjudged = reading._replace(log=result.log), turn._replace(verification=None), ()
    return result


def _judged_once(
    project: Project, run: Run, reading: Reading, turn: Turn, unjudged: Sequence[Story], trials: Trials
) -> Reading:
    trials.can_go_on_later = run.terms.runner is None
    trials.take_as_known(turn.verification or ())
    reviewer = reviewer_for(project, trials, reading.log, by_agent=not turn.closing)
    with _announced(project, run, unjudged), watched(folder=trials_folder(project.root)):
        try:
            reading = _judged(project, run, reading, turn, unjudged, trials, reviewer)
        except OutOfTimeError:
            reading = _cut_short(reading, unjudged, trials, reviewer)
    is_red = reading.conclusion.cause is Cause.VERIFY_FAILED
    remember(project, run.id, trials, with_failures=leaves_nothing_to_mend(reading.log) and not is_red)
    return reading
