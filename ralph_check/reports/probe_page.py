"""The matrix of hooks by shapes, each cell opening on its evidence."""

from collections.abc import Iterator

from ralph_check.probe.results import HookReport, ProbeReport, Result, Role
from ralph_check.probe.shapes import EXPECTATIONS, Shape
from ralph_check.probe.verdict import probe_conclusion
from ralph_check.reports.page import Markup, element, listing, page
from ralph_check.reports.probe_text import learnt_line, rerun_command
from ralph_check.reports.sentences.readiness import readiness_action
from ralph_check.reports.sentences.remedies import remedy_for
from ralph_check.vocabulary import Outcome, Readiness


def _cell(report: ProbeReport, hook: HookReport, result: Result | None) -> Markup:
    if result is None:
        return element("td", "-", class_="skip")
    shape, finding = result.shape, result.finding
    label = "warn" if result.outcome is Outcome.FAIL and not (shape.required or report.strict) else result.outcome
    prose = {
        "Rule": shape.rule,
        "Sent": shape.sent,
        "Expected": EXPECTATIONS[shape.expect],
        "Happened": finding.happened or "what was expected",
        "Replay and live": f"{result.replayed.outcome} and {result.live.outcome}" if result.live else "",
        "Remedy": remedy_for(shape, bool(hook.dialects), report.host) if result.outcome is Outcome.FAIL else "",
        "Source": shape.source,
    }
    code = {
        "Payload": finding.payload,
        "Stdout": finding.stdout,
        "Stderr": finding.stderr,
        "Replay it": rerun_command(report, [shape.name]),
    }
    entries = [
        part
        for style, texts in (("prose", prose), ("code", code))
        for name, text in texts.items()
        if text
        for part in (element("dt", name), element("dd", text.strip(), class_=style))
    ]
    summary = element("summary", f"{label}, disagrees" if result.disagrees else label, class_=label)
    return element("td", element("details", summary, element("dl", entries)))


def _rows(report: ProbeReport, hooks: list[HookReport]) -> Iterator[Markup]:
    kinds: dict[str, dict[str, Shape]] = {}
    for result in (result for hook in hooks for result in hook.results):
        kinds.setdefault(result.shape.kind, {})[result.shape.name] = result.shape
    results = [(hook, {result.shape.name: result for result in hook.results}) for hook in hooks]
    for kind, shapes in kinds.items():
        yield element("tr", element("th", kind, colspan=len(hooks) + 1, class_="kind"))
        for name, shape in shapes.items():
            heading = element("th", name, element("span", " *" if shape.required else "", class_="soft"), scope="row")
            yield element("tr", heading, (_cell(report, hook, played.get(name)) for hook, played in results))


def _host_part(report: ProbeReport, is_one_of_several: bool) -> Markup:
    conclusion = probe_conclusion(report)
    verdict = conclusion.verdict
    hooks = sorted((hook for hook in report.hooks if hook.results), key=lambda hook: hook.role is not Role.LOOP)
    head = element(
        "thead",
        element(
            "tr", element("th", "Shape (* is required)"), (element("th", each.hook.name, scope="col") for each in hooks)
        ),
    )
    setting = "Confined by bubblewrap." if report.bubblewrap else "Run without a sandbox, in a copy of the project."
    client = f" Also played under {report.host.name} {report.client_version}." if report.client_version else ""
    matrix = element("section", element("table", head, element("tbody", _rows(report, hooks))), class_="scroll")
    learnt = [learnt_line(hook) for hook in hooks if hook.learnt_from]
    title = f"{report.host.name}: {verdict}" if is_one_of_several else verdict
    return element(
        "div",
        element("h1", title, class_="good" if verdict is Readiness.FAILS_CLOSED else "bad"),
        element("p", readiness_action(conclusion)),
        element("p", setting + client, class_="soft"),
        [matrix] if hooks else [],
        listing(
            "Hooks",
            (
                f"{each.hook.name} ({each.role}), from {each.hook.source}: {each.note or each.hook.command_line}"
                for each in report.hooks
            ),
        ),
        [listing("Learnt", learnt)] if learnt else [],
        [listing("Warnings", report.warnings)] if report.warnings else [],
    )


def probe_page(*reports: ProbeReport) -> str:
    """A probe, under one host or several, as one self-contained HTML page."""
    verdicts = ", ".join(dict.fromkeys(probe_conclusion(report).verdict for report in reports))
    return page(f"ralph-check: {verdicts}", [_host_part(report, len(reports) > 1) for report in reports])
