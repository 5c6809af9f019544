"""A conclusion: a verdict, why it was reached, and what would mend it."""

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ralph_check.system.text import counted, duration, one_line, shown_cycle, some_of
from ralph_check.vocabulary import STOPS, Ending, LoopHook, Verdict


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
    STORY_REFUSED = "story_refused"  # names; subject: what to do; detail: why
    REVIEW_MENDABLE = "review_mendable"  # detail
    REQUEST_OPEN = "request_open"
    STILL_JUDGING = "still_judging"

    # The work is complete. amount: the verify commands; detail: the grade, if there are none.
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
    RED_SINCE_LAUNCH = "red_since_launch"  # names: the tests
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
    MEND_OLD_FAILURES = "mend_old_failures"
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


_REMEDIES = {
    Remedy.NAME_A_SCOPE: "name the epics or the spec to work on",
    Remedy.PLAN_STORIES: "have its stories planned",
    Remedy.CHECK_BY_HAND: "a person must check what is left",
    Remedy.REVIEW_AND_ACCEPT: "a person must read ralph-check report",
    Remedy.BIND_CHECKS: (
        "read each story and run ralph-check accept STORY, lower its require under [stories.ID], "
        "or bind a check to it before its work begins"
    ),
    Remedy.RUN_EVERY_ITEM: "run them all",
    Remedy.INSTALL_AGENT: "install it, or name another with --agent",
    Remedy.LOG_IN: "log the agent in",
    Remedy.WAIT_FOR_RATE_LIMIT: "the rate limit outlasts rate_limit_wait, so wait until it lifts",
    Remedy.WAIT_FOR_PROVIDER: "the outage outlasts rate_limit_wait, so wait until it is over",
    Remedy.ADD_CREDIT: "add credit, or raise the account's quota",
    Remedy.CORRECT_AGENT: "correct --agent",
    Remedy.GRANT_PERMISSION: "allow those tools, in the agent's settings or in --agent",
    Remedy.MEND_OR_SKIP_STORY: "fix or split it, or skip it with --keep-going",
    Remedy.MEND_OLD_FAILURES: "a person must fix them, or leave them out of the verify command",
    Remedy.SPLIT_STORY: "split the story",
    Remedy.RAISE_TOKENS: "raise --max-tokens",
    Remedy.RAISE_COST: "raise --max-cost",
    Remedy.RAISE_TIME: "raise --max-time",
    Remedy.RAISE_ITERATIONS: "raise --max-iterations",
}


def _backing(conclusion: Conclusion) -> str:
    if conclusion.verified:
        return (
            "the verify command passes" if conclusion.amount == 1 else f"all {conclusion.amount} verify commands pass"
        )
    if conclusion.amount:
        return f"the verify {'command has' if conclusion.amount == 1 else 'commands have'} yet to be run"
    if conclusion.detail:
        return "there is no verify command"
    return "no test confirmed that, since there is no verify command"


def _stall(conclusion: Conclusion, moment: str) -> str:
    first, last = conclusion.iterations[0], conclusion.iterations[-1]
    return f"no count, commit or file changed from {moment} iteration {first} to {moment} iteration {last}"


def _cap(conclusion: Conclusion) -> str:
    reached = f"the cap of {counted(int(conclusion.limit), 'iteration')} was reached"
    pending = conclusion.pending
    if pending is None or pending.cause is Cause.REQUEST_OPEN:
        return f"{reached}, with the work not complete"
    return f"{reached}; next step: {reason_text(pending)}"


def _failing_check(conclusion: Conclusion) -> str:
    failed = "the check could not run in the last iteration"
    if conclusion.amount > 1:
        failed = f"the check could not run {conclusion.amount} times in a row"
    return f"{failed}: {reason_text(conclusion.pending)}" if conclusion.pending else failed


