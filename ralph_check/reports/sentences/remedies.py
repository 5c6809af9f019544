"""What to do about a failed shape, for the kind of hook that failed it."""

from ralph_check.probe.results import HookReport, Result, Role

_FOR_A_GATE = "Have it let the turn end when stop_hook_active is true, or make its check pass, or disable it."
_FOR_A_NEIGHBOUR = (
    "Disable it while another hook runs a loop, or have it leave that loop's state alone and not send continue: false."
)


def remedy_for(hook: HookReport, result: Result) -> str:
    """A shape's own remedy speaks to the author of a loop hook, and does not fit every other."""
    if result.shape.other_hooks != "alone" and hook.role is not Role.LOOP:
        return _FOR_A_NEIGHBOUR
    if result.shape.state.armed == "none" and hook.role is not Role.LOOP:
        return _FOR_A_GATE
    return result.shape.remedy
