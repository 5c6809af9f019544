"""What a run has learnt about its stories, as values. `evidence_codec` alone knows how they are stored."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ralph_check.system.settings import StorySettings
from ralph_check.vocabulary import Author, Grade, ReportedAs, ReviewKind, WorkspaceKind


class EvidenceTerms(NamedTuple):
    """What was fixed at launch about how stories are judged."""

    require: Grade | None = None
    junit: Sequence[str] = ()
    stories: Mapping[str, StorySettings] = {}
    """By the name that the settings give each story."""
    trusts_plan: bool = False
    plan_commands: Mapping[str, Sequence[str]] = {}
    """The trusted commands of each story, by `Story.key`."""
    shared: Sequence[str] = ()
    """The files and folders that a copy of the project gets as links."""
    unknown: Mapping[str, object] = {}


class ReportedTest(NamedTuple):
    """One entry of a test report. `file` is relative to the project root, and empty if the report does not say."""

    id: str
    outcome: ReportedAs
    file: str = ""
    markers: Sequence[tuple[str, str]] = ()
    """The story and the criterion of each `ralph_story` marker on it."""
    names: Sequence[str] = ()
    """For a file that could not be loaded, the names of the tests that are written in it."""
    message: str = ""


Report = Mapping[str, ReportedTest]
"""The tests of one run of a command, by their ids."""


class SuiteState(NamedTuple):
    """How the verify commands did when the last story was accepted, or else at launch."""

    passed: Mapping[str, bool] = {}
    reports: Mapping[str, Report] = {}
    """Of each command that gave one."""
    red_since_launch: Sequence[str] = ()
    """The tests that a story may leave failing."""
    ignored: Sequence[str] = ()
    """The ignored files that were there."""

    def tests(self) -> Report:
        """The reports as one."""
        return {test.id: test for report in self.reports.values() for test in report.values()}


class ReviewItem(NamedTuple):
    """Something that only a person can judge. `story` is a story's id, and `output` the failure behind it."""

    kind: ReviewKind
    story: str
    text: str
    output: str = ""
    before: str = ""
    after: str = ""
    files: Sequence[str] = ()
    """The files whose change, from the tree `before` to the tree `after`, it is about."""
    unknown: Mapping[str, object] = {}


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
    unknown: Mapping[str, object] = {}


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
    not_checked: str = ""
    """What could not be tried that might have raised its grade, and why."""
    review: Sequence[ReviewItem] = ()
    before: str = ""
    after: str = ""
    checked_at: str = ""
    """The tree on which its bound checks last passed."""
    accepted_in: int | None = None
    """The number of the iteration that accepted it."""
    unknown: Mapping[str, object] = {}


class Evidence(NamedTuple):
    """What people are shown: each done story with the grade that it stands at, and the review items, worst first."""

    stories: Sequence[StoryEvidence] = ()
    review: Sequence[ReviewItem] = ()
    unknown: Mapping[str, object] = {}

    @property
    def grade(self) -> Grade | None:
        """That of the lowest story; None while no story is done."""
        return min((story.grade for story in self.stories), key=lambda grade: grade.rank, default=None)


class Refusal(NamedTuple):
    """Why marked stories were not accepted, and the fingerprint of the tree on which that was found."""

    stories: Sequence[str]
    reasons: Sequence[str]
    output: str = ""
    is_for_red_suite: bool = False
    among: Sequence[str] = ()
    """All the stories that were waiting to be accepted."""
    fingerprint: str = ""
    unknown: Mapping[str, object] = {}


class Control(NamedTuple):
    """The kind of workspace in which the verify commands were seen to work on unchanged code."""

    kind: WorkspaceKind
    failing: Sequence[str] = ()
    """The tests that did not pass there, though they do in the project."""
    unknown: Mapping[str, object] = {}


class UsersWork(NamedTuple):
    """What was uncommitted at a launch, as the difference between two trees."""

    without: str
    tree: str
    unknown: Mapping[str, object] = {}


class EvidenceLog(NamedTuple):
    """All that a run remembers between judgements. Stories go by `Story.key`."""

    tree: str = ""
    """The project as it stood when the last story was accepted; empty if it could not be kept."""
    launch_tree: str = ""
    suite: str = ""
    """The name under which that moment's `SuiteState` is saved."""
    is_green: bool = False
    """There are verify commands, and they all passed at that moment."""
    outputs: Sequence[str] = ()
    """The files that the verify commands themselves write, which are nobody's work."""
    control: Control | None = None
    users_work: Sequence[UsersWork] = ()
    """One for each launch at which the agent was let into a checkout with uncommitted work."""
    discarded: Sequence[str] = ()
    """The files from which that work was gone when the run ended."""
    checks: Mapping[str, Sequence[BoundCheck]] = {}
    checks_begun_on: Mapping[str, str] = {}
    """Under --tests-first, the tree on which the agent began to write each story's check."""
    stories: Mapping[str, StoryEvidence] = {}
    """In the order in which they were accepted."""
    failed_checks: Mapping[str, str] = {}
    """For a story whose check has failed, the tree on which it last did."""
    told: Sequence[str] = ()
    """The review items that the agent has been told of, by story and kind, so that its next claim stands."""
    has_unread_news: bool = False
    """It was told at the end of an iteration, and has had no chance to act yet."""
    is_told_of_rewording: bool = False
    refusal: Refusal | None = None
    shown: Evidence = Evidence()
    unknown: Mapping[str, object] = {}

    def failing_checks(self, key: str) -> list[BoundCheck]:
        """A story's checks that failed before its work, which alone can prove it."""
        return [check for check in self.checks.get(key, ()) if check.failed_then]
