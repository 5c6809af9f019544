"""The probe's page: what decides and its remedy first, and then every cell, folded away."""

from collections.abc import Iterable, Iterator, Sequence

from ralph_check.probe.probe_report import HookReport, ProbeReport, Result, Role
from ralph_check.probe.shapes import EXPECTATIONS
from ralph_check.probe.verdict import probe_conclusion, readiness_action
from ralph_check.reports.pages.page import Markup, element, folded, page
from ralph_check.reports.probes.probe_causes import causes, decides, remedy_to_show, rerun_command
from ralph_check.reports.probes.probe_text import learnt_line
from ralph_check.sandbox.confinement import Sandbox
from ralph_check.system.text import counted, some_of
from ralph_check.vocabulary import Outcome, Readiness

_SETTINGS = {
    Sandbox.BUBBLEWRAP: "Confined by bubblewrap.",
    Sandbox.SEATBELT: "Confined by sandbox-exec.",
    Sandbox.NONE: "Run without a sandbox, in a copy of the project.",
}


def _facts(prose: dict[str, str], code: dict[str, str]) -> Markup:
    texts = {name: text.strip() for name, text in prose.items() if text}
    texts |= {name: element("pre", text.strip()) for name, text in code.items() if text.strip()}
    return element("dl", (part for name, text in texts.items() for part in (element("dt", name), element("dd", text))))


def _cell(report: ProbeReport, hook: HookReport, result: Result) -> Markup:
    """One hook on one shape, which opens on its evidence."""
    shape, finding = result.shape, result.finding
    label = "warn" if result.outcome is Outcome.FAIL and not decides(report, result) else result.outcome
    prose = {
        "Rule": shape.rule,
        "Sent": shape.sent,
        "Expected": EXPECTATIONS[shape.expect],
        "Happened": finding.happened or "what was expected",
        "Replay and live": f"{result.replayed.outcome} and {result.live.outcome}" if result.live else "",
        "Remedy": remedy_to_show(report, hook, result),
        "Source": shape.source,
    }
    code = {
        "Payload": finding.payload,
        "Stdout": finding.stdout,
        "Stderr": finding.stderr,
        "Replay it": rerun_command(report, [shape.name]),
    }
    outcome = element("span", f"{label}, disagrees" if result.disagrees else label, class_=label)
    return folded([outcome, f" {shape.name}"], [_facts(prose, code)])


def _deciding(report: ProbeReport, hook: HookReport, results: Sequence[Result]) -> Markup:
    first = results[0]
    prose = {
        "Sent": first.shape.sent,
        "Happened": first.finding.happened,
        "Remedy": remedy_to_show(report, hook, first),
    }
    return element(
        "section",
        element("h2", f"{hook.hook.name}: {some_of([result.shape.name for result in results], 3)}"),
        _facts(prose, {}),
        (_cell(report, hook, result) for result in results),
        class_="decides",
    )


def _what_decides(report: ProbeReport) -> Iterator[Markup]:
    for hook in report.hooks:
        for group in causes(report, hook):
            if results := [result for result in group if decides(report, result)]:
                yield _deciding(report, hook, results)
    for hook in report.hooks:
        if hook.role in (Role.INACTIVE, Role.NOT_JUDGED, Role.NOT_REPLAYED):
            title = "will not run" if hook.role is Role.INACTIVE else "was not judged"
            yield element("section", element("h2", f"{hook.hook.name} {title}"), element("p", hook.note))


def _other_cells(report: ProbeReport, hook: HookReport) -> Iterator[Markup]:
    rest = [result for result in hook.results if not decides(report, result)]
    for outcomes, title in (
        ((Outcome.FAIL, Outcome.ERROR), "missed, which only warn"),
        ((Outcome.PASS,), "passed"),
        ((Outcome.SKIP,), "skipped"),
    ):
        if results := [result for result in rest if result.outcome in outcomes]:
            yield folded(f"{counted(len(results), 'shape')} {title}", (_cell(report, hook, each) for each in results))


def _hook_section(report: ProbeReport, hook: HookReport) -> Markup:
    about = [f"Role: {hook.role}. From {hook.hook.source}."]
    if hook.learnt_from:
        about.append(learnt_line(hook))
    return element(
        "section",
        element("h2", hook.hook.name),
        (element("p", text, class_="soft") for text in about),
        element("pre", hook.hook.command_line),
        _other_cells(report, hook),
    )


def _warnings(warnings: Iterable[str]) -> list[Markup]:
    items = [element("li", warning) for warning in warnings]
    return [element("section", element("h2", "Warnings"), element("ul", items))] if items else []


def _host_part(report: ProbeReport, is_one_of_several: bool) -> Markup:
    conclusion = probe_conclusion(report)
    verdict = conclusion.verdict
    setting = _SETTINGS[report.confinement.sandbox]
    client = f" Also played under {report.host.name} {report.client_version}." if report.client_version else ""
    title = f"{report.host.name}: {verdict}" if is_one_of_several else verdict
    return element(
        "article",
        element("h1", title, class_="good" if verdict is Readiness.FAILS_CLOSED else "bad"),
        element("p", readiness_action(conclusion), class_="answer"),
        element("p", setting + client, class_="soft"),
        _what_decides(report),
        _warnings(report.warnings),
        (_hook_section(report, hook) for hook in sorted(report.hooks, key=lambda hook: hook.role is not Role.LOOP)),
    )


def probe_page(*reports: ProbeReport) -> str:
    """A probe, under one host or several, as one self-contained HTML page."""
    verdicts = ", ".join(dict.fromkeys(probe_conclusion(report).verdict for report in reports))
    return page(f"ralph-check: {verdicts}", [_host_part(report, len(reports) > 1) for report in reports])
