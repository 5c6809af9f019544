"""What a branch is held to. It is the base that says, since the branch's author could have changed the settings."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.loop.judgement.narrowed_terms import standards_in
from ralph_check.model.findings import Narrowed, ReviewerChanged, SettingChanged
from ralph_check.preflight.test_command import find_test_command, runnable
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Settings, load_settings
from ralph_check.test_runners.seam import UsualCommand
from ralph_check.tree.saved import Trees


class AtBase(NamedTuple):
    """The base's settings, and the test command that its files suggest."""

    settings: Settings
    tests: UsualCommand | None


@contextlib.contextmanager
def _top_of(trees: Trees, tree: str) -> Iterator[Path]:
    """A folder with as much of a tree as the settings and the test command are told from."""
    wanted = {
        path: version
        for path, version in trees.versions(tree).items()
        if version.is_kept and ("/" not in path or (path.startswith("test") and path.count("/") == 1))
    }
    with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
        trees.write(wanted, Path(folder))
        yield Path(folder)


def read_base(trees: Trees, tree: str, name: str) -> AtBase:
    """Raises RalphError if the settings of the base, which people know by `name`, cannot be used."""
    with _top_of(trees, tree) as folder:
        try:
            settings = load_settings(folder)
        except RalphError as error:
            raise RalphError(error.cause.replace(f"{folder}/", f"{name}:"), f"{error.remedy}, on {name}") from error
        return AtBase(settings, find_test_command(Project(folder, settings)))


def found_test_command(root: Path, base: AtBase) -> UsualCommand | None:
    """As `setup` finds it. The base goes first, or a branch could choose a runner that misses the project's tests."""
    tests = base.tests or find_test_command(Project(root, Settings()))
    return tests and tests._replace(command=runnable(root, tests.command))


def _changed_settings(base: Settings, now: Settings) -> Iterator[str]:
    if base.reviewer and now.reviewer != base.reviewer:
        yield "reviewer"
    if not set(now.rules) >= set(base.rules):
        yield "rules"
    if not set(now.optional_headings) <= set(base.optional_headings):
        yield "optional_headings"
    if not set(now.junit) >= set(base.junit):
        yield "junit"
    if base.test_command and not now.verify and now.test_command != base.test_command:
        yield "test_command"


def weakened(base: Settings, now: Settings) -> list[Narrowed]:
    """Each way in which the branch's settings would ask for less than the base's, once merged."""
    items = [
        each for each in standards_in(now).narrowed_from(standards_in(base)) if not isinstance(each, ReviewerChanged)
    ]
    items += [SettingChanged(name=name) for name in _changed_settings(base, now)]
    return [each.replace(on_branch=True) for each in items]
