"""What the reviewer is asked about a story."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.changes.patches import learn_secrets
from ralph_check.evidence.commands.remembered_results import digest
from ralph_check.evidence.commands.trials import Trials
from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.findings import FromReviewer
from ralph_check.plans.model import Story
from ralph_check.prompts.reviewer_prompt import ReviewerQuestion
from ralph_check.reviewer.material import diff_for
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.test_runners.reports import passes

_MOST_NEIGHBOURS = 10


def _own_text(story: Story) -> str:
    return "\n".join(filter(None, [story.title, story.own_description]))


def _in_brief(story: Story) -> str:
    return one_line("; ".join([_own_text(story), *(each.text for each in story.criteria)]), 600)


def _what_tests_showed(trials: Trials, found: StoryEvidence) -> Iterator[str]:
    for result in trials.verify():
        how = "passes" if result.passed else f"{result.result}, for tests that failed before this story too"
        count = f" ({counted(len(passes(result.report)), 'test')} passed)" if result.report else ""
        yield f"{result.command}: {how}{count}"
    if not trials.terms.verify:
        yield "The project has no verify command, so its tests were not run."
    elif found.tests:
        yield f"These fail without the change, and pass with it: {some_of(list(found.tests), 20)}"
    else:
        yield "No test was seen to fail without the change."
    for item in [each for each in found.review if not isinstance(each, FromReviewer)][:10]:
        yield f"A person will be shown this already, so do not repeat it: {one_line(item.text, 300)}"


class Subject(NamedTuple):
    """A story in its words at launch, and the work that is to be read against them."""

    story: Story
    found: StoryEvidence
    change: Change
    files: Sequence[str]
    wholes: Sequence[Story] = ()
    """The stories that it is a part of."""
    neighbours: Sequence[Story] = ()
    is_read_again: bool = False

    @property
    def criteria(self) -> list[str]:
        """A story with no criteria has its own text as the only one."""
        return [each.text for each in self.story.criteria] or [_own_text(self.story)]

    @property
    def digest(self) -> str:
        """It is the same for as long as the story and the work are, whatever becomes of marks and notes."""
        work = sorted((path, *edit.after) for path, edit in self.change.edits.items())
        return digest(self.story.key, self.criteria, _own_text(self.story), self.story.sent_back_for, work)

    def question(self, trials: Trials) -> tuple[ReviewerQuestion, list[str]]:
        """The question, and the files whose change is too large for it. Raises RalphError as `Trees` does."""
        learn_secrets(trials.trees, self.change.before, self.change.after)
        story, diff = self.story, diff_for(trials.trees, self.change, self.files)
        lines = [_own_text(story), f"It stands under: {story.section}" if story.section else ""]
        if story.criteria and _own_text(story) != story.title:
            lines.append("If the change leaves out something that this text plainly asks for, give that as a finding.")
        lines += [
            f"It was sent back with this note. It excuses nothing, and is a finding unless it is heeded: {note}"
            for note in story.sent_back_for
        ]
        lines += [
            f"It is one part of this, whose other parts are not its business: {_in_brief(each)}" for each in self.wholes
        ]
        question = ReviewerQuestion(
            story="\n".join(filter(None, lines)),
            criteria=self.criteria,
            diff=diff.text,
            tests=list(_what_tests_showed(trials, self.found)),
            left_out=diff.left_out,
            neighbours=list(map(_in_brief, self.neighbours[-_MOST_NEIGHBOURS:])),
            is_read_again=self.is_read_again,
        )
        return question, diff.unseen
