"""How records are stored. This is the one place that names a stored key, so Python's names are free to change.

A key that is missing takes its field's default. One that this release does not know is kept, and written back.
Decoding raises ValueError, TypeError, LookupError or AttributeError for a row that is damaged.
"""

import functools
import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ralph_check.conclusion import Cause, Conclusion, Remedy
from ralph_check.ledger.records import (
    Attempt,
    Baseline,
    Consents,
    CriterionAtLaunch,
    FileAtLaunch,
    Iteration,
    Run,
    RunOptions,
    StoryAtLaunch,
    Terms,
)
from ralph_check.plans.model import Scope
from ralph_check.vocabulary import Ending, RunKind, ScopeMode, Verdict

if TYPE_CHECKING:
    from ralph_check.ledger.checkpoint import Checkpoint

Stored = dict[str, Any]
R = TypeVar("R")


def _same(value: Any) -> Any:
    return value


class _Key(NamedTuple):
    """Where one field is stored, and how its value is converted. None is stored as null, and never converted."""

    name: str
    decode: Callable[[Any], Any] = _same
    encode: Callable[[Any], Any] = _same


_Keys = Mapping[str, _Key]


def _known(keys: _Keys, stored: Stored) -> Stored:
    return {field: key.decode(stored[key.name]) for field, key in keys.items() if stored.get(key.name) is not None}


def _unknown(stored: Stored, *tables: _Keys) -> Stored:
    names = {key.name for keys in tables for key in keys.values()}
    return {name: value for name, value in stored.items() if name not in names}


def _decode(make: Callable[..., R], keys: _Keys, stored: Stored) -> R:
    return make(**_known(keys, stored), unknown=_unknown(stored, keys))


def _encode(keys: _Keys, record: object) -> Stored:
    stored = dict(getattr(record, "unknown", {}))
    for field, key in keys.items():
        value = getattr(record, field)
        stored[key.name] = None if value is None else key.encode(value)
    return stored


def _nested(name: str, make: Callable[..., object], keys: _Keys) -> _Key:
    return _Key(name, functools.partial(_decode, make, keys), functools.partial(_encode, keys))


