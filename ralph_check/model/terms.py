"""What work is held to, and the ways in which that can be narrowed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ralph_check.model.findings import CommandDropped, MayChangeWidened, Narrowed, RequirementLowered, ReviewerChanged
from ralph_check.system.settings import StorySettings
from ralph_check.vocabulary import Grade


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
    reviewer: str = ""
    """Its command line; empty if there is none."""
    reviewer_timeout: float = 600.0
    rules: Sequence[str] = ()
    """The user's, for the reviewer."""


_LAUNCHER = re.compile(r"^((uv|poetry|pipenv|pdm|hatch) run |(\S*/)?python[\d.]* (-B )?-m |npx |\S*/bin/)+")
_ONLY_CHANGES_OUTPUT = re.compile(r" (-[qvxs]+|--(quiet|verbose|silent|colou?r\S*|tb=\S+)|-p no:cacheprovider)(?= |$)")


def _steps(commands: Sequence[str]) -> set[str]:
    """`lint && test` asks for as much as the two commands do, however they are started and whatever they print."""
    steps = (" ".join(step.split()) for command in commands for step in command.split("&&"))
    return {_ONLY_CHANGES_OUTPUT.sub("", _LAUNCHER.sub("", step)) for step in steps}


class Standards(NamedTuple):
    """The verify commands, and the rest of what a judge needs to know."""

    verify: Sequence[str] = ()
    evidence: EvidenceTerms = EvidenceTerms()

    def _table(self, name: str) -> StorySettings:
        return self.evidence.stories.get(name, StorySettings())

    def _required(self, table: str) -> Grade | None:
        return self._table(table).require or self.evidence.require

    def falls_short(self, item: Narrowed) -> bool:
        """Whether what an item says was lost is missing from these."""
        match item:
            case CommandDropped():
                return not _steps([item.command]) <= _steps([*self.verify, *self._table(item.table).verify])
            case RequirementLowered():
                required = self._required(item.table)
                return required is None or required.rank < item.was.rank
            case ReviewerChanged():
                return self.evidence.reviewer == item.command
            case MayChangeWidened():
                return item.pattern in self._table(item.table).may_change
        return False

    def _possible_losses(self, earlier: "Standards") -> Iterator[Narrowed]:
        yield from (CommandDropped(command=command) for command in earlier.verify)
        if earlier.evidence.require:
            yield RequirementLowered(was=earlier.evidence.require)
        if self.evidence.reviewer not in ("", earlier.evidence.reviewer):
            yield ReviewerChanged(command=self.evidence.reviewer)
        for name in {**earlier.evidence.stories, **self.evidence.stories}:
            if (self._table(name).require or earlier._table(name).require) and (was := earlier._required(name)):
                yield RequirementLowered(table=name, was=was)
        for name, table in earlier.evidence.stories.items():
            yield from (CommandDropped(table=name, command=command) for command in table.verify)
        for name, table in self.evidence.stories.items():
            new = [each for each in table.may_change if each not in earlier._table(name).may_change]
            yield from (MayChangeWidened(table=name, pattern=pattern) for pattern in new)

    def narrowed_from(self, earlier: "Standards") -> list[Narrowed]:
        """Each way in which these ask for less than the earlier ones."""
        return list(filter(self.falls_short, self._possible_losses(earlier)))
