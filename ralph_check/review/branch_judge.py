"""Judging a branch's stories one after another, as a run would have, each on the tree that its commits leave."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ralph_check.evidence.commands.baseline import bind_checks
from ralph_check.evidence.commands.past_trials import PastTrials
from ralph_check.ledger.reviews import Stretch
from ralph_check.loop.judgement.claims import ClaimContext, Settlement
from ralph_check.loop.judgement.feedback import NOBODY_TO_TELL
from ralph_check.model.evidence import EvidenceLog, StoryEvidence
from ralph_check.model.findings import Finding, SuiteRed, by_story
from ralph_check.model.results import SuiteState
from ralph_check.model.terms import Standards
from ralph_check.plans.model import COMPLETE, PENDING
from ralph_check.review.branches.branch import Branch
from ralph_check.review.branches.spans import StorySpan
from ralph_check.review.reuse import Reused
from ralph_check.system.activity import doing
from ralph_check.system.text import some_of


class Judged(NamedTuple):
    """What the tests and the changes show. Stories go by `Story.key`."""

    stories: Mapping[str, StoryEvidence]
    refused: Mapping[str, Sequence[Finding]]
    """The stories that no tree passes with, each with what stands against it on the last."""
    stretch: Stretch | None
    """As much as a later review may reuse."""


class BranchJudge:
    """`head` has the trials of the checkout's own tree."""

    def __init__(self, branch: Branch, head: PastTrials) -> None:
        self._branch, self._head = branch, head
        self._log = EvidenceLog(tree=branch.history.base_tree, launch_tree=branch.history.base_tree)
        self._recent: list[PastTrials] = []
        self._waiting: list[StorySpan] = []
        """The spans since the last tree on which a claim held."""
        self._refused: dict[str, Sequence[Finding]] = {}
        self._is_bound, self._accepted = False, 0
        self.is_red_at_base = False

    def _trials(self, tree: str) -> PastTrials:
        """Results are kept only for the last few trees, since each may list 20,000 tests."""
        known = (each for each in (self._head, *self._recent) if self._branch.has_same_work(each.tree, tree))
        sharing = next(known, None)
        trials = self._head.at(tree, sharing)
        self._recent = [each for each in (sharing or trials, *self._recent) if each is not self._head]
        self._recent = list(dict.fromkeys(self._recent))[:3]
        return trials

    def _suite(self, tree: str) -> SuiteState:
        trials = self._trials(tree)
        return trials.suite_state(trials.verify())

    def _context(self, log: EvidenceLog, suite: Callable[[], SuiteState]) -> ClaimContext:
        """Only the stories that have been accepted so far count as done, as in a run."""
        branch = self._branch
        done = {*log.stories, *(branch.plan.done_at_base if branch.plan else ())}
        among = [each._replace(status=COMPLETE if key in done else PENDING) for key, each in branch.latest.items()]
        return ClaimContext(among, branch.asked, suite)

    def _settlement(self, log: EvidenceLog, tree: str) -> Settlement:
        suite, trials = self._suite(log.tree), self._trials(tree)
        trials.expect_reports(suite.reports)
        self._head.expect_reports(suite.reports if trials.known is self._head.known else {})
        return Settlement(log, self._context(log, lambda: suite), trials, NOBODY_TO_TELL)

    def _bind_checks(self) -> None:
        """As at a launch, on the first tree that is judged from."""
        branch, log = self._branch, self._log
        trials = self._trials(log.tree)
        stories = [branch.asked[key] for key in branch.claimed if key not in log.stories]
        bound = bind_checks(trials, stories, list(branch.asked.values()), trials.verify())
        checks = {key: [check._replace(tree=log.tree) for check in each] for key, each in bound.items()}
        self._log, self._is_bound = log._replace(checks=checks), True
        self.is_red_at_base = not log.stories and not all(each.passed for each in trials.verify())

    @staticmethod
    def _opened_again(log: EvidenceLog, keys: Sequence[str]) -> EvidenceLog:
        stories = {key: each for key, each in log.stories.items() if key not in keys}
        return log._replace(stories=stories, former=[log.stories[key] for key in keys if key in log.stories])

    def _numbered(self, log: EvidenceLog, keys: Sequence[str]) -> EvidenceLog:
        self._accepted += 1
        numbered = {key: log.stories[key]._replace(accepted_in=self._accepted) for key in keys}
        return log._replace(stories={**log.stories, **numbered})

    def _claim(self, keys: Sequence[str], tree: str) -> Sequence[Finding]:
        """Accept some stories on a tree, or else return what stands against them."""
        stories = self._branch.stories(keys)
        with doing(f"judging {some_of([each.label for each in stories], 2)}"):
            if not self._is_bound:
                self._bind_checks()
            log = self._settlement(self._opened_again(self._log, keys), tree).of_claim(stories)
        if log.refusal:
            self._log = self._log._replace(claims=log.claims)
            return log.refusal.findings
        self._log = self._numbered(log, keys)
        return ()

    def _settle(self, tree: str) -> Sequence[Finding]:
        """Claim the spans that wait, as one change. A story with no work must not pass for having had a part in it."""
        with_work = dict.fromkeys(key for span in self._waiting if span.has_work for key in span.stories)
        idle = dict.fromkeys(key for span in self._waiting for key in span.stories if key not in with_work)
        if keys := [key for key in with_work if key not in self._refused]:
            if objections := self._claim(keys, tree):
                return objections
            self._waiting = [span for span in self._waiting if not span.has_work]
        keys = [key for key in idle if key not in self._refused]
        if keys and (objections := self._claim(keys, self._log.tree)):
            return objections
        self._waiting = []
        return ()

    def _refuse(self, objections: Sequence[Finding]) -> None:
        found = by_story(objections)
        self._refused |= {key: found[each.id] for key, each in self._branch.latest.items() if found[each.id]}

    def _adopt(self, stretch: Stretch) -> None:
        log, trials = self._log, self._head.at(stretch.end)
        stories = Settlement(log, self._context(log, SuiteState), trials, NOBODY_TO_TELL).earlier_stories()
        for key, found in stretch.stories.items():
            story, earlier = self._branch.latest[key], stories.pop(key, None)
            items = [*found.review, *(earlier.review if earlier and not found.earlier_changes else ())]
            stories[key] = found._replace(
                id=story.id,
                review=[item.replace(story=story.id) for item in items],
                earlier_changes=earlier.changes if earlier else found.earlier_changes,
                accepted_in=self._accepted + (found.accepted_in or 0),
                opinion=None,
                not_read="",
            )
        self._accepted = max(each.accepted_in or 0 for each in stories.values())
        self._log = log._replace(tree=stretch.end, stories=stories)

    def _without_commands(self, spans: Sequence[StorySpan]) -> dict[str, StoryEvidence]:
        """What the changes of refused stories show by themselves."""
        branch, log = self._branch, self._log._replace(checks={}, claims={})
        for span in spans:
            if keys := [key for key in span.stories if key in self._refused]:
                trials = self._head.at(branch.tree_after(span))
                trials.terms = Standards()
                log = self._opened_again(log, keys)._replace(tree=branch.tree_before(span))
                settlement = Settlement(log, self._context(log, SuiteState), trials, NOBODY_TO_TELL)
                log = settlement.of_claim(branch.stories(keys))
        return {key: log.stories[key] for key in self._refused}

    def _finish(self, is_checked: bool) -> None:
        """What came after the last story, and each story's own check once more."""
        head = self._head.tree
        if is_checked:
            stories = {key: each._replace(checked_at=head) for key, each in self._log.stories.items()}
            self._log = self._log._replace(stories=stories)
        while keys := [key for key in self._log.stories if key not in self._refused]:
            log = self._settlement(self._log, head).of_finish(self._branch.stories(keys))
            if not log.refusal:
                self._log = log
                return
            self._refuse(log.refusal.findings)

    def judge(self, reuse: Mapping[int, Reused], is_checked: bool = False) -> Judged:
        """With `is_checked`, a run has seen every command pass on the last tree. Raises NotCheckedError."""
        branch, number = self._branch, 0
        while number < len(branch.spans):
            if number in reuse and not self._waiting:
                for each in reuse[number].stretches:
                    self._adopt(each)
                number = reuse[number].until
                continue
            # A commit on which the suite fails may be mended by the next.
            self._waiting.append(branch.spans[number])
            self._settle(branch.tree_after(branch.spans[number]))
            number += 1
        log, unsettled = self._log, list(self._waiting)
        stretch = Stretch(branch.history.base_tree, log.tree, log.stories) if log.stories else None
        while self._waiting and (objections := self._settle(self._head.tree)):
            self._refuse(objections)
        refused = self._without_commands(unsettled)
        # The rest of the branch is that of the stories which leave the suite red, and no accepted one answers for it.
        is_left_red = self._refused and all(isinstance(each[0], SuiteRed) for each in self._refused.values())
        if not is_left_red:
            self._finish(is_checked)
        return Judged({**self._log.stories, **refused}, self._refused, stretch)
