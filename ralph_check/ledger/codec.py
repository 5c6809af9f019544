"""How records are stored. Only this module and `evidence_codec` name stored keys, so Python's are free to change.

A key that is missing takes its field's default. One that this release does not know is kept, and written back.
Decoding raises ValueError, TypeError, LookupError or AttributeError for a row that is damaged.
"""

import functools
import json
from typing import TYPE_CHECKING, Any

from ralph_check.conclusion import Cause, Conclusion, Remedy
from ralph_check.ledger.evidence import EvidenceLog, EvidenceTerms
from ralph_check.ledger.evidence_codec import EVIDENCE_LOG, EVIDENCE_TERMS
from ralph_check.ledger.keys import (
    Key,
    Stored,
    decode_record,
    encode_record,
    known_fields,
    mapped,
    nested,
    one_of,
    unknown_keys,
)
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
from ralph_check.system.client_process import ClientProcess
from ralph_check.system.secrets import masked
from ralph_check.vocabulary import Ending, Grade, LoopHook, RunKind, ScopeMode, Verdict

if TYPE_CHECKING:
    from ralph_check.ledger.checkpoint import Checkpoint

_SCOPE = {
    "mode": Key("mode", ScopeMode),
    "description": Key("description"),
    "spec_id": Key("spec_id"),
    "epic_ids": Key("epic_ids"),
    "story_filter": Key("story_filter"),
    "story_ids": Key("story_ids"),
    "tag": Key("tag"),
    "optional_headings": Key("optional_headings"),
}
_CONSENTS = {
    "plan_gates": Key("plan_gates"),
    "client_settings": Key("client_settings"),
    "ignore_file": Key("ignore_file"),
}
_RUN_OPTIONS = {
    "tests_first": Key("tests_first"),
    "agent": Key("agent"),
    "max_iterations": Key("max_iterations"),
    "max_tokens": Key("max_tokens"),
    "max_cost": Key("max_cost"),
    "max_time": Key("max_time"),
    "timeout": Key("timeout"),
    "keep_going": Key("keep_going"),
    "prompt": Key("prompt"),
    "progress": Key("progress"),
    "auto_commit": Key("auto_commit"),
    "stuck_threshold": Key("stuck_threshold"),
    "stall_after": Key("stall_after"),
    "context_size": Key("context_size"),
    "parallel": Key("parallel"),
}
_CLIENT = nested("client", ClientProcess, {"pid": Key("pid"), "space": Key("space")})
_TERMS = {
    "scope": nested("scope", Scope, _SCOPE),
    "plan_format": Key("plan_kind"),
    "plan_path": Key("plan_path"),
    "request": Key("request"),
    "phrase": Key("phrase"),
    "verify": Key("verify"),
    "verify_timeout": Key("verify_timeout"),
    "max_iterations": Key("max_iterations"),
    "stall_after": Key("stall_after"),
    "on_end": Key("on_end"),
    "state_file": Key("state_file"),
    "armed_at": Key("armed_at"),
    "hooks": Key("hooks"),
    "hook": one_of("hook", LoopHook, LoopHook.OTHER),
    "client": _CLIENT,
    "host": Key("host"),
    "progress": Key("progress"),
    "pausable": Key("pausable"),
    "consents": nested("consents", Consents, _CONSENTS),
    "runner": nested("runner", RunOptions, _RUN_OPTIONS),
    "evidence": nested("evidence", EvidenceTerms, EVIDENCE_TERMS),
}
_STORY = {
    "ref": Key("ref"),
    "title": Key("title"),
    "is_open": Key("open"),
    "description": Key("description"),
    "is_carried": Key("carried"),
    "criteria": Key(
        "criteria",
        lambda stored: [
            CriterionAtLaunch(id=each[0], text=each[1], rows=each[2], open_rows=each[3]) for each in stored
        ],
        lambda criteria: [[each.id, each.text, each.rows, each.open_rows] for each in criteria],
    ),
}
_BASELINE = {
    "head": Key("head"),
    "stories": mapped(nested("stories", StoryAtLaunch, _STORY)),
    "untraced": Key("untraced"),
    "tests": Key(
        "tests",
        lambda stored: {path: FileAtLaunch(stamp=each[0], digest=each[1]) for path, each in stored.items()},
        lambda files: {path: [file.stamp, file.digest] for path, file in files.items()},
    ),
    "verify_setting": Key("verify_setting"),
}
_AGENT_CALL = {
    "entries": Key("entries"),
    "untracked": Key("untracked"),
    "ignored": Key("ignored"),
    "stash": Key("stash"),
    "known_commits": Key("known_commits"),
    "tree": Key("tree"),
}


