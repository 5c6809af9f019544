"""What `arm` tells a person, and what it asks. Each question is a flag, or else a prompt on a terminal."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from ralph_check.ledger.records import Consents
from ralph_check.preflight.notes import Note, first_failure
from ralph_check.probe.probe_report import ProbeReport
from ralph_check.probe.verdict import ReadinessConclusion, not_ready


class Dialogue(Protocol):
    """How `arm` talks to a person."""

    def note(self, note: Note) -> None:
        """Tell what a check found."""

    def show(self, title: str, text: str) -> None:
        """Show a file's text."""

    def probed(self, report: ProbeReport) -> None:
        """Show a probe that did not pass."""

    def choose(self, question: str, choices: tuple[str, ...]) -> str | None:
        """One of `choices`, of which the first is the default; None if there is no terminal to ask on."""

    def edit(self, text: str) -> str | None:
        """The text as the person has edited it; None if they did not save it."""


class RefusedError(Exception):
    """Pre-flight says no."""

    def __init__(self, conclusion: ReadinessConclusion) -> None:
        self.conclusion = conclusion


class PreflightNotes:
    """What pre-flight has found so far in one call of `arm`, told to the person as it comes."""

    def __init__(self, dialogue: Dialogue) -> None:
        self.dialogue = dialogue
        self.notes: list[Note] = []

    def tell(self, notes: Iterable[Note], may_refuse: bool = False) -> None:
        """Keep notes, and show them. With `may_refuse`, a failure among them raises RefusedError."""
        told = list(notes)
        self.notes += told
        for note in told:
            self.dialogue.note(note)
        if may_refuse and (failure := first_failure(told)):
            raise RefusedError(not_ready(failure.text))


class Question(NamedTuple):
    """One thing that `arm` asks."""

    text: str
    flags: dict[str, str]
    """Each answer and the flag that gives it. The first is the safe answer."""
    unasked: str = ""
    """The answer where there is no terminal and no flag. Without one, `arm` does not go on there."""


PLAN_GATES = Question("Clear these plan gates?", {"yes": "--clear-plan-gates", "no": "--keep-plan-gates"})
CLIENT_SETTINGS = Question(
    "Set these in the client's local settings?", {"yes": "--fix-settings", "no": "--keep-settings"}
)
IGNORE = Question("Add that line to .gitignore?", {"yes": "--add-ignore", "no": "--keep-ignore"})
IGNORE_SETTINGS = Question("Keep that file out of git?", IGNORE.flags, unasked="no")
PERMISSIONS = Question("Allow these?", {"no": "--keep-permissions", "yes": "--grant-permissions"}, unasked="no")
BRANCH = Question("Switch to that branch?", {"no": "--keep-branch", "yes": "--switch-branch"}, unasked="no")
EARLIER_RUN = Question(
    "Resume it, or begin a fresh run and keep the history?", {"fresh": "--fresh", "resume": "--resume"}
)
REPLACE = Question("Replace that state file?", {"no": "", "yes": "--replace"})
LAUNCH = Question(
    "Launch, edit it first, or save a draft?", {"launch": "--launch", "edit": "--edit", "draft": "--draft"}
)


# The questions about editing the person's files, by the field of `Consents` that keeps the answer.
_EDITS = {"plan_gates": PLAN_GATES, "client_settings": CLIENT_SETTINGS, "ignore_file": IGNORE}


def _flagged(question: Question, flags: frozenset[str]) -> str | None:
    return next((answer for answer, flag in question.flags.items() if flag in flags), None)


def changes_consents(flags: frozenset[str], earlier: Consents) -> bool:
    """Whether the flags say anything about editing files that a launch did not say already."""
    answers = {field: _flagged(question, flags) for field, question in _EDITS.items()}
    if any(_flagged(question, flags) == "yes" for question in (PERMISSIONS, BRANCH)):
        return True
    return any(answer and (answer == "yes") != getattr(earlier, field) for field, answer in answers.items())


class Answers:
    """Answers from flags, then from the launch that is being resumed, then from `--yes`, then from the person."""

    def __init__(self, flags: frozenset[str], take_safe: bool, dialogue: Dialogue) -> None:
        self._flags = flags
        self._take_safe = take_safe
        self._dialogue = dialogue
        self._given: dict[str, str] = {}
        self._earlier = Consents()
        self.missing: list[str] = []
        """The flags of the questions that nobody answered. They are gathered so that all can be named at once."""

    def inherit(self, earlier: Consents, silence_is_no: bool) -> None:
        """Let an earlier launch's consents stand. With `silence_is_no`, what it never agreed to is declined."""
        self._earlier = earlier
        for field, question in _EDITS.items():
            consent = getattr(earlier, field)
            if consent is not None or silence_is_no:
                self._given[question.text] = "yes" if consent else "no"

    def _known(self, question: Question) -> str | None:
        answer = _flagged(question, self._flags) or self._given.get(question.text)
        if answer is None and self._take_safe:
            return next(iter(question.flags))
        return answer

    def is_open(self, question: Question) -> bool:
        """Whether only the person could answer."""
        return self._known(question) is None

    def to(self, question: Question, suggested: str = "") -> str:
        """The answer. If nobody can give one, it is the safe answer, and its flags are added to `missing`.

        A person is offered the `suggested` answer first.
        """
        choices = tuple(sorted(question.flags, key=lambda choice: choice != suggested))
        answer = self._known(question) or self._dialogue.choose(question.text, choices) or question.unasked
        if not answer:
            self.missing.append(" or ".join(filter(None, map(question.flags.get, choices))))
            return next(iter(question.flags))
        self._given[question.text] = answer
        return answer

    def consents(self) -> Consents:
        """What has been said about editing files, whether or not the question came up, for a resume to go by."""
        answers = {field: self._known(question) for field, question in _EDITS.items()}
        said: dict[str, Any] = {field: answer == "yes" for field, answer in answers.items() if answer}
        return self._earlier._replace(**said)
