"""Running the user's commands, and telling whether a run is green."""

import math
import os
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ralph_check.model.results import Report, Verification
from ralph_check.system import secrets
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.system.text import counted, last_lines, some_of

# Most stops have no use for one, and both the module and a quoted annotation are slow to import.
if TYPE_CHECKING:
    from ralph_check.tree.workspace import Workspace as _Workspace
else:
    _Workspace = object

# Set for verify commands, so that one which runs the check does not start them all over again.
VERIFYING_VARIABLE = "RALPH_CHECK_VERIFYING"


def is_verifying(root: Path) -> bool:
    """Whether this process was started by a verify command of this project."""
    return os.environ.get(VERIFYING_VARIABLE) == str(root)


def _is_no_tests_fault(output: str) -> bool:
    """Whether a command that failed says that no test did. Where there is no report, its words are all that we have."""
    excuse = (
        r"Required test coverage of .* not reached|Coverage failure: total|coverage threshold for .* not met"
        r"|Coverage for .* does not meet|^FAILED \((skipped=\d+, )?(expected failures=\d+, )?unexpected successes=\d+\)"
    )
    failure = r"\bFAIL(ED|URE)?\b|^\W*(ERROR\b|not ok\b)|\b[1-9]\d* (failed|failing|errors?)\b|[✕✖✗]|Error:"
    lines = output.splitlines()
    others = [line for line in lines if not re.search(excuse, line)]
    return len(others) < len(lines) and not any(re.search(failure, line) for line in others)


def _fault_in(report: Report | None, expects_report: bool) -> str:
    """Why a run that exited 0 is not green all the same, if it is not."""
    from ralph_check.evidence.test_reports import failures, passes

    if report is None:
        return "wrote no test report, as it did before" if expects_report else ""
    if failed := failures(report):
        return f"its report has {counted(len(failed), 'failure')}: {some_of([each.id for each in failed], 2)}"
    return "" if passes(report) else "no test passed"


class Verifier(NamedTuple):
    """Runs commands at `root`, each for `timeout` seconds at most (0 is no limit), and never past `deadline`."""

    root: Path
    timeout: float
    junit: Sequence[str] = ()
    deadline: float = math.inf
    env: Mapping[str, str] = {}
    stop_when: Callable[[], bool] | None = None
    workspace: _Workspace | None = None
    """None for the user's own checkout."""
    is_in_agents_sandbox: bool = False
    """In Codex's, `node --test` loses its tests' names. The exit code then decides, and the run judges again."""

    def within(self, workspace: _Workspace) -> "Verifier":
        """The same, in a workspace."""
        return self._replace(root=workspace.root, workspace=workspace)

    def run(self, command: str, expects_report: bool = False, selection: Collection[str] = ()) -> Verification:
        """Run one command. Given a `selection` of files and test ids, only the report is to be trusted."""
        # Slow to import, and most stops run no command.
        import tempfile

        from ralph_check.evidence.asking import ReportRequest
        from ralph_check.tree.workspace import Workspace

        place, started_at = self.workspace or Workspace(self.root, self.root), time.time()
        allowed = max(0, min(self.timeout or math.inf, self.deadline - time.monotonic()))
        with tempfile.TemporaryDirectory(prefix="ralph-check-", ignore_cleanup_errors=True) as folder:
            request = ReportRequest(place, self.junit, Path(folder))
            env = request.environment(command, {**place.env, **self.env, VERIFYING_VARIABLE: str(self.root)}, selection)
            words = [*place.wrapper, *shell(place.relocated(command))]
            done = run_process(
                words, self.root, allowed, env=env, merge_output=True, stop_when=self.stop_when, keep=65536
            )
            secrets.watch(self.root)
            output = last_lines(secrets.masked(done.stdout), 60, 4000)
            ran = Verification(command, False, f"exited {done.exit_code}", output, done.seconds)
            ran = ran._replace(started_at=started_at, exit_code=done.exit_code)
            if done.timed_out:
                return ran._replace(result=f"timed out after {round(allowed, 1):g} s", timed_out=True)
            try:
                ran = ran._replace(report=request.report())
            except RalphError as error:
                return ran._replace(result=f"{ran.result}, and {error}")
        if done.exit_code:
            return ran._replace(is_no_tests_fault=_is_no_tests_fault(done.stdout))
        if self.is_in_agents_sandbox and ran.report == {}:
            return ran._replace(passed=True)
        if fault := _fault_in(ran.report, expects_report):
            return ran._replace(result=f"exited 0, but {fault}")
        return ran._replace(passed=True)
