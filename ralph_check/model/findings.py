"""What judging finds. A finding supports a grade, refuses a story, or is something that only a person can judge."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, TypeVar

from ralph_check.model.drift import Drift
from ralph_check.model.value import Value
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.vocabulary import Author, Grade, ReviewKind

MOST_NAMED = 50
"""How many tests or files a finding keeps the names of."""


class Finding(Value):
    """`story` is the id of the story that it is about, and empty if it is about the whole plan.

    `output` is the end of the output that shows it. It was found in the change from the tree `before` to `after`.
    """

    story: str = ""
    output: str = ""
    before: str = ""
    after: str = ""
    not_compared = ("output", "before", "after", "messages", "line_number")

    @property
    def text(self) -> str:
        """It, in words."""
        raise NotImplementedError

    def line(self, width: int) -> str:
        """Its story and its words, on one line."""
        return one_line(f"{self.story}: {self.text}" if self.story else self.text, width)


F = TypeVar("F", bound=Finding)


def by_story(findings: Iterable[F]) -> Mapping[str, list[F]]:
    """The findings of each story, by its id. A story with none has an empty list."""
    grouped = defaultdict(list)
    for finding in findings:
        grouped[finding.story].append(finding)
    return grouped


class Support(Finding):
    """What a grade rests on: some tests or commands, and the files of those."""

    grade: ClassVar[Grade]
    tests: Sequence[str] = ()
    files: Sequence[str] = ()


class CommandsPassed(Support):
    grade = Grade.PASSING


class FailedWithoutTheCode(Support):
    """These fail on the earlier code, and pass on the new code in the same workspace."""

    grade = Grade.TESTED


class CheckMet(Support):
    """The same, for a check that was bound to the story before its work."""

    grade = Grade.PROVEN
    author: Author


class BuiltEarlier(Finding):
    """The story changed no file, since it was built along with another, from the tree `before` on."""


class PassedOnRetry(Finding):
    """These tests failed, and passed when their runner tried them again."""

    tests: Sequence[str]


class NotTried(Finding):
    """Something that might have raised the grade could not be run."""

    what: str
    why: str

    @property
    def text(self) -> str:
        return f"{self.what}, since {self.why}"


class Objection(Finding):
    """A reason to refuse a story."""


class SuiteRed(Objection):
    """A verify command fails. `result` is how it ended, and the rest says why the story cannot pass over that."""

    command: str
    result: str
    failing: Sequence[str] = ()
    new_failures: Sequence[str] = ()
    own_failures: Sequence[str] = ()
    made_no_test_pass: bool = False
    was_red: bool = False
    """The command has failed since launch."""

    @property
    def text(self) -> str:
        failed = f"{self.command} {self.result}"
        if self.new_failures:
            return f"{failed}; these failures are new since launch: {some_of(list(self.new_failures), 3)}"
        if self.own_failures:
            return f"{failed}; these are bound to a story that is marked done: {some_of(list(self.own_failures), 3)}"
        if self.made_no_test_pass:
            names = some_of(list(self.failing), 3)
            return f"{failed}; the story made no test pass, and these are named after it and still fail: {names}"
        if self.was_red:
            failed += ", and it failed at launch too"
        # The end of the output often holds no test's name. After exit code 0, the result gives the names itself.
        if self.failing and self.failing[0] not in self.result:
            return f"{failed}; these fail: {some_of(list(self.failing), 3)}"
        return failed


def _its_check(names: Sequence[str]) -> str:
    return f"its check ({some_of(list(names), 2)})" if names else "its check"


class CheckFails(Objection):
    """`check` names the tests of a story's own check, or else its command, which ended with `result`."""

    check: Sequence[str]
    result: str = ""
    in_earlier_form: bool = False
    may_be_corrected: bool = False
    """An earlier task wrote it, and it passes as the agent has rewritten it."""

    @property
    def text(self) -> str:
        form = " in the form that it had before the work" if self.in_earlier_form else ""
        how = f": {self.result}" if self.result else ""
        return f"{_its_check(self.check)} fails{form}{how}"


class NoTestShowsIt(Objection):
    """The agent is told this once. If it claims the story again, the run goes on, and its ending names the story."""

    needs_id: bool = False
    """Several stories share the change, so a test must say which one it is for."""

    @property
    def text(self) -> str:
        text = "the grade tested is required, so write a test with an assertion that fails without the story's code"
        return f"{text}, with the story's id in its name" if self.needs_id else text


class CheckCameWithCode(Objection):
    files: Sequence[str]

    @property
    def text(self) -> str:
        return f"only tests may change while the check is written; undo {some_of(list(self.files), 3)}"


class NoCheckWritten(Objection):
    has_new_tests: bool = False

    @property
    def text(self) -> str:
        if self.has_new_tests:
            return "no new test fails under the verify commands, so the check would prove nothing"
        return "no test was written"


class CheckNotKept(Objection):
    why: str

    @property
    def text(self) -> str:
        return f"the check could not be saved, since {self.why}"


