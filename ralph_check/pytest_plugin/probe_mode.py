"""`--ralph-probe` and `--ralph-gate`: an item for each hook and shape, replayed concurrently."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pytest

from ralph_check.preflight.draft import named_run
from ralph_check.preflight.gate import GateReport, run_gate
from ralph_check.preflight.notes import Note
from ralph_check.probe.agent_hooks import with_last_agent
from ralph_check.probe.probe_report import ProbeReport
from ralph_check.probe.shapes import EXPECTATIONS
from ralph_check.probe.suite import DEFAULT_LIMIT, ProbeCase, ProbeOptions, Suite
from ralph_check.pytest_plugin.mode import ItemResult, Mode, ResultItem, new_item
from ralph_check.reports.probes.probe_causes import remedy_for
from ralph_check.reports.probes.probe_response import gate_response, probe_response
from ralph_check.reports.response import Response
from ralph_check.system.errors import RalphError
from ralph_check.system.text import seconds_in
from ralph_check.vocabulary import Level, Outcome


class _Subject(NamedTuple):
    """What an item of the probe is about."""

    suite: Suite
    case: ProbeCase


def _cases(suite: Suite, items: Sequence[pytest.Item]) -> list[ProbeCase]:
    subjects = (item.subject for item in items if isinstance(item, ResultItem))
    return [each.case for each in subjects if isinstance(each, _Subject) and each.suite is suite]


class ProbeMode(Mode):
    """The probe, with a suite for each host. Its replays run on threads, and each item waits for its own."""

    def __init__(self, session: pytest.Session) -> None:
        super().__init__(session)
        option = self.option
        try:
            limit = seconds_in(option.ralph_hook_timeout or str(DEFAULT_LIMIT))
        except ValueError as error:
            raise RalphError(str(error), "correct --ralph-hook-timeout") from error
        options = ProbeOptions(
            hooks=tuple(option.ralph_hook or ()),
            shapes=tuple(option.ralph_shape or ()),
            strict=option.ralph_strict,
            all_hooks=option.ralph_all_hooks,
            live=option.ralph_live,
            client=option.ralph_client,
            hook_timeout=limit,
            agent=option.ralph_agent,
        )
        if option.ralph_probe:
            options = with_last_agent(options, self.project)
        with contextlib.ExitStack() as stack:
            self.suites = {
                stack.enter_context(Suite(self.project, each)): each
                for each in options.for_each_host(self.project, option.ralph_host or ())
            }
            self._resources = stack.pop_all()

    def group(self, name: str, suite: Suite) -> str:
        """The first part of an item's id, which names the host where there are several."""
        return f"{name}-{suite.host.key}" if len(self.suites) > 1 else name

    def _judge(self, suite: Suite, case: ProbeCase) -> ItemResult:
        result, shape = suite.result(case), case.shape
        if result.outcome in (Outcome.PASS, Outcome.SKIP):
            return ItemResult(result.outcome, result.finding.happened, result.replayed.seconds)
        message = (
            f"{result.finding.happened}\nsent: {shape.sent}\nexpected: "
            f"{EXPECTATIONS[shape.expect]}\nremedy: {remedy_for(result, suite.runs_a_loop(case.hook), suite.host)}"
        )
        decides = shape.required or self.option.ralph_strict
        return ItemResult(result.outcome, message, result.replayed.seconds, advisory=not decides)

    def collect(self) -> Sequence[pytest.Item]:
        return [
            new_item(
                self.session,
                self.group("probe", suite),
                f"{case.shape.name}[{case.hook.name}]",
                partial(self._judge, suite, case),
                _Subject(suite, case),
            )
            for suite in self.suites
            for case in suite.cases
        ]

    def begin(self, selected: Sequence[pytest.Item], whole: bool) -> None:
        self.selected = selected
        for suite in self.suites:
            suite.start(_cases(suite, selected))

    def report(self, suite: Suite, ran: Sequence[pytest.Item], whole: bool) -> ProbeReport:
        """What the items of one suite that ran have found."""
        report = suite.report(_cases(suite, ran))
        return report._replace(partial=report.partial or not whole)

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        reports = [self.report(suite, ran, whole) for suite in self.suites]
        return probe_response(reports, self.verbose, self.path("ralph_html"))

    def close(self) -> None:
        self._resources.close()


class GateMode(ProbeMode):
    """The probe's items, and then one for the prompts and pre-flight, which depend on what the probe found."""

    def _preflight(self, suite: Suite) -> ItemResult:
        report = suite.report(_cases(suite, self.selected))
        notes = run_gate(self.project, self._work, report, self.option.ralph_run, self.suites[suite]).notes
        self._notes[suite] = notes
        failures = [f"{note.topic}: {note.text}" for note in notes if note.level is Level.FAIL]
        return ItemResult(Outcome.FAIL if failures else Outcome.PASS, "\n".join(failures))

    def collect(self) -> Sequence[pytest.Item]:
        self._work = named_run(self.project, self.option.ralph_run, self.work())
        self._notes: dict[Suite, tuple[Note, ...]] = {}
        preflights = [
            new_item(self.session, self.group("gate", suite), "prompts_and_preflight", partial(self._preflight, suite))
            for suite in self.suites
        ]
        return [*super().collect(), *preflights]

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        gates = [
            GateReport(self.report(suite, ran, whole and suite in self._notes), self._notes.get(suite, ()))
            for suite in self.suites
        ]
        return gate_response(gates, self.verbose)
