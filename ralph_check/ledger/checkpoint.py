"""What the runner saves as it goes, so that a run can be resumed after a kill."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass
class AgentCall:
    """The project as it stood when the agent that is at work in it began."""

    began: int = 0
    """In nanoseconds, by the clock of the file system."""
    head_log_size: int = 0
    changed: dict[str, str] = field(default_factory=dict)
    """The paths that differed from the last commit, with git's status of each."""
    tree: str = ""
    unknown: Mapping[str, object] = field(default_factory=dict)


@dataclass
class Checkpoint:
    """It is saved before each step that a kill could cut short. Stories go by `Story.key`, and a request by ""."""

    family: str = ""
    """Names the branches and processes of a run and of its successors."""
    iteration: int = 0
    tokens: int | None = None
    cost: float | None = None
    seconds: float = 0
    in_progress: dict[str, bool] = field(default_factory=dict)
    """The stories that an agent is working on, each with whether that is in a worktree."""
    unjudged: dict[str, bool] = field(default_factory=dict)
    """The same, for those that a stopped run left for a resume to judge."""
    open_stories: list[str] = field(default_factory=list)
    """The stories on which a mark would be new, and so not yet verified."""
    failures: dict[str, int] = field(default_factory=dict)
    check_tries: dict[str, int] = field(default_factory=dict)
    """Under --tests-first, how often an agent has been asked for each story's check."""
    last_failure: dict[str, str] = field(default_factory=dict)
    users_changes: list[str] = field(default_factory=list)
    """Changed files that no commit of ours may take. These paths, and those below, begin at the repository's top."""
    users_ignored: list[str] = field(default_factory=list)
    """Ignored files and folders that the agent did not make, which stay out even if it stops ignoring them."""
    agents_changes: dict[str, str] | None = None
    """The uncommitted files that the agent has changed, each with its digest. The first release kept none."""
    doubtful_changes: list[str] = field(default_factory=list)
    """Files that were written around the moment of a kill. They are the agent's only if it writes them again."""
    left_uncommitted: list[str] = field(default_factory=list)
    """Files that changed while the agent worked, and that no commit of ours could take."""
    origins: dict[str, str] = field(default_factory=dict)
    """For each file that the story in hand has changed, where its earlier version is: `commit ID` or `tree ID`."""
    story_start: str = ""
    """The commit on which that story was begun."""
    branch: str | None = None
    """The branch that the run is on. It is empty for a detached HEAD."""
    is_plans_branch: bool = False
    tip: str = ""
    """The last commit that the branch was seen at."""
    call: AgentCall | None = None
    changed_at_stop: list[str] | None = None
    """The files that were changed when the run stopped; None until it has stopped in order."""
    unverified_merge: list[str] = field(default_factory=list)
    """The commits before and after a merge that the first release had landed, and not yet verified."""
    closed: bool = False
    """`cancel --force` has closed the run for good."""
    unknown: Mapping[str, object] = field(default_factory=dict)

    def spend(self, tokens: int | None, cost: float | None) -> None:
        """Add one call's usage. A total stays None for as long as the agent reports none."""
        if tokens is not None:
            self.tokens = (self.tokens or 0) + tokens
        if cost is not None:
            self.cost = (self.cost or 0) + cost
