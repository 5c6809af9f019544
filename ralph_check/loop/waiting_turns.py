"""Which turns only wait for background work, and so do not end their iteration."""

from ralph_check.ledger.records import Iteration

# With the stall that follows them, they stay below the client's cap of 50 blocks in a row.
MOST_WAITS = 30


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
