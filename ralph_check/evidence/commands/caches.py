"""Getting past a cached run of the tests, as under make, turbo or Gradle.

A cache's word is never taken, since an agent can write its stamp. The tests are run again in a workspace, where what
the cached run left can be taken away.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.model.results import Report, Verification
from ralph_check.system.secrets import holds_secrets

_WITHOUT_CACHES = {"TURBO_FORCE": "true", "NX_SKIP_NX_CACHE": "true"}
_OF_TOOLS_THAT_CACHE = (
    *("Makefile", "makefile", "turbo.json", "nx.json", "Taskfile.yml"),
    *("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"),
)


class Forcing(NamedTuple):
    """One way to have the tests run: some files are taken away, and some variables set."""

    without: Sequence[str]
    variables: Mapping[str, str]


def _times(root: Path, paths: Iterable[str]) -> Iterator[tuple[str, float]]:
    for path in paths:
        with contextlib.suppress(OSError):
            yield path, os.lstat(root / path).st_mtime


def forcings(root: Path, work: Iterable[str], ignored: Iterable[str]) -> list[Forcing]:
    """The ways, the gentlest first. What a cached run left is newer than the `work` that it was for."""
    last_edit = max((moment for _, moment in _times(root, work)), default=0)
    times = {path: moment for path, moment in _times(root, ignored) if not holds_secrets(path)}
    recent = [path for path, moment in times.items() if moment >= last_edit]
    always_make = {"MAKEFLAGS": f"{os.environ.get('MAKEFLAGS', '')} --always-make".strip()}
    ways = [Forcing(recent, _WITHOUT_CACHES), Forcing((), _WITHOUT_CACHES | always_make)]
    if len(times) > len(recent):
        ways.append(Forcing(list(times), _WITHOUT_CACHES))
    return ways


def may_be_partly_cached(root: Path, earlier: Report, result: Verification) -> bool:
    """Whether a run that passed left out whole files of tests, in a project whose tool may have skipped them."""
    if not result.passed or not any((root / name).exists() for name in _OF_TOOLS_THAT_CACHE):
        return False
    missing = {test.file for test in earlier.values()} - {test.file for test in (result.report or {}).values()}
    return any(path and (root / path).exists() for path in missing)


def uncached(
    cached: Verification, ways: Sequence[Forcing], run: Callable[[Forcing], Verification]
) -> tuple[Verification, Forcing | None]:
    """The result of a real run, and the way that brought it about. If none does, the cached result stands."""
    failure: tuple[Verification, Forcing] | None = None
    for way in ways:
        result = run(way)
        if result.may_be_cached:
            continue
        if result.passed:
            return result, way
        # It may have failed for want of what was taken away, so the other ways are tried too.
        if failure is None or (failure[0].report is None and result.report is not None):
            failure = result, way
    return failure or (cached, None)
