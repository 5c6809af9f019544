"""What to do about a failed shape, for the kind of hook that failed it."""

from ralph_check.probe.shapes import Shape

_FOR_A_GATE = "Have it let the turn end when stop_hook_active is true, or make its check pass, or disable it."
_FOR_A_NEIGHBOUR = (
    "Disable it while another hook runs a loop, or have it leave that loop's state alone and not send continue: false."
)


def remedy_for(shape: Shape, runs_a_loop: bool) -> str:
    """A shape's own remedy speaks to the author of a loop hook, and does not fit every other."""
    if runs_a_loop:
        return shape.remedy
    if shape.other_hooks != "alone":
        return _FOR_A_NEIGHBOUR
    return _FOR_A_GATE if shape.state.armed == "none" else shape.remedy
