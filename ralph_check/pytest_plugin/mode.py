"""What the modes share: their options, and an item that reports one result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from ralph_check.reports.response import Response
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.secrets import masked
from ralph_check.system.settings import Work, typed_path
from ralph_check.system.text import one_line, printable, without_promise_tags
from ralph_check.vocabulary import Outcome


class ItemResult(NamedTuple):
    """What one item reports. A failure that does not decide the verdict is `advisory`, and shows as an xfail."""

    outcome: Outcome
    message: str = ""
    seconds: float | None = None
    advisory: bool = False
    properties: tuple[tuple[str, str], ...] = ()
    """What to show beside a pass, by name. It goes into JUnit too."""


class ResultItem(pytest.Item):
    """One result. `subject` is whatever its mode needs to know of it."""

    def __init__(self, *, judge: Callable[[], ItemResult], subject: object = None, **node: Any) -> None:
        super().__init__(**node)
        self._judge = judge
        self.subject = subject
        self.result: ItemResult | None = None

    def runtest(self) -> None:
        self.result = result = self._judge()
        self.user_properties += [
            (name, without_promise_tags(one_line(masked(text), 2000))) for name, text in result.properties
        ]
        message = without_promise_tags(masked(printable(result.message)))
        if result.outcome is Outcome.PASS:
            return
        if result.outcome is Outcome.SKIP:
            pytest.skip(message)
        if result.advisory:
            pytest.xfail(message)
        pytest.fail(message, pytrace=False)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
        return str(excinfo.value)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def new_item(
    session: pytest.Session, group: str, name: str, judge: Callable[[], ItemResult], subject: object = None
) -> ResultItem:
    """An item whose id is `group::name`. `judge` is called when the item runs."""
    name = without_promise_tags(printable(name)).replace("\n", " ")
    return ResultItem.from_parent(session, name=name, nodeid=f"{group}::{name}", judge=judge, subject=subject)


class Mode(ABC):
    """One of the things that `pytest --ralph-MODE` can do."""

    def __init__(self, session: pytest.Session) -> None:
        self.session = session
        self.option = session.config.option
        self.verbose = self.option.verbose > 0
        self.project = self.find_project()

    def path(self, name: str) -> str | None:
        """The value of an option that names a file to write."""
        text = getattr(self.option, name)
        return typed_path(text) if text else None

    def find_project(self) -> Project:
        """The project that the working folder lies in. Raises RalphError if its settings cannot be used."""
        return Project.around(Path.cwd())

    @abstractmethod
    def collect(self) -> Sequence[pytest.Item]:
        """Every item of the mode. Nothing is recorded yet, since some of them may be deselected."""

    @abstractmethod
    def begin(self, selected: Sequence[pytest.Item], whole: bool) -> None:
        """Start on the items that are about to run, which are all of them if `whole`."""

    @abstractmethod
    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        """The response, from the items that ran. It never exits 0 unless they were `whole`."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever `begin` has started."""

    def work(self) -> Work:
        """What the options say to work on."""
        option = self.option
        cap = option.ralph_max_iterations
        if cap is not None and not (cap.isascii() and cap.isdigit()):
            raise RalphError(f"--ralph-max-iterations is {cap!r}", "give a whole number")
        given = {
            name.removeprefix("ralph_"): value for name, value in vars(option).items() if name.startswith("ralph_")
        }
        converted = {
            "scope": tuple(option.ralph_scope or ()),
            "verify": tuple(option.ralph_verify_command or ()),
            "max_iterations": None if cap is None else int(cap),
            "require": option.ralph_require and option.ralph_require.lower(),
            "trust_plan_commands": option.ralph_trust_plan_commands or None,
        }
        return Work.from_options(given | converted)
