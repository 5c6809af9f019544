"""What the ledger holds, as values. Their fields are stored by name, so a change to one may need a migration."""

import os
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ralph_check.model.conclusion import Conclusion
from ralph_check.model.drift import Drift
from ralph_check.model.evidence import Evidence, EvidenceLog
from ralph_check.model.findings import Narrowed
from ralph_check.model.opinions import Spending
from ralph_check.model.terms import EvidenceTerms, Standards
from ralph_check.plans.model import Scope
from ralph_check.system.client_process import ClientProcess
from ralph_check.system.text import counted, end_of, one_line, some_of
from ralph_check.vocabulary import NO_COMMIT, Ending, Grade, LoopHook, RunKind, Verdict

# A loop under the Stop hook has no checkpoint, and both a dataclass and a quoted annotation are slow to import.
if TYPE_CHECKING:
    from ralph_check.ledger.checkpoint import Checkpoint as _Checkpoint
else:
    _Checkpoint = object


class RunOptions(NamedTuple):
    """The runner's options, as the flags of the same names give them. For a budget, 0 is no limit."""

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
    tests_first: bool = False

    @property
    def commits(self) -> bool:
        """Whether the run commits each story, and so builds them in worktrees."""
        return self.auto_commit or self.parallel > 1


class Consents(NamedTuple):
    """Whether the person let `arm` edit each of their files. None if they never said."""

    plan_gates: bool | None = None
    client_settings: bool | None = None
    ignore_file: bool | None = None


class Terms(NamedTuple):
    """What was fixed when a run was launched."""

    scope: Scope
    plan_format: str = ""
    """Empty for a request."""
    plan_path: str = ""
    """Relative to the project root, if it lies inside."""
    request: str = ""
    phrase: str = ""
    verify: Sequence[str] = ()
    verify_timeout: float = 600.0
    max_iterations: int = 0
    stall_after: int = 0
    on_end: str | None = None
    state_file: str = ""
    armed_at: str = ""
    """For another tool's loop, the start time in its state file, as it was written."""
    hooks: Sequence[str] = ()
    """The hooks that were named in place of the installed ones."""
    hook: LoopHook = LoopHook.OTHER
    """The hook that its prompt was written for."""
    host: str = ""
    """The key of the host that it was armed for; empty if that was not recorded."""
    client: ClientProcess | None = None
    """The client of the session that launched it, if one did."""
    progress: str = ""
    """A loop's progress file; empty if that was not recorded."""
    pausable: bool = True
    consents: Consents = Consents()
    runner: RunOptions | None = None
    evidence: EvidenceTerms = EvidenceTerms()

    @property
    def standards(self) -> Standards:
        """The part that a judge needs."""
        return Standards(self.verify, self.evidence)

    @property
    def commits(self) -> bool:
        """Whether the agent works in worktrees, and never in the user's checkout."""
        return self.runner is not None and self.runner.commits


class CriterionAtLaunch(NamedTuple):
    """A criterion's wording, with the number of its coverage rows and of those that were open."""

    id: str
    text: str
    rows: int
    open_rows: int


class StoryAtLaunch(NamedTuple):
    """A story's wording, and whether it was still to do."""

    ref: str
    title: str
    is_open: bool
    criteria: Sequence[CriterionAtLaunch] = ()
    description: str | None = None
    """None if that was not recorded."""
    note: str | None = None
    """The same."""


class Baseline(NamedTuple):
    """A project as it stood at launch, to tell what has been removed or reworded since."""

    head: str | None = None
    """The commit that was checked out; empty if there was none, and None if no baseline was taken."""
    stories: Mapping[str, StoryAtLaunch] = {}
    """By `Story.key`."""
    untraced: Mapping[str, str] = {}
    """The label of each requirement that no story covered yet, by its id."""
    others: Mapping[str, str] = {}
    """The title of each story outside the run's scope, by which a later run knows that the plan is the same."""
    set_aside: Mapping[str, StoryAtLaunch] = {}
    """Stories outside the run's scope that an earlier run's agent altered. A later run is held to them again."""
    settings: Standards | None = None
    """What the settings file asked for."""
    narrowed: Sequence[Narrowed] = ()
    """What earlier runs on the plan asked for, and this one does not."""


