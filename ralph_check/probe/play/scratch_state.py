"""The loop that is armed for one play: its state file, and the files that go with it."""

import os
import time
import uuid
from pathlib import Path

from ralph_check.probe.shapes import Shape
from ralph_check.sandbox.scratch import Scratch
from ralph_check.sandbox.view import View
from ralph_check.state.dialect import Dialect, filled
from ralph_check.state.dialect_files import TEMPORARY
from ralph_check.state.fields import Value
from ralph_check.system.text import timestamp

_TURN_SECONDS = 60


def state_values(
    shape: Shape, dialect: Dialect, session: str, transcript: Path, pid: int, project: Path
) -> dict[str, Value]:
    """The value of each role in the shape's state. A loop of another session's has that session's id throughout."""
    arming = shape.state
    owner = str(uuid.uuid4()) if arming.owner == "other" else session
    return {
        "active": arming.active,
        "iteration": arming.iteration - 1 + dialect.counts_from,
        "session": owner,
        "max_iterations": arming.max_iterations,
        "promise": dialect.fixed_phrase or arming.phrase,
        "started_at": timestamp(),
        "project": str(project),
        "prompt": (arming.prompt * arming.repeat_prompt).strip("\n"),
        "transcript": str(transcript).replace(session, owner),
        "pid": pid,
    }


def _state_text(shape: Shape, dialect: Dialect, values: dict[str, Value]) -> str:
    arming = shape.state
    omitted = {*arming.omit, *(["session"] if arming.owner == "absent" else [])}
    kept = {role: value for role, value in values.items() if role not in omitted}
    if arming.owner == "blank":
        kept["session"] = ""
    text = dialect.write(kept, str(values["prompt"]))
    for role, raw in (arming.written_as or {}).items():
        if role in kept and (key := dialect.keys.get(role)):
            text = text.replace(f"\n{dialect.line(key, kept[role])}\n", f"\n{key}:{raw}\n", 1)
    return text.replace("\n", "\r\n") if arming.crlf else text


def state_folders(scratch: Scratch) -> dict[str, Path]:
    """The folders of a play in which a state may lie, by how a dialect's path to each begins."""
    return {"~/": scratch.places.home, TEMPORARY: scratch.folder / "tmp", "": scratch.places.project}


def place_of(file: str, scratch: Scratch) -> Path:
    """The path that a dialect means by `file`."""
    folders = state_folders(scratch)
    start = next(start for start in folders if file.startswith(start))
    return folders[start] / file.removeprefix(start)


def arm_in(
    view: View, scratch: Scratch, shape: Shape, dialect: Dialect, values: dict[str, Value]
) -> tuple[Path, dict[Path, bytes]]:
    """Write the shape's state, if it has any. Returns the state file's path, and the files that went beside it."""
    state_path, companions = place_of(filled(dialect.file, values), scratch), {}
    if shape.state.armed == "none":
        return state_path, {}
    for file, text in dialect.companions.items():
        path = place_of(filled(file, values), scratch)
        if file.endswith("/"):
            view.make_folder(path)
        elif file.endswith("@"):
            view.remove(path.with_name(path.name[:-1])).symlink_to(filled(text, values))
        else:
            companions[path] = filled(text, values).encode()
            view.write(path, companions[path])
    written = view.write(state_path, _state_text(shape, dialect, values).encode())
    # A real loop's file is a turn old. Some hooks wait for one that has only just been written.
    os.utime(written, (time.time() - _TURN_SECONDS,) * 2)
    return state_path, companions
