"""Where a run stands, with its history. Nothing here writes."""

import time
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from ralph_check.ledger.in_hand import InHand, posted_for
from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.assessment import read_marks, unjudged_stories
from ralph_check.loop.handover.lapses import with_lapses
from ralph_check.loop.handover.merge_answer import answer_now, is_latest
from ralph_check.loop.runs.plan_backup import BACKUP, is_lost
from ralph_check.loop.runs.survey import Standing, Survey, last_sign_of_life
from ralph_check.loop.runs.transitions import Phase
from ralph_check.model.conclusion import reason_text
from ralph_check.model.merge import MergeAnswer
from ralph_check.state.file import State
from ralph_check.system.client_process import process_space
from ralph_check.system.project import Project
from ralph_check.system.text import duration, one_line
from ralph_check.vocabulary import Ending, Merge, RunState, StoryPhase

# The system reckons a process's start from the time of its boot, which shifts whenever the clock is set.
_CLOCK_SLACK = 60


class Status(NamedTuple):
    """A run as `status` shows it. `iterations` includes those of the runs that it resumed."""

    state: RunState
    phase: Phase
    run: Run
    iteration: int
    max_iterations: int
    iterations: tuple[Iteration, ...]
    idle_seconds: float
    state_file: State | None = None
    lost_client: int = 0
    """The pid of the client that ran this loop, if that has gone."""
    merge: MergeAnswer = MergeAnswer(Merge.NO)
    plan_backup: str = ""
    """Where a copy of its plan lies, if the plan itself is gone."""
    in_hand: Sequence[InHand] = ()

    @property
    def ending(self) -> Ending | None:
        """How it ended; None while it is open."""
        return self.run.ending

    @property
    def verdict(self) -> Ending | RunState:
        """Its ending, or its state while it has none."""
        return self.ending or self.state


def was_running_at(pid: int, moment: float) -> bool:
    """Whether a process lives that had this pid already at that moment. Pids are used again."""
    import psutil  # The check loads this module in every iteration, and never comes here.

    try:
        process = psutil.Process(pid)
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() <= moment + _CLOCK_SLACK)
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)


def _lost_client(standing: Standing, entries: Sequence[Iteration]) -> int:
    """The pid of the client last seen running an armed loop, if it has gone and no other has its session open."""
    run, phase, state_file = standing
    sightings = [(run.terms.client, run.started_at)]
    sightings += [(entry.client, entry.at) for entry in entries if entry.run_id == run.id and entry.client]
    client, seen_at = sightings[-1]
    if phase is not Phase.LOOP_ARMED or not state_file or not client or client.space != process_space():
        return 0
    if was_running_at(client.pid, seen_at):
        return 0
    from ralph_check.hosts.registry import default_host  # It is slow to import.

    others = default_host().sessions.clients_of(state_file.owner)
    return 0 if any(was_running_at(pid, moment) for pid, moment in others) else client.pid


def _state(standing: Standing, last_sign: float, silent_after: float, has_lost_client: bool) -> RunState:
    run = standing.run
    if run.conclusion:
        return RunState.ENDED
    if standing.phase is Phase.LOOP_PAUSED:
        return RunState.PAUSED
    if has_lost_client:
        return RunState.INTERRUPTED
    # A later write to the state file shows that the loop has gone on since the interruption.
    if standing.phase is Phase.RUNNER_GONE or (run.interruption and last_sign <= run.updated_at):
        return RunState.INTERRUPTED
    if 0 < silent_after < time.time() - last_sign:
        return RunState.SILENT
    return RunState.RUNNING


def _taken_up_at(run: Run, entries: Sequence[Iteration], story_id: str) -> float:
    """When a loop's verdicts began to name a story."""
    own = [each for each in entries if each.run_id == run.id]
    since = list(takewhile(lambda each: each.next_story in (story_id, ""), reversed(own)))
    if not own or (len(since) == len(own) and not own[0].accepted):
        return run.started_at
    return since[-1].at if since else own[-1].at


def _in_hand(project: Project, ledger: Ledger, run: Run, entries: Sequence[Iteration]) -> Sequence[InHand]:
    """A loop's agent tells us nothing during a turn, so it is taken to be at what its verdict asks for."""
    posted = posted_for(project.root, run.id)
    if run.terms.runner or not run.is_ours:
        return posted.work
    if posted.work and was_running_at(posted.pid, posted.at):
        return [each._replace(began_at=_taken_up_at(run, entries, each.story)) for each in posted.work]
    reading = read_marks(project, ledger, run)
    story = next(iter(unjudged_stories(run, reading)), reading.next)
    story_id = story.id if story else ""
    label = story.label if story else (run.terms.request or reason_text(reading.conclusion))
    last = entries[-1] if entries and entries[-1].run_id == run.id else None
    phase = StoryPhase.BACKGROUND if last and last.waiting else StoryPhase.BUILD
    began_at = _taken_up_at(run, entries, story_id)
    phase_began_at = last.at if last and last.closing else began_at
    return [InHand(story_id, one_line(label, 70), phase, began_at, phase_began_at)]


def status_of(project: Project, ledger: Ledger, standing: Standing) -> Status:
    """A run's status. While a loop is open, its state file has the count and the cap."""
    run, phase, state_file = standing
    if run.ending and is_latest(ledger, run):
        run = with_lapses(project, run)
    entries = tuple(ledger.history(run))
    iteration, cap = max((entry.number for entry in entries), default=0), run.terms.max_iterations
    if state_file and not run.conclusion:
        iteration, cap = state_file.iteration, state_file.max_iterations
    last_sign, lost_client = last_sign_of_life(run, state_file), _lost_client(standing, entries)
    state = _state(standing, last_sign, project.settings.silent_after, bool(lost_client))
    return Status(
        state=state,
        in_hand=_in_hand(project, ledger, run, entries) if state in (RunState.RUNNING, RunState.SILENT) else (),
        phase=phase,
        run=run,
        iteration=iteration,
        max_iterations=cap,
        iterations=entries,
        idle_seconds=max(0, time.time() - last_sign),
        state_file=state_file,
        lost_client=lost_client,
        merge=answer_now(project, ledger, run),
        plan_backup=BACKUP if run.is_ours and is_lost(project.root, run.terms) else "",
    )


def current_status(project: Project, ledger: Ledger, found: Survey) -> Status | None:
    """The current run's status; None if nothing has run. Raises RalphError if its state file cannot be read."""
    if found.unreadable:
        raise found.unreadable
    return status_of(project, ledger, found.current) if found.current else None


def status_reason(status: Status) -> str:
    """Why a run is in the state that it is in."""
    run, idle = status.run, duration(status.idle_seconds)
    if run.conclusion:
        return reason_text(run.conclusion)
    if status.state is RunState.INTERRUPTED:
        if run.interruption:
            return reason_text(run.interruption)
        return f"its client (process {status.lost_client}) is gone" if status.lost_client else "the runner is gone"
    if status.state is RunState.PAUSED:
        return "the state file says active: false"
    if status.state is RunState.SILENT:
        return f"it is armed, but there has been no iteration for {idle}"
    if status.iterations or status.iteration > 1:
        return f"the last iteration was {idle} ago"
    return f"it began {idle} ago"