class Run(NamedTuple):
    """One launch. A resumed run is a new one that names its predecessor."""

    id: str
    kind: RunKind
    terms: Terms
    started_at: float
    updated_at: float
    session_id: str = ""
    baseline: Baseline = Baseline()
    predecessor: str | None = None
    conclusion: Conclusion | None = None
    """How it ended; None while it is open."""
    interruption: Conclusion | None = None
    """What cut its last iteration short, if anything did."""
    checkpoint: _Checkpoint | None = None
    evidence: EvidenceLog | None = None

    @property
    def ending(self) -> Ending | None:
        """How it ended; None while it is open."""
        return self.conclusion.ending if self.conclusion else None

    @property
    def shown(self) -> Evidence:
        """Its grades and review items, as of its last measurement."""
        return self.evidence.shown if self.evidence else Evidence()

    @property
    def spent(self) -> Spending:
        """What the runner's agent and the reviewer have used, which is what the budgets count."""
        agents = Spending(tokens=self.checkpoint.tokens, cost=self.checkpoint.cost) if self.checkpoint else Spending()
        return agents.plus(self.reviewer_spent)

    @property
    def reviewer_spent(self) -> Spending:
        """The reviewer's part of that."""
        return self.evidence.reviewer.spent if self.evidence else Spending()

    @property
    def known_titles(self) -> dict[str, str]:
        """The title of each story that it began with or has judged, by the story's key."""
        judged = self.evidence.stories if self.evidence else {}
        at_launch = {key: story.title for key, story in self.baseline.stories.items()}
        return {key: story.title for key, story in judged.items()} | at_launch

    @property
    def is_ours(self) -> bool:
        """Whether we launched it, as opposed to finding it in another tool's files."""
        return self.baseline.head is not None

    @property
    def is_finished(self) -> bool:
        """Whether it has ended in a way that cannot be resumed."""
        return self.ending is Ending.COMPLETE or bool(self.checkpoint and self.checkpoint.closed)


class Attempt(NamedTuple):
    """What the runner's agent did in one iteration."""

    passed: bool
    story: str | None = None
    """None for a request, and for the repair of a plan."""
    score: float | None = None
    """The share of its checks that passed."""
    issues: Sequence[str] = ()
    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None
    grade: Grade | None = None
    """What its story earned, if it passed."""
    writes_check: bool = False
    """The agent was asked for the story's check, and not for the story."""


class Iteration(NamedTuple):
    """What one iteration measured. For another tool's loop, `tree` is empty."""

    run_id: str
    number: int
    at: float
    verdict: Verdict | Ending
    counts: Mapping[str, int] = {}
    commit: str = NO_COMMIT
    tree: str = ""
    closing: bool = True
    """It was taken at the iteration's end, by the hook or the runner, and not inside it by the check."""
    refused: bool = False
    """The agent gave the promise, and the work was not complete."""
    waiting: bool = False
    """The turn only waited for background work, so the iteration goes on, and its end will replace this entry."""
    verified: bool = False
    drift: Sequence[Drift] = ()
    attempt: Attempt | None = None
    last_words: str = ""
    """The end of the agent's last reply, or its reason for stopping."""
    denied: Sequence[str] = ()
    """The tool calls that the client refused it."""
    client: ClientProcess | None = None
    next_story: str = ""
    """The id of the story that was next to be worked on when it was measured."""
    background: Sequence[str] = ()
    """The ids of the agent's background tasks."""
    waits: int = 0
    """How many turns in a row have ended in waiting for those."""
    accepted: int = 0
    """How many stories had been accepted."""
    sent_back: bool = False
    """A story was marked, and not accepted."""

    @property
    def progress(self) -> object:
        """What differs between two entries if any work was done or accepted in between."""
        return self.counts, self.commit, self.tree, self.accepted

    @property
    def subject(self) -> str:
        """What the runner's agent was given: a story, the request, or the repair of a plan with no open story."""
        story = self.attempt.story if self.attempt else None
        return story or ("repair" if self.counts.get("stories") else "request")


def new_run(kind: RunKind, terms: Terms, session_id: str = "") -> Run:
    """A run with a new id that begins now. It is not on record until the lifecycle launches it."""
    now = time.time()
    return Run(os.urandom(6).hex(), kind, terms, started_at=now, updated_at=now, session_id=session_id)


def scope_text(terms: Terms) -> str:
    """What a run is over, and what bounds it."""
    scope = terms.scope
    parts = [f"{scope.described(one_line(scope.description, 400))} in {terms.plan_path}"]
    if not terms.plan_path:
        parts = [f'the request "{one_line(terms.request, 80)}"']
    if scope.story_filter:
        parts.append(f"stories {one_line(scope.story_filter)} only")
    parts.append(f"at most {counted(terms.max_iterations, 'iteration')}" if terms.max_iterations else "no cap")
    return "; ".join(parts)


LAST_WORDS_SHOWN = 400
"""More of them is kept, for the report of each story."""
RECENT_ITERATIONS = 4
"""How far back a denial may explain an ending: a stall's usual length, and the iteration that led into it."""


def denied_note(denied: Sequence[str]) -> str:
    """The first few tool calls that the client refused."""
    return f"the agent was denied {some_of([one_line(each, 80) for each in dict.fromkeys(denied)], 3)}"


def agent_notes(history: Sequence[Iteration]) -> list[str]:
    """What the agent was denied of late, and its last words. They often say why a loop has stalled or stopped."""
    recent = history[-RECENT_ITERATIONS:]
    notes = []
    if denied := [each for entry in reversed(recent) for each in entry.denied]:
        notes.append(denied_note(denied))
    if recent and recent[-1].last_words:
        notes.append(f'the agent\'s last words: "{end_of(recent[-1].last_words, LAST_WORDS_SHOWN)}"')
    return notes
