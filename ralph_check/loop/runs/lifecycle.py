"""The lifecycle: the one place that writes a run's row, ends or pauses its state file, and runs `on_end`.

An ending is recorded in a transaction that refuses a second one, and is announced by whoever recorded it.
"""

import contextlib
import functools
import json
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ralph_check.ledger.records import Baseline, Iteration, Run
from ralph_check.ledger.spare_links import keep_safe
from ralph_check.ledger.store import Ledger, open_ledger, runs_folder
from ralph_check.ledger.writer import LedgerWriter
from ralph_check.loop.decide import Limits, Measurement, decide
from ralph_check.loop.runs.on_end import run_on_end
from ralph_check.loop.runs.plan_backup import back_up
from ralph_check.loop.runs.survey import Survey, loop_of, survey
from ralph_check.loop.runs.transitions import Command, require
from ralph_check.model.conclusion import Cause, Conclusion, reason_text
from ralph_check.model.evidence import EvidenceLog
from ralph_check.state.dialect import MARKDOWN, STANDARD_DIALECTS, Dialect
from ralph_check.state.file import LAST_DIALECT, UNFINISHED_TURN, State, path_of, state_paths, states_on_disk
from ralph_check.state.switches import discard_state, pause_state, remove_state, wake_state
from ralph_check.system.errors import LedgerError, RalphError, explain
from ralph_check.system.files import Lock, lock_beside, write_atomic
from ralph_check.system.project import OWN_FOLDER, Project
from ralph_check.vocabulary import Ending, RunKind

# A stop needs none of these, and they are slow to import.
if TYPE_CHECKING:
    from ralph_check.ledger.checkpoint import Checkpoint
    from ralph_check.loop.runs.adoption import Earlier
    from ralph_check.loop.runs.status import Status


class NewStateFile(NamedTuple):
    """The text that arms a loop, and the state files, by path, that the person agreed to replace."""

    text: str
    replacing: Mapping[str, bytes]
    dialect: Dialect = MARKDOWN
    """With every placeholder filled in."""


