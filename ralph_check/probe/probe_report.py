"""What a probe found."""

from enum import StrEnum
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host
from ralph_check.probe.compare import TRAPS, Symptom
from ralph_check.probe.learning.learner import Origin
from ralph_check.probe.shapes import IDLE_TURN, Shape
from ralph_check.sandbox.confinement import Confinement
from ralph_check.state.dialect import Dialect
from ralph_check.vocabulary import Outcome


class ShapeFinding(NamedTuple):
    """How one hook did on one shape, in a replay or under the real client."""

    outcome: Outcome
    happened: str = ""
    symptom: Symptom | None = None
    dialect: str = ""
    payload: str = ""
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0
    remedy: str = ""
    """What to do, where the shape's own remedy does not fit."""
    was_retried: bool = False


def pinned(host: Host) -> ShapeFinding:
    """The finding for a shape that leaves the project root, once the host no longer lets that happen."""
    return ShapeFinding(
        Outcome.SKIP, f"this cannot happen, since {host.rules.pin_variable} keeps hooks at the project root"
    )


def worst(findings: list[ShapeFinding]) -> ShapeFinding:
    """The first finding with the worst outcome."""
    return min(findings, key=lambda finding: list(Outcome).index(finding.outcome))


class Result(NamedTuple):
    """One hook on one shape: the replay, and the real client if that played it too."""

    shape: Shape
    replayed: ShapeFinding
    live: ShapeFinding | None = None

    @property
    def finding(self) -> ShapeFinding:
        """The worse of the two, so a live pass never clears a replay failure."""
        return worst([self.replayed, self.live]) if self.live else self.replayed

    @property
    def outcome(self) -> Outcome:
        """The worse of the two outcomes."""
        return self.finding.outcome

    @property
    def compared(self) -> bool:
        """Whether both the replay and the real client came to a judgement."""
        return self.live is not None and {self.replayed.outcome, self.live.outcome} <= {Outcome.PASS, Outcome.FAIL}

    @property
    def disagrees(self) -> bool:
        """Whether one of them passed the hook and the other failed it."""
        return self.compared and self.live is not None and self.live.outcome != self.replayed.outcome


class Role(StrEnum):
    """What a hook turned out to be. docs/probing.md describes each."""

    LOOP = "loop"
    BYSTANDER = "bystander"
    STATELESS = "stateless"
    NOT_JUDGED = "not_judged"
    INACTIVE = "inactive"
    NOT_REPLAYED = "not_replayed"


class HookReport(NamedTuple):
    """One hook, with its role and its results."""

    hook: Hook
    role: Role
    note: str = ""
    dialects: tuple[Dialect, ...] = ()
    suspected: bool = False
    """Whether it looks like a loop hook, whatever it did."""
    results: tuple[Result, ...] = ()
    learnt_from: Origin | None = None

    def outcome_of(self, shape: str) -> Outcome | None:
        """Its outcome on a shape; None if it did not play that."""
        return next((result.outcome for result in self.results if result.shape.name == shape), None)


class ProbeReport(NamedTuple):
    """A whole probe. It is `partial` if some shape was not played against some hook."""

    host: Host
    hooks: tuple[HookReport, ...]
    warnings: tuple[str, ...]
    found_faults: bool
    """Whether some of the warnings are about settings or plugins that the client would drop."""
    strict: bool
    partial: bool
    confinement: Confinement
    client_version: str | None
    seconds: float
    replay_seconds: float
    rerun: tuple[str, ...]
    """The arguments that select the same hooks again."""
    host_flag: str = ""
    """The option that named the host, with a space before it, for remedies to repeat."""
    elsewhere: tuple[tuple[Host, tuple[str, ...]], ...] = ()
    """The other hosts that have hooks here, each with their names. These were not probed."""

    @property
    def loop_hooks(self) -> list[HookReport]:
        """The hooks that keep a loop going."""
        return [hook for hook in self.hooks if hook.role is Role.LOOP]

    @property
    def condition(self) -> str:
        """When its loop hooks run, if none of them runs in every session."""
        conditions = [each.hook.condition for each in self.loop_hooks]
        return conditions[0] if conditions and all(conditions) else ""

    @property
    def unjudged(self) -> list[HookReport]:
        """The hooks that the client would run, and that we can say nothing sure about."""
        return [hook for hook in self.hooks if hook.role in (Role.STATELESS, Role.NOT_JUDGED, Role.NOT_REPLAYED)]

    @property
    def trapping(self) -> list[HookReport]:
        """The hooks that hold a session in which no loop is armed."""
        return [
            hook
            for hook, result in self.deciding(Outcome.FAIL)
            if result.shape.name == IDLE_TURN and result.finding.symptom in TRAPS
        ]

    def once_pinned(self) -> "ProbeReport":
        """What the probe would find once the working folder is pinned."""
        hooks = [
            hook._replace(
                results=tuple(
                    Result(each.shape, pinned(self.host)) if each.shape.folder else each for each in hook.results
                )
            )
            for hook in self.hooks
        ]
        return self._replace(hooks=tuple(hooks))

    def deciding(self, outcome: Outcome) -> list[tuple[HookReport, Result]]:
        """The results with this outcome on the shapes that decide the verdict."""
        return [
            (hook, result)
            for hook in self.hooks
            for result in hook.results
            if result.outcome == outcome and (self.strict or result.shape.required)
        ]
