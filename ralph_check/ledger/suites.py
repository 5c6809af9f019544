"""A suite's state, in a file beside the ledger. It can list 20,000 tests, and every stop reads its run's row."""

import gzip
import hashlib
import zlib
from pathlib import Path

from ralph_check.ledger.evidence import SuiteState
from ralph_check.ledger.evidence_codec import decode_suite, encode_suite
from ralph_check.ledger.store import runs_folder
from ralph_check.system.files import read_tail, write_atomic
from ralph_check.system.project import RUNS_FOLDER


def save_suite(root: Path, state: SuiteState) -> str:
    """Save a state, and return the name to load it by."""
    content = encode_suite(state)
    name = hashlib.sha256(content).hexdigest()[:16]
    path, packed = runs_folder(root) / "suites" / f"{name}.json.gz", gzip.compress(content, 1, mtime=0)
    if read_tail(path, len(packed) + 1) != packed:
        write_atomic(path, packed)
    return name


def load_suite(root: Path, name: str) -> SuiteState:
    """The state of this name. One that is lost is empty, which excuses no failure and raises no grade."""
    try:
        return decode_suite(gzip.decompress((root / RUNS_FOLDER / "suites" / f"{name}.json.gz").read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error):
        return SuiteState()
