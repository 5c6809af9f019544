"""Rewriting the rows of format version 1 as version 2 has them.

It works on stored values alone and uses no record type, so that it stays right however those change. The releases that
wrote version 1 masked no secrets, so that is done here.
"""

import contextlib
import json
import os
import re
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ralph_check.system.secrets import masked

Stored = dict[str, Any]

# The keys that each record keeps. `new=old` is one that is renamed.
_TERMS = """plan_format=plan_kind plan_path request phrase verify verify_timeout max_iterations stall_after on_end
    state_file armed_at hooks hook host client progress pausable consents runner scope evidence"""
_CHECKPOINT = """family iteration tokens cost seconds in_progress=flying unjudged=claims open_stories=open failures
    check_tries last_failure left_uncommitted rewritten origins=origin_trees seen_tree story_start branch
    is_plans_branch tip closed"""
_CALL = "tree entries untracked ignored stash known_commits"
_LOG = """tree launch_tree suite is_green=green outputs users_work discarded checks checks_begun_on
    has_unread_news=unread_news is_told_of_rewording=told_of_rewording"""
_STORY = "id grade title tests files authors criteria_without_test before after checked_at accepted_in"
_DETAILS = "refused waiting verified last_words next_story denied client"
_ATTEMPT = "story passed score issues grade writes_check tokens cost seconds"
_DRIFT = {
    "StoryRemoved": r"story (?P<subject>.*) was removed",
    "StoryRetired": r"story (?P<subject>.*) was retired",
    "TitleReworded": r"story (?P<subject>.*) was reworded",
    "RequirementRemoved": r"requirement (?P<subject>.*) was removed or ruled out",
    "CriterionRemoved": r"a criterion of (?P<subject>.*?) was removed: (?P<was>.*)",
    "RowRemoved": r"a coverage row of (?P<subject>.*?) was removed: (?P<was>.*)",
    "CriterionReworded": r"a criterion of (?P<subject>.*?) was reworded from: (?P<was>.*)",
    "DescriptionReworded": r"the description of (?P<subject>.*?) was reworded from: (?P<was>.*)",
    "VerifySettingChanged": r"the verify setting was changed.*",
}
_MOST_DRIFT_KEPT = 20
_IF_MEANT = "fix that; or, if the story is meant"

# The keys that hold output, or an agent's words. Commands, names and the plan's wording must stay as they are.
_OTHERS_WORDS = {"last_words", "denied", "issues", "last_failure", "output", "reasons", "text", "not_checked"}


def _without_secrets(value: Any, is_words: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(each, is_words or key in _OTHERS_WORDS) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_secrets(each, is_words) for each in value]
    return masked(value) if is_words and isinstance(value, str) else value


def _kept(stored: Stored, keys: str) -> Stored:
    names = ((key.partition("=")[0], key.rpartition("=")[2]) for key in keys.split())
    return {new: stored[old] for new, old in names if stored.get(old) is not None}


def _drift(words: str) -> Stored:
    for name, pattern in _DRIFT.items():
        if found := re.fullmatch(pattern, words, re.DOTALL):
            return {"type": name, **found.groupdict()}
    return {"type": "RecordedDrift", "words": words}


def _item(stored: Stored) -> Stored:
    kept = _kept(stored, "story output before after files")
    if stored["kind"] == "reworded":
        return {"type": "Reworded", "change": _drift(stored["text"]), **kept}
    return {"type": "RecordedItem", "recorded_kind": stored["kind"], "words": stored["text"], **kept}


def _story(stored: Stored, was_built: bool) -> Stored:
    story = _kept(stored, _STORY) | {"review": list(map(_item, stored.get("review") or ())), "was_built": was_built}
    if words := stored.get("not_checked"):
        what, _, why = words.partition(", since ")
        story["not_tried"] = {"type": "NotTried", "what": what, "why": why}
    return story


