"""What is known of a plan's stories. Each run takes it over from the one before."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ralph_check.model.conclusion import Conclusion
from ralph_check.model.drift import Drift
from ralph_check.model.findings import (
    CheckFails,
    ChecklistOpen,
    EarlierTestBroken,
    Finding,
    FromReviewer,
    NoTestShowsIt,
    NotTried,
    ReviewItem,
    SuiteRed,
)
from ralph_check.model.opinions import Opinion, ReviewerLog
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.vocabulary import Author, Ending, Grade, ReadBy, WorkspaceKind

_AUTHORS = {
    Author.SETTINGS: "a person, in the settings",
    Author.PLAN: "the plan's author",
    Author.PROJECT: "whoever wrote the tests that were there at launch",
    Author.AGENT: "the agent, before the story was built",
}
_MEND = "fix what follows, and mark the story done again"
_IF_MEANT = (
    "fix what follows; or, if the story is meant to change this, mark it done again, and a person will review it"
)
_IF_WRONG = (
    "fix what follows; or, if the reviewer is wrong, mark the story done again unchanged, and a person will decide"
)
ON_PURPOSE = "Changed on purpose:"
"""How an agent begins the line of its reply in which it says that it meant to change a test."""
_IF_CHECK_IS_WRONG = (
    "make the check pass as it was; or, if it was wrong, mark the story done again, "
    f'and begin a line of your reply with "{ON_PURPOSE}"'
)
_IF_NOT_ASKED = (
    "do the open tasks that the request asks for, and mark them; leave the others open, and say again that you are done"
)
_IF_UNTESTABLE = "add a test; or, if no test can show the work, mark the story done again, and a person will decide"


class BoundCheck(NamedTuple):
    """A check that was bound to a story before its work, and how it did then."""

    command: str
    author: Author
    tree: str = ""
    """The project as it stood then, which fixes the check's form."""
    failed_then: bool = False
    had_report: bool = False
    in_suite: bool = False
    """The command is a verify command, and the check is some of its tests."""
    tests: Sequence[str] = ()
    """Those tests, as far as they failed then."""
    files: Sequence[str] = ()
    """The files that the check consists of."""
    is_from_test_task: bool = False
    """A task of the plan wrote it. An earlier story that makes it pass takes it over."""

    @property
    def names(self) -> Sequence[str]:
        """What people know it by."""
        return self.tests or [self.command]


class StoryEvidence(NamedTuple):
    """What was found when a story was judged. `grade` is what it has earned, before a review item holds it back."""

    id: str
    grade: Grade
    title: str = ""
    tests: Sequence[str] = ()
    """The tests or commands that its grade rests on."""
    files: Sequence[str] = ()
    """The files of those."""
    authors: Sequence[Author] = ()
    criteria_without_test: Sequence[int] = ()
    """By their numbers. It is empty unless some test is bound to a criterion."""
    not_tried: NotTried | None = None
    review: Sequence[ReviewItem] = ()
    before: str = ""
    after: str = ""
    checked_at: str = ""
    """The tree on which its bound checks last passed."""
    accepted_in: int | None = None
    """The number of the iteration that accepted it, or 0 if an earlier run did."""
    was_built: bool = False
    """An agent of this run or an earlier one built it. Other stories were done before any run began."""
    is_refused: bool = False
    """It is marked done, and the run has not accepted it."""
    has_nothing_to_test: bool = False
    """It only wrote a check, is a checkpoint that changed no code, or is no more than parts that need no test."""
    opinion: Opinion | None = None
    not_read: str = ""
    """Why the reviewer gave no reading, if it was asked for one."""
    tests_by_criterion: Mapping[str, Sequence[str]] = {}
    """The passing tests that are bound to each criterion, by its number."""
    earlier_changes: Sequence[tuple[str, str]] = ()
    """If it was built more than once, the trees before and after each earlier time."""
    flaky: Sequence[str] = ()
    """The tests that passed only on a retry when it was judged."""
    is_open: bool = False
    """It is a branch's story, and is not marked done there."""

    @property
    def changes(self) -> list[tuple[str, str]]:
        """The trees before and after each time that it was built, as far as they are known."""
        return [
            (before, after) for before, after in (*self.earlier_changes, (self.before, self.after)) if before and after
        ]

    def outdated(self) -> "StoryEvidence":
        """The same, once what was read of it has been rewritten."""
        return self._replace(opinion=self.opinion and self.opinion._replace(is_outdated=True))

    @property
    def is_of_this_run(self) -> bool:
        """Whether this run built it, and has the trees to show that."""
        return self.accepted_in != 0 and bool(self.before and self.after)

    @property
    def read_by(self) -> ReadBy | None:
        """Who has read it as it is now."""
        return self.opinion.by if self.opinion and not self.opinion.is_outdated else None

    @property
    def needs_test(self) -> bool:
        """Whether nobody has found that it can do without one."""
        if self.has_nothing_to_test:
            return False
        return self.opinion is None or self.read_by is None or self.opinion.needs_test or bool(self.opinion.unmet)

    def is_broken_by(self, item: EarlierTestBroken) -> bool:
        """Whether an item names the tests that its grade rests on, or with no report their files."""
        named, own = (item.tests, self.tests) if item.tests else (item.files, self.files)
        return not set(named).isdisjoint(own)

    def facts(self, most_tests: int = 10) -> dict[str, str]:
        """What is known of it, by name, without what does not apply."""
        facts = {
            "grade": self.grade,
            "tests": some_of(list(self.tests), most_tests),
            "check written by": " and ".join(_AUTHORS[author] for author in self.authors),
            "criteria with no test": ", ".join(map(str, self.criteria_without_test)),
            "flaky": some_of(list(self.flaky), most_tests),
            "not checked": self.not_tried.text if self.not_tried else "",
        }
        return {name: text for name, text in facts.items() if text}


