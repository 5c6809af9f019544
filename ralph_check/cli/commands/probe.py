"""`probe` and `gate`."""

import sys
from pathlib import Path
from typing import Any

import click

from ralph_check.cli import options
from ralph_check.probe.agent_hooks import with_last_agent
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.reports.probes.probe_response import gate_response, probe_response, with_saved_dialects
from ralph_check.reports.response import Response
from ralph_check.state.dialect_files import DIALECTS_FOLDER
from ralph_check.system.settings import Work
from ralph_check.system.text import one_line


def _agrees(hook: str) -> bool:
    danger = f"{one_line(hook)} is not installed, and with no sandbox it could reach your files and the network."
    return click.confirm(f"{danger} Run it?", err=True)


def probe_options(values: options.Values) -> ProbeOptions:
    """The probe's options, out of a command's."""
    given = {name: values[name] for name in ProbeOptions._fields if name in values}
    return ProbeOptions(**given, agrees=_agrees if sys.stdin.isatty() and sys.stderr.isatty() else None)


@click.command(
    "probe",
    cls=options.EverydayFirst,
    everyday=("--hook", "--host", "--verbose"),
    epilog=options.example(
        "probe", "probe --host codex", "probe --hook ./my-plugin --strict", "probe --live --html probe.html"
    ),
)
@options.combined(options.hosts, options.probing, options.live)
@options.combined(options.shared("agent"), options.shared("shape", "shapes"), options.shared("html", type=options.FILE))
@click.option(
    "--save-dialects",
    metavar="FOLDER",
    is_flag=False,
    flag_value=DIALECTS_FOLDER,
    help=f"Save each learnt dialect (state file format) in this folder. The default is {DIALECTS_FOLDER}.",
)
@options.combined(options.verbose, options.as_json)
def probe_command(html: str | None, save_dialects: str | None, verbose: bool, **values: Any) -> Response:
    """Replay turn shapes against every installed Stop hook.

    Exit 0 is fails_closed, 1 could not run, 2 no hook, and 3 fails_open or traps.
    """
    project = options.project_here()
    chosen = with_last_agent(probe_options(values), project).for_each_host(project, values["hosts"])
    reports = [probe(project, each) for each in chosen]
    response = probe_response(reports, verbose, html)
    if not save_dialects:
        return response
    folder = project.root / DIALECTS_FOLDER if save_dialects == DIALECTS_FOLDER else Path(save_dialects).absolute()
    return with_saved_dialects(response, reports, project, folder)


@click.command(
    "gate",
    cls=options.EverydayFirst,
    everyday=("--plan", "--request", "--live"),
    epilog=options.example("gate", "gate --hook vendor/ralph-loop --json"),
)
@options.combined(options.loop, options.hosts, options.probing, options.live, options.verbose, options.as_json)
def gate_command(run_name: str | None, verbose: bool, **values: Any) -> Response:
    """Probe, prompts and pre-flight together; changes nothing.

    With --live, the real client also rehearses each step that the prompt asks for, under your own rules.
    Exit 0 is ready, 1 could not run, 2 no hook, and 3 not_ready, fails_open or traps.
    """
    # Pre-flight is slow to import, and the probe alone has no use for it.
    from ralph_check.preflight.draft import named_run
    from ralph_check.preflight.gate import run_gate

    project = options.project_here()
    work = named_run(project, run_name, Work.from_options(values))
    gates = [
        run_gate(project, work, probe(project, chosen), run_name, chosen)
        for chosen in probe_options(values).for_each_host(project, values["hosts"])
    ]
    return gate_response(gates, verbose)
