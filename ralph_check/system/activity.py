"""What this process is busy with. The engine only notes that, and a front end may show it."""

import contextlib
import time
from collections.abc import Iterator

_under_way: dict[object, tuple[str, float]] = {}


@contextlib.contextmanager
def doing(what: str) -> Iterator[None]:
    """Note a step that may take a while. Steps may nest, and may be taken in any thread."""
    step = object()
    _under_way[step] = what, time.monotonic()
    try:
        yield
    finally:
        del _under_way[step]


def under_way() -> list[tuple[str, float]]:
    """Each step with the seconds that it has taken, the oldest first."""
    steps = list(_under_way.values())
    return [(what, time.monotonic() - began) for what, began in steps]
