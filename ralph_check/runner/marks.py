"""Holding a PRD's marks to what has been verified."""

from collections.abc import Collection
from pathlib import Path

from ralph_check.ledger.store import runs_folder
from ralph_check.plans.model import COMPLETE, Plan
from ralph_check.plans.prd import SIZE_LIMIT
from ralph_check.plans.prd.marks import mark_story
from ralph_check.plans.prd.reader import read_prd
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_bytes, read_tail, write_atomic

_BACKUP = "prd-before-iteration.json"


def open_keys(plan: Plan) -> list[str]:
    return [story.key for story in plan.stories.values() if story.status != COMPLETE]


def is_marked(prd: Path, key: str) -> bool:
    try:
        story = read_prd(prd).by_key(key)
    except RalphError:
        return False
    return story is not None and story.status == COMPLETE


def set_mark(prd: Path, key: str, done: bool) -> None:
    if story := read_prd(prd).by_key(key):
        mark_story(prd, story.id, done)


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


def take_back_marks(prd: Path, keys: Collection[str]) -> list[str]:
    """Unmark those of these stories that are marked, and return their ids."""
    wanted = set(keys)
    ids = [story.id for story in read_prd(prd).stories.values() if story.status == COMPLETE and story.key in wanted]
    for story_id in ids:
        mark_story(prd, story_id, done=False)
    return ids