class Lifecycle:
    """Every change to a project's runs.

    `as_runner` says that the caller holds the runner's lock. `on_end` never runs past the monotonic `deadline`,
    and its failures gather in `warnings`.
    """

    def __init__(self, project: Project, ledger: Ledger, as_runner: bool = False) -> None:
        self.project = project
        self.ledger = ledger
        self.deadline = math.inf
        self.warnings: list[str] = []
        self._writer = LedgerWriter(ledger)
        self._as_runner = as_runner

    def _survey(self) -> Survey:
        return survey(self.project, self.ledger, self._as_runner)

    @functools.cached_property
    def found(self) -> Survey:
        """Which run is current as of `catch_up`, for a command that has changed nothing since."""
        return self._survey()

    def _launch_lock(self) -> Lock:
        """Held while a new row has no state file yet, so that nobody takes it for a run that has lost its file."""
        return Lock(self.project.root / OWN_FOLDER)

    def _write_ending(self, run: Run, conclusion: Conclusion, at: float | None = None) -> list[Run]:
        """The run with its ending, to be announced; nothing if it had an ending already."""
        if self._writer.end(run.id, conclusion, at):
            stored = self.ledger.run(run.id) or run
            return [run._replace(conclusion=conclusion, evidence=stored.evidence)]
        return []

    def _announce(self, ended: Iterable[Run]) -> None:
        """Call it with no lock or transaction held, since `on_end` may run our commands."""
        for run in ended:
            if run.is_ours:
                self._tidy_up_after(run)
            if run.terms.on_end and run.conclusion:
                warning = run_on_end(self.project.root, run.terms.on_end, run.conclusion, run.shown, self.deadline)
                if warning:
                    self.warnings.append(warning)

    def note_discarded(self, run: Run) -> Sequence[str]:
        """Record, and return, the files from which the user's uncommitted work is gone."""
        log = (self.ledger.run(run.id) or run).evidence
        if log is None or not (log.users_work or log.ignored_files):
            return ()
        from ralph_check.ledger.saved_trees import trees_of
        from ralph_check.loop.handover.users_work import discarded_files

        with contextlib.suppress(RalphError, OSError):
            log = log._replace(discarded=discarded_files(trees_of(self.project.root), log))
            self._writer.set_evidence(run.id, log)
        return log.discarded

    def note_stop(self, run: Run, unless_noted: bool = False) -> None:
        """Record that a run's agent has stopped working, so that what changes from here on is the owner's."""
        run = self.ledger.run(run.id) or run
        if not run.is_ours or (unless_noted and run.evidence and run.evidence.left_at is not None):
            return
        # Slow to import, and most stops end nothing.
        from ralph_check.loop.handover.stopping_point import as_agent_left_it

        self._writer.set_evidence(run.id, as_agent_left_it(self.project, self.ledger, run))

    def await_end_of_turn(self, state: State) -> None:
        """A loop is being disarmed, and its agent works on until its turn ends. Have our hook note that moment."""
        write_atomic(self.project.root / UNFINISHED_TURN, state.owner)

    def note_end_of_turn(self) -> None:
        """If that moment is awaited, record that all that has changed up to now is the agent's doing."""
        marker = self.project.root / UNFINISHED_TURN
        if marker.exists() and (run := self.ledger.latest()):
            self.note_stop(run)
            self.note_discarded(run)
        marker.unlink(missing_ok=True)
        self.prune_copies()

    def prune_copies(self) -> None:
        """Drop the copies of ignored files that no run needs any more."""
        from ralph_check.loop.runs.retention import prune_copies  # Slow to import, and most stops end nothing.

        prune_copies(self.project.root, self.ledger)

    def _tidy_up_after(self, run: Run) -> None:
        from ralph_check.loop.runs.retention import prune  # Slow to import, and most stops end nothing.

        cause = run.conclusion.cause if run.conclusion else None
        # The runner says itself when it stops. A loop that was lost or replaced stopped at a moment that nobody saw.
        if run.kind is RunKind.LOOP and cause not in (Cause.STATE_GONE, Cause.REPLACED):
            self.note_stop(run, unless_noted=cause is Cause.CANCELLED)
        self.note_discarded(run)
        try:
            prune(self.project.root, self.ledger)
        except (RalphError, OSError) as error:
            self.warnings.append(f"old records could not be pruned: {explain(error).cause}")

    def _put_on_record(self, run: Run, history: Iterable[Iteration] = ()) -> None:
        """Add a run that so far is known only from another tool's files."""
        if not self.ledger.holds(run.id):
            self._writer.add(run._replace(updated_at=run.updated_at or time.time()))
            for entry in history:
                self._writer.add_iteration(entry, replace=False)

    def _may_stay_open(self, run: Run) -> bool:
        """Another tool can arm a loop beside an open run of ours. That loop goes on record only when it ends."""
        return self.ledger.holds(run.id) or not self.ledger.open_runs()

    def catch_up(self) -> None:
        """Record and announce what has happened since we last looked: above all, that a state file has gone.

        A ledger that cannot be written is left behind, since a survey sees the truth without it.
        """
        if not self.found.lapsed and not self.found.revived:
            return
        del self.found
        ended: list[Run] = []
        try:
            with self._launch_lock(), self._writer.transaction():
                found = self._survey()
                for run in found.lapsed:
                    assert run.conclusion
                    recorded = self._write_ending(run, run.conclusion, at=run.updated_at)
                    # Once a later run has begun, the news would be taken for that one's.
                    if not self.ledger.added_after(run):
                        ended += recorded
                for run in found.revived:
                    self._writer.reopen(run.id)
        except LedgerError as error:
            self.warnings.append(f"the run's ending could not be recorded: {error.cause}")
        else:
            self._announce(ended)

    def _hand_over(self, resumes: "Earlier", run: Run) -> None:
        """Add `run` as the successor of an earlier one. That has not ended but goes on, so nothing is announced."""
        resumes.require_adoptable(self.ledger, run.session_id)
        earlier = resumes.status
        before = earlier.run
        resumed = Conclusion(Ending.ABANDONED, Cause.RESUMED, subject=earlier.state)
        self._put_on_record(before, earlier.iterations)
        self._write_ending(before, before.conclusion or resumed, at=before.updated_at)
        self._writer.add(run)
        # Resuming a run that its skips had blocked means trying those stories again.
        if earlier.ending is not Ending.STOP_BLOCKED:
            for story_id, reason in self.ledger.skips(before.id).items():
                self._writer.skip(run.id, story_id, reason)

    def _arm(self, run: Run, new: NewStateFile) -> None:
        root = self.project.root
        path = Path(path_of(root, run.terms.state_file))
        path.parent.mkdir(parents=True, exist_ok=True)
        _keep_copies(root, new.replacing)
        if new.dialect.name in STANDARD_DIALECTS:
            (root / LAST_DIALECT).unlink(missing_ok=True)
        else:
            write_atomic(root / LAST_DIALECT, json.dumps(vars(new.dialect)))
        for file, text in new.dialect.companions.items():
            if file.endswith("/"):
                os.makedirs(path_of(root, file), exist_ok=True)
            elif not os.path.lexists(path_of(root, file)):
                write_atomic(path_of(root, file), text)
        with lock_beside(path):
            write_atomic(path, new.text)
        for other in new.replacing.keys() - {str(path)}:
            discard_state(other)

    def launch(
        self,
        run: Run,
        state_file: NewStateFile | None = None,
        resumes: "Earlier | None" = None,
    ) -> Run:
        """Open a run in place of any other, and arm it if it is a loop. Raises RalphError if it may not begin.

        The row comes first. If we are killed before the state file follows, the next command finds the new run
        abandoned, and a loop that it was to replace still runs.
        """
        if resumes:
            run = run._replace(predecessor=resumes.status.run.id)
        with self._launch_lock():
            with self._writer.transaction():
                self._require_room(run, state_file)
                if resumes:
                    self._hand_over(resumes, run)
                else:
                    self._writer.add(run)
            (self.project.root / UNFINISHED_TURN).unlink(missing_ok=True)
            if state_file:
                self._arm(run, state_file)
            ended = self._end_replaced(run)
        self.keep_safe(run, has_new_files=True)
        self._announce(ended)
        return run

    def keep_safe(self, run: Run, has_new_files: bool) -> None:
        """Back the plan up, and put the run's files out of the reach of `git clean`. Call it with a sound plan."""
        if back_up(self.project.root, run.terms) or has_new_files:
            keep_safe(runs_folder(self.project.root))

    def _require_room(self, run: Run, state_file: NewStateFile | None) -> None:
        if state_file and set(state_paths(self.project.root)) - state_file.replacing.keys():
            raise RalphError("another loop was armed here in the meantime", "see ralph-check status")
        if run.kind is RunKind.LOOP:
            self._survey().require_room(Command.ARM)
        elif run.predecessor is None:
            self._survey().require_room(Command.RUN)

    def _end_replaced(self, run: Run) -> list[Run]:
        """End every other open run."""
        ended: list[Run] = []
        for other in self.ledger.open_runs():
            if other.id != run.id:
                ended += self._write_ending(other, Conclusion(Ending.ABANDONED, Cause.REPLACED), at=other.updated_at)
        return ended

    def record(
        self,
        run: Run,
        entry: Iteration,
        measurement: Measurement,
        limits: Limits,
        evidence: EvidenceLog,
        checkpoint: "Checkpoint | None" = None,
    ) -> Conclusion | None:
        """Record an iteration, with its evidence and the runner's checkpoint, and end the run if `decide` says so.

        An ending that is on record already stands, and is returned. Only `complete` gives way, to a measurement that
        contradicts it.
        """
        ended: list[Run] = []
        with self._writer.transaction():
            stored = self.ledger.run(run.id)
            withdraws = False
            if stored and stored.conclusion:
                withdraws = stored.ending is Ending.COMPLETE and _contradicts_complete(measurement)
                if not withdraws:
                    return stored.conclusion
                if self.ledger.open_runs() or not (self.project.root / run.terms.state_file).is_file():
                    # The loop was let go of while this was being measured, so there is nothing to open again.
                    return None
                self._writer.reopen(run.id)
            conclusion = decide(measurement, self.ledger.leading_to(entry, limits.history_needed), limits)
            if conclusion or self._may_stay_open(run):
                self._put_on_record(run)
                # A stall is told from the first check of each iteration, so a later one replaces it only with news.
                is_news = entry.closing or withdraws or isinstance(entry.verdict, Ending)
                self._writer.add_iteration(entry, replace=is_news)
                if stored is None or evidence != stored.evidence:
                    self._writer.set_evidence(run.id, evidence)
            if checkpoint:
                self._writer.set_checkpoint(run.id, checkpoint)
            if conclusion:
                ended = self._write_ending(run, conclusion)
        self._announce(ended)
        return conclusion

    def add_last_words(self, run: Run, words: str, denied: Sequence[str] = ()) -> None:
        """Add what the agent said, and was denied, to the iteration in which a check has already ended its run."""
        if not words and not denied:
            return
        with self._writer.transaction():
            for recorded in self.ledger.recent(run.id, 1):
                amended = recorded._replace(last_words=words or recorded.last_words, denied=denied or recorded.denied)
                self._writer.add_iteration(amended, replace=True)

    def conclude(self, run: Run, measurement: Measurement) -> None:
        """End the run if `decide` says so, at a moment between iterations."""
        conclusion = decide(measurement, (), Limits.of(run.terms))
        if conclusion:
            self.end(run, conclusion)

    def end(self, run: Run, conclusion: Conclusion) -> None:
        """Record and announce an ending, unless the run has one."""
        with self._writer.transaction():
            self._put_on_record(run)
            ended = self._write_ending(run, conclusion)
        self._announce(ended)

    def release(self, state: State, conclusion: Conclusion) -> None:
        """Let go of a loop that has ended. After an error its state file is kept, paused, for a person to see."""
        if conclusion.ending is Ending.STOP_ERROR:
            pause_state(state)
        else:
            remove_state(state)

    def disarm(self, state: State) -> None:
        """Remove the state file of a loop that has ended. Another's hook may not honour a pause, so none is tried."""
        remove_state(state)
        self.await_end_of_turn(state)

    def claim(self, run: Run, session_id: str) -> None:
        """Give a run that has no owner to the first session that stops in it."""
        if session_id and not run.session_id:
            self._writer.set_owner(run.id, session_id)

    def interrupt(self, run: Run, why: Conclusion) -> None:
        """Record what cut an iteration short. The run stays open."""
        with self._writer.transaction():
            if self._may_stay_open(run):
                self._put_on_record(run)
                self._writer.set_interruption(run.id, reason_text(why))

    def save_checkpoint(self, run: Run, checkpoint: "Checkpoint") -> None:
        """Save what the runner needs to be resumed."""
        self._writer.set_checkpoint(run.id, checkpoint)

    def save_evidence(self, run: Run, evidence: EvidenceLog) -> None:
        """Save what is known of a run's stories, between iterations."""
        self._writer.set_evidence(run.id, evidence)

    def start_anew(self, run: Run, baseline: Baseline, evidence: EvidenceLog) -> None:
        """Replace what a run is held to, once a person has accepted or changed something."""
        with self._writer.transaction():
            self._writer.set_baseline(run.id, baseline)
            self._writer.set_evidence(run.id, evidence)

    def skip(self, run: Run, story_id: str, reason: str) -> None:
        """Give up on a story for the rest of the run."""
        self._writer.skip(run.id, story_id, reason)

    def pause(self) -> State:
        """Pause the armed loop, and return its state file. Raises RalphError if there is none that can be."""
        found = self.found
        if found.unreadable:
            raise found.unreadable
        require(found.phase, Command.PAUSE)
        assert found.current and found.current.state_file
        if not found.current.run.terms.pausable:
            raise RalphError(
                "this loop cannot be paused: the probe found that its hook ignores active: false in the state file",
                "cancel it, and resume it later",
            )
        pause_state(found.current.state_file)
        return found.current.state_file

    def close(self, status: "Status", checkpoint: "Checkpoint") -> None:
        """End a runner's run so that it cannot be resumed. An ending that it has already stands."""
        checkpoint.closed = True
        with self._writer.transaction():
            self._put_on_record(status.run, status.iterations)
            self._writer.set_checkpoint(status.run.id, checkpoint)
            ended = self._write_ending(status.run, Conclusion(Ending.CANCELLED, Cause.CLOSED))
        self._announce(ended)


