"""What to do about a failed shape, for the kind of hook that failed it."""

from ralph_check.hosts.host import Host
from ralph_check.probe.results import Result

_FOR_A_NEIGHBOUR = (
    "Disable it while another hook runs a loop, or have it leave that loop's state alone and not send continue: false."
)


def remedy_for(result: Result, runs_a_loop: bool, host: Host) -> str:
    """A shape's own remedy speaks to the author of a loop hook, and does not fit every other."""
    shape = result.shape
    if runs_a_loop:
        return result.finding.remedy or shape.remedy
    if shape.other_hooks != "alone":
        return _FOR_A_NEIGHBOUR
    for_a_gate = f"Have it {host.letting_go}, or make its check pass, or disable it."
    return for_a_gate if shape.state.armed == "none" else shape.remedy
