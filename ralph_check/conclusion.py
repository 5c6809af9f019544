"""A conclusion: a verdict, why it was reached, and what would mend it. `reports.sentences` puts one into words."""

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ralph_check.vocabulary import Ending, Verdict


class Cause(StrEnum):
    """Why a verdict was reached. A comment names the fields of `Conclusion` that a cause uses.

    The ledger stores the values, so they never change.
    """

    # There is work to do.
    REQUIREMENTS_UNTRACED = "requirements_untraced"  # names; ids
    EPIC_TO_PLAN = "epic_to_plan"  # subject; ids
    STORY_READY = "story_ready"  # subject; ids
    ROW_OPEN = "row_open"  # detail; ids
    EPIC_TO_CLOSE = "epic_to_close"  # subject; ids
    WORK_REMOVED = "work_removed"  # detail
    VERIFY_FAILED = "verify_failed"  # subject: the command; detail: how it ended; names: the stories that it refuses
    STORY_REFUSED = "story_refused"  # names; detail: why
    REVIEW_MENDABLE = "review_mendable"  # detail
    REQUEST_OPEN = "request_open"

    # The work is complete. amount: the verify commands that passed; detail: the grade, if there are none.
    STORIES_DONE = "stories_done"
    FILTER_DONE = "filter_done"  # subject: the filter
    EPICS_DONE = "epics_done"
    SPEC_DONE = "spec_done"
    PROMISE_GIVEN = "promise_given"

    # The plan has no work that a loop can do.
    NO_PENDING_EPIC = "no_pending_epic"  # names: the specs
    CYCLE = "cycle"  # names
    STORY_BLOCKED = "story_blocked"  # subject; detail: what holds it
    ROW_OUT_OF_REACH = "row_out_of_reach"  # detail
    EPIC_EMPTY = "epic_empty"  # subject
    NO_STORIES = "no_stories"
    ROWS_UNVERIFIABLE = "rows_unverifiable"  # amount
    REVIEW_NEEDED = "review_needed"  # subject: the required grade; amount: the review items
    GRADE_TOO_LOW = "grade_too_low"  # subject: the required grade; names: the stories

    # Something went wrong.
    PLAN_UNREADABLE = "plan_unreadable"  # detail
    NARROWED = "narrowed"
    CHECK_FAILING = "check_failing"  # amount: times in a row; pending
    ERROR = "error"  # detail
    AGENT_FAILED = "agent_failed"  # detail
    PERMISSION_DENIED = "permission_denied"  # names: the tools
    API_ERROR = "api_error"  # detail
    SIGNALLED = "signalled"

    # The run makes no progress, or has reached a limit.
    STUCK = "stuck"  # subject; amount: its failures
    STALLED_AT_STOPS = "stalled_at_stops"  # iterations
    STALLED_AT_CHECKS = "stalled_at_checks"  # iterations
    TOKENS_SPENT = "tokens_spent"  # amount, limit
    MONEY_SPENT = "money_spent"  # amount, limit
    TIME_SPENT = "time_spent"  # limit
    CONTEXT_FILLED = "context_filled"  # amount, limit
    CAP_REACHED = "cap_reached"  # limit; pending

    # The run was ended from outside.
    STATE_GONE = "state_gone"  # pending, if that was at the cap
    CANCELLED = "cancelled"
    CLOSED = "closed"
    REPLACED = "replaced"
    RESUMED = "resumed"  # subject: the state that it was in

    # The run is known from another tool's record, or from another release's.
    DPM_ALL_MARKED = "dpm_all_marked"
    DPM_HAS_NO_ENDING = "dpm_has_no_ending"
    CHECKPOINT_SAYS = "checkpoint_says"  # subject: the file; detail: its status
    UNKNOWN = "unknown"


class Remedy(StrEnum):
    """What a person can do about an ending. The ledger stores the values, so they never change."""

    NAME_A_SCOPE = "name_a_scope"
    PLAN_STORIES = "plan_stories"
    CHECK_BY_HAND = "check_by_hand"
    REVIEW_AND_ACCEPT = "review_and_accept"
    BIND_CHECKS = "bind_checks"
    RUN_EVERY_ITEM = "run_every_item"
    INSTALL_AGENT = "install_agent"
    LOG_IN = "log_in"
    WAIT_FOR_RATE_LIMIT = "wait_for_rate_limit"
    WAIT_FOR_PROVIDER = "wait_for_provider"
    ADD_CREDIT = "add_credit"
    CORRECT_AGENT = "correct_agent"
    GRANT_PERMISSION = "grant_permission"
    MEND_OR_SKIP_STORY = "mend_or_skip_story"
    SPLIT_STORY = "split_story"
    RAISE_TOKENS = "raise_tokens"
    RAISE_COST = "raise_cost"
    RAISE_TIME = "raise_time"
    RAISE_ITERATIONS = "raise_iterations"


# A quoted annotation on a named tuple starts Python's compiler, which would cost our hook 3% of a step.
if TYPE_CHECKING:
    _Inner: TypeAlias = "Conclusion"
else:
    _Inner = object


class Conclusion(NamedTuple):
    """The answer of the check, or the ending of a run."""

    verdict: Verdict | Ending
    cause: Cause
    remedy: Remedy | None = None
    verified: bool = False
    """Verify commands passed on all the work that a loop could do."""

    subject: str = ""
    detail: str = ""
    names: tuple[str, ...] = ()
    ids: tuple[tuple[str, str], ...] = ()
    """What the plan's own tools know the next step by: a kind of thing, and its id."""
    iterations: tuple[int, ...] = ()
    amount: float = 0
    limit: float = 0
    pending: _Inner | None = None
    """The conclusion beneath this one, such as what the check last said when the cap ended the run."""

    recorded_as: str = ""
    """For one that was read from the ledger, the words that it was recorded in, which stand for the fields above."""

    @property
    def ending(self) -> Ending | None:
        """The verdict, if it is one that ends a run."""
        return self.verdict if isinstance(self.verdict, Ending) else None
