"""Running a run's commands on the project as it stands, or on a copy of it as it stood."""

import fnmatch
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ralph_check.evidence.change import Change
from ralph_check.evidence.copies import copy_environment, project_copy
from ralph_check.evidence.fingerprint import is_bookkeeping, is_our_output
from ralph_check.evidence.test_reports import failures
from ralph_check.evidence.trees import Trees, Version
from ralph_check.evidence.verify import Verification, Verifier
from ralph_check.ledger.evidence import EvidenceLog, Report, SuiteState
from ralph_check.ledger.records import Terms
from ralph_check.ledger.suites import load_suite, save_suite
from ralph_check.plans.locate import FORMATS
from ralph_check.system.errors import RalphError, explain

_HOSTS_OWN_FILES = ".claude/*.local.*"


class NotCheckedError(Exception):
    """Something could not be tried, and so is neither a pass nor a failure. The message says why."""


def merged(results: Iterable[Verification]) -> Report:
    """The reports of several commands, as one."""
    return {test.id: test for result in results for test in (result.report or {}).values()}


class Trials:
    """What one judgement works with. `before` is how the verify commands did when `log` was last added to.

    The verifier works in the `project`, or in one of its worktrees.
    """

    def __init__(self, project: Path, verifier: Verifier, terms: Terms, progress: str, log: EvidenceLog) -> None:
        self.verifier, self.terms, self.root, self._project = verifier, terms, verifier.root, project
        self.trees = Trees(project, None if self.root == project else self.root)
        self.before = load_suite(project, log.suite)
        self.tests_before = self.before.tests()
        self.copies_work = log.copies_work
        self._progress = os.path.relpath(project / progress, project)
        self._not_work = {terms.plan_path, *log.outputs}
        generated: Sequence[str] = ()
        if plan_format := FORMATS.get(terms.plan_format):
            generated = plan_format.generated
            self._not_work |= {
                os.path.relpath(each, self.root) for each in plan_format.later_places(self.root / terms.plan_path)
            }
        self._patterns_of_not_work = [_HOSTS_OWN_FILES, *generated, *terms.evidence.junit]
        self._why_no_tree = "no earlier state of the project is on record"

    def is_work(self, path: str) -> bool:
        """Whether a change to this file is somebody's work."""
        return not (
            path in self._not_work
            or is_bookkeeping(path, self._progress)
            or any(fnmatch.fnmatchcase(path, pattern) for pattern in self._patterns_of_not_work)
            or is_our_output(f"{self.root}/{path}")
        )

    def verify(self) -> tuple[Verification, ...]:
        """Run the verify commands on the project as it stands."""
        return self.verifier.run_all(self.terms.verify, self.before.reports)

    def save_tree(self) -> str:
        """Keep the project as it stands, and return the tree's name; empty if it cannot be kept."""
        try:
            return self.trees.save()
        except (RalphError, OSError) as error:
            self._why_no_tree = explain(error).cause
            return ""

    def own_files(self) -> set[str]:
        """The project's files; none if git cannot say."""
        try:
            return set(self.trees.listing().files)
        except RalphError:
            return set()

    def ignored_files(self) -> list[str]:
        """The ignored files that a command could depend on; none if git cannot say."""
        try:
            return list(filter(self.is_work, self.trees.ignored().files))
        except RalphError:
            return []

    def save_suite(self, results: Sequence[Verification]) -> str:
        """Keep these results for the next judgement, which may find the same tests failing."""
        state = SuiteState(
            passed={result.command: result.passed for result in results},
            reports={result.command: result.report for result in results if result.report is not None},
            red_since_launch=sorted(test.id for test in failures(merged(results))),
            ignored=self.ignored_files(),
        )
        return save_suite(self._project, state)

    def change(self, before: str, after: str) -> Change:
        """The work between two trees. Raises NotCheckedError if either is missing."""
        if not before or not after:
            raise NotCheckedError(self._why_no_tree)
        try:
            return Change(self.trees, before, after, self.is_work, self.terms.verify)
        except RalphError as error:
            raise NotCheckedError(error.cause) from error

    def in_copy(
        self,
        tree: str,
        commands: Sequence[str],
        instead: Mapping[str, Version] | None = None,
        selection: Collection[str] = (),
        without: Collection[str] = (),
    ) -> tuple[Verification, ...]:
        """Run commands in a copy of a tree. Raises NotCheckedError if none can be made."""
        try:
            with project_copy(self.trees, tree, instead or {}, without) as copy:
                env = {**self.verifier.env, **copy_environment(self._project, copy)}
                there = self.verifier._replace(root=copy, env=env)
                return tuple(there.run(command, command in self.before.reports, selection) for command in commands)
        except (RalphError, OSError) as error:
            raise NotCheckedError(f"no copy of the project could be made: {explain(error).cause}") from error

    def require_green_in_copy(self, tree: str, commands: Sequence[str]) -> None:
        """Raise NotCheckedError unless commands that pass on a tree in the project pass in a copy of it too."""
        for result in self.in_copy(tree, commands):
            if not result.passed:
                raise not_in_a_copy(result)
        self.copies_work = True


def not_in_a_copy(result: Verification) -> NotCheckedError:
    """The error for a command that does not work in a copy, though the code is sound."""
    return NotCheckedError(f"{result.command} does not work in a copy of the project (it {result.result})")
