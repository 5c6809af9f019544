"""The JSON documents. Their schemas are in docs/schemas."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ralph_check.vocabulary import Outcome

# The check is run in every iteration, so it must not pay for importing the probe.
if TYPE_CHECKING:
    from ralph_check.completion.reading import Reading
    from ralph_check.ledger.records import Iteration
    from ralph_check.loop.status import Status
    from ralph_check.loop.summary import Summary
    from ralph_check.plans.model import Story
    from ralph_check.preflight.notes import Note
    from ralph_check.probe.results import HookReport, ProbeReport, Result

JsonObject = dict[str, Any]


def dumps(verdict: str, action: str, fields: JsonObject) -> str:
    text = json.dumps({"schema": 1, "verdict": verdict, "action": action, **fields}, indent=2)
    # The same JSON, but no hook that greps for the promise tag can find one.
    return text.replace("<", "\\u003c")


def _result(report: "ProbeReport", result: "Result") -> JsonObject:
    from ralph_check.probe.shapes import EXPECTATIONS
    from ralph_check.reports.probe_text import rerun_command

    shape, finding = result.shape, result.finding
    document: JsonObject = {
        "shape": shape.name,
        "kind": shape.kind,
        "required": shape.required,
        "outcome": result.outcome,
    }
    document |= {"dialect": finding.dialect, "happened": finding.happened, "seconds": round(result.replayed.seconds, 4)}
    if result.outcome in (Outcome.FAIL, Outcome.ERROR):
        document |= {"symptom": finding.symptom or "", "sent": shape.sent, "expected": EXPECTATIONS[shape.expect]}
        document |= {"remedy": shape.remedy, "source": shape.source, "rerun": rerun_command(report, [shape.name])}
        document |= {"payload": finding.payload, "stdout": finding.stdout, "stderr": finding.stderr}
    if result.live:
        document |= {"replay": result.replayed.outcome, "live": result.live.outcome, "disagrees": result.disagrees}
    return document


def _hook(report: "ProbeReport", each: "HookReport") -> JsonObject:
    return {
        "name": each.hook.name,
        "source": each.hook.source,
        "command": each.hook.command_line,
        "role": each.role,
        "note": each.note,
        "dialects": each.dialects,
        "results": [_result(report, result) for result in each.results],
    }


def probe_document(report: "ProbeReport") -> JsonObject:
    return {
        "hooks": [_hook(report, each) for each in report.hooks],
        "warnings": report.warnings,
        "strict": report.strict,
        "partial": report.partial,
        "confinement": "bubblewrap" if report.bubblewrap else "scratch",
        "client_version": report.client_version,
        "seconds": round(report.seconds, 3),
        "replay_seconds": round(report.replay_seconds, 3),
    }


def notes_document(notes: Iterable["Note"]) -> JsonObject:
    return {"checks": [note._asdict() for note in notes]}


def check_document(reading: "Reading") -> JsonObject:
    plan = reading.plan
    return {
        "mode": reading.scope.mode,
        "source": plan and plan.source,
        "plan": plan and str(plan.path),
        "story_filter": reading.scope.story_filter or None,
        "counts": {"stories": 0, "stories_done": 0} | reading.counts,
        "next": reading.next and reading.next.id,
        "open": [item._asdict() for item in reading.open],
        "verified": reading.verified,
        "verification": [each._asdict() for each in reading.verification],
        "plan_commands": plan.commands if plan else (),
        "drift": reading.drift,
        "warnings": reading.warnings,
    }


def story_document(story: "Story") -> JsonObject:
    return {
        "id": story.id,
        "title": story.title,
        "description": story.description,
        "criteria": [criterion.text for criterion in story.criteria],
        "depends_on": story.blockers,
        "done": story.status == "complete",
    }


def _iteration(entry: "Iteration") -> JsonObject:
    at = datetime.fromtimestamp(entry.at, UTC).isoformat(timespec="seconds")
    return {
        "iteration": entry.number,
        "at": at,
        "verdict": entry.verdict,
        "counts": entry.counts,
        "commit": entry.commit,
        "tree": entry.tree,
        **entry.details,
    }


def status_document(status: "Status | None") -> JsonObject:
    if status is None:
        return {"status": None, "ending": None, "iteration": 0, "max_iterations": 0, "iterations": []}
    spent = status.run.checkpoint or {}
    return {
        "status": status.status,
        "ending": status.ending,
        "reason": status.reason,
        "kind": status.run.kind,
        "mode": status.run.terms.scope["mode"],
        "request": status.run.terms.request or None,
        "session_id": (status.state.owner if status.state else status.run.session_id) or None,
        "iteration": status.iteration,
        "max_iterations": status.max_iterations,
        "idle_seconds": round(status.idle_seconds, 1),
        "tokens": spent.get("tokens"),
        "cost": spent.get("cost"),
        "iterations": [_iteration(entry) for entry in status.iterations],
    }


def summary_document(summary: "Summary") -> JsonObject:
    return status_document(summary.status) | {
        "commits": summary.commits,
        "open": [item._asdict() for item in summary.open_work(for_a_person=False)],
        "unverifiable": [item._asdict() for item in summary.open_work(for_a_person=True)],
        "drift": summary.drift,
        "seconds": round(summary.seconds, 1),
    }
