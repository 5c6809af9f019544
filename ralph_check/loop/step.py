"""One step of a run, for the hook, the check and the runner: measure an iteration, and hand it to the lifecycle."""

import time
from typing import TYPE_CHECKING, NamedTuple

from ralph_check.completion.reading import Reading
from ralph_check.ledger.records import Attempt, Iteration, Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.assessment import read_marks, verify_reading, with_agents_edits
from ralph_check.loop.decide import Limits, Measurement
from ralph_check.loop.run_terms import file_rules
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.loop.turn import Turn, with_waiting
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.model.evidence import EvidenceLog
from ralph_check.model.results import all_green
from ralph_check.plans.model import REQUEST
from ralph_check.state.file import State
from ralph_check.system.project import Project
from ralph_check.system.secrets import masked
from ralph_check.system.text import end_of, one_line, without_promise_tags
from ralph_check.tree.fingerprint import PendingFingerprint
from ralph_check.vocabulary import NO_COMMIT, Ending, Verdict

if TYPE_CHECKING:
    from ralph_check.ledger.checkpoint import Checkpoint

_MOST_DRIFT_KEPT = 20
_MOST_DENIALS_KEPT = 10
_LAST_WORDS_KEPT = 2000


class Step(NamedTuple):
    """What a step came to. `conclusion` is the run's ending, and None if it goes on."""

    reading: Reading
    entry: Iteration
    conclusion: Conclusion | None


def _marks_and_fingerprint(project: Project, ledger: Ledger, run: Run) -> tuple[Reading, tuple[str, str]]:
    if not run.is_ours:
        # Another tool's loop is measured only at its promise and its cap, so there is nothing to compare with.
        return read_marks(project, ledger, run), (NO_COMMIT, "")
    pending = PendingFingerprint(file_rules(project, run.terms))
    return read_marks(project, ledger, run), pending.result()


def kept_words(words: str) -> str:
    """What is recorded of a reply: its end, since that is where an agent says what is left, or asks its question."""
    end = masked(words[-_LAST_WORDS_KEPT * 8 :])[-_LAST_WORDS_KEPT * 2 :]
    return end_of(without_promise_tags(one_line(end, _LAST_WORDS_KEPT * 2)), _LAST_WORDS_KEPT)


def _dated(log: EvidenceLog, iteration: int) -> EvidenceLog:
    """The log, in which the stories that have just been accepted name this iteration."""
    new = {key: each._replace(accepted_in=iteration) for key, each in log.stories.items() if each.accepted_in is None}
    return log._replace(stories={**log.stories, **new}) if new else log


def _measure(lifecycle: Lifecycle, run: Run, turn: Turn) -> tuple[Reading, Iteration]:
    project = lifecycle.project
    # Before the verify commands, so that an iteration's fingerprint is not of their output.
    reading, (commit, tree) = _marks_and_fingerprint(project, lifecycle.ledger, run)
    tree += turn.work_elsewhere
    turn = turn._replace(fingerprint=tree)
    judged_before = len(reading.log.stories)
    if run.ending is None:
        reading = verify_reading(project, run, reading, turn)
    elif run.ending is Ending.COMPLETE:
        # A request that is complete has had its promise. The rest is measured again, to see that it still holds.
        reading = verify_reading(project, run, reading, turn._replace(promised=True))
    log = _dated(with_agents_edits(run, reading), turn.number)
    if run.terms.runner is None and not reading.conclusion.ending:
        # A loop that was paused, or seemed complete, is at work again.
        log = log._replace(left_at=None)
    reading = reading._replace(log=log)
    is_cut_short = reading.conclusion.cause is Cause.STILL_JUDGING
    if is_cut_short:
        # Each command that has been got through is progress, so this is no stall.
        tree += f"+{reading.conclusion.amount}"
    entry = Iteration(
        run_id=run.id,
        number=turn.number,
        at=time.time(),
        verdict=reading.verdict,
        counts=reading.counts,
        commit=commit,
        tree=tree,
        closing=turn.closing,
        refused=turn.promised and reading.verdict is not Ending.COMPLETE and not is_cut_short,
        verified=reading.conclusion.verified or (len(reading.log.stories) > judged_before and reading.log.is_green),
        drift=reading.drift[:_MOST_DRIFT_KEPT],
        last_words=kept_words(turn.last_words),
        denied=[one_line(masked(each), 200) for each in turn.denied[:_MOST_DENIALS_KEPT]],
        client=turn.client,
        next_story=reading.next.id if reading.next else "",
        background=turn.background,
        accepted=len(log.stories),
        sent_back=log.refusal is not None,
    )
    if turn.background and run.is_ours and not reading.conclusion.ending:
        stops = [each for each in lifecycle.ledger.recent(run.id, 2) if each.closing]
        has_claim = turn.promised or bool(log.claims) or len(log.stories) > judged_before
        entry = with_waiting(entry, stops[-1] if stops else None, has_claim)
    return reading, entry


