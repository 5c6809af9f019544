"""What the runner's agent said in each iteration, in a file beside the ledger."""

import contextlib
import zlib
from pathlib import Path

from ralph_check.ledger.store import runs_folder
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_tail, write_atomic
from ralph_check.system.project import RUNS_FOLDER

LOG_BYTES = 64 * 1024
_CUT = b"[earlier text left out]\n"


def _folder(root: Path, run_id: str) -> Path:
    return root / RUNS_FOLDER / "logs" / run_id


def _bounded(path: Path) -> str:
    tail = read_tail(path, LOG_BYTES + 1)
    if len(tail) > LOG_BYTES:
        tail = _CUT + tail[len(_CUT) + 1 :]
    # The cut may have split a character.
    return tail.decode(errors="ignore")


class AgentLog:
    """The log of an iteration that has no number yet. It is written as the text comes, so a kill loses none."""

    def __init__(self, root: Path, run_id: str, story_key: str) -> None:
        self._root = root
        self._path = _folder(root, run_id) / f"unfinished-{zlib.crc32(ascii(story_key).encode()):08x}.txt"

    def add(self, text: str) -> None:
        """Add a piece of text. A log that cannot be written is no reason to drop the work."""
        with contextlib.suppress(OSError, RalphError):
            if not self._path.exists():
                runs_folder(self._root)
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(f"{text}\n".encode(errors="replace"))
                is_long = file.tell() > 4 * LOG_BYTES
            if is_long:
                write_atomic(self._path, _bounded(self._path))

    def file_under(self, iteration: int) -> None:
        """Make it the log of the iteration that has just been recorded."""
        with contextlib.suppress(OSError, RalphError):
            if self._path.stat().st_size > LOG_BYTES:
                write_atomic(self._path, _bounded(self._path))
            self._path.rename(self._path.with_name(f"{iteration}.txt"))


def said_in(root: Path, run_id: str, iteration: int) -> str:
    """What the agent said in an iteration; empty if nothing was kept."""
    return _bounded(_folder(root, run_id) / f"{iteration}.txt")


def said_in_unfinished(root: Path, run_id: str) -> list[str]:
    """What the agent said in the iterations of a run that are under way, or were cut short."""
    return [_bounded(path) for path in sorted(_folder(root, run_id).glob("unfinished-*.txt"))]
