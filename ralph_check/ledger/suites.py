"""Test results, in files beside the ledger. They can list 20,000 tests, and every stop reads its run's row."""

import contextlib
import functools
import gzip
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ralph_check.ledger.codec import DAMAGE, decode, encode
from ralph_check.ledger.store import runs_folder
from ralph_check.model.findings import SuiteRed
from ralph_check.model.results import Memory, ReportedTest, SuiteState
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_tail, write_atomic
from ralph_check.system.project import RUNS_FOLDER
from ralph_check.vocabulary import ReportedAs

_LOST = (OSError, EOFError, zlib.error, *DAMAGE)


def _write(root: Path, name: str, content: bytes) -> None:
    path, packed = runs_folder(root) / "suites" / f"{name}.json.gz", gzip.compress(content, 1, mtime=0)
    if read_tail(path, len(packed) + 1) != packed:
        write_atomic(path, packed)


def _read(root: Path, name: str) -> Any:
    return json.loads(gzip.decompress((root / RUNS_FOLDER / "suites" / f"{name}.json.gz").read_bytes()))


def save_suite(root: Path, state: SuiteState) -> str:
    """Save a state, and return the name to load it by. Of each test, only what a later judgement compares is kept."""
    reports = {
        command: [[test.id, test.outcome, test.file] for test in report.values()]
        for command, report in state.reports.items()
    }
    stored = {"passed": state.passed, "reports": reports, "red": state.red_since_launch, "ignored": state.ignored}
    content = json.dumps(stored | {"unasked": state.unasked}).encode()
    name = hashlib.sha256(content).hexdigest()[:16]
    _write(root, name, content)
    return name


@functools.lru_cache(maxsize=2)
def _suite(root: Path, name: str) -> SuiteState:
    stored = _read(root, name)
    reports = {
        command: {test_id: ReportedTest(test_id, ReportedAs(outcome), file) for test_id, outcome, file in tests}
        for command, tests in stored["reports"].items()
    }
    return SuiteState(stored["passed"], reports, stored["red"], stored["ignored"], stored.get("unasked", ()))


def load_suite(root: Path, name: str) -> SuiteState:
    """The state of this name. One that is lost is empty, which excuses no failure and raises no grade."""
    try:
        return _suite(root, name)
    except _LOST:
        return SuiteState()


def save_memory(root: Path, name: str, memory: Memory) -> None:
    """Keep results for the next judgement. Where that cannot be done, it runs the commands again."""
    with contextlib.suppress(RalphError, OSError):
        _write(root, f"memory-{name}", json.dumps(encode(memory)).encode())


def load_refused_marks(root: Path, run_id: str) -> Mapping[str, Sequence[SuiteRed]]:
    """By the key of each story, the red suite for which `mark-complete` refused it."""
    try:
        return {key: [decode(SuiteRed, each)] for key, each in _read(root, f"marks-{run_id}").items()}
    except _LOST:
        return {}


def save_refused_mark(root: Path, run_id: str, key: str, red: SuiteRed) -> None:
    """Add to those. The command runs beside the run, and so cannot write to its row."""
    marks = {each: found[0] for each, found in load_refused_marks(root, run_id).items()} | {key: red.replace(output="")}
    with contextlib.suppress(RalphError, OSError):
        _write(root, f"marks-{run_id}", json.dumps(encode(marks)).encode())


def load_memory(root: Path, name: str) -> Memory:
    """What the last judgement kept under this name, if anything."""
    try:
        return decode(Memory, _read(root, f"memory-{name}"))
    except _LOST:
        return Memory()
