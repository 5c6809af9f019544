"""The words that every layer shares. Each value is the word that JSON, the ledger and the terminal use."""

from enum import StrEnum

NO_COMMIT = "none"


class Verdict(StrEnum):
    """An answer of the check after which a run goes on. Its other answers are endings."""

    WORK = "work"
    PLAN = "plan"
    COULD_NOT_RUN = "could_not_run"


class Ending(StrEnum):
    """How a run ends."""

    COMPLETE = "complete"

    NO_EPICS = "no_epics"
    STOP_BLOCKED = "stop_blocked"
    STOP_EMPTY = "stop_empty"
    STOP_UNVERIFIABLE = "stop_unverifiable"
    STOP_ERROR = "stop_error"
    STOP_STUCK = "stop_stuck"
    STOP_STALLED = "stop_stalled"

    MAX_TOKENS = "max_tokens"
    MAX_COST = "max_cost"
    MAX_TIME = "max_time"
    CONTEXT_FULL = "context_full"
    MAX_ITERATIONS = "max_iterations"

    CANCELLED = "cancelled"
    ABANDONED = "abandoned"


STOPS = frozenset(
    {
        Ending.NO_EPICS,
        Ending.STOP_BLOCKED,
        Ending.STOP_EMPTY,
        Ending.STOP_UNVERIFIABLE,
        Ending.STOP_ERROR,
        Ending.STOP_STUCK,
        Ending.STOP_STALLED,
    }
)
"""The endings at which a person has something to mend before the run can go on."""


class RunKind(StrEnum):
    """What feeds the prompt back: a Stop hook, or our own runner."""

    LOOP = "loop"
    RUNNER = "runner"


class LoopHook(StrEnum):
    """Whose Stop hook feeds a loop's prompt back. Ours checks each turn and ends the loop; another does neither."""

    OURS = "ours"
    OTHER = "other"


class RunState(StrEnum):
    """Where a run stands. In every state but `ENDED` it is open."""

    RUNNING = "running"
    SILENT = "silent"
    PAUSED = "paused"
    INTERRUPTED = "interrupted"
    ENDED = "ended"


class StoryPhase(StrEnum):
    """What is being done about a story that is in hand."""

    BASELINE = "baseline"
    """The verify commands are run before any story is begun."""
    CHECK = "check"
    BUILD = "build"
    BACKGROUND = "background"
    """Its agent waits for a command or a subagent."""
    LIMIT = "limit"
    JUDGE = "judge"


class ScopeMode(StrEnum):
    """What a run is over."""

    EPIC = "epic"
    SPEC = "spec"
    PRD = "prd"
    REQUEST = "request"


class AgentFault(StrEnum):
    """Why a call of an agent failed."""

    MISSING = "missing"
    LOGIN = "login"
    RATE_LIMIT = "rate_limit"
    OUTAGE = "outage"
    BILLING = "billing"
    COMMAND_LINE = "command_line"
    DENIED = "denied"
    TIMEOUT = "timeout"
    ERROR = "error"


class Readiness(StrEnum):
    """The verdict of the probe, the gate or `arm`."""

    FAILS_CLOSED = "fails_closed"
    READY = "ready"
    COULD_NOT_RUN = "could_not_run"
    NO_HOOK = "no_hook"
    FAILS_OPEN = "fails_open"
    TRAPS = "traps"
    NOT_READY = "not_ready"


class Outcome(StrEnum):
    """How one hook did on one shape, worst first."""

    FAIL = "fail"
    ERROR = "error"
    PASS = "pass"
    SKIP = "skip"


class Level(StrEnum):
    """How much a pre-flight note matters. `FAIL` makes a run not ready."""

    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Grade(StrEnum):
    """How much is known of a story that is marked done, least first."""

    MARKED = "marked"
    PASSING = "passing"
    TESTED = "tested"
    PROVEN = "proven"

    @property
    def rank(self) -> int:
        """Its place in the order, for comparing grades. As text they would sort by the alphabet."""
        return list(Grade).index(self)


class Merge(StrEnum):
    """Whether work can be merged, worst first."""

    NO = "no"
    READ = "read"
    YES = "yes"


class ReadBy(StrEnum):
    """Who has read a story's change against its criteria."""

    REVIEWER = "reviewer"
    PERSON = "person"


class ReviewKind(StrEnum):
    """What a person is asked to judge, worst first."""

    CRITERION_UNMET = "criterion_unmet"
    EARLIER_TEST = "earlier_test"
    CHECK_CHANGED = "check_changed"
    NO_CHANGE = "no_change"
    LEFT_UNDONE = "left_undone"
    REVIEWER_FINDING = "reviewer_finding"
    NEW_TESTS_NOT_RUN = "new_tests_not_run"
    TEST_SWITCHED_OFF = "test_switched_off"
    GATE_LOOSENED = "gate_loosened"
    STUB = "stub"
    SWALLOWED_ERROR = "swallowed_error"
    SUPPRESSION = "suppression"
    REWORDED = "reworded"
    NARROWED = "narrowed"
    IGNORED_FILE = "ignored_file"
    FLAKY_CHECK = "flaky_check"
    NOT_CHECKED = "not_checked"
    UNCOMMITTED = "uncommitted"


class WorkspaceKind(StrEnum):
    """How a workspace keeps what runs in it away from the user's files."""

    OVERLAY = "overlay"
    COPY = "copy"


class ReportedAs(StrEnum):
    """What a test report says of one test."""

    PASSED = "passed"
    FAILED = "failed"
    UNLOADED = "unloaded"
    """The entry stands for a whole file, which could not be loaded."""
    EXPECTED_FAILURE = "expected_failure"
    SKIPPED = "skipped"


class Author(StrEnum):
    """Where a story's check came from."""

    SETTINGS = "settings"
    PLAN = "plan"
    PROJECT = "project"
    """Tests that were in the project at launch."""
    AGENT = "agent"
