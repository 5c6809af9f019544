"""Which of people's acceptances still hold for a branch. One lapses when its story's change is rewritten."""

import contextlib
from collections.abc import Iterator, Sequence

from ralph_check.evidence.changes.patches import patch_id
from ralph_check.evidence.changes.rewrites import rewriting_between
from ralph_check.evidence.commands.remembered_results import digest
from ralph_check.evidence.commands.trials import Trials
from ralph_check.ledger.reviews import AcceptedChange
from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.findings import FromReviewer
from ralph_check.model.opinions import Opinion
from ralph_check.review.branches.branch import Branch
from ralph_check.review.earlier_runs import EarlierRuns
from ralph_check.system.errors import RalphError
from ralph_check.vocabulary import ReadBy


def change_id(branch: Branch, key: str, found: StoryEvidence) -> str:
    """A digest of a story's criteria and patches, which outlasts a rebase. Raises RalphError as `Trees` does."""
    trees, story = branch.trees, branch.asked[key]
    patches = [patch_id(trees, *pair, trees.work(*pair, branch.rules)) for pair in found.changes]
    return digest(story.title, story.own_description, [each.text for each in story.criteria], patches)


def with_acceptance(found: StoryEvidence, accepted: AcceptedChange) -> StoryEvidence:
    """A story's evidence once a person has had their say. An item that they were not shown stays."""
    items = [item for item in found.review if item not in accepted.findings]
    if not accepted.is_read:
        return found._replace(review=items)
    items = [item for item in items if not isinstance(item, FromReviewer)]
    return found._replace(review=items, not_read="", opinion=Opinion(ReadBy.PERSON, tree=accepted.tree))


class Acceptances:
    """Those that were given after a review, and those in the ledger."""

    def __init__(self, branch: Branch, head: Trials, recorded: Sequence[AcceptedChange], runs: EarlierRuns) -> None:
        self._branch, self._head, self._recorded, self._runs = branch, head, recorded, runs

    def _in_the_ledger(self, key: str) -> Iterator[AcceptedChange]:
        with contextlib.suppress(RalphError):
            if last_word := self._runs.last_word_on(key, self._branch.latest[key].title):
                found, findings = last_word
                is_read = found.read_by is ReadBy.PERSON
                if is_read or findings:
                    tree = found.opinion.tree if found.opinion and is_read else ""
                    yield AcceptedChange(key, change_id(self._branch, key, found), tree, findings, is_read)

    def _is_undone(self, found: StoryEvidence, since: str) -> bool:
        """A later story may touch its lines, as in a run. Work that is no story's may not."""
        head, branch = self._head, self._branch
        of_no_story = (branch.tree_after(branch.spans[-1]), head.tree)
        for own in found.changes:
            done = rewriting_between(head, own, (since, head.tree))
            if done.is_mostly_gone or (done.is_touched and rewriting_between(head, own, of_no_story).is_touched):
                return True
        return False

    def given(self, key: str) -> list[AcceptedChange]:
        """Those of a story, in whichever form it had."""
        return [*(each for each in self._recorded if each.key == key), *self._in_the_ledger(key)]

    def holds(self, accepted: AcceptedChange, found: StoryEvidence, change: str) -> bool:
        """Whether one of them holds for the story, whose change now has this digest."""
        return accepted.change == change and not (accepted.is_read and self._is_undone(found, accepted.tree))
