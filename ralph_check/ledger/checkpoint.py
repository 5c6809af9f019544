"""What the runner saves as it goes, so that a run can be resumed after a kill."""

from dataclasses import dataclass, field

from ralph_check.model.opinions import Spending


@dataclass
class AgentCall:
    """The project as it stood when the agent that is at work in it began."""

    tree: str = ""
    entries: dict[str, str] = field(default_factory=dict)
    """For each tracked file with changes, a digest of its entry in the index. These paths begin at the top."""
    untracked: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    stash: str = ""
    known_commits: list[str] = field(default_factory=list)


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
    left_uncommitted: list[str] = field(default_factory=list)
    """Files that hold both a story's work and the user's, by their paths from the repository's top."""
    rewritten: list[str] | None = None
    """The user's uncommitted files that the verify commands write to; None until those have worked in a worktree."""
    origins: dict[str, str] = field(default_factory=dict)
    """For each file of the project that the story in hand has changed, the tree with its earlier version."""
    seen_tree: str = ""
    """The project as the agent last left it."""
    story_start: str = ""
    """The commit on which that story was begun."""
    branch: str | None = None
    """The branch that the run is on. It is empty for a detached HEAD."""
    is_plans_branch: bool = False
    tip: str = ""
    """The last commit that the branch was seen at."""
    call: AgentCall | None = None
    is_in_order: bool = False
    """The run has stopped, and what it had under way has been put in order."""
    closed: bool = False
    """`cancel --force` has closed the run for good."""

    def spend(self, tokens: int | None, cost: float | None) -> None:
        """Add one call's usage. A total stays None for as long as the agent reports none."""
        total = Spending(tokens=self.tokens, cost=self.cost).plus(Spending(tokens=tokens, cost=cost))
        self.tokens, self.cost = total.tokens, total.cost
