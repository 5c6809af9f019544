"""Runs that DPM or oh-my-claudecode recorded, read as if they were ours."""

import time
from datetime import datetime
from pathlib import Path
from typing import Any

from ralph_check.ledger.records import LOOP, RUNNER, Iteration, Run, Terms
from ralph_check.ledger.store import Ledger
from ralph_check.loop.status import Status
from ralph_check.loop.step import is_stalled
from ralph_check.plans.dpm.runs import DpmRun
from ralph_check.plans.format import PlanFile
from ralph_check.system.documents import mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_text
from ralph_check.system.project import Project

OMC_CHECKPOINT = ".omc/state/ralph-state.json"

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


def dpm_status(project: Project, file: PlanFile, row: DpmRun) -> Status:
    state, run_id, at = row.state or {}, f"dpm:{row.id}", _seconds(row.updated_at)
    entries: list[Iteration] = []
    for entry in map(mapping, sequence(state.get("iterations"))):
        counts = {ours: _whole(mapping(entry.get("counts")).get(theirs)) for theirs, ours in _DPM_COUNTS.items()}
        # DPM's numbers start again at each launch.
        number = max(_whole(entry.get("iteration")), entries[-1].number + 1 if entries else 1)
        entries.append(
            Iteration(run_id, number, at, "work", counts, str(entry.get("commit")), str(entry.get("tree")), False, {})
        )
    last = entries[-1].counts if entries else {}
    if last.get("stories") and (last["stories_done"], last["rows_marked"]) == (last["stories"], last["rows"]):
        ending, reason = "complete", "its last reading in DPM has everything marked"
    elif is_stalled(entries, _DPM_STALL):
        ending, reason = "stop_stalled", f"its last {_DPM_STALL} readings in DPM are alike"
    else:
        ending, reason = "abandoned", "DPM's row records no ending"
    scope: dict[str, Any] = {"mode": "epic", "epic_ids": [str(each) for each in sequence(state.get("epics"))]}
    if state.get("mode") == "spec" and (spec := state.get("spec") or state.get("spec_id")):
        scope = {"mode": "spec", "spec_id": str(spec)}
    terms = Terms(scope, "dpm", project.shown(file.path), max_iterations=_whole(state.get("max_iterations"), 50))
    run = Run(run_id, LOOP, str(state.get("harness_session_id", row.id)), None, terms, {}, at, at, ending, reason)
    return Status(
        "ended",
        ending,
        reason,
        run,
        entries[-1].number if entries else 0,
        terms.max_iterations,
        tuple(entries),
        time.time() - at,
    )


def omc_checkpoint(root: Path, ledger: Ledger) -> Status | None:
    """A checkpoint that oh-my-claudecode left, unless a run of ours has carried it on. The file is only read."""
    path = root / OMC_CHECKPOINT
    if not path.exists():
        return None
    at = path.stat().st_mtime
    run_id, latest = f"omc:{int(at)}", ledger.latest()
    if ledger.run(run_id) or (latest and latest.updated_at > at):
        return None
    state = mapping(parse_json(read_text(path), path))
    request = state.get("request") or state.get("prompt")
    if not isinstance(request, str):
        raise RalphError(f"{path} holds no request", "add one, or move the file aside")
    entries = {}
    for position, entry in enumerate(map(mapping, sequence(state.get("verification_history"))), 1):
        number = _whole(entry.get("iteration"), position)
        details = {
            "passed": entry.get("passed") is True,
            "issues": [str(each) for each in sequence(entry.get("issues"))],
        }
        entries[number] = Iteration.unmeasured(run_id, number, "work")._replace(at=at, details=details)
    iteration = max(_whole(state.get("iteration")), *entries, 0)
    said = str(state.get("status", "unknown"))
    ending = "complete" if said.lower() in ("complete", "completed", "done") else None
    reason = f"the checkpoint in {OMC_CHECKPOINT} says {said}"
    terms = Terms({"mode": "request"}, request=request, max_iterations=_whole(state.get("max_iterations"), 10))
    run = Run(run_id, RUNNER, "", None, terms, {}, at, at, ending, reason, checkpoint={"iteration": iteration})
    return Status(
        "ended" if ending else "interrupted",
        ending,
        reason,
        run,
        iteration,
        terms.max_iterations,
        tuple(entries.values()),
        time.time() - at,
    )