def _agent_call(**fields: Any) -> object:
    from ralph_check.ledger.checkpoint import AgentCall

    return AgentCall(**fields)


_CHECKPOINT = {
    "family": Key("family"),
    "iteration": Key("iteration"),
    "tokens": Key("tokens"),
    "cost": Key("cost"),
    "seconds": Key("seconds"),
    "in_progress": Key("flying"),
    "unjudged": Key("claims"),
    "open_stories": Key("open"),
    "failures": Key("failures"),
    "check_tries": Key("check_tries"),
    "last_failure": Key("last_failure"),
    "left_uncommitted": Key("left_uncommitted"),
    "rewritten": Key("rewritten"),
    "origins": Key("origin_trees"),
    "seen_tree": Key("seen_tree"),
    "story_start": Key("story_start"),
    "branch": Key("branch"),
    "is_plans_branch": Key("is_plans_branch"),
    "tip": Key("tip"),
    "call": nested("call", _agent_call, _AGENT_CALL),
    "is_in_order": Key("left_changed", lambda _: True, lambda is_in_order: [] if is_in_order else None),
    "unverified_merge": Key("merge"),
    "closed": Key("closed"),
}
_DETAILS = {
    "refused": Key("refused"),
    "waiting": Key("waiting"),
    "verified": Key("verified"),
    "drift": Key("drift"),
    "last_words": Key("last_words"),
    "next_story": Key("next_story"),
    "denied": Key("denied"),
    "client": _CLIENT,
}
_ATTEMPT = {
    "story": Key("story"),
    "passed": Key("passed"),
    "score": Key("score"),
    "issues": Key("issues"),
    "grade": Key("grade", Grade),
    "writes_check": Key("writes_check"),
    "tokens": Key("tokens"),
    "cost": Key("cost"),
    "seconds": Key("seconds"),
}
# A later release may know more causes and remedies. Its words for the ending are stored too, so nothing is lost.
_CONCLUSION = {
    "cause": one_of("cause", Cause, Cause.UNKNOWN),
    "remedy": one_of("remedy", Remedy, None),
    "verified": Key("verified"),
}
# The conclusion and the evidence share the checkpoint's column. Columns of their own would change the table under
# the feet of a runner that is still at work when its package is upgraded.
_CONCLUSION_KEY = "conclusion"
_EVIDENCE_KEY = "evidence"


def storable(text: str) -> str:
    """Text without lone surrogates, which SQLite refuses."""
    return text.encode(errors="replace").decode()


def _verdict(word: str) -> Verdict | Ending:
    return next((each for each in Verdict if each == word), None) or Ending(word)


@functools.lru_cache(maxsize=2)
def _decode_baseline(text: str) -> Baseline:
    # One stop reads its run several times, and a baseline can list thousands of files.
    return decode_record(Baseline, _BASELINE, json.loads(text))


def _decode_checkpoint(stored: Stored, terms: Terms) -> "Checkpoint | None":
    if not stored:
        return None
    from ralph_check.ledger.checkpoint import Checkpoint

    if terms.runner and terms.runner.commits and stored.get("agents_changes"):
        # 0.1.0 built a story in the checkout, and listed its files here. They can no longer be told from the user's.
        left = {*stored["agents_changes"], *stored.get("left_uncommitted", ())}
        stored = stored | {"agents_changes": None, "left_uncommitted": sorted(left)}
    return decode_record(Checkpoint, _CHECKPOINT, stored)


