"""Having each story of a branch read once: on its own tree, or on the last if later work has rewritten it."""

import contextlib
from collections.abc import Mapping

from ralph_check.evidence.changes.rewrites import rewriting_between
from ralph_check.evidence.commands.past_trials import PastTrials
from ralph_check.evidence.commands.trials import NotCheckedError
from ralph_check.loop.judgement.reviewer_rounds import ReviewerRounds
from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.opinions import ReviewerLog
from ralph_check.plans.model import REQUEST
from ralph_check.review.branches.branch import Branch
from ralph_check.reviewer.reviewer_call import Reviewer

# A reviewer that is down would otherwise be waited for once for each story.
_MOST_FAILURES_IN_A_ROW = 3


class BranchReader:
    """`log` has the opinions that were given earlier, and grows with each call."""

    def __init__(self, branch: Branch, head: PastTrials, log: ReviewerLog) -> None:
        self._branch, self._head, self.log = branch, head, log
        self._failures: list[str] = []

    def _is_rewritten(self, found: StoryEvidence) -> bool:
        for before, after in found.changes:
            if rewriting_between(self._head, (before, after), (after, self._head.tree)).is_touched:
                return True
        return False

    def _on(self, tree: str, judged: Mapping[str, StoryEvidence]) -> tuple[Reviewer, ReviewerRounds]:
        trials = self._head.at(tree, sharing=self._head)
        reviewer = Reviewer(trials.root, trials, self.log, self._branch.history.base_tree)
        return reviewer, ReviewerRounds(reviewer, trials, self._branch.asked, judged)

    def _recalled(self, key: str, tree: str, judged: Mapping[str, StoryEvidence]) -> StoryEvidence | None:
        reviewer, rounds = self._on(tree, judged)
        with contextlib.suppress(NotCheckedError):
            if self.log.opinions.get(key) and reviewer.recall(rounds.subject(key, judged[key])):
                return rounds.read(key, judged[key])
        return None

    def _asked(self, key: str, tree: str, judged: Mapping[str, StoryEvidence]) -> StoryEvidence:
        story = self._branch.asked[key]
        if key == REQUEST.key and not story.description:
            return judged[key]._replace(not_read="no commit says what was asked for; say it with --request")
        if len(self._failures) >= _MOST_FAILURES_IN_A_ROW:
            return judged[key]._replace(not_read=self._failures[-1])
        reviewer, rounds = self._on(tree, judged)
        found, self.log = rounds.read(key, judged[key]), reviewer.log
        self._failures = [*self._failures, found.not_read] if found.not_read else []
        return found

    def read(self, key: str, judged: Mapping[str, StoryEvidence], may_call: bool) -> StoryEvidence:
        """A story's evidence with the reviewer's opinion, as far as there is one or may be asked for."""
        found, last = judged[key], self._head.tree
        if not may_call and not self.log.opinions.get(key):
            return found
        if of_the_last := self._recalled(key, last, judged):
            return of_the_last
        is_rewritten, of_its_own = self._is_rewritten(found), self._recalled(key, found.after, judged)
        if of_its_own and not is_rewritten:
            return of_its_own
        if may_call:
            return self._asked(key, last if is_rewritten else found.after, judged)
        return of_its_own.outdated() if of_its_own else found