def step_loop(lifecycle: Lifecycle, run: Run, state: State, turn: Turn) -> Step:
    """Step a loop, for the hook or the check. An ending is repeated, but `complete` only for as long as it is true."""
    reading, entry = _measure(lifecycle, run, turn._replace(is_last=state.is_last_iteration))
    is_no_longer_complete = run.ending is Ending.COMPLETE and reading.verdict is not Ending.COMPLETE
    if run.conclusion and not is_no_longer_complete:
        if run.ending is Ending.COMPLETE:
            # The agent may have committed its work since, or changed it.
            lifecycle.save_evidence(run, reading.log)
            lifecycle.note_stop(run)
        lifecycle.add_last_words(run, entry.last_words, entry.denied)
        return Step(reading, entry, run.conclusion)
    if not run.is_ours and state.reread() is None:
        # It was cancelled while the verify commands ran. A run of ours would learn that from the ledger.
        return Step(reading, entry, None)
    # A person may change the cap in the state file, which is where every hook reads it.
    limits = Limits.of(run.terms)._replace(max_iterations=state.max_iterations)
    measurement = Measurement(turn.number, closing=turn.closing and not entry.waiting, work=reading.conclusion)
    conclusion = lifecycle.record(run, entry, measurement, limits, reading.log)
    if run.is_ours and reading.verdict is not Verdict.COULD_NOT_RUN:
        lifecycle.keep_safe(run, has_new_files=run.evidence is None or reading.log.tree != run.evidence.tree)
    return Step(reading, entry, conclusion)


def step_runner(
    lifecycle: Lifecycle, run: Run, turn: Turn, attempt: Attempt, seen: Measurement, checkpoint: "Checkpoint"
) -> Step:
    """Step the runner's run. `seen` is what only the runner knows: the agent's fault, its failures and its usage."""
    reading, entry = _measure(lifecycle, run, turn)
    # The runner verifies each story, and not only the finish.
    is_green = all_green(turn.verification or ())
    grade = next((each.grade for each in reading.log.shown.stories if each.id == (attempt.story or REQUEST.id)), None)
    entry = entry._replace(attempt=attempt._replace(grade=grade), verified=attempt.passed and is_green)
    if any(not each.passed for each in turn.verification or ()):
        reading = reading._replace(log=reading.log._replace(shown=reading.log.shown._replace(is_red=True)))
    # The reviewer may have been called again for the finish.
    spent = run._replace(checkpoint=checkpoint, evidence=reading.log).spent
    usage = seen.usage._replace(tokens=spent.tokens or 0, cost=spent.cost or 0)
    measurement = seen._replace(work=reading.conclusion, usage=usage)
    conclusion = lifecycle.record(run, entry, measurement, Limits.of(run.terms), reading.log, checkpoint)
    return Step(reading, entry, conclusion)