def _contradicts_complete(measurement: Measurement) -> bool:
    work = measurement.work
    # A check cannot see a request's promise, so finding none says nothing against it.
    return work is not None and work.verdict is not Ending.COMPLETE and work.cause is not Cause.REQUEST_OPEN


def _keep_copies(root: Path, state_files: Mapping[str, bytes]) -> None:
    """A state file holds someone's prompt, so the last one that we replace or remove is kept."""
    for path, content in state_files.items():
        write_atomic(runs_folder(root) / f"previous-{os.path.basename(path)}", content)


@contextlib.contextmanager
def open_lifecycle(project: Project, create: bool = False, as_runner: bool = False) -> Iterator[Lifecycle]:
    """The project's lifecycle, caught up with what has happened. With `create`, a ledger is made if there is none."""
    with open_ledger(project.root, create) as ledger:
        lifecycle = Lifecycle(project, ledger, as_runner)
        lifecycle.catch_up()
        yield lifecycle


def wake_loop(state: State, owner: str) -> None:
    """Carry an open loop on in place, under this owner. Only its state file changes, so no ledger is opened."""
    wake_state(state, owner)


def _state_in_mid_turn(found: Survey) -> State | None:
    """The state file of our current loop, unless that has been paused and its last turn is over."""
    if found.current is None or found.current.state_file is None:
        return None
    log, state = found.current.run.evidence, found.current.state_file
    return state if state.run_id and (state.active or log is None or log.left_at is None) else None


