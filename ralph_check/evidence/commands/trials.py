"""Running commands on the project as it stands, or in a workspace on the project as it stood."""

import contextlib
import functools
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.caches import Forcing, forcings, may_be_partly_cached, uncached
from ralph_check.evidence.commands.failures import all_failures
from ralph_check.evidence.commands.remembered_results import KnownResults, digest, environment_digest
from ralph_check.evidence.commands.trial_place import trial_place
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.model.results import Memory, SuiteState, Verification
from ralph_check.model.terms import Standards
from ralph_check.system.errors import RalphError, explain
from ralph_check.test_runners.reports import passes
from ralph_check.tree.bytecode import misleading_bytecode
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import ABSENT, Trees, Version, require_kept
from ralph_check.tree.workspace import Workspace
from ralph_check.vocabulary import WorkspaceKind


class NotCheckedError(Exception):
    """Something could not be tried, and so is neither a pass nor a failure. The message says why."""


class _NoWorkspaceError(NotCheckedError):
    """No workspace of some kind can be made here."""


class OutOfTimeError(Exception):
    """The hook's time is up. What has been run so far is known, so a later judgement can go on from there."""


def not_in_a_workspace(result: Verification) -> NotCheckedError:
    """The error for a command that does not work in a workspace, though the code is sound."""
    return NotCheckedError(f"{result.command} does not work in a copy of the project (it {result.result})")


class Trial(NamedTuple):
    """A command on a saved tree, with some files in other versions. A `selection` is of files and tests."""

    command: str
    tree: str
    instead: Mapping[str, Version] = {}
    selection: Collection[str] = ()
    attempt: int = 1
    """A repeat has a higher number, so that the first result does not stand in for it."""


_UNKNOWN = SuiteState()


def _has_passed(result: Verification) -> bool:
    return result.passed


def _in_first_possible(kinds: Sequence[WorkspaceKind], run: Callable[[WorkspaceKind], Verification]) -> Verification:
    """An agent's sandbox may forbid the overlay that the hook could make."""
    for kind in kinds[:-1]:
        with contextlib.suppress(_NoWorkspaceError):
            return run(kind)
    return run(kinds[-1])


