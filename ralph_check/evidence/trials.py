"""Running a run's commands on the project as it stands, or in a workspace on the project as it stood."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ralph_check.evidence.change import Change
from ralph_check.evidence.test_reports import failures, has_passed, passes
from ralph_check.evidence.trial_place import trial_place
from ralph_check.evidence.verify import Verification, Verifier
from ralph_check.ledger.evidence import Control, EvidenceLog, Report, SuiteState
from ralph_check.ledger.records import Terms
from ralph_check.ledger.saved_trees import trees_of, trials_folder
from ralph_check.ledger.suites import load_suite, save_suite
from ralph_check.system.errors import RalphError, explain
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import ABSENT, Version, require_kept
from ralph_check.tree.workspace import Workspace
from ralph_check.vocabulary import WorkspaceKind


class NotCheckedError(Exception):
    """Something could not be tried, and so is neither a pass nor a failure. The message says why."""


class _NoWorkspaceError(NotCheckedError):
    """No workspace of some kind can be made here."""


def merged(results: Iterable[Verification]) -> Report:
    """The reports of several commands, as one."""
    return {test.id: test for result in results for test in (result.report or {}).values()}


def lost_passes(result: Verification, wanted: Verification) -> list[str]:
    """The tests that pass in one run of a command, which is `wanted`, and not in another."""
    return [test.id for test in passes(wanted.report or {}) if not has_passed(result.report or {}, test.id)]


def is_as_good(result: Verification, wanted: Verification) -> bool:
    """Whether all that passes in one run of a command, which is `wanted`, passes in another."""
    return not lost_passes(result, wanted) and (result.passed or not wanted.passed)


def not_in_a_workspace(result: Verification) -> NotCheckedError:
    """The error for a command that does not work in a workspace, though the code is sound."""
    return NotCheckedError(f"{result.command} does not work in a copy of the project (it {result.result})")


class Trials:
    """What one judgement works with. `before` is how the verify commands did when `log` was last added to.

    The verifier works in the `project`, or in one of its worktrees.
    """

    def __init__(self, project: Path, verifier: Verifier, terms: Terms, rules: FileRules, log: EvidenceLog) -> None:
        self.verifier, self.terms, self.root, self.project = verifier, terms, verifier.root, project
        self.rules = rules
        self.trees = trees_of(project, None if self.root == project else self.root)
        self.before = load_suite(project, log.suite)
        self.tests_before = self.before.tests()
        self.control = log.control
        """How the workspace did on unchanged code; None until it has been used."""
        self.expected: Sequence[Verification] = ()
        """How the verify commands do on the project as it stands, which the control is compared with."""
        self._unfit: dict[str, Verification] = {}
        self._why_no_tree = "no earlier state of the project is on record"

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
            return list(filter(self.rules.is_work, self.trees.ignored()))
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
        return save_suite(self.project, state)

    def change(self, before: str, after: str) -> Change:
        """The work between two trees. Raises NotCheckedError if either is missing."""
        if not before or not after:
            raise NotCheckedError(self._why_no_tree)
        try:
            return Change(self.trees, before, after, self.rules, self.terms.verify)
        except RalphError as error:
            raise NotCheckedError(error.cause) from error

    @functools.cached_property
    def _source(self) -> Workspace:
        return self.verifier.workspace or Workspace.of_checkout(self.root)

    def _run(
        self, kind: WorkspaceKind, versions: Mapping[str, Version], commands: Sequence[str], selection: Collection[str]
    ) -> tuple[Verification, ...]:
        # A worktree has its links already.
        home, shared = trials_folder(self.project), () if self.verifier.workspace else self.terms.evidence.shared
        try:
            with trial_place(self._source, kind, home, self.trees, versions, shared) as workspace:
                there = self.verifier.within(workspace)
                return tuple(there.run(command, command in self.before.reports, selection) for command in commands)
        except (RalphError, OSError) as error:
            raise _NoWorkspaceError(f"no copy of the project could be made: {explain(error)}") from error

    def _take_control(self, kind: WorkspaceKind) -> tuple[Control, dict[str, Verification]]:
        """Also returns the commands that do not work at all there."""
        commands = [result.command for result in self.expected]
        pairs = list(zip(self._run(kind, {}, commands, ()), self.expected, strict=True))
        unfit = {
            result.command: result
            for result, wanted in pairs
            if not is_as_good(result, wanted) and not (lost_passes(result, wanted) and passes(result.report or {}))
        }
        return Control(kind, [test for result, wanted in pairs for test in lost_passes(result, wanted)]), unfit

    def _choose_workspace(self, may_overlay: bool) -> Control:
        """Run the unchanged code in an overlay, and in a copy if anything fails there that passes in the project."""
        checks = [command for story in self.terms.evidence.stories.values() for command in story.verify]
        tried = []
        if may_overlay and self._source.suits_an_overlay([*self.terms.verify, *checks]):
            with contextlib.suppress(_NoWorkspaceError):
                tried.append(self._take_control(WorkspaceKind.OVERLAY))
        if all(control.failing or unfit for control, unfit in tried):
            try:
                tried.append(self._take_control(WorkspaceKind.COPY))
            except _NoWorkspaceError:
                if not tried:
                    raise
        control, self._unfit = min(tried, key=lambda each: (len(each[1]), len(each[0].failing)))
        return control

    @property
    def lasting_control(self) -> Control | None:
        """The control that later judgements can rely on. After one in which a command failed, they take another."""
        return None if self._unfit else self.control

    def _versions(self, tree: str, instead: Mapping[str, Version], without: Collection[str]) -> dict[str, Version]:
        try:
            earlier = {path: edit.after for path, edit in self.trees.edits(self.trees.save(), tree).items()}
            versions = {**earlier, **instead, **dict.fromkeys(without, ABSENT)}
            require_kept(versions)
        except (RalphError, OSError) as error:
            raise NotCheckedError(explain(error).cause) from error
        return versions

    def in_workspace(
        self,
        tree: str,
        commands: Sequence[str],
        instead: Mapping[str, Version] | None = None,
        selection: Collection[str] = (),
        without: Collection[str] = (),
    ) -> tuple[Verification, ...]:
        """Run commands on a tree, with some files in other versions, and `without` some ignored ones.

        Raises NotCheckedError if there is no workspace in which they work.
        """
        self.control = self.control or self._choose_workspace(may_overlay=True)
        if unfit := [self._unfit[command] for command in commands if command in self._unfit]:
            raise not_in_a_workspace(unfit[0])
        try:
            return self._run(self.control.kind, self._versions(tree, instead or {}, without), commands, selection)
        except _NoWorkspaceError:
            if self.control.kind is WorkspaceKind.COPY:
                raise
        # An agent's sandbox may forbid the overlay that the hook could make.
        self.control = self._choose_workspace(may_overlay=False)
        return self.in_workspace(tree, commands, instead, selection, without)