class Evidence(NamedTuple):
    """What people are shown: each done story with the grade that it stands at, and the review items, worst first."""

    stories: Sequence[StoryEvidence] = ()
    review: Sequence[ReviewItem] = ()
    earlier: Sequence[StoryEvidence] = ()
    """The stories that agents have built and that are outside the scope, or have left the plan."""
    is_red: bool = False
    """A verify command failed when they were last run."""

    @property
    def grade(self) -> Grade | None:
        """That of the lowest story; None while no story is done."""
        return min((story.grade for story in self.stories), key=lambda grade: grade.rank, default=None)

    def note(self, conclusion: Conclusion | None, width: int = 260) -> str:
        """The grade and the worst review item, for a last line; empty while no story is done."""
        if self.grade is None:
            return ""
        is_all_done = conclusion is not None and conclusion.ending in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE)
        parts = [f"{'grade' if is_all_done else 'grade so far'}: {self.grade}"]
        if self.review:
            first = "" if len(self.review) == 1 else ", first"
            parts.append(f"{counted(len(self.review), 'review item')}{first}: {self.review[0].line(width)}")
        elif unchecked := [story.id for story in self.stories if story.not_tried]:
            parts.append(f"partly not checked: {one_line(some_of(unchecked, 3), width)}")
        return "; ".join(parts)

    def story_lines(self, refs: Mapping[str, str]) -> list[str]:
        """A line for each done story, the lowest grade first. `refs` has what people call each, by its id."""
        lines = []
        for story in sorted(self.stories, key=lambda story: story.grade.rank):
            facts = [f"{name}: {text}" for name, text in story.facts(2).items() if name != "grade"]
            lines.append("; ".join([f"{refs.get(story.id, story.id)} is {story.grade}", *facts]))
        return lines


class Refusal(NamedTuple):
    """Why marked stories were sent back: for objections, or for review items that the agent may still mend."""

    stories: Sequence[str]
    findings: Sequence[Finding]
    among: Sequence[str] = ()
    """All the stories that were waiting to be accepted."""
    fingerprint: str = ""
    """That of the project when this was found."""

    @property
    def is_for_red_suite(self) -> bool:
        """Whether a verify command failed, which any later command sees for itself."""
        return isinstance(self.findings[0], SuiteRed)

    @property
    def is_only_a_warning(self) -> bool:
        """Whether the same claim will be accepted next time, and these findings be left to a person."""
        return isinstance(self.findings[0], ReviewItem | NoTestShowsIt)

    @property
    def is_reviewers(self) -> bool:
        """Whether the reviewer has a part in it."""
        return any(isinstance(each, FromReviewer) for each in self.findings)

    @property
    def output(self) -> str:
        """The end of the output that shows it."""
        return self.findings[0].output

    @property
    def lines(self) -> list[str]:
        """The reasons, in words."""
        return [each.text for each in dict.fromkeys(each.replace(story="") for each in self.findings)]

    @property
    def instruction(self) -> str:
        """What the agent is to do about them. It goes first, since the reasons may be cut short."""
        if isinstance(first := self.findings[0], CheckFails) and first.may_be_corrected:
            return _IF_CHECK_IS_WRONG
        if not self.is_only_a_warning:
            return _MEND
        if self.is_reviewers:
            return _IF_WRONG
        if isinstance(first, ChecklistOpen):
            return _IF_NOT_ASKED
        return _IF_UNTESTABLE if isinstance(self.findings[0], NoTestShowsIt) else _IF_MEANT


