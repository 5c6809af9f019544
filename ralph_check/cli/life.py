"""`status`, `report`, `pause`, `resume` and `cancel`: for a Stop-hook loop and for the runner alike."""

from pathlib import Path
from typing import Any

import click

from ralph_check.arming.controls import cancel_loop, pause, wake
from ralph_check.arming.launch import session_id
from ralph_check.cli import options
from ralph_check.completion.relay import relay_text
from ralph_check.hosts.registry import default_host
from ralph_check.ledger.records import RUNNER
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.foreign_runs import omc_checkpoint
from ralph_check.loop.status import Status, current_status, runner_is_alive
from ralph_check.loop.summary import summarise
from ralph_check.reports.documents import check_document, status_document, summary_document
from ralph_check.reports.response import Response
from ralph_check.reports.run_page import run_page
from ralph_check.reports.run_text import conclusion, report_text, status_text
from ralph_check.runner.options import RunOptions
from ralph_check.runner.stories import pick_story
from ralph_check.state.file import state_paths
from ralph_check.system.errors import RalphError
from ralph_check.system.files import write_atomic
from ralph_check.system.project import Project, find_root
from ralph_check.system.settings import Work

_FOR_LOOPS_TOO = ("max_iterations", "stall_after")


def _latest(project: Project) -> Status | None:
    with open_ledger(project.root) as ledger:
        ours = current_status(project, ledger)
        if ours and (ours.state or ours.status == "running"):
            return ours
        return omc_checkpoint(project.root, ledger) or ours


@click.command("status", epilog=options.example("status", "status --prd prd.json --json"))
@click.option("--prd", type=options.FILE, help="Also say how far this PRD has come.")
@options.combined(options.verbose, options.as_json)
def status_command(prd: str | None, verbose: bool, as_json: bool) -> Response:
    """Say where the latest run stands."""
    project = options.project_here()
    status = _latest(project)
    verdict, action = (
        conclusion(status)
        if status
        else ("no_run", "nothing has run here; start with ralph-check arm or ralph-check run")
    )
    texts = [status_text(status, len(status.iterations) if verbose else 5)] if status else []
    fields = status_document(status)
    if prd:
        reading = pick_story(project, Work(prd=prd)).reading
        texts.insert(0, relay_text(reading, project, verbose).rpartition("\n")[0])
        fields = check_document(reading) | fields
        if not status or project.root / status.run.terms.plan_path != (reading.plan and reading.plan.path):
            verdict, action = reading.verdict, reading.action
    return Response(verdict, action, 0, "\n".join(texts), fields)


@click.command("report", epilog=options.example("report", "report --html overnight.html"))
@click.option("--html", type=options.FILE, help="Write it as one self-contained page too.")
@options.combined(options.verbose, options.as_json)
def report_command(html: str | None, verbose: bool, as_json: bool) -> Response:
    """Answer "what happened overnight?"."""
    project = options.project_here()
    status = _latest(project)
    if status is None:
        raise RalphError(f"no run is on record in {project.root}", "start one with ralph-check arm or ralph-check run")
    summary = summarise(project, status)
    if html:
        write_atomic(html, run_page(summary))
    return Response(
        *conclusion(status),
        0,
        report_text(summary, verbose) + (f"wrote {html}" if html else ""),
        summary_document(summary),
    )


@click.command("pause", epilog=options.example("pause"))
@options.as_json
def pause_command(as_json: bool) -> Response:
    """Let the armed loop go at its next stop, and keep it."""
    return Response("paused", pause(Project.whatever_its_settings(find_root(Path.cwd()))))


def _resume_loop(project: Project, status: Status | None, values: options.Values) -> Response:
    from ralph_check.arming.arm import ArmOptions
    from ralph_check.cli.arming import arm_response
    from ralph_check.cli.probing import probe_options

    if stray := [name for name in RunOptions._fields if name not in _FOR_LOOPS_TOO and values[name] is not None]:
        raise click.UsageError(
            f"--{stray[0].replace('_', '-')} is for ralph-check run, and there is no such run to resume"
        )
    work = Work(verify=values["verify"], max_iterations=values["max_iterations"])
    same_terms = work == Work() and values["stall_after"] is None
    if status and same_terms and (woken := wake(project, status, session_id(default_host(), values["session_id"]))):
        return Response("running", woken)
    chosen = ArmOptions(
        flags=frozenset({"--resume"}),
        yes=True,
        allow_unsafe_hook=values["allow_unsafe_hook"],
        session_id=values["session_id"],
        stall_after=values["stall_after"],
        keep_baseline=True,
        probe=probe_options(values),
    )
    response = arm_response(project, work, chosen, values["as_json"])
    return response._replace(exit_code=response.exit_code and 2)


@click.command("resume", epilog=options.example("resume", "resume --max-iterations 80"))
@options.running
@click.option(
    "--session-id",
    metavar="ID",
    help="The session that takes a Stop-hook loop over.  [default: $CLAUDE_CODE_SESSION_ID]",
)
@options.combined(options.hooks, options.flag("--allow-unsafe-hook", help="Arm again although the probe did not pass."))
def resume_command(**values: Any) -> Response:
    """Carry on a paused, interrupted or stopped run.

    Its count and budgets carry over, and the options given here replace its own. A Stop-hook loop takes only
    --max-iterations, --stall-after, --verify-command and the last three. A resumed runner exits as run does.
    """
    project = options.project_here()
    Work(verify=values["verify"]).checked()
    status = _latest(project)
    if status and status.run.kind == RUNNER:
        from ralph_check.cli.running import resume_run

        return resume_run(project, status, values)
    return _resume_loop(project, status, values)


@click.command("cancel", epilog=options.example("cancel", "cancel --force"))
@options.flag("--force", help="Close a runner's run for good, so that it cannot be resumed.")
@options.as_json
def cancel_command(force: bool, as_json: bool) -> Response:
    """Disarm the loop, or stop the runner and its agent."""
    project = Project.whatever_its_settings(find_root(Path.cwd()))
    is_armed = state_paths(project.root) and not runner_is_alive(project.root)
    status = None if is_armed else _latest(project)
    if status and status.run.kind == RUNNER and (not status.ending or (force and status.ending != "complete")):
        from ralph_check.runner.session import cancel_run

        return Response("cancelled", cancel_run(project, status, force))
    return Response("cancelled", cancel_loop(project))
