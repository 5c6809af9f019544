"""`--ralph-review`: an item for each story of a branch, and for each verify command."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pytest

from ralph_check.pytest_plugin.mode import ItemResult, Mode, new_item
from ralph_check.reports.branches.branch_response import Outputs, branch_response
from ralph_check.reports.branches.branch_results import branch_results
from ralph_check.reports.response import Response
from ralph_check.review.review import review_branch
from ralph_check.summary.branch_summary import summarise_branch
from ralph_check.system.project import Project, find_root


class ReviewMode(Mode):
    """Which stories a branch has is known only once it is judged, so that is done when they are collected."""

    def find_project(self) -> Project:
        """A review goes by the base's settings, and the branch may have broken its own."""
        return Project.ignoring_bad_settings(find_root(Path.cwd()))

    def collect(self) -> Sequence[pytest.Item]:
        root, work = self.project.root, self.work()
        if self.option.collectonly:
            work = work._replace(reviewer="")
        self._summary = summarise_branch(root, review_branch(root, self.option.ralph_base, work))
        results = branch_results(self._summary, self.option.ralph_allow_unread)
        return [
            new_item(self.session, group, name, partial(ItemResult, outcome, message, properties=properties))
            for group, name, outcome, message, properties in results
        ]

    def begin(self, selected: Sequence[pytest.Item], whole: bool) -> None:
        """Everything has been run already."""

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        option = self.option
        outputs = Outputs(self.path("ralph_html"), self.path("ralph_markdown"))
        response = branch_response(self.project.root, self._summary, outputs, option.ralph_allow_unread, self.verbose)
        if response.exit_code or whole:
            return response
        return Response.could_not_run("review", "only some of the items were run; run them all for the answer")
