"""Holding a plan's marks to what has been verified. Stories go by `Story.key`."""

import contextlib
import json
import tempfile
from collections.abc import Collection
from pathlib import Path

from ralph_check.ledger.store import runs_folder
from ralph_check.loop.runs.plan_backup import BACKUP
from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import COMPLETE, SENT_BACK, Plan, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_bytes, read_tail, write_atomic
from ralph_check.system.text import some_of
from ralph_check.tree.file_merge import merged_file


def open_keys(plan: Plan) -> list[str]:
    """The stories that are not marked done."""
    return [story.key for story in plan.stories.values() if story.status != COMPLETE and not story.awaits_parts]


def done_keys(plan: Plan) -> set[str]:
    """The stories that are marked done."""
    return {story.key for story in plan.stories.values() if story.status == COMPLETE}


def is_set_back(before: Plan, now: Plan) -> bool:
    """Whether a plan has lost a mark, a story or some wording."""

    def wording(plan: Plan) -> set[object]:
        return {
            (story.key, story.title, story.description, *(each.text for each in story.criteria))
            for story in plan.stories.values()
        }

    return not (done_keys(before) <= done_keys(now) and wording(before) <= wording(now))


def is_marked(file: PlanFile, key: str) -> bool:
    """Whether a story is marked done. In a plan that cannot be read, none is."""
    try:
        return key in done_keys(file.read())
    except RalphError:
        return False


def set_mark(file: PlanFile, key: str, done: bool) -> None:
    """Mark a story done or open, if it is still in the plan."""
    if story := file.read().by_key(key):
        file.mark([story], done)


def differs_in_content(one: bytes, other: bytes) -> bool:
    """Whether two versions of a plan differ in more than the layout of their JSON."""
    try:
        return bool(json.loads(one) != json.loads(other))
    except (ValueError, RecursionError):
        return one != other


def with_mark(file: PlanFile, story: Story, edit: tuple[bytes, bytes], content: bytes) -> bytes:
    """Another version of a plan, with a story's mark, its notes from `redo`, and an `edit` if that fits."""
    for version in filter(None, [merged_file(content, *edit), content]):
        with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder, contextlib.suppress(RalphError):
            copy = file._replace(path=Path(folder, file.path.name))
            copy.path.write_bytes(version)
            if there := copy.read().by_key(story.key):
                for note in (each for each in reversed(story.sent_back_for) if each not in there.sent_back_for):
                    file.format.add_note(copy.path, file.selection, there.id_in_file or there.id, f"{SENT_BACK} {note}")
                copy.mark([there])
            return copy.path.read_bytes()
    return content


def backed_up(root: Path, file: PlanFile) -> PlanFile:
    """The plan as it stood before the agent began."""
    return file._replace(path=runs_folder(root) / Path(BACKUP).name)


def restore_backup(root: Path, file: PlanFile) -> Path:
    """Put the plan back as it stood before the agent began. Returns where the version that it replaces is kept."""
    broken, limit = runs_folder(root) / "prd-as-broken.json", file.format.size_limit
    write_atomic(broken, read_tail(file.path, limit))
    write_atomic(file.path, read_bytes(backed_up(root, file).path, limit))
    return broken


def restore_if_broken(root: Path, file: PlanFile) -> list[str]:
    """Put back a plan that an agent left unreadable, as one does that is killed while it writes. Says so if it did."""
    try:
        file.read()
    except RalphError as error:
        restored = f"the {file.format.title} was left unreadable, and was put back"
        return [f"{restored} ({error.cause}); that version is in {restore_backup(root, file)}"]
    return []


def reopen_lost(file: PlanFile, keys: Collection[str]) -> list[str]:
    """Open these stories again, since their work is gone. Says so if any was marked."""
    if story_ids := take_back_marks(file, keys):
        return [f"the work of {some_of(story_ids)} is no longer in the project, so it will be built again"]
    return []


def take_back_marks(file: PlanFile, keys: Collection[str]) -> list[str]:
    """Unmark those of these stories that are marked, and return their ids."""
    wanted = set(keys)
    marked = [story for story in file.read().stories.values() if story.status == COMPLETE or story.awaits_parts]
    if stories := [story for story in marked if story.key in wanted]:
        file.mark(stories, done=False)
    return [story.id for story in stories]
