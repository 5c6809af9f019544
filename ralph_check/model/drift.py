"""The ways in which a plan or the settings can differ from what they were at launch."""

from collections.abc import Sequence

from ralph_check.model.value import Value
from ralph_check.system.text import one_line, some_of


class Drift(Value):
    """One difference. `subject` is what people call the story or requirement, and `key` is its key in the baseline."""

    subject: str = ""
    key: str = ""
    hides_open_work: bool = False
    not_compared = ("key", "hides_open_work")

    @property
    def text(self) -> str:
        """It, in words."""
        raise NotImplementedError


class StoryRemoved(Drift):
    @property
    def text(self) -> str:
        return f"story {self.subject} was removed"


class StoryRetired(Drift):
    @property
    def text(self) -> str:
        return f"story {self.subject} was retired"


class RequirementRemoved(Drift):
    @property
    def text(self) -> str:
        return f"requirement {self.subject} was removed or ruled out"


class CriterionRemoved(Drift):
    was: str

    @property
    def text(self) -> str:
        return f"a criterion of {self.subject} was removed: {self.was}"


class RowRemoved(Drift):
    was: str

    @property
    def text(self) -> str:
        return f"a coverage row of {self.subject} was removed: {self.was}"


class TitleReworded(Drift):
    @property
    def text(self) -> str:
        return f"story {self.subject} was reworded"


class DescriptionReworded(Drift):
    was: str

    @property
    def text(self) -> str:
        return f"the description of {self.subject} was reworded from: {self.was}"


class CriterionReworded(Drift):
    was: str

    @property
    def text(self) -> str:
        return f"a criterion of {self.subject} was reworded from: {self.was}"


class VerifySettingChanged(Drift):
    @property
    def text(self) -> str:
        return "the verify setting was changed; the commands fixed at launch still apply"


class RecordedDrift(Drift):
    """One of which only the words were stored."""

    words: str

    @property
    def text(self) -> str:
        return self.words


def drift_note(drift: Sequence[Drift]) -> str:
    """The first few things that have changed since launch; empty if none has."""
    return f"changed since launch: {some_of([one_line(each.text, 100) for each in drift], 3)}" if drift else ""