def _cause_text(conclusion: Conclusion) -> str:
    subject, detail, names = one_line(conclusion.subject), conclusion.detail, list(conclusion.names)
    amount, limit = conclusion.amount, conclusion.limit
    match conclusion.cause:
        case Cause.REQUIREMENTS_UNTRACED:
            return f"plan the epics: no live story covers {some_of(names)}"
        case Cause.EPIC_TO_PLAN:
            return f"break {subject} into stories"
        case Cause.STORY_READY:
            return f"work on {subject}"
        case Cause.ROW_OPEN:
            return f"verify and mark the open row of a story that is marked complete: {one_line(detail)}"
        case Cause.EPIC_TO_CLOSE:
            return f"close {subject}, whose stories are done: set its status to complete with update_epic"
        case Cause.WORK_REMOVED:
            return f"restore and finish the open work, which only a person may drop: {one_line(detail)}"
        case Cause.VERIFY_FAILED:
            marked = f", since {some_of(names, 3)} cannot be accepted until then" if names else ""
            return f"make the verify command pass: {subject} ({detail}){marked}"
        case Cause.STORY_REFUSED:
            return f"{some_of(names, 3) or 'the work'} is not accepted: {detail}"
        case Cause.REVIEW_MENDABLE:
            return f"a grade is required, so put this right before the finish: {one_line(detail, 300)}"
        case Cause.REQUEST_OPEN:
            return "carry on, and give the promise once the request is met"
        case Cause.STILL_JUDGING:
            return "the hook ran out of time, and goes on judging at the next stop; change nothing, and stop as before"

        case Cause.STORIES_DONE:
            not_counted = f" (not counted: {one_line(subject, 200)})" if subject else ""
            return f"every story is marked done{not_counted}; {_backing(conclusion)}"
        case Cause.FILTER_DONE:
            marked = f"the stories in the filter {one_line(subject, 60)} are marked done"
            return f"{marked}, and the others were not looked at; {_backing(conclusion)}"
        case Cause.EPICS_DONE:
            return f"the epics in scope are marked done; {_backing(conclusion)}"
        case Cause.SPEC_DONE:
            return f"every requirement of the spec is traced and marked done; {_backing(conclusion)}"
        case Cause.PROMISE_GIVEN if conclusion.verified or detail:
            return f"the agent says that the request is met; {_backing(conclusion)}"
        case Cause.PROMISE_GIVEN:
            return "the agent gave the promise, which nothing verified"

        case Cause.NO_PENDING_EPIC:
            return f"no pending epic is in scope (specs: {some_of(names) or 'none'})"
        case Cause.CYCLE:
            return f"all that is left is blocked: these depend on each other, in the cycle {shown_cycle(names)}"
        case Cause.STORY_BLOCKED:
            return f"all that is left is blocked: {subject} {one_line(detail.removesuffix('.'), 240)}"
        case Cause.ROW_OUT_OF_REACH:
            return f"only skipped work or work out of scope is left: {one_line(detail)}"
        case Cause.EPIC_EMPTY:
            return f"{subject} has no stories"
        case Cause.NO_STORIES:
            return "there is no story in scope, so nothing can be complete"
        case Cause.RED_SINCE_LAUNCH:
            return f"every story is done, but these have failed since launch: {some_of(names, 10)}"
        case Cause.ROWS_UNVERIFIABLE:
            done = "every story is done and verification passes, but " if conclusion.verified else ""
            return f"{done}{counted(int(amount), 'open row')} cannot be checked here"
        case Cause.REVIEW_NEEDED:
            items = counted(int(amount), "review item")
            return f"the work is done, but has {items}, and the grade {subject} is required"
        case Cause.GRADE_TOO_LOW:
            return f"{subject} is required, and the grade is lower for {some_of(names) or 'the work'}"

        case Cause.PLAN_UNREADABLE:
            return f"fix the plan: {detail}"
        case Cause.NARROWED:
            return "only some of the items were run"
        case Cause.CHECK_FAILING:
            return _failing_check(conclusion)
        case Cause.ERROR | Cause.AGENT_FAILED:
            return detail
        case Cause.PERMISSION_DENIED:
            return f"the agent was denied permission for {', '.join(names)} and changed nothing"
        case Cause.API_ERROR:
            return f"an API error ended the turn ({one_line(detail)})"
        case Cause.SIGNALLED:
            return "it was interrupted"

        case Cause.STUCK:
            return f"{subject} is stuck: it failed {counted(int(amount), 'time')}"
        case Cause.STALLED_AT_STOPS:
            return _stall(conclusion, "the end of")
        case Cause.STALLED_AT_CHECKS:
            return _stall(conclusion, "the check in")
        case Cause.TOKENS_SPENT:
            return f"{amount} tokens were used, and the budget is {limit}"
        case Cause.MONEY_SPENT:
            return f"${amount:.4f} was spent, and the budget is ${limit:g}"
        case Cause.TIME_SPENT:
            return f"the time budget of {duration(limit)} is used up"
        case Cause.CONTEXT_FILLED:
            return f"the last request filled {amount / limit:.0%} of the context"
        case Cause.CAP_REACHED:
            return _cap(conclusion)

        case Cause.STATE_GONE if conclusion.pending:
            return f"the state file is gone: {reason_text(conclusion.pending)}"
        case Cause.STATE_GONE:
            return "the state file is gone, and the work is not known to be complete"
        case Cause.CANCELLED:
            return "a person cancelled it"
        case Cause.CLOSED:
            return "a person closed it for good"
        case Cause.REPLACED:
            return "a new run was started in its place"
        case Cause.RESUMED:
            return f"it was {subject} when it was resumed"

        case Cause.DPM_ALL_MARKED:
            return "the last iteration that DPM recorded has everything marked done"
        case Cause.DPM_HAS_NO_ENDING:
            return "DPM does not record how it ended"
        case Cause.CHECKPOINT_SAYS:
            return f"the checkpoint in {subject} says {detail}"
        case Cause.UNKNOWN:
            return "no reason was recorded"


def reason_text(conclusion: Conclusion) -> str:
    """The cause, and the remedy if there is one. A recorded conclusion keeps the words that it was recorded in."""
    if conclusion.recorded_as:
        return conclusion.recorded_as
    if conclusion.remedy:
        return f"{_cause_text(conclusion)}; {_REMEDIES[conclusion.remedy]}"
    return _cause_text(conclusion)


def action_text(conclusion: Conclusion, hook: LoopHook | None = None, evidence: str = "", width: int = 1200) -> str:
    """What the check tells an agent. `hook` runs the loop that the agent is in, if it is in one.

    Only the explanation is cut to `width`, and never the ids or the steps that follow it.
    """
    text = reason_text(conclusion)
    if conclusion.cause is Cause.STORY_REFUSED:
        text = f"{conclusion.subject}. {text}"
    if conclusion.verdict in STOPS and conclusion.verdict is not Ending.NO_EPICS:
        text = f"stop; {text}"
    if evidence and conclusion.ending:
        text = f"{text}; {evidence}"
    text = one_line(text, width)
    if conclusion.ids:
        text += f" ({one_line(', '.join(f'{kind} id {known_as}' for kind, known_as in conclusion.ids), 200)})"
    if not hook or not conclusion.ending:
        return text
    if conclusion.ending is Ending.COMPLETE:
        return f"{text}; give the promise"
    if hook is LoopHook.OURS:
        return f"{text}; report this, and end your turn"
    return f"{text}; run ralph-check stop --reason TEXT, and report this"
