"""Holding a PRD's marks to what has been verified."""

from collections.abc import Collection
from pathlib import Path

from ralph_check.ledger.store import runs_folder
from ralph_check.plans.model import COMPLETE, Plan
from ralph_check.plans.prd import SIZE_LIMIT, read_prd
from ralph_check.plans.prd_marks import mark_story
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_bytes, read_tail, write_atomic

_BACKUP = "prd-before-iteration.json"


def marked(plan: Plan) -> list[str]:
    return [story.id for story in plan.stories.values() if story.status == COMPLETE]


def back_up(root: Path, prd: Path) -> None:
    write_atomic(runs_folder(root) / _BACKUP, read_bytes(prd, SIZE_LIMIT))


def restore_if_broken(root: Path, prd: Path) -> list[str]:
    """Put back a PRD that an agent left unreadable, as one does that is killed while it writes."""
    try:
        read_prd(prd)
    except RalphError as error:
        broken = runs_folder(root) / "prd-as-broken.json"
        write_atomic(broken, read_tail(prd, SIZE_LIMIT))
        write_atomic(prd, read_bytes(runs_folder(root) / _BACKUP, SIZE_LIMIT))
        return [f"the PRD was left unreadable, and was put back ({error.cause}); that version is in {broken}"]
    return []


def settle_marks(root: Path, prd: Path, standing: Collection[str | None]) -> list[str]:
    """Take back every mark but those that are `standing`, and say what was done."""
    issues = restore_if_broken(root, prd)
    for story_id in marked(read_prd(prd)):
        if story_id not in standing:
            mark_story(prd, story_id, done=False)
            issues.append(f"a mark on {story_id}, which was not the assigned story, was taken back")
    return issues
