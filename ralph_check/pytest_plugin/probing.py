"""`--ralph-probe` and `--ralph-gate`: an item for each hook and shape, replayed concurrently."""

from collections.abc import Sequence
from functools import partial

import pytest

from ralph_check.preflight.draft import named_run
from ralph_check.preflight.gate import GateReport, run_gate
from ralph_check.probe.results import ProbeReport
from ralph_check.probe.shapes import EXPECTATIONS
from ralph_check.probe.suite import DEFAULT_LIMIT, Case, ProbeOptions, Suite
from ralph_check.pytest_plugin.mode import ItemResult, Mode, ResultItem, new_item
from ralph_check.reports.probe_response import gate_response, probe_response
from ralph_check.reports.response import Response
from ralph_check.reports.sentences.remedies import remedy_for
from ralph_check.system.errors import RalphError
from ralph_check.system.text import seconds_in
from ralph_check.vocabulary import Level, Outcome


def _cases(items: Sequence[pytest.Item]) -> list[Case]:
    return [item.subject for item in items if isinstance(item, ResultItem) and isinstance(item.subject, Case)]


class ProbeMode(Mode):
    """The probe. Its replays run on threads, and each item waits for its own."""

    def __init__(self, session: pytest.Session) -> None:
        super().__init__(session)
        option = self.option
        try:
            limit = seconds_in(option.ralph_hook_timeout or str(DEFAULT_LIMIT))
        except ValueError as error:
            raise RalphError(str(error), "correct --ralph-hook-timeout") from error
        self.probe_options = ProbeOptions(
            hooks=tuple(option.ralph_hook or ()),
            shapes=tuple(option.ralph_shape or ()),
            strict=option.ralph_strict,
            all_hooks=option.ralph_all_hooks,
            live=option.ralph_live,
            client=option.ralph_client,
            hook_timeout=limit,
        )
        self.suite = Suite(self.project, self.probe_options)

    def _judge(self, case: Case) -> ItemResult:
        result, shape = self.suite.result(case), case.shape
        if result.outcome in (Outcome.PASS, Outcome.SKIP):
            return ItemResult(result.outcome, result.finding.happened, result.replayed.seconds)
        message = (
            f"{result.finding.happened}\nsent: {shape.sent}\nexpected: "
            f"{EXPECTATIONS[shape.expect]}\nremedy: {remedy_for(shape, self.suite.runs_a_loop(case.hook))}"
        )
        decides = shape.required or self.option.ralph_strict
        return ItemResult(result.outcome, message, result.replayed.seconds, advisory=not decides)

    def collect(self) -> Sequence[pytest.Item]:
        return [
            new_item(self.session, "probe", f"{case.shape.name}[{case.hook.name}]", partial(self._judge, case), case)
            for case in self.suite.cases
        ]

    def begin(self, selected: Sequence[pytest.Item], whole: bool) -> None:
        self.selected = _cases(selected)
        self.suite.start(self.selected)

    def report(self, ran: Sequence[pytest.Item], whole: bool) -> ProbeReport:
        """What the items that ran have found."""
        report = self.suite.report(_cases(ran))
        return report._replace(partial=report.partial or not whole)

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        return probe_response(self.report(ran, whole), self.verbose, self.option.ralph_html)

    def close(self) -> None:
        self.suite.close()


class GateMode(ProbeMode):
    """The probe's items, and then one for the prompts and pre-flight, which depend on what the probe found."""

    _gate: GateReport | None = None

    def _preflight(self) -> ItemResult:
        report = self.suite.report(self.selected)
        self._gate = run_gate(self.project, self._work, report, self.option.ralph_run, self.probe_options)
        failures = [f"{note.topic}: {note.text}" for note in self._gate.notes if note.level is Level.FAIL]
        return ItemResult(Outcome.FAIL if failures else Outcome.PASS, "\n".join(failures))

    def collect(self) -> Sequence[pytest.Item]:
        self._work = named_run(self.project, self.option.ralph_run, self.work())
        return [*super().collect(), new_item(self.session, "gate", "prompts_and_preflight", self._preflight)]

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        report = self.report(ran, whole and self._gate is not None)
        return gate_response(GateReport(report, self._gate.notes if self._gate else ()), self.verbose)
