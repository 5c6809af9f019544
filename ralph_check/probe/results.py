"""What a probe found, and the verdict that follows from it."""

from typing import NamedTuple

from ralph_check.host.hooks import Hook
from ralph_check.probe.judge import TRAPS
from ralph_check.probe.shapes import IDLE_TURN, Shape
from ralph_check.protocol.reply import PIN_VARIABLE
from ralph_check.system.text import some_of

EXIT_CODES = {
    "fails_closed": 0,
    "ready": 0,
    "could_not_run": 1,
    "no_hook": 2,
    "fails_open": 3,
    "traps": 3,
    "not_ready": 3,
}
_WORST_FIRST = ("fail", "error", "pass", "skip")


class Finding(NamedTuple):
    """How one hook did on one shape, in a replay or under the real client."""

    outcome: str
    happened: str = ""
    symptom: str = ""
    dialect: str = ""
    payload: str = ""
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0


PINNED = Finding("skip", f"mitigated: {PIN_VARIABLE} pins the working folder")


def worst(findings: list[Finding]) -> Finding:
    return min(findings, key=lambda finding: _WORST_FIRST.index(finding.outcome))


class Result(NamedTuple):
    shape: Shape
    replayed: Finding
    live: Finding | None = None

    @property
    def finding(self) -> Finding:
        """The worse of the two, so a live pass never clears a replay failure."""
        return worst([self.replayed, self.live]) if self.live else self.replayed

    @property
    def outcome(self) -> str:
        return self.finding.outcome

    @property
    def compared(self) -> bool:
        return self.live is not None and {self.replayed.outcome, self.live.outcome} <= {"pass", "fail"}

    @property
    def disagrees(self) -> bool:
        return self.compared and self.live is not None and self.live.outcome != self.replayed.outcome


class HookReport(NamedTuple):
    hook: Hook
    role: str
    note: str = ""
    dialects: tuple[str, ...] = ()
    suspected: bool = False
    """Whether it looks like a loop hook, whatever it did."""
    results: tuple[Result, ...] = ()

    def outcome_of(self, shape: str) -> str | None:
        return next((result.outcome for result in self.results if result.shape.name == shape), None)


class ProbeReport(NamedTuple):
    hooks: tuple[HookReport, ...]
    warnings: tuple[str, ...]
    strict: bool
    partial: bool
    bubblewrap: bool
    client_version: str | None
    seconds: float
    replay_seconds: float
    rerun: tuple[str, ...]
    """The arguments that select the same hooks again."""

    @property
    def loop_hooks(self) -> list[HookReport]:
        return [hook for hook in self.hooks if hook.role == "loop"]

    def once_pinned(self) -> "ProbeReport":
        """What the probe would find once the working folder is pinned."""
        hooks = [
            hook._replace(
                results=tuple(Result(each.shape, PINNED) if each.shape.folder else each for each in hook.results)
            )
            for hook in self.hooks
        ]
        return self._replace(hooks=tuple(hooks))

    def deciding(self, outcome: str) -> list[tuple[HookReport, Result]]:
        return [
            (hook, result)
            for hook in self.hooks
            for result in hook.results
            if result.outcome == outcome and (self.strict or result.shape.required)
        ]

    @property
    def verdict(self) -> str:
        return self.conclusion()[0]

    def conclusion(self) -> tuple[str, str]:
        """The verdict, and what to do about it."""
        failures, errors = self.deciding("fail"), self.deciding("error")
        if not self.loop_hooks:
            # With no loop hook there is no loop to lose, so only a crash or a hook that never lets go decides.
            failures = [pair for pair in failures if pair[1].shape.expect == "start" or pair[1].shape.name == IDLE_TURN]
        if failures:
            names = some_of(list(dict.fromkeys(hook.hook.name for hook, _ in failures)))
            remedy = "apply the remedy shown, or use ralph-check install"
            if any(hook.hook.is_ours and result.shape.expect == "start" for hook, result in failures):
                remedy = "put the folder that holds ralph-check-hook on PATH, or run ralph-check install again"
            if all(result.finding.symptom in TRAPS for _, result in failures):
                return "traps", f"{names} can hold a session that should end; {remedy}"
            return "fails_open", f"a loop can die silently under {names}; {remedy}"
        if not self.loop_hooks and not any(hook.suspected and hook.role != "inactive" for hook in self.hooks):
            is_explained = self.warnings or any(hook.role == "inactive" for hook in self.hooks)
            remedy = "mend what is listed above, or run" if is_explained else "run"
            return "no_hook", f"no Stop hook here would keep a loop going; {remedy} ralph-check install"
        if errors:
            hook, result = errors[0]
            return (
                "could_not_run",
                f"{hook.hook.name} was not judged on {result.shape.name}: {result.finding.happened}",
            )
        if self.partial or not self.loop_hooks:
            played = [result.outcome for hook in self.hooks for result in hook.results if result.outcome != "skip"]
            tally = f"{played.count('pass')} of {len(played)} passed"
            return "could_not_run", f"only part of the suite was run ({tally}); run all of it before you leave a loop"
        if self.strict and (left := [hook.hook.name for hook in self.hooks if hook.role == "not_replayed"]):
            return "could_not_run", f"{some_of(left)} could not be replayed, which --strict does not accept"
        outcomes = [result.outcome for hook in self.loop_hooks for result in hook.results]
        names = some_of([hook.hook.name for hook in self.loop_hooks])
        missed = outcomes.count("fail") + outcomes.count("error")
        if missed:
            return ("fails_closed", f"{names} passed every required shape, and missed {missed} advisory; safe to arm")
        return "fails_closed", f"{names} passed every shape that applies to it ({outcomes.count('pass')}); safe to arm"