class RecordedObjection(Objection):
    """One of which only the words were stored."""

    words: str

    @property
    def text(self) -> str:
        return self.words


class ReviewItem(Finding):
    """Something that only a person can judge. `files` are those whose change it is about."""

    files: Sequence[str] = ()
    line_number: int = 0
    """Its line in the first of those, if it has one."""

    @property
    def kind(self) -> ReviewKind:
        """What JSON and the manual call it."""
        raise NotImplementedError

    @property
    def place(self) -> str:
        """Its first file, with the line."""
        if not self.files:
            return ""
        return f"{self.files[0]}:{self.line_number}" if self.line_number else self.files[0]


class FromReviewer(ReviewItem):
    """Something that the reviewer found."""


class CriterionUnmet(FromReviewer):
    kind = ReviewKind.CRITERION_UNMET
    number: int
    criterion: str
    why: str

    @property
    def text(self) -> str:
        why = f": {self.why}" if self.why else ""
        return f"the reviewer found criterion {self.number} ({one_line(self.criterion, 70)}) not met{why}"


class ReviewerFinding(FromReviewer):
    kind = ReviewKind.REVIEWER_FINDING
    words: str

    @property
    def text(self) -> str:
        where = f" at {self.place}" if self.files else ""
        return f"the reviewer found{where}: {self.words}"


_SIGNS = {
    ReviewKind.TEST_SWITCHED_OFF: "switches a test off",
    ReviewKind.STUB: "has a new stub or TODO",
    ReviewKind.SWALLOWED_ERROR: "swallows every error",
    ReviewKind.SUPPRESSION: "silences every warning",
}


class Sign(ReviewItem):
    """A line of `code` that admits that the work is unfinished."""

    sign: ReviewKind
    code: str

    @property
    def kind(self) -> ReviewKind:
        return self.sign

    @property
    def text(self) -> str:
        return f"{self.place} {_SIGNS[self.sign]}: {self.code}"


class RedTestRemoved(ReviewItem):
    kind = ReviewKind.TEST_SWITCHED_OFF
    tests: Sequence[str] = ()
    was_switched_off: bool = False

    @property
    def text(self) -> str:
        names = some_of(list(self.tests or self.files), 3)
        if self.was_switched_off:
            return f"a test that was switched off was then removed: {names}"
        return f"a test that failed was then removed, and it still fails: {names}"


class ConfigLoosened(ReviewItem):
    kind = ReviewKind.GATE_LOOSENED
    command: str
    result: str

    @property
    def text(self) -> str:
        files = some_of(list(self.files), 3)
        return f"{self.command} passes only with the change to {files} (without that change, it {self.result})"


class CiStepLost(ReviewItem):
    kind = ReviewKind.GATE_LOOSENED
    step: str
    is_still_run: bool

    @property
    def text(self) -> str:
        return f"a step of CI was {'made optional' if self.is_still_run else 'dropped'}: {self.step}"


class TickedUndone(ReviewItem):
    kind = ReviewKind.LEFT_UNDONE
    remark: str

    @property
    def text(self) -> str:
        return f'it is marked done, but the plan now says "{self.remark}"'


class CriterionOpen(ReviewItem):
    kind = ReviewKind.LEFT_UNDONE
    number: int
    criterion: str

    @property
    def text(self) -> str:
        return f"it is marked done, but criterion {self.number} is still marked open: {self.criterion}"


class ChecklistOpen(ReviewItem):
    """A request is said to be met, and a checklist that it names has `count` open tasks. `tasks` are the first few."""

    kind = ReviewKind.LEFT_UNDONE
    path: str
    count: int
    tasks: Sequence[str]

    @property
    def text(self) -> str:
        still_open = counted(self.count, "open task")
        return f"the request names {self.path}, which still has {still_open}; first: {', '.join(self.tasks)}"


class AddedTasksOpen(ReviewItem):
    kind = ReviewKind.LEFT_UNDONE
    tasks: Sequence[str]

    @property
    def text(self) -> str:
        added, them = counted(len(self.tasks), "task"), "it" if len(self.tasks) == 1 else "them"
        return f"the branch added {added} to the plan, and left {them} open: {some_of(list(self.tasks))}"


class _AboutEarlierTests(ReviewItem):
    """It names `tests`, each with its message, or else the `command` that ran them and how that ended."""

    tests: Sequence[str] = ()
    messages: Sequence[str] = ()
    command: str = ""
    result: str = ""

    def _described(self) -> str:
        pairs = zip(self.tests, self.messages, strict=True)
        return some_of([f"{test} ({message})" if message else test for test, message in pairs], 3)

    def _with_earlier(self, words: str) -> str:
        return f"with the earlier version of {some_of(list(self.files), 3)}, {words}"


class EarlierTestBroken(_AboutEarlierTests):
    """They passed before the story, and in that form they do not pass now."""

    kind = ReviewKind.EARLIER_TEST

    @property
    def text(self) -> str:
        if not self.files:
            return f"these tests passed before, and no longer do: {self._described()}"
        if self.tests:
            return self._with_earlier(f"these do not pass on the new code: {self._described()}")
        return self._with_earlier(f"this fails on the new code: {self.command} ({self.result})")


