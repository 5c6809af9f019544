"""Reusing what commands gave, for as long as nothing that they could depend on has changed."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from ralph_check.model.results import Memory, Verification
from ralph_check.system.errors import RalphError
from ralph_check.system.project import OWN_FOLDER
from ralph_check.tree.fingerprint import content_digest
from ralph_check.tree.rules import CACHE_FOLDERS, FileRules
from ralph_check.tree.saved import Trees

_MOST_IGNORED_FILES = 300_000
_OF_NO_BEARING = frozenset((*CACHE_FOLDERS, OWN_FOLDER, ".claude", ".codex", ".gemini"))
# A hook and the agent's shell differ in these. Any other variable may change what a test does, so a result that the
# agent got under one of its own is never taken for ours. Nor is one from inside Codex's sandbox.
_OF_THE_CALLER = re.compile(
    r"_|SHLVL|SHELL|(OLD)?PWD|COLUMNS|LINES|GIT_EDITOR|AI_AGENT|COREPACK_ENABLE_AUTO_PIN|NoDefaultCurrent\w+"
    r"|(CLAUDE|GEMINI_|RALPH_CHECK_|CODEX_(?!SANDBOX))\w*"
)


def digest(*parts: object) -> str:
    """A short text that stands for some plain values."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def environment_digest(env: Mapping[str, str]) -> str:
    """That of the variables which could bear on a command."""
    return digest(sorted(each for each in env.items() if each[1] and not _OF_THE_CALLER.fullmatch(each[0])))


def _stamps(path: str) -> Iterator[tuple[object, ...]]:
    if os.path.basename(path) in _OF_NO_BEARING:
        return
    try:
        if os.path.isdir(path) and not os.path.islink(path):
            for name in sorted(os.listdir(path)):
                yield from _stamps(f"{path}/{name}")
        else:
            found = os.stat(path)
            yield path, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    except OSError:
        yield (path,)


class KnownResults:
    """The results of this judgement, and those of an `earlier` one if the project is still as it was then.

    `current_tree` saves the project as it stands. Without an `earlier` memory, nothing is kept for later either.
    """

    def __init__(
        self, trees: Trees, rules: FileRules, current_tree: Callable[[], str], earlier: Callable[[], Memory] | None
    ) -> None:
        self._trees, self._rules, self._current_tree, self._earlier = trees, rules, current_tree, earlier
        self._results: dict[str, Verification] = {}
        self._plans: dict[str, str] = {}
        self._begun_on: str | None = None
        self.has_grown = False

    def _plan(self) -> str:
        return digest([content_digest(f"{self._rules.root}/{path}") for path in self._rules.plan])

    def _stamp(self) -> str:
        """That of the ignored files, with installed dependencies; empty if there are too many to look at."""
        rules = self._rules
        entries = [path for path in self._trees.ignored_entries() if not rules.is_note(path)]
        stamps = (stamp for path in entries for stamp in _stamps(f"{rules.root}/{path}"))
        listed = list(islice(stamps, _MOST_IGNORED_FILES))
        return digest(listed) if len(listed) < _MOST_IGNORED_FILES else ""

    def _has_same_work(self, one: str, other: str) -> bool:
        return bool(one and other) and not self._trees.work(one, other, self._rules)

    def _recall(self, earlier: Memory) -> None:
        self._begun_on = self._current_tree()
        try:
            if self._has_same_work(earlier.tree, self._begun_on) and earlier.stamp == self._stamp():
                self._results, self._plans = {**earlier.results, **self._results}, {**earlier.plans, **self._plans}
        except RalphError:
            # The earlier tree has been pruned, so everything is run again.
            return

    def get(self, key: str, with_same_plan: bool = False) -> Verification | None:
        """A known result. Marking a story changes the plan, which some commands read."""
        if self._earlier and self._begun_on is None:
            self._recall(self._earlier())
        if key in self._results and with_same_plan and self._plans[key] != self._plan():
            return None
        return self._results.get(key)

    def add(self, key: str, result: Verification) -> None:
        """Note a result that has just come in."""
        self._results[key], self._plans[key], self.has_grown = result, self._plan(), True

    def __len__(self) -> int:
        return len(self._results)

    def for_later(self, with_failures: bool) -> Memory | None:
        """What the next judgement may reuse; None if there is nothing new to keep."""
        if self._begun_on is None or (with_failures and not self.has_grown):
            return None
        # A report that names no test may be the doing of an agent's sandbox.
        kept = {
            key: each for key, each in self._results.items() if each.report != {} and (with_failures or each.passed)
        }
        try:
            # The agent may have gone on editing while the commands ran.
            stamp = self._stamp() if self._has_same_work(self._begun_on, self._current_tree()) else ""
        except RalphError:
            return Memory()
        return Memory(self._begun_on, stamp, kept, {key: self._plans[key] for key in kept}) if stamp else Memory()
