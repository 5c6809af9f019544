"""Runs that DPM or oh-my-claudecode recorded, read as if they were ours."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Attempt, Iteration, Run, Terms
from ralph_check.ledger.store import Ledger
from ralph_check.loop.decide import Limits, Measurement, decide
from ralph_check.loop.runs.status import Status, current_status
from ralph_check.loop.runs.survey import Survey, ended_phase
from ralph_check.loop.runs.transitions import Phase
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.plans.dpm.runs import DpmRun
from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import Scope
from ralph_check.system.documents import mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_text
from ralph_check.system.project import Project
from ralph_check.vocabulary import Ending, RunKind, RunState, ScopeMode, Verdict

# With a session id it keeps one file for each session. The first place is that of its older releases.
_OMC_CHECKPOINTS = (".omc/state/ralph-state.json", ".omc/state/sessions/*/ralph-state.json")

_DPM_COUNTS = {
    "stories_total": "stories",
    "stories_complete": "stories_done",
    "coverage_total": "rows",
    "coverage_verified": "rows_marked",
}
_DPM_STALL = 3


def _whole(value: object, default: int = 0) -> int:
    return value if type(value) is int and 0 <= value < 2**53 else default


def _seconds(timestamp: str) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except ValueError:
        return 0


def _status(run: Run, entries: Sequence[Iteration], iteration: int) -> Status:
    return Status(
        state=RunState.ENDED if run.conclusion else RunState.INTERRUPTED,
        phase=ended_phase(run) if run.conclusion else Phase.RUNNER_GONE,
        run=run,
        iteration=iteration,
        max_iterations=run.terms.max_iterations,
        iterations=tuple(entries),
        idle_seconds=time.time() - run.updated_at,
    )


def dpm_run_id(row_id: str) -> str:
    """The id that a run from DPM's rows has in our ledger."""
    return f"dpm:{row_id}"


def _dpm_iterations(run_id: str, at: float, state: dict[str, Any]) -> list[Iteration]:
    entries: list[Iteration] = []
    number = 0
    for entry in map(mapping, sequence(state.get("iterations"))):
        counts = {ours: _whole(mapping(entry.get("counts")).get(theirs)) for theirs, ours in _DPM_COUNTS.items()}
        # DPM's numbers start again at each launch.
        number = max(_whole(entry.get("iteration")), number + 1)
        commit, tree = str(entry.get("commit")), str(entry.get("tree"))
        entries.append(Iteration(run_id, number, at, Verdict.WORK, counts, commit=commit, tree=tree, closing=False))
    return entries


def _all_marked(entries: Sequence[Iteration]) -> Conclusion | None:
    counts = entries[-1].counts if entries else {}
    if not counts.get("stories"):
        return None
    is_all_marked = counts["stories_done"] == counts["stories"] and counts["rows_marked"] == counts["rows"]
    return Conclusion(Ending.COMPLETE, Cause.DPM_ALL_MARKED) if is_all_marked else None


def _dpm_scope(state: dict[str, Any]) -> Scope:
    if state.get("mode") == "spec" and (spec := state.get("spec") or state.get("spec_id")):
        return Scope(ScopeMode.SPEC, spec_id=str(spec))
    return Scope(ScopeMode.EPIC, epic_ids=[str(each) for each in sequence(state.get("epics"))])


def dpm_status(project: Project, file: PlanFile, row: DpmRun) -> Status:
    """A loop of DPM's own skill. DPM records no ending, so one is decided from its last readings."""
    state, run_id, at = row.state or {}, dpm_run_id(row.id), _seconds(row.updated_at)
    entries = _dpm_iterations(run_id, at, state)
    iteration = entries[-1].number if entries else 0
    measurement = Measurement(iteration, work=_all_marked(entries), left=Cause.DPM_HAS_NO_ENDING)
    cap = _whole(state.get("max_iterations"), 50)
    run = Run(
        id=run_id,
        kind=RunKind.LOOP,
        terms=Terms(_dpm_scope(state), file.format.name, project.shown(file.path), max_iterations=cap),
        started_at=at,
        updated_at=at,
        session_id=str(state.get("harness_session_id", row.id)),
        conclusion=decide(measurement, entries, Limits(stall_after=_DPM_STALL)),
    )
    return _status(run, entries, iteration)


def _omc_iterations(run_id: str, at: float, state: dict[str, Any]) -> list[Iteration]:
    by_number = {}
    for position, entry in enumerate(map(mapping, sequence(state.get("verification_history"))), 1):
        number = _whole(entry.get("iteration"), position)
        attempt = Attempt(
            passed=entry.get("passed") is True, issues=[str(each) for each in sequence(entry.get("issues"))]
        )
        by_number[number] = Iteration(run_id, number, at, Verdict.WORK, attempt=attempt)
    return list(by_number.values())


def omc_checkpoint(project: Project, ledger: Ledger) -> Status | None:
    """The newest checkpoint that oh-my-claudecode left, unless a run of ours is newer. The file is only read."""
    paths = [path for pattern in _OMC_CHECKPOINTS for path in project.root.glob(pattern) if path.is_file()]
    if not paths:
        return None
    path = max(paths, key=lambda each: each.stat().st_mtime)
    at = path.stat().st_mtime
    run_id, latest = f"omc:{int(at)}", ledger.latest()
    if ledger.run(run_id) or (latest and latest.updated_at > at):
        return None
    state = mapping(parse_json(read_text(path), path))
    request = state.get("request") or state.get("prompt")
    if not isinstance(request, str):
        raise RalphError(f"{path} holds no request", "add one, or move the file aside")
    entries = _omc_iterations(run_id, at, state)
    iteration = max([_whole(state.get("iteration")), *(entry.number for entry in entries)])
    terms = Terms(Scope(ScopeMode.REQUEST), request=request, max_iterations=_whole(state.get("max_iterations"), 10))
    run = Run(run_id, RunKind.RUNNER, terms, started_at=at, updated_at=at)
    run = run._replace(session_id=str(state.get("session_id") or ""), checkpoint=Checkpoint(iteration=iteration))
    if state.get("active") is True and "status" not in state:
        status = _status(run, entries, iteration)
        is_silent = 0 < project.settings.silent_after < status.idle_seconds
        return status._replace(state=RunState.SILENT if is_silent else RunState.RUNNING)
    said = str(state.get("status", "active: false" if state.get("active") is False else "unknown"))
    why = Conclusion(Verdict.WORK, Cause.CHECKPOINT_SAYS, subject=project.shown(path), detail=said)
    if said.lower() in ("complete", "completed", "done"):
        return _status(run._replace(conclusion=why._replace(verdict=Ending.COMPLETE)), entries, iteration)
    return _status(run._replace(interruption=why), entries, iteration)


def latest_status(project: Project, ledger: Ledger, found: Survey) -> Status | None:
    """The current run. Where none is open or armed, a newer checkpoint of oh-my-claudecode's takes its place."""
    current = current_status(project, ledger, found)
    if current and (current.state_file or not current.ending):
        return current
    return omc_checkpoint(project, ledger) or current
