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
from ralph_check.system.activity import doing
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.system.text import counted, last_lines, some_of

# Most checks have no use for one, and both the module and a quoted annotation are slow to import.
if TYPE_CHECKING:
    from ralph_check.tree.workspace import Workspace as _Workspace
else:
    _Workspace = object

# Set for verify commands, so that one which runs the check does not start them all over again.
VERIFYING_VARIABLE = "RALPH_CHECK_VERIFYING"
NO_REPORT = "wrote no test report, although it wrote one before"
_NOTHING_TO_MAKE = re.compile(r"g?make: (Nothing to be done for .*|.* is up to date\.)\s*")


def is_verifying(root: Path) -> bool:
    """Whether this process was started by a verify command of this project."""
    return os.environ.get(VERIFYING_VARIABLE) == str(root)


def _is_no_tests_fault(output: str) -> bool:
    """Whether a command that failed says that no test did. Where there is no report, its words are all that we have."""
    other_cause = (
        r"Required test coverage of .* not reached|Coverage failure: total|coverage threshold for .* not met"
        r"|Coverage for .* does not meet|^FAILED \((skipped=\d+, )?(expected failures=\d+, )?unexpected successes=\d+\)"
    )
    failure = r"\bFAIL(ED|URE)?\b|^\W*(ERROR\b|not ok\b)|\b[1-9]\d* (failed|failing|errors?)\b|[✕✖✗]|Error:"
    lines = output.splitlines()
    others = [line for line in lines if not re.search(other_cause, line)]
    return len(others) < len(lines) and not any(re.search(failure, line) for line in others)


def _fault_in(report: Report | None, expects_report: bool) -> str:
    """Why a run that exited 0 is not green all the same, if it is not."""
    from ralph_check.test_runners.reports import failures, passes

    if report is None:
        return NO_REPORT if expects_report else ""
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
    unasked: Collection[str] = ()
    """The commands that are known to fail when they are asked for a report."""

    def within(self, workspace: _Workspace) -> "Verifier":
        """The same, in a workspace."""
        return self._replace(root=workspace.root, workspace=workspace)

    def _start(self, command: str, env: Mapping[str, str]) -> tuple[Verification, str]:
        """A run that has not passed yet, and more of its output than that keeps."""
        place, started_at = self.workspace, time.time()
        allowed = max(0, min(self.timeout or math.inf, self.deadline - time.monotonic()))
        words = [*place.wrapper, *shell(place.relocated(command))] if place else shell(command)
        with doing(f"running {command}{' in a copy' if place else ''}"):
            done = run_process(
                words, self.root, allowed, env=env, merge_output=True, stop_when=self.stop_when, keep=65536
            )
        secrets.watch(self.root)
        output = last_lines(secrets.masked(done.stdout), 60, 4000)
        ran = Verification(
            command,
            passed=False,
            result=f"exited {done.exit_code}",
            output=output,
            seconds=done.seconds,
            started_at=started_at,
            exit_code=done.exit_code,
        )
        if done.timed_out:
            ran = ran._replace(result=f"timed out after {round(allowed, 1):g} s", timed_out=True)
        elif done.exit_code:
            ran = ran._replace(is_no_tests_fault=_is_no_tests_fault(done.stdout))
        return ran, done.stdout

    @property
    def _environment(self) -> dict[str, str]:
        inherited = self.workspace.env if self.workspace else os.environ
        return {**inherited, **self.env, VERIFYING_VARIABLE: str(self.root)}

    def _as_by_hand(self, command: str) -> Verification:
        from ralph_check.test_runners.result_request import unasked_environment

        ran, _ = self._start(command, unasked_environment(self._environment))
        return ran._replace(passed=ran.exit_code == 0 and not ran.timed_out, is_unasked=True)

    def run_once(self, command: str, expects_report: bool = False, selection: Collection[str] = ()) -> Verification:
        """Run one command. Given a `selection` of files and test ids, only the report is to be trusted."""
        # Slow to import, and most checks run no command.
        import tempfile

        from ralph_check.test_runners.result_request import ReportRequest
        from ralph_check.test_runners.seam import Call
        from ralph_check.tree.workspace import Workspace

        if command in self.unasked:
            return self._as_by_hand(command)
        with tempfile.TemporaryDirectory(prefix="ralph-check-", ignore_cleanup_errors=True) as folder:
            call = Call(command, self.workspace or Workspace(self.root, self.root), Path(folder), selection, self.junit)
            request = ReportRequest(call)
            with call.while_running:
                ran, output = self._start(command, request.environment(self._environment))
            if ran.timed_out:
                return ran
            try:
                ran = ran._replace(report=request.report(output, ran.exit_code or 0))
            except RalphError as error:
                return ran._replace(result=f"{ran.result}, and {error}")
            if ran.exit_code:
                return ran._replace(may_be_our_doing=request.may_have_broken(ran.report, output, expects_report))
        if self.is_in_agents_sandbox and ran.report == {}:
            return ran._replace(passed=True)
        had_tests = expects_report or bool(request.earlier_files) or bool(_NOTHING_TO_MAKE.fullmatch(output))
        ran = ran._replace(may_be_cached=ran.report is None and had_tests)
        if fault := _fault_in(ran.report, expects_report):
            return ran._replace(result=f"exited 0, but {fault}")
        return ran._replace(passed=True)

    def _unless_asking_broke_it(self, asked: Verification, expects_report: bool) -> Verification:
        """A failure, or else the command's result by hand, if it passes so and fails whenever it is asked."""
        if not asked.may_be_our_doing or not (by_hand := self._as_by_hand(asked.command)).passed:
            return asked
        return asked if self.run_once(asked.command, expects_report).exit_code == 0 else by_hand

    def run(self, command: str, expects_report: bool = False, selection: Collection[str] = ()) -> Verification:
        """`run_once`, for a command that ought to pass."""
        asked = self.run_once(command, expects_report, selection)
        return asked if selection else self._unless_asking_broke_it(asked, expects_report)
