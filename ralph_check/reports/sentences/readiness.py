"""The verdicts of the probe, the gate and `arm`, in words."""

from ralph_check.probe.verdict import ReadinessCause, ReadinessConclusion
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Readiness


def _failure(conclusion: ReadinessConclusion) -> str:
    faults = []
    if losing := [name for name in conclusion.names if name not in conclusion.trapping]:
        faults.append(f"a loop can die silently under {some_of(losing)}")
    if conclusion.trapping:
        faults.append(f"{some_of(list(conclusion.trapping))} can hold a session that should end")
    return ", and ".join(faults)


def readiness_reason(conclusion: ReadinessConclusion) -> str:
    """Why the verdict is what it is, and the remedy if something is wrong."""
    names, detail = some_of(list(conclusion.names)), conclusion.detail
    install = f"ralph-check install{conclusion.host_flag}"
    match conclusion.cause:
        case ReadinessCause.PASSED if conclusion.missed:
            return f"{names} passed every required shape, and missed {conclusion.missed} advisory"
        case ReadinessCause.PASSED:
            return f"{names} passed every shape that applies to it ({conclusion.passed})"
        case ReadinessCause.FAILED:
            return f"{_failure(conclusion)}; apply the remedy shown, or use {install}"
        case ReadinessCause.OTHER_HOOK_FAILED:
            return f"{_failure(conclusion)}; apply the remedy shown, or disable what failed"
        case ReadinessCause.OUR_HOOK_FAILED:
            return f"{_failure(conclusion)}; apply the remedy shown"
        case ReadinessCause.OUR_HOOK_DOES_NOT_START:
            remedy = f"put the folder that holds ralph-check-hook on PATH, or run {install} again"
            return f"{_failure(conclusion)}; {remedy}"
        case ReadinessCause.NO_LOOP_HOOK:
            return f"no Stop hook here would keep a loop going; run {install}"
        case ReadinessCause.LOOP_HOOK_SWITCHED_OFF:
            return f"no Stop hook here would keep a loop going; fix what is listed above, or run {install}"
        case ReadinessCause.OUR_HOOK_SWITCHED_OFF:
            return f"our hook is registered but does not run: {detail}"
        case ReadinessCause.MAY_NOT_RUN:
            return f"{names} passed, but may never be run: {detail}"
        case ReadinessCause.NOT_JUDGED:
            return f"{names} was not judged on {conclusion.shape}: {detail}"
        case ReadinessCause.PARTIAL:
            tally = f"{conclusion.passed} of {conclusion.passed + conclusion.missed} passed"
            return f"only part of the suite was run ({tally}); run all of it before you leave a loop"
        case ReadinessCause.NOT_REPLAYED:
            return f"{names} could not be judged, which --strict does not accept"
        case ReadinessCause.OUR_HOOK_INACTIVE:
            return "our hook is registered but does not run; see above"
        case ReadinessCause.STATE_FILE_SHARED:
            return "another loop hook shares our state file and can lose the loop; disable it"
        case ReadinessCause.PREFLIGHT_FAILED:
            # The rest, such as a snapshot's diff, is shown with the note.
            return detail.partition("\n")[0]
        case ReadinessCause.PREFLIGHT_PASSED:
            return f"arm the loop with ralph-check arm{conclusion.host_flag}"
        case ReadinessCause.DRY_RUN:
            return "this was a dry run, so nothing was written"
        case ReadinessCause.DRAFT_SAVED:
            return f"a draft is in {detail}, and nothing is armed"
        case ReadinessCause.ARMED:
            return f"armed; start the loop here with: {detail}"
        case ReadinessCause.ARMED_FOR_SESSION:
            return f"armed; session {detail} owns the loop, and begins on the prompt above now"


def readiness_action(conclusion: ReadinessConclusion) -> str:
    """The text of the verdict line."""
    reason = readiness_reason(conclusion)
    unjudged = ", ".join(conclusion.unjudged)
    if conclusion.verdict is Readiness.FAILS_CLOSED:
        return (
            f"{reason}; safe to arm, but for what was not judged: {unjudged}" if unjudged else f"{reason}; safe to arm"
        )
    if unjudged:
        reason = f"{reason}; not judged: {unjudged}"
    return f"{reason}; --allow-unsafe-hook arms it anyway" if conclusion.may_override else reason
