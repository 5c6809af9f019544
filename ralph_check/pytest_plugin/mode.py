"""What the four modes share: their options, and an item that reports one result."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from ralph_check.reports.response import Response
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import printable, without_promise_tags


class Judged(NamedTuple):
    outcome: str = "pass"
    """`pass`, `fail`, `skip`, or `warn` for a failure that does not decide."""
    message: str = ""
    seconds: float | None = None


class Check(pytest.Item):
    """One result. `subject` is whatever its mode needs to know of it."""

    def __init__(self, *, judge: Callable[[], Judged], subject: object = None, **node: Any) -> None:
        super().__init__(**node)
        self._judge = judge
        self.subject = subject
        self.judged: Judged | None = None

    def runtest(self) -> None:
        self.judged = self._judge()
        message = without_promise_tags(printable(self.judged.message))
        if self.judged.outcome == "fail":
            pytest.fail(message, pytrace=False)
        if self.judged.outcome != "pass":
            (pytest.skip if self.judged.outcome == "skip" else pytest.xfail)(message)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
        return str(excinfo.value)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Mode:
    def __init__(self, session: pytest.Session) -> None:
        self.session = session
        self.option = session.config.option
        self.verbose = self.option.verbose > 0
        self.project = Project.around(Path.cwd())

    def collect(self) -> Sequence[pytest.Item]:
        raise NotImplementedError

    def begin(self, selected: Sequence[pytest.Item]) -> None:
        """Called once the items to run are known; never under --collect-only."""

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        raise NotImplementedError

    def close(self) -> None:
        pass

    def item(self, group: str, name: str, judge: Callable[[], Judged], subject: object = None) -> Check:
        name = without_promise_tags(printable(name)).replace("\n", " ")
        return Check.from_parent(self.session, name=name, nodeid=f"{group}::{name}", judge=judge, subject=subject)

    def work(self) -> Work:
        option = self.option
        cap = option.ralph_max_iterations
        if cap is not None and not (cap.isascii() and cap.isdigit()):
            raise RalphError(f"--ralph-max-iterations is {cap!r}", "give a whole number")
        return Work(
            scope=tuple(option.ralph_scope or ()),
            prd=option.ralph_prd and os.path.abspath(option.ralph_prd),
            dpm=option.ralph_dpm and os.path.abspath(option.ralph_dpm),
            story_filter=option.ralph_story_filter,
            request=option.ralph_request,
            request_file=option.ralph_request_file and os.path.abspath(option.ralph_request_file),
            verify=tuple(option.ralph_verify_command or ()),
            max_iterations=None if cap is None else int(cap),
            completion_promise=option.ralph_completion_promise,
        ).checked()