_SCOPE = {
    "mode": _Key("mode", ScopeMode),
    "description": _Key("description"),
    "spec_id": _Key("spec_id"),
    "epic_ids": _Key("epic_ids"),
    "story_filter": _Key("story_filter"),
    "story_ids": _Key("story_ids"),
}
_CONSENTS = {
    "plan_gates": _Key("plan_gates"),
    "client_settings": _Key("client_settings"),
    "ignore_file": _Key("ignore_file"),
}
_RUN_OPTIONS = {
    "agent": _Key("agent"),
    "max_iterations": _Key("max_iterations"),
    "max_tokens": _Key("max_tokens"),
    "max_cost": _Key("max_cost"),
    "max_time": _Key("max_time"),
    "timeout": _Key("timeout"),
    "keep_going": _Key("keep_going"),
    "prompt": _Key("prompt"),
    "progress": _Key("progress"),
    "auto_commit": _Key("auto_commit"),
    "stuck_threshold": _Key("stuck_threshold"),
    "stall_after": _Key("stall_after"),
    "context_size": _Key("context_size"),
    "parallel": _Key("parallel"),
}
_TERMS = {
    "scope": _nested("scope", Scope, _SCOPE),
    "plan_format": _Key("plan_kind"),
    "plan_path": _Key("plan_path"),
    "request": _Key("request"),
    "phrase": _Key("phrase"),
    "verify": _Key("verify"),
    "verify_timeout": _Key("verify_timeout"),
    "max_iterations": _Key("max_iterations"),
    "stall_after": _Key("stall_after"),
    "on_end": _Key("on_end"),
    "state_file": _Key("state_file"),
    "armed_at": _Key("armed_at"),
    "hooks": _Key("hooks"),
    "pausable": _Key("pausable"),
    "consents": _nested("consents", Consents, _CONSENTS),
    "runner": _nested("runner", RunOptions, _RUN_OPTIONS),
}
_STORY = {
    "ref": _Key("ref"),
    "title": _Key("title"),
    "is_open": _Key("open"),
    "criteria": _Key(
        "criteria",
        lambda stored: [
            CriterionAtLaunch(id=each[0], text=each[1], rows=each[2], open_rows=each[3]) for each in stored
        ],
        lambda criteria: [[each.id, each.text, each.rows, each.open_rows] for each in criteria],
    ),
}
_BASELINE = {
    "head": _Key("head"),
    "stories": _Key(
        "stories",
        lambda stored: {key: _decode(StoryAtLaunch, _STORY, story) for key, story in stored.items()},
        lambda stories: {key: _encode(_STORY, story) for key, story in stories.items()},
    ),
    "untraced": _Key("untraced"),
    "tests": _Key(
        "tests",
        lambda stored: {path: FileAtLaunch(stamp=each[0], digest=each[1]) for path, each in stored.items()},
        lambda files: {path: [file.stamp, file.digest] for path, file in files.items()},
    ),
    "verify_setting": _Key("verify_setting"),
}
_CHECKPOINT = {
    "family": _Key("family"),
    "iteration": _Key("iteration"),
    "tokens": _Key("tokens"),
    "cost": _Key("cost"),
    "seconds": _Key("seconds"),
    "in_progress": _Key("flying"),
    "unjudged": _Key("claims"),
    "open_stories": _Key("open"),
    "failures": _Key("failures"),
    "last_failure": _Key("last_failure"),
    "users_changes": _Key("not_ours"),
    "changed_at_stop": _Key("left_changed"),
    "unverified_merge": _Key("merge"),
    "closed": _Key("closed"),
}
_DETAILS = {
    "refused": _Key("refused"),
    "waiting": _Key("waiting"),
    "verified": _Key("verified"),
    "drift": _Key("drift"),
}
_ATTEMPT = {
    "story": _Key("story"),
    "passed": _Key("passed"),
    "score": _Key("score"),
    "issues": _Key("issues"),
    "tokens": _Key("tokens"),
    "cost": _Key("cost"),
    "seconds": _Key("seconds"),
}
# A later release may know more causes and remedies. Its words for the ending are stored too, so nothing is lost.
_CONCLUSION = {
    "cause": _Key("cause", lambda word: next((each for each in Cause if each == word), Cause.UNKNOWN)),
    "remedy": _Key("remedy", lambda word: next((each for each in Remedy if each == word), None)),
    "verified": _Key("verified"),
}
# The conclusion shares the checkpoint's column. A column of its own would change the table under the feet of a
# runner that is still at work when its package is upgraded.
_CONCLUSION_KEY = "conclusion"


def storable(text: str) -> str:
    """Text without lone surrogates, which SQLite refuses."""
    return text.encode(errors="replace").decode()


def _verdict(word: str) -> Verdict | Ending:
    return next((each for each in Verdict if each == word), None) or Ending(word)


@functools.lru_cache(maxsize=2)
def _decode_baseline(text: str) -> Baseline:
    # One stop reads its run several times, and a baseline can list thousands of files.
    return _decode(Baseline, _BASELINE, json.loads(text))


def _decode_checkpoint(stored: Stored) -> "Checkpoint | None":
    if not stored:
        return None
    from ralph_check.ledger.checkpoint import Checkpoint

    return _decode(Checkpoint, _CHECKPOINT, stored)


def _decode_conclusion(row: Stored, stored: Stored | None, terms: Terms) -> Conclusion | None:
    if row["ending"] is None:
        return None
    ending = Ending(row["ending"])
    if stored is not None:
        return Conclusion(ending, Cause.UNKNOWN, recorded_as=row["reason"])._replace(**_known(_CONCLUSION, stored))
    # The first release stored words alone, some led by an order to the agent. It ended a run as complete only
    # once the verify commands of its terms had passed.
    verified = ending is Ending.COMPLETE and bool(terms.verify)
    return Conclusion(ending, Cause.UNKNOWN, verified=verified, recorded_as=row["reason"].removeprefix("stop; "))


