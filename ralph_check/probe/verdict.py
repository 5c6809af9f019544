"""From what a probe found to whether a loop may be armed."""

from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from ralph_check.probe.compare import TRAPS
from ralph_check.probe.probe_report import HookReport, ProbeReport, Role
from ralph_check.probe.shapes import IDLE_TURN, PLAIN_TURN
from ralph_check.system.text import counted, some_of
from ralph_check.vocabulary import Outcome, Readiness


class ReadinessCause(Enum):
    """Why the probe, the gate or `arm` answers as it does."""

    PASSED = auto()
    """`names` passed the `passed` shapes that decide, and `missed` advisory ones. `detail` is when they run."""
    FAILED = auto()
    """`names` failed a shape that decides."""
    OTHER_HOOK_FAILED = auto()
    """The same, where installing ours would not help: it is there already, or they are not loop hooks."""
    OUR_HOOK_FAILED = auto()
    """The same, where one of them is our own."""
    OUR_HOOK_DOES_NOT_START = auto()
    """The same, where one of them is our own and could not start."""
    NO_LOOP_HOOK = auto()
    LOOP_HOOK_SWITCHED_OFF = auto()
    """There is none, and a warning or an inactive hook may say why."""
    OUR_HOOK_SWITCHED_OFF = auto()
    """There is none, since the host will not run ours, for the reason in `detail`."""
    MAY_NOT_RUN = auto()
    """`names[0]` passed, and `detail` says why it is not known whether the host runs it."""
    NOT_JUDGED = auto()
    """`names[0]` could not be judged on `shape`, for the reason in `detail`."""
    PARTIAL = auto()
    """Only part of the suite was played, with these counts of `passed` and `missed`."""
    NOT_REPLAYED = auto()
    """`names` cannot be replayed, and the probe is strict."""
    OUR_HOOK_INACTIVE = auto()
    """The hooks that ran all passed, and the one that `install` has just registered was not among them."""
    STATE_FILE_SHARED = auto()
    """A hook that shares its state file with ours failed."""
    PREFLIGHT_FAILED = auto()
    """The note in `detail` failed."""
    PREFLIGHT_PASSED = auto()
    DRY_RUN = auto()
    DRAFT_SAVED = auto()
    """`detail` is the draft's path."""
    ARMED = auto()
    """No session owns the loop yet, and `detail` is the command that starts one."""
    ARMED_FOR_SESSION = auto()
    """`detail` is the owner's id."""


class ReadinessConclusion(NamedTuple):
    """A verdict on hooks and pre-flight. Each cause says which of the other fields it uses."""

    verdict: Readiness
    cause: ReadinessCause
    names: tuple[str, ...] = ()
    shape: str = ""
    detail: str = ""
    passed: int = 0
    missed: int = 0
    trapping: tuple[str, ...] = ()
    """Those of `names` that lose no loop, but hold a session that should end."""
    unjudged: tuple[str, ...] = ()
    """The hooks that were not played or could not be judged, whatever the verdict."""
    may_override: bool = False
    """`arm` refused, and would not with --allow-unsafe-hook."""
    host_flag: str = ""


def _names(hooks: Iterable[HookReport]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.hook.name for each in hooks))


def _tally(hooks: Iterable[HookReport]) -> tuple[int, int]:
    """How many shapes these hooks passed, and how many they missed."""
    outcomes = Counter(result.outcome for hook in hooks for result in hook.results)
    return outcomes[Outcome.PASS], outcomes[Outcome.FAIL] + outcomes[Outcome.ERROR]


def _failure(report: ProbeReport) -> ReadinessConclusion | None:
    failures = report.deciding(Outcome.FAIL)
    if not report.loop_hooks:
        # With no loop hook there is no loop to lose, so only what needs no dialect to be seen decides.
        failures = [
            (hook, result)
            for hook, result in failures
            if result.shape.expect == "start" or result.shape.name == IDLE_TURN or result.shape.folder
        ]
    if not failures:
        return None
    names = _names(hook for hook, _ in failures)
    losing = _names(hook for hook, result in failures if result.finding.symptom not in TRAPS)
    cause = ReadinessCause.FAILED
    if any(hook.hook.is_ours for hook, _ in failures):
        cause = ReadinessCause.OUR_HOOK_FAILED
    elif any(each.hook.is_ours for each in report.loop_hooks) or any(
        hook.role is Role.STATELESS or not hook.suspected for hook, _ in failures
    ):
        cause = ReadinessCause.OTHER_HOOK_FAILED
    if any(hook.hook.is_ours and result.shape.expect == "start" for hook, result in failures):
        cause = ReadinessCause.OUR_HOOK_DOES_NOT_START
    verdict = Readiness.FAILS_OPEN if losing else Readiness.TRAPS
    return ReadinessConclusion(verdict, cause, names, trapping=tuple(name for name in names if name not in losing))


def _no_hook(report: ProbeReport) -> ReadinessConclusion | None:
    if report.loop_hooks or any(hook.suspected and hook.role is not Role.INACTIVE for hook in report.hooks):
        return None
    if ours := [hook for hook in report.hooks if hook.hook.is_ours and hook.role is Role.INACTIVE]:
        return ReadinessConclusion(Readiness.NO_HOOK, ReadinessCause.OUR_HOOK_SWITCHED_OFF, detail=ours[0].note)
    if report.found_faults or any(hook.role is Role.INACTIVE and hook.suspected for hook in report.hooks):
        return ReadinessConclusion(Readiness.NO_HOOK, ReadinessCause.LOOP_HOOK_SWITCHED_OFF)
    return ReadinessConclusion(Readiness.NO_HOOK, ReadinessCause.NO_LOOP_HOOK)


