"""What the ledger holds."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

LOOP, RUNNER = "loop", "runner"


class Terms(NamedTuple):
    """What was fixed when a run was launched."""

    scope: dict[str, Any]
    plan_kind: str = ""
    plan_path: str = ""
    """Relative to the project root, if it lies inside."""
    request: str = ""
    phrase: str = ""
    verify: Sequence[str] = ()
    verify_timeout: float = 600.0
    max_iterations: int = 0
    stall_after: int = 0
    on_end: str | None = None
    state_file: str = ""
    hooks: Sequence[str] = ()
    """The hooks that were named in place of the installed ones."""
    pausable: bool = True
    runner: dict[str, Any] | None = None
    """The outer loop's options."""


class Run(NamedTuple):
    """One launch. A resumed run is a new row that adopts its predecessor."""

    id: str
    kind: str
    session_id: str
    predecessor: str | None
    terms: Terms
    baseline: dict[str, Any]
    started_at: float
    updated_at: float
    ending: str | None = None
    reason: str = ""
    interruption: str = ""
    checkpoint: dict[str, Any] | None = None


class Iteration(NamedTuple):
    """What one iteration measured."""

    run_id: str
    number: int
    at: float
    verdict: str
    counts: dict[str, int]
    commit: str
    tree: str
    closing: bool
    """Taken at the iteration's end by the hook or the runner, and not at its start by the check."""
    details: dict[str, Any]
    """`refused`, `waiting`, `verified` and `drift`; from the runner also the story, its outcome and its usage."""

    @classmethod
    def unmeasured(cls, run_id: str, number: int, verdict: str) -> "Iteration":
        """An iteration of another tool's loop, of which only the number is known."""
        return cls(run_id, number, time.time(), verdict, {}, "none", "", True, {})
