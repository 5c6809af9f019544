"""Which commands a project's run allows, in each phase of its life. docs/architecture.md has the whole table."""

from enum import Enum, auto

from ralph_check.system.errors import RalphError


class Phase(Enum):
    """A run's state, as far as it decides what may happen next."""

    NO_RUN = auto()
    LOOP_ARMED = auto()
    """Running, silent, or interrupted by an API error."""
    LOOP_PAUSED = auto()
    RUNNER_ALIVE = auto()
    RUNNER_GONE = auto()
    STOPPED = auto()
    """Ended in a way that can be resumed."""
    COMPLETE = auto()
    CLOSED = auto()
    """Ended by `cancel --force`."""


class Command(Enum):
    """What a person or an agent can ask of a project's run."""

    ARM = auto()
    RUN = auto()
    PAUSE = auto()
    RESUME = auto()
    CANCEL = auto()
    SKIP = auto()


_ALLOWED = {
    Phase.NO_RUN: {Command.ARM, Command.RUN},
    Phase.LOOP_ARMED: {Command.ARM, Command.PAUSE, Command.RESUME, Command.CANCEL, Command.SKIP},
    Phase.LOOP_PAUSED: {Command.ARM, Command.PAUSE, Command.RESUME, Command.CANCEL, Command.SKIP},
    Phase.RUNNER_ALIVE: {Command.CANCEL, Command.SKIP},
    Phase.RUNNER_GONE: {Command.ARM, Command.RUN, Command.RESUME, Command.CANCEL, Command.SKIP},
    Phase.STOPPED: {Command.ARM, Command.RUN, Command.RESUME},
    Phase.COMPLETE: {Command.ARM, Command.RUN},
    Phase.CLOSED: {Command.ARM, Command.RUN},
}


def refusal(phase: Phase, command: Command) -> RalphError:
    """The error that says why a command does not apply."""
    match phase, command:
        case _, Command.PAUSE:
            remedy = "there is nothing to pause; ralph-check cancel interrupts a runner"
            return RalphError("no loop is armed here", remedy)
        case _, Command.CANCEL:
            return RalphError("no loop is armed here", "there is nothing to cancel")
        case _, Command.SKIP:
            return RalphError("skip works only during a run on a plan, and none is in progress", "start one first")
        case Phase.RUNNER_ALIVE, Command.ARM:
            return RalphError("ralph-check run is at work in this project", "cancel it first")
        case Phase.RUNNER_ALIVE, _:
            return RalphError(
                "another runner is at work in this project", "wait for it, or stop it with ralph-check cancel"
            )
        case Phase.LOOP_ARMED, _:
            return RalphError(
                "a Stop-hook loop is armed here, and its hook would keep the runner's agent from stopping",
                "cancel that loop first",
            )
        case Phase.LOOP_PAUSED, _:
            remedy = "continue it with ralph-check resume, or end it with ralph-check cancel"
            return RalphError("a Stop-hook loop is paused here, and a project has one run at a time", remedy)
        case Phase.COMPLETE, _:
            return RalphError("the earlier run is complete, so there is nothing to resume", "begin a new run")
        case Phase.CLOSED, _:
            return RalphError("the earlier run was closed for good by cancel --force", "begin a new run")
        case _:
            return RalphError("there is no earlier run to resume", "begin one with ralph-check arm or ralph-check run")


def allows(phase: Phase, command: Command) -> bool:
    """Whether a run in this phase allows the command."""
    return command in _ALLOWED[phase]


def require(phase: Phase, command: Command) -> None:
    """Raise RalphError unless a run in this phase allows the command."""
    if not allows(phase, command):
        raise refusal(phase, command)
