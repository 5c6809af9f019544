"""The verdicts of the check and the endings of runs, in words."""

from collections.abc import Mapping, Sequence

from ralph_check.conclusion import Cause, Conclusion, Remedy
from ralph_check.ledger.records import Iteration, Terms
from ralph_check.plans.cycles import shown_cycle
from ralph_check.system.text import counted, duration, one_line, some_of
from ralph_check.vocabulary import STOPS, Ending, LoopHook

RECENT_ITERATIONS = 4
"""How far back a denial may explain an ending: a stall's usual length, and the iteration that led into it."""

_REMEDIES = {
    Remedy.NAME_A_SCOPE: "name epics or a spec",
    Remedy.PLAN_STORIES: "have its stories planned",
    Remedy.CHECK_BY_HAND: "a person must check what is left",
    Remedy.REVIEW_AND_ACCEPT: "a person must look at ralph-check report, and may then run ralph-check accept",
    Remedy.BIND_CHECKS: (
        "give each story a check before its work begins, leave out those that were done already with --story-filter, "
        "or ask for a lower grade with --require"
    ),
    Remedy.RUN_EVERY_ITEM: "run them all",
    Remedy.INSTALL_AGENT: "install it, or name another with --agent",
    Remedy.LOG_IN: "log the agent in",
    Remedy.WAIT_FOR_RATE_LIMIT: "the rate limit outlasts rate_limit_wait, so wait until it lifts",
    Remedy.WAIT_FOR_PROVIDER: "the outage outlasts rate_limit_wait, so wait until it is over",
    Remedy.ADD_CREDIT: "add credit, or raise the account's quota",
    Remedy.CORRECT_AGENT: "correct --agent",
    Remedy.GRANT_PERMISSION: "allow what it needs, in its settings or in --agent",
    Remedy.MEND_OR_SKIP_STORY: "fix or split it, or skip it with --keep-going",
    Remedy.SPLIT_STORY: "split the story",
    Remedy.RAISE_TOKENS: "raise --max-tokens",
    Remedy.RAISE_COST: "raise --max-cost",
    Remedy.RAISE_TIME: "raise --max-time",
    Remedy.RAISE_ITERATIONS: "raise --max-iterations",
}
_COUNTED_APART = {
    "stories_blocked": ("blocked story", "blocked stories"),
    "rows_unverifiable": ("unverifiable row", ""),
    "requirements_untraced": ("untraced requirement", ""),
    "stories_retired": ("retired story", "retired stories"),
    "stories_optional": ("optional task left open", "optional tasks left open"),
    "requirements_ruled_out": ("ruled-out requirement", ""),
    "criteria_without_row": ("criterion with no row", "criteria with no row"),
}


def _backing(conclusion: Conclusion) -> str:
    if conclusion.verified:
        return (
            "the verify command passes" if conclusion.amount == 1 else f"all {conclusion.amount} verify commands pass"
        )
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
            return f"restore and finish the open work, or have a person run ralph-check accept: {one_line(detail)}"
        case Cause.VERIFY_FAILED:
            marked = f", since {some_of(names, 3)} cannot be accepted until then" if names else ""
            return f"make the verify command pass: {subject} ({detail}){marked}"
        case Cause.STORY_REFUSED:
            return f"{some_of(names, 3) or 'the work'} is not accepted: {detail}"
        case Cause.REVIEW_MENDABLE:
            return f"a grade is required, so put this right before the finish: {one_line(detail, 300)}"
        case Cause.REQUEST_OPEN:
            return "carry on, and give the promise once the request is met"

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
            return f"the request is said to be met; {_backing(conclusion)}"
        case Cause.PROMISE_GIVEN:
            return "the agent gave the promise, which nothing verified"

        case Cause.NO_PENDING_EPIC:
            return f"no pending epic is in scope (specs: {some_of(names) or 'none'})"
        case Cause.CYCLE:
            return f"all that is left is blocked: the work waits on itself, in the cycle {shown_cycle(names)}"
        case Cause.STORY_BLOCKED:
            return f"all that is left is blocked: {subject} {one_line(detail.removesuffix('.'), 240)}"
        case Cause.ROW_OUT_OF_REACH:
            return f"only skipped work or work out of scope is left: {one_line(detail)}"
        case Cause.EPIC_EMPTY:
            return f"{subject} has no stories"
        case Cause.NO_STORIES:
            return "there is no story in scope, so nothing can be complete"
        case Cause.ROWS_UNVERIFIABLE:
            done = "every story is done and verification passes, but " if conclusion.verified else ""
            return f"{done}{counted(int(amount), 'open row')} cannot be checked here"
        case Cause.REVIEW_NEEDED:
            return f"{subject} is required, and the work is done but for {counted(int(amount), 'review item')}"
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
            return f"{amount} tokens were used, of {limit}"
        case Cause.MONEY_SPENT:
            return f"${amount:.4f} was spent, of ${limit:g}"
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
            return "its last reading in DPM has everything marked"
        case Cause.DPM_HAS_NO_ENDING:
            return "DPM's row records no ending"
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


def action_text(conclusion: Conclusion, hook: LoopHook | None = None, evidence: str = "") -> str:
    """What the check tells an agent. `hook` runs the loop that the agent is in, if it is in one."""
    text = reason_text(conclusion)
    if conclusion.ids:
        text += f" ({', '.join(f'{kind} id {known_as}' for kind, known_as in conclusion.ids)})"
    if conclusion.verdict in STOPS and conclusion.verdict is not Ending.NO_EPICS:
        text = f"stop; {text}"
    if evidence and conclusion.ending:
        text = f"{text}; {evidence}"
    if not hook or not conclusion.ending:
        return text
    if conclusion.ending is Ending.COMPLETE:
        return f"{text}; give the promise"
    if hook is LoopHook.OURS:
        return f"{text}; report this, and end your turn"
    return f"{text}; run ralph-check stop --reason TEXT, and report this"


def counts_line(counts: Mapping[str, int]) -> str:
    """How much is done, and each kind of work that is set apart."""
    parts = [f"{counts.get('stories_done', 0)}/{counts.get('stories', 0)} stories done"]
    if counts.get("subtasks"):
        parts.append(f"{counts['subtasks_done']}/{counts['subtasks']} subtasks done")
    if counts.get("rows"):
        parts.append(f"{counts['rows_marked']}/{counts['rows']} rows marked")
    parts += [counted(counts[key], *nouns) for key, nouns in _COUNTED_APART.items() if counts.get(key)]
    return ", ".join(parts)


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


def drift_note(drift: Sequence[str]) -> str:
    """The first few things that have changed since launch; empty if none has."""
    return f"changed since launch: {some_of([one_line(each, 100) for each in drift], 3)}" if drift else ""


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
        notes.append(f'the agent\'s last words: "{recent[-1].last_words}"')
    return notes
