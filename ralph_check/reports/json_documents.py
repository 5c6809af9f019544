"""The JSON documents, but for the probe's. Their schemas are in `ralph_check/schemas`."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ralph_check.ledger.records import LAST_WORDS_SHOWN
from ralph_check.loop.runs.status import status_reason
from ralph_check.model.evidence import Evidence
from ralph_check.model.findings import ReviewItem
from ralph_check.model.merge import story_answers
from ralph_check.plans.model import COMPLETE
from ralph_check.system.documents import JsonObject
from ralph_check.system.secrets import masked
from ralph_check.system.text import end_of

# The check is run in every iteration, so it must not pay for importing pre-flight and the reports.
if TYPE_CHECKING:
    from ralph_check.completion.reading import Reading
    from ralph_check.ledger.records import Attempt, Iteration
    from ralph_check.loop.runs.status import Status
    from ralph_check.model.results import Verification
    from ralph_check.plans.model import Story
    from ralph_check.preflight.prompt_checks import Prompt
    from ralph_check.summary.branch_summary import BranchSummary
    from ralph_check.summary.changes import ReviewWithDiff
    from ralph_check.summary.history import HistoryEntry
    from ralph_check.summary.run_summary import RunSummary
    from ralph_check.summary.story_summaries import StorySummary


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_masked, value))
    return masked(value) if isinstance(value, str) else value


def dumps(verdict: str, action: str, fields: JsonObject) -> str:
    """The object that every command prints, with its own `fields`."""
    text = json.dumps(_masked({"schema": 1, "verdict": verdict, "action": action, **fields}), indent=2)
    # The same JSON, but no hook that greps for the promise tag can find one.
    return text.replace("<", "\\u003c")


def prompts_document(prompts: Iterable["Prompt"], problems: list[str]) -> JsonObject:
    """The keys of `prompt` and `--ralph-prompts`."""
    return {"prompts": [{"name": prompt.name, "text": prompt.text} for prompt in prompts], "problems": problems}


def verification_document(result: "Verification") -> JsonObject:
    """One run of a command."""
    return {name: getattr(result, name) for name in ("command", "passed", "result", "output", "seconds")}


def _review_item(item: ReviewItem) -> JsonObject:
    place = {"file": next(iter(item.files), None), "line": item.line_number or None}
    return {"kind": item.kind, "story": item.story, "text": item.text, **place}


def evidence_document(evidence: Evidence) -> JsonObject:
    """The keys `evidence` and `review`."""
    stories = [
        {
            "id": story.id,
            "grade": story.grade,
            "merge": answer.merge,
            "read_by": story.read_by,
            "read_for": answer.reasons,
            "tests": story.tests,
            "written_by": story.authors,
            "criteria_without_test": story.criteria_without_test,
            "flaky": story.flaky,
            "not_checked": story.not_tried.text if story.not_tried else None,
        }
        for story, answer in zip(evidence.stories, story_answers(evidence), strict=False)
    ]
    return {
        "evidence": {"grade": evidence.grade, "stories": stories},
        "review": list(map(_review_item, evidence.review)),
    }


def check_document(reading: "Reading") -> JsonObject:
    """The keys of `check`."""
    plan = reading.plan
    return {
        "mode": reading.scope.mode,
        "source": plan.source if plan else None,
        "plan": str(plan.path) if plan else None,
        "story_filter": reading.scope.story_filter or None,
        "counts": {"stories": 0, "stories_done": 0} | reading.counts,
        "next": reading.next.id if reading.next else None,
        "open": [item._asdict() for item in reading.open],
        "verified": reading.conclusion.verified,
        "verification": list(map(verification_document, reading.verification)),
        **evidence_document(reading.log.shown),
        "plan_commands": plan.commands if plan else (),
        "drift": [each.text for each in reading.drift],
        "warnings": reading.warnings,
    }


def story_document(story: "Story") -> JsonObject:
    """One story, for `story next` and `story prompt`."""
    return {
        "id": story.id,
        "title": story.title,
        "description": story.description,
        "criteria": [criterion.text for criterion in story.criteria],
        "depends_on": story.blockers,
        "part_of": story.part_of or None,
        "done": story.status == COMPLETE,
    }


def _attempt(attempt: "Attempt") -> JsonObject:
    fields = {
        "story": attempt.story,
        "passed": attempt.passed,
        "issues": attempt.issues,
        "tokens": attempt.tokens,
        "cost": attempt.cost,
    }
    # Another tool's checkpoint has none of these.
    measured = {
        "score": attempt.score,
        "seconds": attempt.seconds,
        "grade": attempt.grade,
        "writes_check": attempt.writes_check or None,
    }
    return fields | {key: value for key, value in measured.items() if value is not None}


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _iteration(entry: "Iteration") -> JsonObject:
    return {
        "iteration": entry.number,
        "at": _timestamp(entry.at),
        "verdict": entry.verdict,
        "counts": entry.counts,
        "commit": entry.commit,
        "tree": entry.tree,
        "refused": entry.refused,
        "waiting": entry.waiting,
        "verified": entry.verified,
        "drift": [each.text for each in entry.drift],
        "last_words": end_of(entry.last_words, LAST_WORDS_SHOWN) or None,
        "denied": entry.denied,
        **(_attempt(entry.attempt) if entry.attempt else {}),
    }


def status_document(status: "Status | None") -> JsonObject:
    """The keys of `status` and `run`. None stands for a project in which nothing has run."""
    if status is None:
        return {
            "id": None,
            "status": None,
            "ending": None,
            "merge": None,
            "iteration": 0,
            "max_iterations": 0,
            "iterations": [],
            **evidence_document(Evidence()),
        }
    spent, reviewers = status.run.spent, status.run.reviewer_spent
    return {
        "id": status.run.id,
        "status": status.state,
        "ending": status.ending,
        "merge": status.merge.merge,
        "reason": status_reason(status),
        "kind": status.run.kind,
        "mode": status.run.terms.scope.mode,
        "request": status.run.terms.request or None,
        "session_id": (status.state_file.owner if status.state_file else status.run.session_id) or None,
        "iteration": status.iteration,
        "max_iterations": status.max_iterations,
        "idle_seconds": round(status.idle_seconds, 1),
        "in_hand": [
            {
                "story": each.story or None,
                "label": each.label,
                "phase": each.phase,
                "began_at": _timestamp(each.began_at),
                "phase_began_at": _timestamp(each.phase_began_at),
            }
            for each in status.in_hand
        ],
        "tokens": spent.tokens,
        "cost": spent.cost,
        "reviewer": reviewers._asdict() if status.run.terms.evidence.reviewer or reviewers.calls else None,
        **evidence_document(status.run.shown),
        "iterations": [_iteration(entry) for entry in status.iterations],
    }


def _story_summary(story: "StorySummary") -> JsonObject:
    effort = story.effort
    return {
        "id": story.id,
        "title": story.title,
        "state": story.state,
        "grade": story.grade,
        "merge": story.merge,
        "criteria": story.criteria,
        "criteria_read": [{"number": each.number, "met": each.is_met, "why": each.why} for each in story.criteria_read],
        "closing_words": effort.closing_words[-1] if effort.closing_words else None,
        "checks": story.evidence.tests if story.evidence else (),
        "iterations": effort.iterations,
        "seconds": round(effort.seconds, 1),
        "tokens": effort.tokens,
        "cost": effort.cost,
        "commits": [commit.id for commit in effort.commits],
        "files": None if story.files is None else [file._asdict() for file in story.files],
    }


def history_entry_document(past: "HistoryEntry") -> JsonObject:
    """One run of `history`."""
    status, run = past.status, past.status.run
    return {
        "id": run.id,
        "status": status.state,
        "ending": status.ending,
        "kind": run.kind,
        "plan": run.terms.plan_path or None,
        "request": run.terms.request or None,
        "started_at": _timestamp(past.span.started_at),
        "seconds": round(past.span.seconds, 1),
        "iteration": status.iteration,
        "grade": run.shown.grade,
        "merge": status.merge.merge,
        "review_items": len(run.shown.review),
    }


def _review_with_evidence(review: Iterable["ReviewWithDiff"]) -> list[JsonObject]:
    return [_review_item(item) | {"output": item.output, "diff": diff} for item, diff in review]


def branch_document(summary: "BranchSummary") -> JsonObject:
    """The keys of `review`."""
    from ralph_check.review.answer import evidence_of

    review = summary.record
    return {
        "merge": summary.answer.merge,
        "branch": review.branch or None,
        "base": review.base,
        "merge_base": review.merge_base,
        "plan": review.plan_path or None,
        "commits": list(map(str, review.commits)),
        "uncommitted": review.uncommitted,
        "verification": list(map(verification_document, review.verification)),
        "reviewer": review.spent._asdict() if review.has_reviewer else None,
        **evidence_document(evidence_of(review)),
        "review": _review_with_evidence(summary.review),
        "stories": [_story_summary(each) | {"together_with": each.together_with} for each in summary.stories],
        "left_open": review.left_open,
        "notes": review.notes,
    }


def summary_document(summary: "RunSummary") -> JsonObject:
    """The keys of `report`."""
    return status_document(summary.status) | {
        "stories": list(map(_story_summary, summary.stories)),
        "review": _review_with_evidence(summary.review),
        "commits": list(map(str, summary.commits)),
        "open": [item._asdict() for item in summary.open_work(for_a_person=False)],
        "unverifiable": [item._asdict() for item in summary.open_work(for_a_person=True)],
        "drift": [each.text for each in summary.drift],
        "accepted": [{"at": _timestamp(each.at), "text": line} for each in summary.accepted for line in each.lines],
        "discarded": summary.discarded,
        "seconds": round(summary.span.seconds, 1),
    }
