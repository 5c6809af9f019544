"""The changes to a person's files that `arm` offers. None is made until the loop is launched."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.host import Host, HostSetting
from ralph_check.plans.dpm.runs import clear_plan_gates
from ralph_check.plans.model import Story
from ralph_check.preflight.notes import Note, Topic
from ralph_check.system.edits import FileEdit, existing
from ralph_check.vocabulary import Level


class PendingEdit(NamedTuple):
    """A change that has been agreed to, and what to say once it is made."""

    apply: Callable[[], None]
    notes: list[Note]


def clearing_gates(database: Path, stories: Sequence[Story]) -> PendingEdit:
    """Clear the plan gates of these stories."""
    notes = [Note(Topic.PLAN_GATES, Level.OK, f"cleared the plan gate of {story.label}") for story in stories]
    notes.append(Note(Topic.PLAN_GATES, Level.WARN, "DPM needs a publish before the next commit"))
    return PendingEdit(partial(clear_plan_gates, database, [story.id for story in stories]), notes)


def adding_settings(host: Host, root: Path, settings: Sequence[HostSetting]) -> PendingEdit:
    """Put these in the host's local settings. If those are broken, it raises RalphError now and not later."""
    host.settings_edit(root, settings)
    names = ", ".join(each.name for each in settings)
    note = Note(Topic.CLIENT, Level.OK, f"set {names} in {host.local_settings}")
    # The file is read again at launch, since the client may have written to it in the meantime.
    return PendingEdit(lambda: host.settings_edit(root, settings).apply(), [note])


def ignoring(root: Path, state_file: str) -> PendingEdit:
    """Add the state file to `.gitignore`, in that file's own line ends."""
    path = root / ".gitignore"
    before = existing(path)
    text = before.text if before else ""
    line_end = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += line_end
    note = Note(Topic.IGNORE, Level.OK, f"added {state_file} to .gitignore")
    return PendingEdit(FileEdit(path, before, text + state_file + line_end).apply, [note])
