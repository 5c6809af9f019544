"""What the hook does when it cannot check a turn. It loads little, since the error may be in any module."""

from ralph_check.hosts.stop_event import StopEvent
from ralph_check.loop.decide import Limits, Measurement, decide
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.state.file import State
from ralph_check.stop_hook.our_replies import HookReply, go_on
from ralph_check.system.errors import RalphError
from ralph_check.system.files import lock_beside
from ralph_check.vocabulary import Verdict


def go_on_or_stop(path: str, event: StopEvent, error: RalphError) -> HookReply | None:
    """Keep the loop going for as long as `decide` allows. After that, pause it and return None."""
    with lock_beside(path):
        state = State(path)
        failed = Conclusion(Verdict.COULD_NOT_RUN, Cause.ERROR, detail=str(error))
        measurement = Measurement(state.iteration, work=failed, failed_checks=state.errors + 1)
        conclusion = decide(measurement, (), Limits(max_iterations=state.max_iterations))
        if conclusion is None:
            note = f"the hook met an error, so this turn was not checked: {error}"
            return go_on(state, event, f"ralph-check: {note}", note, errors=measurement.failed_checks)
    from ralph_check.stop_hook.recorded_stop import end_on_error

    end_on_error(state, conclusion)
    return None
