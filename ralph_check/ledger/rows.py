"""Which column of the ledger holds which part of a run or an iteration."""

import functools
import json
from typing import TYPE_CHECKING, Any

from ralph_check.ledger.codec import decode, encode
from ralph_check.ledger.records import Baseline, Iteration, Run, Terms
from ralph_check.model.conclusion import Cause, Conclusion, Remedy, reason_text
from ralph_check.model.evidence import EvidenceLog
from ralph_check.system.secrets import masked
from ralph_check.vocabulary import Ending, RunKind, Verdict

if TYPE_CHECKING:
    from ralph_check.ledger.checkpoint import Checkpoint

Row = dict[str, Any]
ANY_REQUEST = '["",%'
"""What the subject of a request is LIKE."""
# The other fields of an iteration share the column `details`.
_ITERATION_COLUMNS = {name: name for name in ("run_id", "number", "at", "tree", "verdict", "closing")}
_ITERATION_COLUMNS["commit"] = "commit_id"


def storable(text: str) -> str:
    """Text without lone surrogates, which SQLite refuses."""
    return text.encode(errors="replace").decode()


def as_json(record: object) -> str:
    """What a column holds for a record."""
    return json.dumps(encode(record))


@functools.lru_cache(maxsize=2)
def _baseline(text: str) -> Baseline:
    # One stop reads its run several times, and a baseline can list thousands of stories.
    return decode(Baseline, json.loads(text))


def _checkpoint(stored: Row) -> "Checkpoint":
    from ralph_check.ledger.checkpoint import Checkpoint  # Slow to import, and a loop has none.

    return decode(Checkpoint, stored)


def _conclusion(row: Row) -> Conclusion:
    remedy = Remedy(row["remedy"]) if row["remedy"] else None
    return Conclusion(
        Ending(row["ending"]), Cause(row["cause"]), remedy, verified=bool(row["verified"]), recorded_as=row["reason"]
    )


def run_in(row: Row) -> Run:
    """The run in a row of the table `runs`."""
    checkpoint, evidence = json.loads(row["checkpoint"]), json.loads(row["evidence"])
    interruption = Conclusion(Verdict.COULD_NOT_RUN, Cause.UNKNOWN, recorded_as=row["interruption"])
    return Run(
        id=row["id"],
        kind=RunKind(row["kind"]),
        terms=decode(Terms, json.loads(row["terms"])),
        started_at=row["started_at"],
        updated_at=row["updated_at"],
        session_id=row["session_id"],
        baseline=_baseline(row["baseline"]),
        predecessor=row["predecessor"],
        conclusion=_conclusion(row) if row["ending"] else None,
        interruption=interruption if row["interruption"] else None,
        checkpoint=None if checkpoint is None else _checkpoint(checkpoint),
        evidence=None if evidence is None else decode(EvidenceLog, evidence),
    )


def ending_columns(conclusion: Conclusion | None) -> Row:
    """Those that end a run, or with no conclusion open it again. Its words are kept in place of its details."""
    if conclusion is None:
        return {"ending": None, "cause": None, "remedy": None, "verified": False, "reason": ""}
    return {
        "ending": conclusion.ending,
        "cause": conclusion.cause,
        "remedy": conclusion.remedy,
        "verified": conclusion.verified,
        "reason": storable(masked(reason_text(conclusion))),
    }


def subject_key(terms: Terms) -> str:
    """What a run is over. Each run of ours takes over from the last one with the same subject."""
    return json.dumps([terms.plan_path, terms.scope.tag, "" if terms.plan_path else terms.request])


def run_row(run: Run) -> Row:
    """The row of a run that is open."""
    return {
        "id": run.id,
        "kind": run.kind,
        "session_id": storable(run.session_id),
        "predecessor": run.predecessor,
        "subject": subject_key(run.terms) if run.is_ours else None,
        "terms": as_json(run.terms),
        "baseline": as_json(run.baseline),
        "started_at": run.started_at,
        "updated_at": run.updated_at,
        "interruption": "",
        "checkpoint": as_json(run.checkpoint),
        "evidence": as_json(run.evidence),
        **ending_columns(None),
    }


def iteration_in(row: Row) -> Iteration:
    """The iteration in a row of the table `iterations`."""
    stored = {field: row[column] for field, column in _ITERATION_COLUMNS.items()}
    stored |= {"counts": json.loads(row["counts"]), "closing": bool(row["closing"])}
    return decode(Iteration, json.loads(row["details"]) | stored)


def iteration_row(entry: Iteration) -> Row:
    """The row of an iteration."""
    details = encode(entry)
    row = {column: details.pop(field) for field, column in _ITERATION_COLUMNS.items()}
    return row | {"counts": json.dumps(details.pop("counts")), "details": json.dumps(details)}
