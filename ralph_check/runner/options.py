"""A run's options, its checkpoint, and the budgets that one is held to by the other."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ralph_check.runner.agent_output import AgentResult
from ralph_check.runner.agents import Agent
from ralph_check.system.errors import RalphError
from ralph_check.system.process import tag_named
from ralph_check.system.text import counted, duration

_FULL_CONTEXT = 0.75


class RunOptions(NamedTuple):
    """For a budget, 0 is no limit."""

    agent: str = "claude"
    max_iterations: int = 10
    max_tokens: int = 0
    max_cost: float = 0
    max_time: float = 0
    timeout: float = 3600
    keep_going: bool = False
    prompt: str | None = None
    progress: str = "progress.txt"
    auto_commit: bool = False
    stuck_threshold: int = 5
    stall_after: int | None = None
    """None leaves it to the settings."""
    context_size: int = 0
    parallel: int = 1

    def require_reportable(self, agent: Agent) -> None:
        budgets = (
            ("--max-tokens", self.max_tokens, "tokens"),
            ("--max-cost", self.max_cost, "cost"),
            ("--context-size", self.context_size, "context"),
        )
        for flag, limit, needed in budgets:
            if limit and needed not in agent.reports:
                raise RalphError(
                    f"{flag} cannot be held, since the agent {agent.name} does not report its {needed}",
                    "use --max-time or --max-iterations",
                )


@dataclass
class Checkpoint:
    """All that a resumed run needs. It is saved in the ledger before each step that a kill could cut short."""

    family: str = ""
    """Names the branches and processes of a run and of its successors."""
    iteration: int = 0
    tokens: int | None = None
    cost: float | None = None
    seconds: float = 0
    flying: dict[str, bool] = field(default_factory=dict)
    """The keys of the stories that an agent is at, each with whether that is in a worktree."""
    claims: dict[str, bool] = field(default_factory=dict)
    """The same, for those that a stopped run left to be judged."""
    open: list[str] = field(default_factory=list)
    """The stories on which a mark would be new, and so not yet verified."""
    failures: dict[str, int] = field(default_factory=dict)
    last_failure: dict[str, str] = field(default_factory=dict)
    not_ours: list[str] = field(default_factory=list)
    """Changed files that no commit of ours may take."""
    left_changed: list[str] | None = None
    """The files that were changed when the run stopped; None until it has stopped in order."""
    merge: list[str] = field(default_factory=list)
    """The commits before and after a merge that is not verified yet."""
    closed: bool = False

    @property
    def tag(self) -> str:
        return tag_named(self.family)

    def spend(self, outcome: AgentResult) -> None:
        if outcome.tokens is not None:
            self.tokens = (self.tokens or 0) + outcome.tokens
        if outcome.cost is not None:
            self.cost = (self.cost or 0) + outcome.cost


def spent_budget(options: RunOptions, spent: Checkpoint, outcome: AgentResult | None = None) -> tuple[str, str] | None:
    """The ending and its reason, if a budget is used up."""
    if 0 < options.max_tokens <= (spent.tokens or 0):
        return (
            "max_tokens",
            f"{spent.tokens} tokens were used, of {options.max_tokens}; resume with a higher --max-tokens",
        )
    if 0 < options.max_cost <= (spent.cost or 0):
        return ("max_cost", f"${spent.cost:.4f} was spent, of ${options.max_cost:g}; resume with a higher --max-cost")
    if 0 < options.max_time <= spent.seconds:
        return (
            "max_time",
            f"the time budget of {duration(options.max_time)} is used up; resume with a higher --max-time",
        )
    size = options.context_size or (outcome.context_size if outcome else 0)
    if outcome and size and outcome.context_used > _FULL_CONTEXT * size:
        return (
            "context_full",
            f"the last request filled {outcome.context_used / size:.0%} of the context; split the story, and resume",
        )
    if 0 < options.max_iterations <= spent.iteration:
        return (
            "max_iterations",
            f"the budget of {counted(options.max_iterations, 'iteration')} is used up; "
            "resume with a higher --max-iterations",
        )
    return None