class Trials:
    """The project as it stands, and the means to try it. No command is run twice for the same answer.

    The verifier works in the user's checkout or in a worktree, and workspaces are made in `home`. A command
    that gave a report in the `last_suite` is not green without one. `earlier` gives what an earlier judgement has left.
    """

    def __init__(
        self,
        verifier: Verifier,
        terms: Standards,
        trees: Trees,
        rules: FileRules,
        home: Path,
        last_suite: SuiteState = _UNKNOWN,
        earlier: Callable[[], Memory] | None = None,
    ) -> None:
        self.verifier = verifier._replace(unasked=last_suite.unasked)
        self.terms, self.trees, self.rules = terms, trees, rules
        self.root, self._home, self._reports = verifier.root, home, last_suite.reports
        self._forcing: Forcing | None = None
        """How the tests were last made to run, if they were cached."""
        self.known = KnownResults(trees, rules, self.save_tree, earlier)
        self.workspace: WorkspaceKind | None = None
        """The kind in which the commands were last seen to work."""
        self.can_go_on_later = False
        """Raise OutOfTimeError at the verifier's deadline, and do not take that for a command's failure."""
        self.latest: dict[str, Verification] = {}
        """The last result of each command that was asked for on the project as it stands."""
        self._saved: str | None = None
        self._changes: dict[tuple[str, str], Change] = {}
        self._why_no_tree = "no earlier state of the project is on record"

    def save_tree(self) -> str:
        """Keep the project as our last command left it, and return the tree's name; empty if it cannot be kept."""
        if self._saved is None:
            try:
                self._saved = self.trees.save()
            except (RalphError, OSError) as error:
                self._saved, self._why_no_tree = "", explain(error).cause
        return self._saved

    def tree_on_disk(self) -> str:
        """The tree that workspaces are made from."""
        return self.save_tree()

    @functools.cached_property
    def tree(self) -> str:
        """The tree that is judged. It is saved after the verify commands, since they may format it."""
        self.verify()
        return self.save_tree()

    def change(self, before: str, after: str) -> Change:
        """The work between two trees. Raises NotCheckedError if either is missing."""
        if not before or not after:
            raise NotCheckedError(self._why_no_tree)
        if (before, after) not in self._changes:
            try:
                self._changes[before, after] = Change(self.trees, before, after, self.rules, self.terms.verify)
            except RalphError as error:
                raise NotCheckedError(error.cause) from error
        return self._changes[before, after]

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

    def suite_state(self, results: Sequence[Verification]) -> SuiteState:
        """These results, for the next judgement, which may find the same tests failing."""
        return SuiteState(
            passed={result.command: result.passed for result in results},
            reports={result.command: result.report for result in results if result.report is not None},
            red_since_launch=sorted(test.id for test in all_failures(results)),
            ignored=self.ignored_files(),
            unasked=[result.command for result in results if result.is_unasked],
        )

    @functools.cached_property
    def _source(self) -> Workspace:
        return self.verifier.workspace or Workspace.of_checkout(self.root)

    @functools.cached_property
    def _origin(self) -> Workspace:
        return self._source.for_several_trials()

    @functools.cached_property
    def _environment(self) -> str:
        return environment_digest(self._source.env)

    def _discard_misleading_bytecode(self) -> None:
        with contextlib.suppress(RalphError, OSError):
            for path in misleading_bytecode(self.root, self.trees.ignored_entries_now()):
                (self.root / path).unlink(missing_ok=True)

    @functools.cached_property
    def _misleading_bytecode(self) -> list[str]:
        """A review runs nothing in the checkout, so there it is left, and only kept out of the workspaces."""
        return misleading_bytecode(self.root, self.trees.ignored_entries())

    def _once(self, what: object, run: Callable[[], Verification], with_same_plan: bool = False) -> Verification:
        key = digest(self._environment, what)
        if known := self.known.get(key, with_same_plan):
            return known
        result = run()
        if self.can_go_on_later and result.timed_out and time.monotonic() >= self.verifier.deadline:
            if self.known.has_grown:
                raise OutOfTimeError
            # It had the whole of the time, so no later stop would do better.
            result = result._replace(result=f"{result.result}, which is all that the hook's timeout allows")
        self.known.add(key, result)
        return result

    def run(
        self,
        command: str,
        had_report: bool = False,
        selection: Collection[str] = (),
        attempt: int = 1,
        with_same_plan: bool = False,
    ) -> Verification:
        """A command's result on the project as it stands."""
        expects_report = had_report or command in self._reports

        def run() -> Verification:
            self._saved = None
            self._discard_misleading_bytecode()
            result = self.verifier.run(command, expects_report, selection)
            if not selection and may_be_partly_cached(self.root, self._reports.get(command, {}), result):
                result = result._replace(may_be_cached=True)
            with contextlib.suppress(NotCheckedError):
                if result.may_be_cached:
                    return self._uncached(self._kinds(), Trial(command, self.save_tree(), {}, selection), result)
            return result

        return self._note(self._once((command, sorted(selection), attempt), run, with_same_plan))

    def _note(self, result: Verification) -> Verification:
        self.latest[result.command] = result
        if result.is_unasked:
            self.verifier = self.verifier._replace(unasked={*self.verifier.unasked, result.command})
        return result

    def take_as_known(self, results: Sequence[Verification]) -> None:
        """Take results of the verify commands that the caller has just had on the project as it stands."""
        for result in results:
            self.known.add(digest(self._environment, (result.command, [], 1)), result)

    def verify(self, attempt: int = 1, with_same_plan: bool = False) -> tuple[Verification, ...]:
        """The results of the verify commands on the project as it stands."""
        return tuple(self.run(each, attempt=attempt, with_same_plan=with_same_plan) for each in self.terms.verify)

    def _versions(self, trial: Trial) -> dict[str, Version]:
        try:
            earlier = {path: edit.after for path, edit in self.trees.edits(self.tree_on_disk(), trial.tree).items()}
            versions = {**earlier, **trial.instead}
            require_kept(versions)
        except (RalphError, OSError) as error:
            raise NotCheckedError(explain(error).cause) from error
        return versions

    def _run_in(self, kind: WorkspaceKind, trial: Trial, forcing: Forcing | None) -> Verification:
        # A worktree has its links already.
        shared = () if self.verifier.workspace else self.terms.evidence.shared
        without, variables = forcing or Forcing((), {})
        try:
            versions = dict.fromkeys([*without, *self._misleading_bytecode], ABSENT) | self._versions(trial)
            with trial_place(self._origin, kind, self._home, self.trees, versions, shared) as place:
                there = self.verifier.within(place)._replace(env={**self.verifier.env, **variables})
                return there.run_once(trial.command, trial.command in self._reports, trial.selection)
        except (RalphError, OSError) as error:
            raise _NoWorkspaceError(f"no copy of the project could be made: {explain(error)}") from error

    def _uncached(self, kinds: Sequence[WorkspaceKind], trial: Trial, cached: Verification) -> Verification:
        def run(way: Forcing) -> Verification:
            return _in_first_possible(kinds, lambda kind: self._run_in(kind, trial, way))

        try:
            ways = forcings(self.root, filter(self.rules.is_work, self.trees.listing().files), self.trees.ignored())
        except RalphError as error:
            raise NotCheckedError(error.cause) from error
        result, self._forcing = uncached(cached, ways, run)
        return result

    def _in(self, kind: WorkspaceKind, trial: Trial) -> Verification:
        def run() -> Verification:
            result = self._run_in(kind, trial, self._forcing)
            return self._uncached([kind], trial, result) if result.may_be_cached else result

        # Today's tree gets another name with each mark and note, and is the same work all the same.
        tree = "" if trial.tree == self.tree else trial.tree
        instead = sorted((path, version if version.exists else ABSENT) for path, version in trial.instead.items())
        return self._once((kind, trial.command, tree, instead, sorted(trial.selection), trial.attempt), run)

    @functools.cached_property
    def _suits_an_overlay(self) -> bool:
        checks = [command for story in self.terms.evidence.stories.values() for command in story.verify]
        return self._source.suits_an_overlay([*self.terms.verify, *checks])

    def _kinds(self) -> list[WorkspaceKind]:
        if self.workspace is WorkspaceKind.COPY or not self._suits_an_overlay:
            return [WorkspaceKind.COPY]
        return [WorkspaceKind.OVERLAY, WorkspaceKind.COPY]

    def in_workspace(self, trial: Trial) -> Verification:
        """A trial's result. Raises NotCheckedError if no workspace can be made."""
        return _in_first_possible(self._kinds(), lambda kind: self._in(kind, trial))

    def control(self, trial: Trial, is_sound: Callable[[Verification], bool] = _has_passed) -> Verification:
        """The result of a trial that ought to pass. Later trials use the kind of workspace in which it did best.

        Raises NotCheckedError if no workspace can be made.
        """
        tried: dict[WorkspaceKind, Verification] = {}
        for kind in self._kinds():
            try:
                tried[kind] = self._in(kind, trial)
            except _NoWorkspaceError:
                if kind is WorkspaceKind.COPY and not tried:
                    raise
            if kind in tried and is_sound(tried[kind]):
                break
        self.workspace = max(tried, key=lambda kind: (is_sound(tried[kind]), len(passes(tried[kind].report or {}))))
        return tried[self.workspace]

    def require_control(self, trial: Trial, is_sound: Callable[[Verification], bool] = _has_passed) -> Verification:
        """The same, but it raises NotCheckedError too if the control is not sound."""
        result = self.control(trial, is_sound)
        if not is_sound(result):
            raise not_in_a_workspace(result)
        return result