class Acceptance(NamedTuple):
    """What a person accepted, and when."""

    at: float
    findings: Sequence[Finding] = ()
    changes: Sequence[Drift] = ()
    stories: Sequence[str] = ()
    """The names of the stories that they have read."""
    tree: str = ""
    """The project as it stood when they had."""

    @property
    def lines(self) -> list[str]:
        """Each thing that was accepted, in words."""
        return [*self.stories, *(each.line(400) for each in self.findings), *(each.text for each in self.changes)]


class UsersWork(NamedTuple):
    """What was uncommitted at a launch, as the difference between two trees."""

    without: str
    tree: str


def discarded_note(run_id: str, files: Sequence[str]) -> str:
    """That some of the user's own work is gone, and how to get it back; empty if none is."""
    if not files:
        return ""
    names = some_of([one_line(file, 60) for file in files])
    return f"uncommitted work of yours is gone from {names}; ralph-check restore {run_id} brings it back"


class EvidenceLog(NamedTuple):
    """All that is remembered between judgements. Stories go by `Story.key`."""

    tree: str = ""
    """What the next story is judged against: the project when the last was accepted, with the owner's changes since."""
    suite: str = ""
    """The name under which that tree's `SuiteState` is saved."""
    is_green: bool = False
    """There are verify commands, and they all passed on that tree."""
    old_failures: Sequence[str] = ()
    """The first few tests that failed on that tree, for the agent to be told of."""
    needs_baseline: bool = False
    """The commands have yet to be run on that tree."""
    left_at: str | None = None
    """The project as an agent last left it, so that what differs is the owner's. None while one may be at work."""
    checks: Mapping[str, Sequence[BoundCheck]] = {}
    checks_begun_on: Mapping[str, str] = {}
    """Under --tests-first, the tree on which the agent began to write each story's check."""
    stories: Mapping[str, StoryEvidence] = {}
    """In the order in which they were accepted."""
    former: Sequence[StoryEvidence] = ()
    """Stories that have since been opened again or left the plan, and that no person has accepted."""
    claims: Mapping[str, Sequence[Finding]] = {}
    """The stories that an agent has claimed and that are not accepted, each with all that it was sent back for."""
    altered: Sequence[str] = ()
    """The stories and requirements that were removed or reworded while an agent was at work."""
    accepted: Sequence[Acceptance] = ()

    launch_tree: str = ""
    """This field and those below it are one run's own."""
    outputs: Sequence[str] = ()
    """The files that the verify commands themselves write, which are nobody's work."""
    workspace: WorkspaceKind | None = None
    """The kind in which the commands were last seen to work."""
    users_work: Sequence[UsersWork] = ()
    """One for each launch at which the agent was let into a checkout with uncommitted work."""
    ignored_files: str = ""
    """The name under which copies of the user's ignored files are kept; empty if none are."""
    discarded: Sequence[str] = ()
    """The files from which the user's work was gone when the run ended."""
    owners_tests: Sequence[str] = ()
    """The tests that were changed while no agent was at work, and are held against no story."""
    has_unread_news: bool = False
    """The agent was sent back at the end of an iteration, and has had no chance to act yet."""
    is_told_of_rewording: bool = False
    old_failures_told: Sequence[str] = ()
    """The tests, red since launch, that the agent was last asked to mend for the finish."""
    reviewer: ReviewerLog = ReviewerLog()
    refusal: Refusal | None = None
    shown: Evidence = Evidence()

    @property
    def old_failures_note(self) -> str:
        """What keeps an agent from spending its story on those; empty if there are none."""
        if not self.old_failures:
            return ""
        names = some_of([one_line(each, 100) for each in self.old_failures], 3)
        return f"these failed before this story, and hold up only the finish unless it is about them: {names}"

    def failing_checks(self, key: str) -> list[BoundCheck]:
        """A story's checks that failed before its work, which alone can prove it."""
        return [check for check in self.checks.get(key, ()) if check.failed_then]
