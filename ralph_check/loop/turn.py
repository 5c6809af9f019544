"""What a caller knows of the iteration that is being measured, and whether a turn only waits for background work."""

import math
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ralph_check.ledger.records import Iteration
from ralph_check.model.evidence import ON_PURPOSE
from ralph_check.model.results import Verification
from ralph_check.system.client_process import ClientProcess

# Running commands takes installed libraries, which the hook loads only to judge. A quoted annotation is slow to import.
if TYPE_CHECKING:
    from ralph_check.evidence.commands.verify import Verifier as _Verifier
else:
    _Verifier = object

# With the stall that follows them, they stay below the client's cap of 50 blocks in a row.
MOST_WAITS = 30


def declares_changed_tests(reply: str) -> bool:
    """Whether an agent says, as its prompt tells it to, that it meant to change a test."""
    return re.search(rf"(?im)(^|[.!] )[ *_>-]*{ON_PURPOSE.rstrip(':')}[*_]*:", reply) is not None


class Turn(NamedTuple):
    """One iteration, as the hook, the check or the runner sees it."""

    number: int
    closing: bool = True
    """The iteration is over. The check runs inside one."""
    is_last: bool = False
    """No iteration comes after it."""
    promised: bool = False
    background: Sequence[str] = ()
    """The ids of the tasks that the agent may be waiting for."""
    deadline: float = math.inf
    """When the verify commands must be over, on the monotonic clock."""
    verification: Sequence[Verification] | None = None
    """Results for the tree as it stands, if the caller has them already."""
    fingerprint: str = ""
    verifier: Callable[[], _Verifier] | None = None
    """Gives the way to run commands, if that is not plainly at the project's root."""
    work_elsewhere: str = ""
    """A fingerprint of the work that has not reached the project."""
    last_words: str = ""
    denied: Sequence[str] = ()
    client: ClientProcess | None = None


def with_waiting(entry: Iteration, previous: Iteration | None, has_claim: bool) -> Iteration:
    """The entry of a stop with background tasks, once it is known whether it only waits. `previous` is the last stop's.

    An agent that builds a story and starts the tests has not finished that iteration either. This holds once in each,
    so that the cap still bounds the turns that do work.
    """
    waits, known = (previous.waits, previous.background) if previous else (0, ())
    if previous and previous.progress == entry.progress and not entry.refused:
        return entry._replace(waiting=waits < MOST_WAITS, waits=waits + 1)
    has_waited = previous is not None and previous.waiting
    has_new_task = not set(known).issuperset(entry.background)
    if has_new_task and not has_claim and not has_waited:
        return entry._replace(waiting=True, waits=1)
    return entry
