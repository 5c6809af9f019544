"""Running the user's verify commands, which turn "marked" into "verified"."""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ralph_check.completion.reading import MARKS_ONLY, Open, Reading, Verification
from ralph_check.system.process import run_process, shell
from ralph_check.system.text import counted, last_lines, one_line

# Set for verify commands, so that one which runs the check does not start them all over again.
VERIFYING_VARIABLE = "RALPH_CHECK_VERIFYING"


def is_verifying(root: Path) -> bool:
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


def with_verification(reading: Reading, results: Sequence[Verification]) -> Reading:
    """A reading whose marks say complete, once the verify commands have had their say."""
    if not results:
        return reading
    reading = reading._replace(verification=tuple(results))
    if failed := [each for each in results if not each.passed]:
        items = tuple(Open("verify", each.command, f"{each.command} {each.result}") for each in failed)
        action = f"make the verify command pass: {one_line(failed[0].command)} ({failed[0].result})"
        return reading._replace(verdict="work", action=action, open=items + reading.open)
    return reading._replace(
        action=reading.action.replace(MARKS_ONLY, f"verified by {counted(len(results), 'command')}")
    )