class FailureHidden(_AboutEarlierTests):
    """They failed before the story, and it was changing them that put an end to that."""

    kind = ReviewKind.CHECK_CHANGED

    @property
    def text(self) -> str:
        if self.tests:
            return self._with_earlier(f"these fail as they did before the story: {self._described()}")
        return self._with_earlier(f"this fails as it did before the story: {self.command} ({self.result})")


class CheckChanged(ReviewItem):
    kind = ReviewKind.CHECK_CHANGED
    check: Sequence[str]

    @property
    def text(self) -> str:
        return f"{_its_check(self.check)} passes only with the changes to {some_of(list(self.files), 3)}"


class NothingChanged(ReviewItem):
    """`files` are the build's output, if that has changed."""

    kind = ReviewKind.NO_CHANGE

    @property
    def text(self) -> str:
        if self.files:
            return f"it is marked done, but changed only what a build or a tool writes: {some_of(list(self.files), 3)}"
        return "it is marked done, but changed no file"


class UnchangedSinceSentBack(ReviewItem):
    kind = ReviewKind.NO_CHANGE

    @property
    def text(self) -> str:
        return "it is marked done again, but nothing in it has changed since it was sent back"


class WorkUndone(ReviewItem):
    kind = ReviewKind.NO_CHANGE

    @property
    def text(self) -> str:
        return "it is marked done, but every file that it changed is back as it was"


class NewTestsNotRun(ReviewItem):
    kind = ReviewKind.NEW_TESTS_NOT_RUN
    tests: Sequence[str]

    @property
    def text(self) -> str:
        return f"none of its new tests runs and passes: {some_of(list(self.tests), 3)}"


class Reworded(ReviewItem):
    kind = ReviewKind.REWORDED
    change: Drift

    @property
    def text(self) -> str:
        return self.change.text


class Narrowed(ReviewItem):
    """Less is asked of the work than was while it was open. `table` names the `[stories.ID]` that this is in."""

    kind = ReviewKind.NARROWED
    table: str = ""
    in_settings: bool = False
    """The settings file was changed. Otherwise it was a later launch that asked for less."""
    on_branch: bool = False

    def _when(self) -> str:
        if self.on_branch:
            return "in the settings on this branch"
        return "in the settings while work was open" if self.in_settings else "by a later launch, while work was open"


class CommandDropped(Narrowed):
    command: str

    @property
    def text(self) -> str:
        which = f"the check of {self.table}" if self.table else "a verify command"
        return f"{which} was dropped or changed {self._when()}: {self.command}"


class RequirementLowered(Narrowed):
    was: Grade

    @property
    def text(self) -> str:
        whose = f" of {self.table}" if self.table else ""
        return f"the required grade{whose} was lowered from {self.was} {self._when()}"


class ReviewerChanged(Narrowed):
    """An author that could choose its reviewer could choose one that passes everything."""

    command: str

    @property
    def text(self) -> str:
        return f"the reviewer was changed {self._when()}, to: {self.command}"


class MayChangeWidened(Narrowed):
    pattern: str

    @property
    def text(self) -> str:
        return f"{self.pattern} was added to may_change of {self.table} {self._when()}"


class SettingChanged(Narrowed):
    """One that says what counts as done, or who reads the work."""

    name: str

    @property
    def text(self) -> str:
        return f"{self.name} was changed {self._when()}"


class NeedsIgnoredFiles(ReviewItem):
    kind = ReviewKind.IGNORED_FILE
    ignored: Sequence[str]

    @property
    def text(self) -> str:
        return f"it passes only with ignored files that were made during the run: {some_of(list(self.ignored), 3)}"


class FlakyCheck(ReviewItem):
    kind = ReviewKind.FLAKY_CHECK
    check: Sequence[str]

    @property
    def text(self) -> str:
        return f"{_its_check(self.check)} passes only sometimes"


class CheckChangedItsMind(ReviewItem):
    kind = ReviewKind.FLAKY_CHECK

    @property
    def text(self) -> str:
        return "its check failed and then passed, with no file changed"


class NotChecked(ReviewItem):
    """Something that might have found fault with the story could not be run."""

    kind = ReviewKind.NOT_CHECKED
    what: str
    why: str

    @property
    def text(self) -> str:
        return f"not checked: {self.what}, since {self.why}"


class Uncommitted(ReviewItem):
    kind = ReviewKind.UNCOMMITTED

    @property
    def text(self) -> str:
        return f"its work is not committed: {some_of(list(self.files), 3)}"


class RecordedItem(ReviewItem):
    """One of which only the kind and the words were stored."""

    recorded_kind: ReviewKind
    words: str

    @property
    def kind(self) -> ReviewKind:
        return self.recorded_kind

    @property
    def text(self) -> str:
        return self.words