def _refusal(stored: Stored, told: list[str]) -> Stored:
    reasons, output = stored["reasons"], stored.get("output") or ""
    if stored.get("red_suite"):
        # The command, and how it ended.
        found = re.fullmatch(r"(.*?) ((?:exited -?\d+|timed out).*)", reasons[0], re.DOTALL)
        command, result = found.groups() if found else reasons[0].rpartition(" ")[::2]
        findings = [{"type": "SuiteRed", "command": command, "result": result}]
    elif told and reasons[-1].startswith(_IF_MEANT):
        story, _, kind = told[-1].rpartition(" ")
        findings = [_item({"kind": kind, "story": story, "text": words}) for words in reasons[:-1]]
    else:
        findings = [{"type": "RecordedObjection", "words": words} for words in reasons]
    return _kept(stored, "stories among fingerprint") | {"findings": [each | {"output": output} for each in findings]}


def _altered(baseline: Stored, drifts: list[list[str]]) -> list[str]:
    """The keys of what the iterations saw changed. Where one saw more than it could store, that may be any."""
    names = {key: story["ref"] for key, story in (baseline.get("stories") or {}).items()}
    names |= baseline.get("untraced") or {}
    if any(len(each) >= _MOST_DRIFT_KEPT for each in drifts):
        return list(names)
    subjects = {_drift(words).get("subject", "") + " " for each in drifts for words in each}
    seen = [key for key, name in names.items() if any(subject.startswith(f"{name} ") for subject in subjects)]
    return [*seen, *(key for key, story in (baseline.get("stories") or {}).items() if story.get("carried"))]


def _log(stored: Stored, built: set[tuple[str, str]]) -> Stored:
    """`built` gathers the id and title of each story that a run on this subject has built."""
    stories, shown = stored.get("stories") or {}, stored.get("shown") or {}
    built.update((each["id"], each.get("title", "")) for each in stories.values() if each.get("after"))

    def story(each: Stored) -> Stored:
        return _story(each, (each["id"], each.get("title", "")) in built)

    log = _kept(stored, _LOG) | {"stories": {key: story(each) for key, each in stories.items()}}
    refused = (stored.get("refusal") or {}).get("stories") or ()
    log["shown"] = {
        "stories": [story(each) | {"is_refused": each["id"] in refused} for each in shown.get("stories") or ()],
        "review": list(map(_item, shown.get("review") or ())),
    }
    if stored.get("refusal"):
        log["refusal"] = refusal = _refusal(stored["refusal"], stored.get("told") or [])
        log["claims"] = dict.fromkeys(refusal["stories"], refusal["findings"])
    return log


def _baseline(stored: Stored, terms: Stored) -> Stored:
    def story(each: Stored) -> Stored:
        fields = ("id", "text", "rows", "open_rows")
        criteria = [dict(zip(fields, values, strict=True)) for values in each.get("criteria") or ()]
        return _kept(each, "ref title is_open=open description") | {"criteria": criteria}

    baseline = _kept(stored, "head untraced")
    baseline["stories"] = {key: story(each) for key, each in (stored.get("stories") or {}).items()}
    if stored.get("verify_setting") is not None:
        baseline["settings"] = {
            "verify": stored["verify_setting"],
            "evidence": _kept(terms.get("evidence", {}), "stories"),
        }
    return baseline


def _checkpoint(stored: Stored, options: Stored) -> Stored:
    checkpoint: Stored = _kept(stored, _CHECKPOINT) | {"is_in_order": stored.get("left_changed") is not None}
    if stored.get("call"):
        checkpoint["call"] = _kept(stored["call"], _CALL)
    if options.get("auto_commit") and stored.get("agents_changes"):
        # A story was being built in the checkout, and its files can no longer be told from the user's.
        checkpoint["left_uncommitted"] = sorted({*stored["agents_changes"], *checkpoint.get("left_uncommitted", ())})
    return checkpoint


def _ending(row: Mapping[str, Any], stored: Stored | None, terms: Stored) -> Stored:
    if row["ending"] is None:
        return {}
    if stored is not None:
        return {"cause": stored["cause"], "remedy": stored.get("remedy"), "verified": bool(stored.get("verified"))}
    # The first release stored words alone, some led by an order to the agent. It ended a run as complete only
    # once the verify commands of its terms had passed.
    verified = row["ending"] == "complete" and bool(terms.get("verify"))
    return {"cause": "unknown", "verified": verified, "reason": row["reason"].removeprefix("stop; ")}


