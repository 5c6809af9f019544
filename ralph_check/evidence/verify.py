"""Running the user's verify commands, which turn "marked" into "verified"."""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.process import run_process, shell
from ralph_check.system.text import last_lines

# Set for verify commands, so that one which runs the check does not start them all over again.
VERIFYING_VARIABLE = "RALPH_CHECK_VERIFYING"


class Verification(NamedTuple):
    """One run of a verify command. `result` is how it ended, and `output` the end of what it printed."""

    command: str
    passed: bool
    result: str
    output: str = ""
    seconds: float = 0


def is_verifying(root: Path) -> bool:
    """Whether this process was started by a verify command of this project."""
    return os.environ.get(VERIFYING_VARIABLE) == str(root)


def run_verify(
    commands: Sequence[str],
    root: Path,
    timeout: float,
    deadline: float = math.inf,
    env: Mapping[str, str] | None = None,
    stop_when: Callable[[], bool] | None = None,
) -> tuple[Verification, ...]:
    """Run each command at the root, for `timeout` seconds at most and never past the monotonic `deadline`."""
    environment = {**os.environ, **(env or {}), VERIFYING_VARIABLE: str(root)}
    results = []
    for command in commands:
        allowed = max(0, min(timeout, deadline - time.monotonic()))
        done = run_process(
            shell(command), root, allowed, env=environment, merge_output=True, stop_when=stop_when, keep=16384
        )
        passed = done.exit_code == 0 and not done.timed_out
        result = f"timed out after {round(allowed, 1):g} s" if done.timed_out else f"exited {done.exit_code}"
        results.append(Verification(command, passed, result, last_lines(done.stdout, 60, 4000), done.seconds))
    return tuple(results)
