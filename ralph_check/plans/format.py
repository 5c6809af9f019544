"""The plan-format seam: all that the rest of the program needs to know of one kind of plan."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Protocol

from ralph_check.plans.known_tasks import known_again
from ralph_check.plans.model import Plan, Scope, Selection, Story
from ralph_check.system.errors import UsageError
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
    how_to_mark: str = "set its done field"
    needs_session: bool = False
    """The plan's own tools ask the agent for its session id."""


def files_at(root: Path, places: Iterable[str]) -> list[Path]:
    """The files that these patterns fit, whatever the letter case of their names. A link to one is the same file."""
    by_target: dict[Path, Path] = {}
    for place in places:
        folder, _, name = place.rpartition("/")
        for path in sorted(root.glob(f"{folder}/*".lstrip("/"))):
            if fnmatchcase(path.name.lower(), name.lower()):
                by_target.setdefault(path.resolve(), path)
    return list(by_target.values())


class PlanFormat(Protocol):
    """One kind of plan. A format imports its reader only when it reads, so that no command pays for them all."""

    name: str
    """What the ledger calls it."""
    title: str
    places: tuple[str, ...]
    """Where it is usually kept, relative to the project root."""
    other_places: tuple[str, ...] = ()
    """Where other tools keep it. These count only if no plan is in a usual place."""
    size_limit: int
    can_mark: bool
    generated: tuple[str, ...] = ()
    """Patterns of the files that the plan's own tool writes when a story is marked, which are nobody's work."""
    plugin: PlanPlugin | None = None

    def find(self, root: Path) -> list[Path]:
        """The plans of this format in their usual places."""
        return files_at(root, self.places)

    def find_others(self, root: Path) -> list[Path]:
        """The plans of this format in its other places."""
        return files_at(root, self.other_places)

    def later_places(self, path: Path) -> list[Path]:
        """Where its own tool moves the plan at `path` once that is done."""
        return []

    def follow(self, root: Path, path: Path) -> Path:
        """Where the plan that was at `path` when a run was launched is now."""
        return path

    def read(self, path: Path, selection: Selection) -> Plan:
        """Read a plan. Raises RalphError if it cannot be read whole."""

    def scope(self, plan: Plan, arguments: str) -> Scope:
        """The part of a plan that the arguments name. Raises UsageError if they name none, or are ambiguous."""
        if arguments:
            raise UsageError(
                f"the scope {arguments!r} names epics or a spec, but {plan.path} has neither",
                "name stories with --story-filter, a file with --plan, or a tag with --tag",
            )
        tag, optional_headings = plan.selection
        description = f"every story of the tag {tag}" if tag else "every story"
        return Scope(ScopeMode.PRD, description, tag=tag, optional_headings=optional_headings)

    def mark(self, path: Path, selection: Selection, story_ids: Collection[str], done: bool) -> None:
        """Set these stories' marks, and change nothing else. Raises RalphError unless `can_mark`."""

    def add_note(self, path: Path, selection: Selection, story_id: str, note: str) -> None:
        """Write one line beside a story, for whoever reads it next. Raises RalphError unless `can_mark`."""

    def add(self, path: Path, selection: Selection, stories: Sequence[Story]) -> bool:
        """Add open stories that were read from a copy of the plan. False if this format has no way to."""
        return False

    def words(self, mode: ScopeMode) -> PromptWords:
        """What a loop's prompt says of this format."""


class PlanFile(NamedTuple):
    """A plan that has been found, and not yet read."""

    format: PlanFormat
    path: Path
    selection: Selection = Selection()
    known: Mapping[str, str] = {}
    """The titles of the stories that a run knows, by their keys."""

    def read(self) -> Plan:
        """The plan as it stands now. Raises RalphError if it cannot be read whole."""
        return known_again(self.format.read(self.path, self.selection), self.known)

    def mark(self, stories: Iterable[Story], done: bool = True) -> None:
        """Set these stories' marks, and change nothing else."""
        self.format.mark(self.path, self.selection, [story.id_in_file or story.id for story in stories], done)

    def followed(self, root: Path) -> "PlanFile":
        """The same plan, where it is now."""
        return self._replace(path=self.format.follow(root, self.path))