def _run(row: Mapping[str, Any], drifts: list[list[str]], built: dict[str, set[tuple[str, str]]]) -> Stored:
    terms, baseline = _kept(json.loads(row["terms"]), _TERMS), json.loads(row["baseline"])
    progress = _without_secrets(json.loads(row["checkpoint"])) or {}
    conclusion, evidence = progress.pop("conclusion", None), progress.pop("evidence", None)
    for name in ("scope", "consents", "runner", "evidence"):
        if name in terms:
            terms[name] = {key: value for key, value in terms[name].items() if value is not None}
    plan = terms.get("plan_path", "")
    subject = json.dumps([plan, terms["scope"].get("tag", ""), "" if plan else terms.get("request", "")])
    log, altered = evidence and _log(evidence, built.setdefault(subject, set())), _altered(baseline, drifts)
    if altered:
        log = {**(log or {}), "altered": altered}
    if log and row["ending"] == "complete":
        log["left_at"] = log.get("tree", "")
    return {
        "subject": None if baseline.get("head") is None else subject,
        "terms": json.dumps(terms),
        "reason": row["reason"],
        "baseline": json.dumps(_baseline(baseline, terms)),
        "checkpoint": json.dumps(_checkpoint(progress, terms.get("runner", {})) if progress else None),
        "evidence": json.dumps(log or None),
        # The first release stored its advice too, which now follows from the run's state.
        "interruption": row["interruption"].removesuffix("; ralph-check resume carries it on"),
        **_ending(row, conclusion, terms),
    }


def _details(stored: Stored) -> Stored:
    details = _kept(stored, _DETAILS) | {"drift": list(map(_drift, stored.get("drift") or ()))}
    return details | {"attempt": _kept(stored, _ATTEMPT)} if stored.get("passed") is not None else details


def rewrite_rows(connection: sqlite3.Connection) -> None:
    """Rewrite every run and iteration. The new columns must be there already."""
    drifts: dict[str, list[list[str]]] = {}
    for number, run_id, text in connection.execute("SELECT rowid, run_id, details FROM iterations").fetchall():
        stored = _without_secrets(json.loads(text))
        drifts.setdefault(run_id, []).append(stored.get("drift") or [])
        connection.execute("UPDATE iterations SET details = ? WHERE rowid = ?", (json.dumps(_details(stored)), number))
    cursor, built = connection.execute("SELECT * FROM runs ORDER BY rowid"), dict[str, set[tuple[str, str]]]()
    names = [column[0] for column in cursor.description]
    for row in (dict(zip(names, values, strict=True)) for values in cursor.fetchall()):
        row |= {column: masked(row[column]) for column in ("reason", "interruption")}
        # A resumed run holds the plan to the baseline of the one before.
        seen = drifts[row["id"]] = [*drifts.get(row["predecessor"], ()), *drifts.get(row["id"], ())]
        change = _run(row, seen, built)
        columns = ", ".join(f"{column} = ?" for column in change)
        connection.execute(f"UPDATE runs SET {columns} WHERE id = ?", [*change.values(), row["id"]])


def erase_secrets(connection: sqlite3.Connection) -> None:
    """Drop the file's unused pages, have rows wiped as they are replaced, and mask the agent's logs beside it."""
    file = connection.execute("SELECT CAST(file AS BLOB) FROM pragma_database_list").fetchone()[0]
    if not file:
        # It is a copy in memory, of a ledger that we may not write.
        return
    connection.execute("PRAGMA secure_delete = ON")
    with contextlib.suppress(sqlite3.OperationalError):
        connection.execute("VACUUM")
    for log in Path(os.fsdecode(file)).parent.glob("logs/*/*.txt"):
        # In place, since the file has a second name in git's folder. It is not emptied first, for fear of a kill.
        with contextlib.suppress(OSError), log.open("r+b") as opened:
            text = masked(opened.read().decode(errors="replace"))
            opened.seek(0)
            opened.write(text.encode())
            opened.truncate()
