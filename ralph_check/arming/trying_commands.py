"""Running the commands that `setup` proposes, so that nobody first sees one fail in the night."""

from collections.abc import Callable, Sequence

from ralph_check.evidence.baseline import red_warning
from ralph_check.evidence.unworkable import unworkable
from ralph_check.evidence.verify import Verifier
from ralph_check.model.results import Verification
from ralph_check.plans.model import Story
from ralph_check.preflight.notes import Note, Topic
from ralph_check.system.project import Project
from ralph_check.system.text import duration, last_lines
from ralph_check.vocabulary import Level


class CommandTrial:
    """`work` is the open stories. `tell` is given a note on each command, with the end of its output if it fails."""

    def __init__(self, project: Project, work: Sequence[Story], tell: Callable[[Note, str], None]) -> None:
        self._verifier = Verifier(project.root, project.settings.verify_timeout, project.settings.junit)
        self._work, self._tell = work, tell
        self.failure: Note | None = None
        """On the first verify command that cannot work."""

    def _run(self, command: str) -> Verification:
        result = self._verifier.run(command)
        if result.passed:
            self._tell(Note(Topic.VERIFY, Level.OK, f"{command} passes, in {duration(result.seconds)}"), "")
        return result

    def try_verify(self, command: str) -> None:
        """Run a command that the loop is going to need."""
        result = self._run(command)
        if error := unworkable(result, self._verifier, self._work):
            self.failure = self.failure or Note(Topic.VERIFY, Level.FAIL, str(error))
            self._tell(Note(Topic.VERIFY, Level.FAIL, f"{command} cannot work"), last_lines(result.output))
        elif not result.passed:
            self._tell(Note(Topic.VERIFY, Level.WARN, red_warning(result)), last_lines(result.output))

    def passes(self, command: str) -> bool:
        """Run a command that the loop could do without."""
        result = self._run(command)
        if not result.passed:
            text = f"{command} {result.result}, so it is left out; add it to verify once it passes"
            self._tell(Note(Topic.VERIFY, Level.WARN, text), last_lines(result.output))
        return result.passed
