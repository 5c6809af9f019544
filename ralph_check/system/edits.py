"""A change to one of the user's files, which can be shown before it is made."""

import difflib
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.files import TextFile, line_end_of, read_file, write_atomic
from ralph_check.system.git import Git, would_stage


class FileEdit(NamedTuple):
    """A change to a file that has not been made yet. None stands for no file."""

    path: Path
    before: TextFile | None
    after: str | None

    @property
    def changes(self) -> bool:
        """Whether applying it would change anything."""
        return (self.before and self.before.text) != self.after

    def diff(self) -> str:
        """The change as a unified diff."""
        old, new = (self.before.text if self.before else "").splitlines(), (self.after or "").splitlines()
        return "\n".join(difflib.unified_diff(old, new, str(self.path), str(self.path), n=1, lineterm=""))

    def apply(self) -> None:
        """Make the change atomically, in the file's own encoding."""
        if self.after is None:
            self.path.unlink(missing_ok=True)
        elif self.changes:
            write_atomic(self.path, (self.before or TextFile("")).encode(self.after))


def existing(path: Path) -> TextFile | None:
    """A file's text, or None if there is no such file."""
    return read_file(path) if path.exists() else None


def with_line(path: Path, *lines: str) -> FileEdit:
    """The change that adds lines to a file, in that file's own line ends."""
    before = existing(path)
    text = before.text if before else ""
    line_end = line_end_of(text)
    if text and not text.endswith("\n"):
        text += line_end
    return FileEdit(path, before, text + "".join(line + line_end for line in lines))


def keeping_out_of_git(root: Path, *files: str) -> FileEdit | None:
    """The change that has this clone ignore one person's files, in all of its worktrees; None if none is needed."""
    patterns = [f"**/{file}" for file in files if would_stage(root, file)]
    if not patterns:
        return None
    return with_line(root / Git(root)("rev-parse", "--git-path", "info/exclude").strip(), *patterns)