def cancel_loops(project: Project, is_agent_idle: bool) -> list[str]:
    """Remove every state file and end its run. Returns warnings, since nothing may keep a loop from being cancelled."""
    on_disk = states_on_disk(project.root)
    try:
        _keep_copies(project.root, on_disk)
        with open_lifecycle(project, create=True) as lifecycle:
            found = lifecycle.found
            if not is_agent_idle and (state := _state_in_mid_turn(found)):
                lifecycle.await_end_of_turn(state)
            for standing in found.open:
                if standing.run.kind is RunKind.LOOP:
                    lifecycle.end(standing.run, Conclusion(Ending.CANCELLED, Cause.CANCELLED))
            warnings = lifecycle.warnings
    except RalphError as error:
        warnings = [f"the ending could not be recorded: {error.cause}"]
    for path in on_disk:
        discard_state(path)
    with contextlib.suppress(RalphError), open_ledger(project.root) as ledger:
        Lifecycle(project, ledger).prune_copies()
    return warnings


def stop_on_error(project: Project, state: State, conclusion: Conclusion) -> None:
    """Pause a loop and then record its ending, in that order, since the error may be the ledger's own."""
    pause_state(state)
    with open_lifecycle(project, create=True) as lifecycle:
        lifecycle.end(loop_of(project, lifecycle.ledger, state), conclusion)