def _decode_conclusion(row: Stored, stored: Stored | None, terms: Terms) -> Conclusion | None:
    if row["ending"] is None:
        return None
    ending = Ending(row["ending"])
    if stored is not None:
        return Conclusion(ending, Cause.UNKNOWN, recorded_as=row["reason"])._replace(
            **known_fields(_CONCLUSION, stored)
        )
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
    terms = decode_record(Terms, _TERMS, json.loads(row["terms"]))
    progress = json.loads(row["checkpoint"]) or {}
    conclusion = _decode_conclusion(row, progress.pop(_CONCLUSION_KEY, None), terms)
    evidence = progress.pop(_EVIDENCE_KEY, None)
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
        checkpoint=_decode_checkpoint(progress, terms),
        evidence=None if evidence is None else decode_record(EvidenceLog, EVIDENCE_LOG, evidence),
    )


def encode_run(run: Run) -> Stored:
    """The row of a run that is open. Its ending, if it has one, is stored as a change to that."""
    progress = encode_record(_CHECKPOINT, run.checkpoint) if run.checkpoint else {}
    if run.evidence:
        progress[_EVIDENCE_KEY] = encode_record(EVIDENCE_LOG, run.evidence)
    return {
        "id": run.id,
        "kind": run.kind,
        "session_id": storable(run.session_id),
        "predecessor": run.predecessor,
        "terms": json.dumps(encode_record(_TERMS, run.terms)),
        "baseline": json.dumps(encode_record(_BASELINE, run.baseline)),
        "started_at": run.started_at,
        "updated_at": run.updated_at,
        "ending": None,
        "reason": "",
        "interruption": "",
        "checkpoint": json.dumps(progress or None),
    }


def owner_change(session_id: str) -> Stored:
    """The columns that give a run to a session."""
    return {"session_id": storable(session_id)}


def interruption_change(words: str) -> Stored:
    """The columns that record an interruption, or with no words clear it."""
    return {"interruption": storable(masked(words))}


def checkpoint_change(row: Stored, checkpoint: "Checkpoint") -> Stored:
    """The columns that put a checkpoint in a run's row, and keep whatever else is there."""
    progress = json.loads(row["checkpoint"]) or {}
    return {"checkpoint": json.dumps(progress | encode_record(_CHECKPOINT, checkpoint))}


def evidence_change(row: Stored, log: EvidenceLog) -> Stored:
    """The columns that put the evidence in a run's row, and keep whatever else is there."""
    progress = json.loads(row["checkpoint"]) or {}
    return {"checkpoint": json.dumps(progress | {_EVIDENCE_KEY: encode_record(EVIDENCE_LOG, log)})}


def baseline_change(baseline: Baseline) -> Stored:
    """The columns that replace a run's baseline."""
    return {"baseline": json.dumps(encode_record(_BASELINE, baseline))}


def conclusion_change(row: Stored, conclusion: Conclusion | None, words: str) -> Stored:
    """The columns that end the run in a row, or with no conclusion open it again."""
    progress = json.loads(row["checkpoint"]) or {}
    progress.pop(_CONCLUSION_KEY, None)
    if conclusion:
        progress[_CONCLUSION_KEY] = encode_record(_CONCLUSION, conclusion)
    return {
        "ending": conclusion.ending if conclusion else None,
        "reason": storable(masked(words)),
        "checkpoint": json.dumps(progress or None),
    }


def decode_iteration(row: Stored) -> Iteration:
    """The iteration in a row of the table `iterations`."""
    details = json.loads(row["details"])
    attempt = known_fields(_ATTEMPT, details)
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
        unknown=unknown_keys(details, _DETAILS, _ATTEMPT),
        **known_fields(_DETAILS, details),
    )


def encode_iteration(entry: Iteration) -> Stored:
    """The row of an iteration."""
    details = encode_record(_DETAILS, entry)
    if entry.attempt:
        details |= encode_record(_ATTEMPT, entry.attempt)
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
