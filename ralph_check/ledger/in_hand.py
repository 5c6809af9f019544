"""What a run is at this moment working on, in a file beside the ledger. It is only ever shown."""

import contextlib
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.codec import DAMAGE, decode, encode
from ralph_check.ledger.store import runs_folder
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail, write_atomic
from ralph_check.system.project import RUNS_FOLDER
from ralph_check.system.secrets import masked
from ralph_check.vocabulary import StoryPhase

_FILE = "in-hand.json"


class InHand(NamedTuple):
    """One piece of work. `story` is an id, and empty where there is no story. The times are on the wall clock."""

    story: str
    label: str
    phase: StoryPhase
    began_at: float
    phase_began_at: float


class Posted(NamedTuple):
    """The work, as a process posted it."""

    run_id: str = ""
    pid: int = 0
    at: float = 0
    work: Sequence[InHand] = ()


def post(root: Path, run_id: str, work: Sequence[InHand]) -> None:
    """Replace what is posted. A failure to do so is no reason to drop the work."""
    posted = Posted(run_id, os.getpid(), time.time(), [each._replace(label=masked(each.label)) for each in work])
    with contextlib.suppress(RalphError, OSError):
        write_atomic(runs_folder(root) / _FILE, json.dumps(encode(posted)))


def posted_for(root: Path, run_id: str) -> Posted:
    """What was last posted, if that was for this run."""
    try:
        posted = decode(Posted, json.loads(read_tail(root / RUNS_FOLDER / _FILE, MEGABYTE)))
    except DAMAGE:
        return Posted()
    return posted if posted.run_id == run_id else Posted()
