"""Which tests a change is about, so that a trial need run no other.

A selection holds files, and `FILE::FUNCTION` for single tests. A runner may run more than that, and never less.
"""

import re
from collections.abc import Collection

from ralph_check.model.results import ReportedTest
from ralph_check.test_runners.registry import runner_for
from ralph_check.test_runners.seam import FilePart

# Merely being there, these change how a file's other tests run.
_ACTS_BY_ITSELF = re.compile(r"(?i)\*|pytest\w*|__\w+|load_tests|(async)?(set_?up|tear_?down)\w*|TestMain|init")


def without_parameters(test_id: str) -> str:
    """A test's id without its parameters, which can come from the code under test."""
    return test_id.partition("[")[0]


def function_of(test_id: str) -> str:
    """The name of a test's function, or else its titles."""
    return without_parameters(test_id).rpartition("::")[2]


def selector(test_id: str) -> str:
    """The entry that selects a test, with all of its parameters."""
    file, has_name, _ = test_id.partition("::")
    return f"{file}::{function_of(test_id)}" if has_name else file


def is_selected(test: ReportedTest, selection: Collection[str]) -> bool:
    """Whether a selection holds a test."""
    return test.file in selection or selector(test.id) in selection


def edited_tests(path: str, before: str, after: str) -> list[str]:
    """The selection of a file's earlier tests that a change may have altered. Adding a test alters none."""
    runner = runner_for(path)
    old, new = runner.parts(path, before), runner.parts(path, after)
    return [path] if old is None or new is None else altered(path, before, old, new)


def altered(path: str, before: str, old: set[FilePart], new: set[FilePart]) -> list[str]:
    """The same, from the parts that the file had and has."""
    gone, added = old - new, new - old
    if not any(part.is_test for part in new | gone) and any(part.is_test for part in old):
        return []
    words, old_owners = set(re.findall(r"\w+", before)), {part.owner for part in old}
    for part in (part for part in added if not part.is_test and part.owner in {"", *old_owners}):
        if not part.name or part.name in words or _ACTS_BY_ITSELF.fullmatch(part.name):
            return [path]
    # A second test of the same name takes the first one's place.
    names = {part.name for part in gone} | {part.name for part in added if part.is_test and part.name in words}
    if "" in names or not all(part.is_test for part in gone):
        return [path]
    return [f"{path}::{name}" for name in sorted(names)]