def _unjudged(report: ProbeReport) -> ReadinessConclusion | None:
    verdict = Readiness.COULD_NOT_RUN
    if errors := report.deciding(Outcome.ERROR):
        hook, result = errors[0]
        return ReadinessConclusion(
            verdict, ReadinessCause.NOT_JUDGED, _names([hook]), shape=result.shape.name, detail=result.finding.happened
        )
    doubted = [each for each in report.unjudged if each.suspected]
    if doubted and not report.partial and not report.loop_hooks:
        return ReadinessConclusion(
            verdict, ReadinessCause.NOT_JUDGED, _names(doubted[:1]), shape=PLAIN_TURN, detail=doubted[0].note
        )
    if report.partial or not report.loop_hooks:
        passed, missed = _tally(report.hooks)
        return ReadinessConclusion(verdict, ReadinessCause.PARTIAL, passed=passed, missed=missed)
    if unsure := [each for each in report.loop_hooks if each.hook.doubt]:
        return ReadinessConclusion(verdict, ReadinessCause.MAY_NOT_RUN, _names(unsure[:1]), detail=unsure[0].hook.doubt)
    if report.strict and report.unjudged:
        return ReadinessConclusion(verdict, ReadinessCause.NOT_REPLAYED, _names(report.unjudged))
    return None


def _passed(report: ProbeReport) -> ReadinessConclusion:
    passed, missed = _tally(report.loop_hooks)
    return ReadinessConclusion(
        Readiness.FAILS_CLOSED,
        ReadinessCause.PASSED,
        _names(report.loop_hooks),
        detail=report.condition,
        passed=passed,
        missed=missed,
    )


def probe_conclusion(report: ProbeReport) -> ReadinessConclusion:
    """The probe's verdict. A failure comes first, then having no hook, then anything that went unjudged."""
    conclusion = _failure(report) or _no_hook(report) or _unjudged(report) or _passed(report)
    unjudged = tuple(name for name in _names(report.unjudged) if name not in conclusion.names)
    return conclusion._replace(unjudged=unjudged, host_flag=report.host_flag)


def conclusion_after_install(report: ProbeReport, shares_state_file: bool) -> ReadinessConclusion:
    """The verdict of the probe that ends `install`, which passes only if our own hook ran."""
    conclusion = probe_conclusion(report)
    ours_ran = any(each.hook.is_ours for each in report.loop_hooks)
    if conclusion.verdict is Readiness.FAILS_CLOSED and not ours_ran:
        return ReadinessConclusion(Readiness.COULD_NOT_RUN, ReadinessCause.OUR_HOOK_INACTIVE)
    if conclusion.cause is ReadinessCause.OUR_HOOK_SWITCHED_OFF:
        return conclusion
    if conclusion.verdict is Readiness.NO_HOOK or conclusion.cause is ReadinessCause.FAILED:
        return conclusion._replace(cause=ReadinessCause.OUR_HOOK_INACTIVE)
    if conclusion.cause is ReadinessCause.OUR_HOOK_DOES_NOT_START:
        return conclusion._replace(cause=ReadinessCause.OUR_HOOK_FAILED)
    if conclusion.verdict in (Readiness.FAILS_OPEN, Readiness.TRAPS) and shares_state_file:
        return conclusion._replace(cause=ReadinessCause.STATE_FILE_SHARED)
    return conclusion


def not_ready(detail: str) -> ReadinessConclusion:
    """The conclusion for a pre-flight check that failed."""
    return ReadinessConclusion(Readiness.NOT_READY, ReadinessCause.PREFLIGHT_FAILED, detail=detail)


def _faults(conclusion: ReadinessConclusion) -> str:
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
            missed = counted(conclusion.missed, "advisory shape")
            return f"{names} passed every required shape, and missed {missed}, which is only a warning"
        case ReadinessCause.PASSED:
            return f"{names} passed every shape that applies to it ({conclusion.passed})"
        case ReadinessCause.FAILED:
            return f"{_faults(conclusion)}; apply the remedy shown, or use {install}"
        case ReadinessCause.OTHER_HOOK_FAILED:
            return f"{_faults(conclusion)}; apply the remedy shown, or disable what failed"
        case ReadinessCause.OUR_HOOK_FAILED:
            return f"{_faults(conclusion)}; apply the remedy shown"
        case ReadinessCause.OUR_HOOK_DOES_NOT_START:
            remedy = f"put the folder that holds ralph-check-hook on PATH, or run {install} again"
            return f"{_faults(conclusion)}; {remedy}"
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
        answer = f"it runs only {conclusion.detail}" if conclusion.detail else "safe to arm"
        return f"{reason}; {answer}, but these hooks were not judged: {unjudged}" if unjudged else f"{reason}; {answer}"
    if unjudged:
        reason = f"{reason}; not judged: {unjudged}"
    return f"{reason}; --allow-unsafe-hook arms it anyway" if conclusion.may_override else reason
