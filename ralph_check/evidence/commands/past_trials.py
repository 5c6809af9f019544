"""Trials of a project as it stood at some saved tree. Every command runs in a workspace, so no file is changed."""

import copy
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ralph_check.evidence.commands.remembered_results import KnownResults
from ralph_check.evidence.commands.trials import Trial, Trials
from ralph_check.evidence.commands.verify import NO_REPORT, Verifier
from ralph_check.model.results import Report, Verification
from ralph_check.model.terms import Standards
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import Trees


class PastTrials(Trials):
    """It begins at the checkout's own tree, and `at` gives the same for another."""

    def __init__(
        self, verifier: Verifier, terms: Standards, trees: Trees, rules: FileRules, home: Path, tree: str
    ) -> None:
        super().__init__(verifier, terms, trees, rules, home)
        self.tree = self._on_disk = tree
        self._in_place: dict[str, Verification] = {}
        """The results of whole commands that hold in any kind of workspace."""

    def tree_on_disk(self) -> str:
        return self._on_disk

    def save_tree(self) -> str:
        return self.tree

    def at(self, tree: str, sharing: "PastTrials | None" = None) -> "PastTrials":
        """The trials of a tree. They take the results of `sharing` for their own."""
        other = copy.copy(self)
        other.tree, other.latest = tree, {}
        other.known = sharing.known if sharing else KnownResults(self.trees, self.rules, other.save_tree, None)
        other._in_place = sharing._in_place if sharing else {}
        return other

    def expect_reports(self, reports: Mapping[str, Report]) -> None:
        """From here on, the commands that gave these are not green without a report."""
        self._reports = reports

    def ignored_files(self) -> list[str]:
        """None counts as new, since nobody saw when they were made."""
        return []

    def take_as_known(self, results: Sequence[Verification]) -> None:
        self._in_place |= {result.command: result for result in results}

    def choose_workspace(self) -> None:
        """Run the verify commands, in whichever kind of workspace they do best."""
        for command in self.terms.verify:
            asked = self.control(Trial(command, self.tree))
            self.take_as_known([self._note(self._unless_asking_broke_it(asked))])

    def _unless_asking_broke_it(self, asked: Verification) -> Verification:
        if not asked.may_be_our_doing:
            return asked
        by_hand, again = copy.copy(self), Trial(asked.command, self.tree, attempt=2)
        by_hand.verifier = self.verifier._replace(unasked=[asked.command])
        result = by_hand.in_workspace(again._replace(attempt=3))
        return result if result.passed and self.in_workspace(again).exit_code else asked

    def run(
        self,
        command: str,
        had_report: bool = False,
        selection: Collection[str] = (),
        attempt: int = 1,
        with_same_plan: bool = False,
    ) -> Verification:
        """Raises NotCheckedError if no workspace can be made."""
        result = self._in_place.get(command) if attempt == 1 and not selection else None
        result = result or self.in_workspace(Trial(command, self.tree, {}, selection, attempt))
        if result.passed and result.report is None and (had_report or command in self._reports):
            result = result._replace(passed=False, result=f"exited 0, but {NO_REPORT}")
        self.latest[command] = result
        return result
