"""Finding a cycle among dependencies."""

import graphlib
from collections.abc import Iterable, Mapping


def find_cycle(waits_on: Mapping[str, Iterable[str]]) -> list[str]:
    """Ids that each wait on the next, ending with the first again; empty if there is no cycle."""
    try:
        graphlib.TopologicalSorter(waits_on).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []
