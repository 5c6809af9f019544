"""The plan-format seam: all that the rest of the program needs to know of one kind of plan."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Protocol

from ralph_check.plans.model import Plan, Scope
from ralph_check.vocabulary import ScopeMode


class PlanPlugin(NamedTuple):
    """The client's plugin through which an agent works a plan."""

    name: str
    tools: tuple[str, ...]
    """Those tools of its server that a loop cannot do without. The first changes nothing."""
    shared_file: str
    """A file that its skills have the agent read, relative to its root. They read others beside it."""


class PromptWords(NamedTuple):
    """The parts of a loop's prompt that depend on its plan."""

    phrase: str
    """The completion promise, unless the user gives another."""
    opening: str
    """The first sentence, with `{scope}`, `{ids}` and `{path}` for what the loop is over."""
    how_to_work: str
    how_to_commit: str
    closing_paragraphs: tuple[str, ...] = ()
    needs_session: bool = False
    """The plan's own tools ask the agent for its session id."""


class PlanFormat(Protocol):
    """One kind of plan. A format imports its reader only when it reads, so that no command pays for them all."""

    name: str
    """Its flag and its setting, and what the ledger calls it."""
    title: str
    places: tuple[str, ...]
    """Where it is usually kept, relative to the project root."""
    size_limit: int
    can_mark: bool
    generated: tuple[str, ...] = ()
    """Patterns of the files that the plan's own tool writes when a story is marked, which are nobody's work."""
    plugin: PlanPlugin | None = None

    def find(self, root: Path) -> list[Path]:
        """The plans of this format in their usual places."""

    def follow(self, root: Path, path: Path) -> Path:
        """Where the plan that was at `path` when a run was launched is now."""

    def read(self, path: Path) -> Plan:
        """Read a plan. Raises RalphError if it cannot be read whole."""

    def scope(self, plan: Plan, arguments: str) -> Scope:
        """The part of a plan that the arguments name. Raises UsageError if they name none, or are ambiguous."""

    def mark(self, path: Path, story_ids: Collection[str], done: bool) -> None:
        """Set these stories' marks, and change nothing else. Raises RalphError unless `can_mark`."""

    def words(self, mode: ScopeMode) -> PromptWords:
        """What a loop's prompt says of this format."""


class PlanFile(NamedTuple):
    """A plan that has been found, and not yet read."""

    format: PlanFormat
    path: Path

    def read(self) -> Plan:
        """The plan as it stands now. Raises RalphError if it cannot be read whole."""
        return self.format.read(self.path)

    def mark(self, story_ids: Collection[str], done: bool = True) -> None:
        """Set these stories' marks, and change nothing else."""
        self.format.mark(self.path, story_ids, done)