def _decode_interruption(words: str) -> Conclusion | None:
    if not words:
        return None
    # The first release stored its advice too, which now follows from the run's state.
    words = words.removesuffix("; ralph-check resume carries it on")
    return Conclusion(Verdict.COULD_NOT_RUN, Cause.UNKNOWN, recorded_as=words)


def decode_run(row: Stored) -> Run:
    """The run in a row of the table `runs`."""
    terms = _decode(Terms, _TERMS, json.loads(row["terms"]))
    progress = json.loads(row["checkpoint"]) or {}
    conclusion = _decode_conclusion(row, progress.pop(_CONCLUSION_KEY, None), terms)
    return Run(
        id=row["id"],
        kind=RunKind(row["kind"]),
        terms=terms,
        started_at=row["started_at"],
        updated_at=row["updated_at"],
        session_id=row["session_id"],
        baseline=_decode_baseline(row["baseline"]),
        predecessor=row["predecessor"],
        conclusion=conclusion,
        interruption=_decode_interruption(row["interruption"]),
        checkpoint=_decode_checkpoint(progress),
    )


def encode_run(run: Run) -> Stored:
    """The row of a run that is open. Its ending, if it has one, is stored as a change to that."""
    return {
        "id": run.id,
        "kind": run.kind,
        "session_id": storable(run.session_id),
        "predecessor": run.predecessor,
        "terms": json.dumps(_encode(_TERMS, run.terms)),
        "baseline": json.dumps(_encode(_BASELINE, run.baseline)),
        "started_at": run.started_at,
        "updated_at": run.updated_at,
        "ending": None,
        "reason": "",
        "interruption": "",
        "checkpoint": json.dumps(_encode(_CHECKPOINT, run.checkpoint) if run.checkpoint else None),
    }


def owner_change(session_id: str) -> Stored:
    """The columns that give a run to a session."""
    return {"session_id": storable(session_id)}


def interruption_change(words: str) -> Stored:
    """The columns that record an interruption, or with no words clear it."""
    return {"interruption": storable(words)}


def checkpoint_change(row: Stored, checkpoint: "Checkpoint") -> Stored:
    """The columns that put a checkpoint in a run's row, and keep whatever else is there."""
    progress = json.loads(row["checkpoint"]) or {}
    return {"checkpoint": json.dumps(progress | _encode(_CHECKPOINT, checkpoint))}


def conclusion_change(row: Stored, conclusion: Conclusion | None, words: str) -> Stored:
    """The columns that end the run in a row, or with no conclusion open it again."""
    progress = json.loads(row["checkpoint"]) or {}
    progress.pop(_CONCLUSION_KEY, None)
    if conclusion:
        progress[_CONCLUSION_KEY] = _encode(_CONCLUSION, conclusion)
    return {
        "ending": conclusion.ending if conclusion else None,
        "reason": storable(words),
        "checkpoint": json.dumps(progress or None),
    }


def decode_iteration(row: Stored) -> Iteration:
    """The iteration in a row of the table `iterations`."""
    details = json.loads(row["details"])
    attempt = _known(_ATTEMPT, details)
    return Iteration(
        run_id=row["run_id"],
        number=row["number"],
        at=row["at"],
        verdict=_verdict(row["verdict"]),
        counts=json.loads(row["counts"]),
        commit=row["commit_id"],
        tree=row["tree"],
        closing=bool(row["closing"]),
        attempt=Attempt(**attempt) if "passed" in attempt else None,
        unknown=_unknown(details, _DETAILS, _ATTEMPT),
        **_known(_DETAILS, details),
    )


def encode_iteration(entry: Iteration) -> Stored:
    """The row of an iteration."""
    details = _encode(_DETAILS, entry)
    if entry.attempt:
        details |= _encode(_ATTEMPT, entry.attempt)
    return {
        "run_id": entry.run_id,
        "number": entry.number,
        "at": entry.at,
        "verdict": entry.verdict,
        "counts": json.dumps(entry.counts),
        "commit_id": entry.commit,
        "tree": entry.tree,
        "closing": entry.closing,
        "details": json.dumps(details),
    }
