"""What a run leaves on the machine if it is killed: processes, and files that were being written."""

import contextlib
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from ralph_check.system.descendants import kill_tagged, tag_named, tagged_processes
from ralph_check.system.files import TEMPORARY_SUFFIX
from ralph_check.system.folders import short_name
from ralph_check.system.process import signal_group
from ralph_check.system.watcher import watched

_SECONDS_FOR_GIT = 10


class RunTags(NamedTuple):
    """The tags by which one run's processes and scratch files are found."""

    name: str

    @classmethod
    def of(cls, root: Path, family: str) -> "RunTags":
        """Those of a run in this very folder. A copy of the project has its ledger, and must not end its agent."""
        return cls(f"{family}_{short_name(root)}")

    @property
    def tag(self) -> dict[str, str]:
        """The variable for the agent and the verify commands."""
        return {tag_named(self.name): "1"}

    @property
    def git_tag(self) -> dict[str, str]:
        """The variable for git, which is never simply killed."""
        return {tag_named(f"{self.name}_git"): "1"}

    @contextlib.contextmanager
    def own_scratch_folder(self) -> Iterator[None]:
        """Keep this process's temporary files where `remove_files` finds them. A kill ends all that we have started."""
        usual = tempfile.tempdir
        with tempfile.TemporaryDirectory(prefix=f"ralph-check-{self.name}-", ignore_cleanup_errors=True) as folder:
            tempfile.tempdir = folder
            try:
                with watched(tag=tag_named(self.name)):
                    yield
            finally:
                tempfile.tempdir = usual

    def _live_gits(self) -> list[psutil.Process]:
        gits = []
        for process in tagged_processes(tag_named(f"{self.name}_git")):
            # A signing agent that git has started is the user's to keep.
            with contextlib.suppress(psutil.Error, OSError):
                if process.name() == "git" and os.getsid(process.pid) == process.pid:
                    gits.append(process)
        return gits

    def end_processes(self, was_killed: bool) -> None:
        """Kill the agent and the commands. A git that outlived its runner gets time to finish, and then a Ctrl-C."""
        kill_tagged(tag_named(self.name))
        deadline = time.monotonic() + _SECONDS_FOR_GIT
        while was_killed and time.monotonic() < deadline + 2 and (gits := self._live_gits()):
            if time.monotonic() > deadline:
                for process in gits:
                    signal_group(process.pid, signal.SIGINT)
            time.sleep(0.1)

    def remove_files(self, written_in: Iterable[Path]) -> None:
        """Remove the scratch folders of earlier launches, and the half-written files in these folders."""
        for folder in Path(tempfile.gettempdir()).glob(f"ralph-check-{self.name}-*"):
            shutil.rmtree(folder, ignore_errors=True)
        for path in (path for folder in written_in for path in folder.glob(f"*{TEMPORARY_SUFFIX}")):
            path.unlink(missing_ok=True)
