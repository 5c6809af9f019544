"""Pre-flight's questions: each is a flag, or else a prompt on a terminal."""

from typing import NamedTuple, Protocol

from ralph_check.preflight.notes import Note
from ralph_check.probe.results import ProbeReport


class Dialogue(Protocol):
    """How `arm` talks to a person."""

    def note(self, note: Note) -> None: ...

    def show(self, title: str, text: str) -> None: ...

    def progress(self, done: int, total: int) -> None: ...

    def probed(self, report: ProbeReport) -> None: ...

    def choose(self, question: str, choices: tuple[str, ...]) -> str | None:
        """One of `choices`, of which the first is the default; None if there is no terminal to ask on."""

    def edit(self, text: str) -> str | None: ...


class Question(NamedTuple):
    text: str
    flags: dict[str, str]
    """Each answer and the flag that gives it. The first is the safe answer."""


PLAN_GATES = Question("Clear these plan gates?", {"yes": "--clear-plan-gates", "no": "--keep-plan-gates"})
CLIENT_SETTINGS = Question(
    "Set these in .claude/settings.local.json?", {"yes": "--fix-settings", "no": "--keep-settings"}
)
IGNORE = Question("Add that line to .gitignore?", {"yes": "--add-ignore", "no": "--keep-ignore"})
EARLIER_RUN = Question("Begin a fresh run and keep the history, or resume?", {"fresh": "--fresh", "resume": "--resume"})
REPLACE = Question("Replace that state file?", {"no": "", "yes": "--replace"})
LAUNCH = Question(
    "Launch, edit it first, or save a draft?", {"launch": "--launch", "edit": "--edit", "draft": "--draft"}
)


class Answers:
    """Answers from flags, then from `--yes`, then from the person."""

    def __init__(self, flags: frozenset[str], take_safe: bool, dialogue: Dialogue) -> None:
        self._flags = flags
        self._take_safe = take_safe
        self._dialogue = dialogue
        self.missing: list[str] = []
        """The flags of the questions that nobody answered. They are gathered so that all can be named at once."""

    def to(self, question: Question) -> str:
        choices = tuple(question.flags)
        answer = next((choice for choice in choices if question.flags[choice] in self._flags), None)
        if answer is None and not self._take_safe:
            answer = self._dialogue.choose(question.text, choices)
            if answer is None:
                self.missing.append(" or ".join(filter(None, question.flags.values())))
        return answer or choices[0]
