"""What a pre-flight check has to say."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from ralph_check.vocabulary import Level


class Topic(StrEnum):
    """What a note is about."""

    WORK = "work"
    VERIFY = "verify"
    BASELINE = "baseline"
    REVIEWER = "reviewer"
    RULES = "rules"
    PLAN_GATES = "plan gates"
    TESTS = "tests"
    CHECK = "check"
    HOOK = "hook"
    CLIENT = "client"
    GIT = "git"
    IGNORE = "ignore"
    PERMISSIONS = "permissions"
    REHEARSAL = "rehearsal"
    PROMPT = "prompt"
    STATE = "state"
    EARLIER_RUN = "earlier run"


class Note(NamedTuple):
    """One finding. Only its topic and level are ever acted on."""

    topic: Topic
    level: Level
    text: str


def first_failure(notes: Iterable[Note]) -> Note | None:
    """The first note that makes a run not ready, if there is one."""
    return next((note for note in notes if note.level is Level.FAIL), None)
