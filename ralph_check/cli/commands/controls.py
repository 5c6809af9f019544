"""`pause`, `resume` and `cancel`. The probe and the runner are imported only by the paths that need them."""

import math
from typing import Any

import click

from ralph_check.cli import options
from ralph_check.ledger.records import Run
from ralph_check.loop.assessment import plan_file
from ralph_check.loop.runs.lifecycle import cancel_loops, wake_loop
from ralph_check.loop.runs.plan_backup import put_plan_back
from ralph_check.loop.runs.status import Status
from ralph_check.loop.runs.transitions import Command, Phase, allows, refusal
from ralph_check.reports.response import Response
from ralph_check.state.file import state_paths
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import Ending, RunKind, RunState

_FOR_LOOPS_TOO = ("max_iterations", "stall_after")


@click.command("pause", epilog=options.example("pause"))
@options.as_json
def pause_command(as_json: bool) -> Response:
    """Pause the loop when its turn ends, until you resume it."""
    with options.caught_up(options.project_to_stop()) as lifecycle:
        state = lifecycle.pause()
    # Only a launch of ours has probed the hook.
    proviso = "" if state.run_id else ", provided that its hook obeys active: false in the state file"
    return Response(
        RunState.PAUSED, f"the loop stops when its current turn ends{proviso}; ralph-check resume continues it"
    )


def _take_owners_changes(project: Project, run: Run) -> None:
    from ralph_check.arming.baseline_notes import with_baseline

    file = plan_file(project, run.terms)
    plan = file.read() if file else None
    run = with_baseline(project, run, plan, resumed=run, is_typed=False, seconds=math.inf, tell=lambda _notes: None)
    with options.caught_up(project) as lifecycle:
        assert run.evidence
        lifecycle.start_anew(run, run.baseline, run.evidence)


def _wake(project: Project, status: Status, session: str) -> Response | None:
    """Carry a loop on in place, if it needs no new launch: it was only paused, or another tool armed it."""
    state = status.state_file
    if state is None or (status.ending and state.run_id):
        return None
    is_only_paused = not state.active and session in ("", state.owner)
    if state.run_id and not is_only_paused:
        return None
    if state.run_id and status.run.evidence and status.run.evidence.left_at is not None:
        _take_owners_changes(project, status.run)
    wake_loop(state, state.owner if is_only_paused else session)
    how = "send any message in its session, and the loop goes on when that turn ends"
    return Response(RunState.RUNNING, f"the loop is active at iteration {state.iteration}; {how}")


def _resume_loop(
    project: Project, status: Status | None, work: Work, flags: frozenset[str], values: options.Values
) -> Response:
    from ralph_check.arming.arm import ArmOptions
    from ralph_check.arming.questions import changes_consents
    from ralph_check.arming.state_text import session_id
    from ralph_check.cli.commands.arm import arm_response
    from ralph_check.cli.commands.probe import probe_options
    from ralph_check.hosts.registry import chosen_host

    for name in options.run_options_from(values):
        if name not in _FOR_LOOPS_TOO:
            flag = f"--{name.replace('_', '-')}"
            raise click.UsageError(f"{flag} is for ralph-check run, but the last run was not started by that command")
    has_new_terms = work != Work() or values["stall_after"] is not None
    if status and not has_new_terms and not changes_consents(flags, status.run.terms.consents):
        host = chosen_host(project, values["host"] or status.run.terms.host)
        if woken := _wake(project, status, session_id(host, values["session_id"])):
            return woken
    chosen = ArmOptions(
        flags=flags | {"--resume"},
        yes=True,
        allow_unsafe_hook=values["allow_unsafe_hook"],
        session_id=values["session_id"],
        stall_after=values["stall_after"],
        as_launched=True,
        probe=probe_options(values),
    )
    response = arm_response(project, work, chosen, values["as_json"])
    return response._replace(exit_code=2) if response.exit_code else response


@click.command(
    "resume",
    cls=options.EverydayFirst,
    everyday=("--max-iterations", "--agent", "--verify-command"),
    epilog=options.example("resume", "resume --max-iterations 80"),
)
@options.running
@click.option(
    "--session-id",
    metavar="ID",
    help="The session in which a Stop-hook loop is to go on.  [default: the one that runs this command]",
)
@options.host
@options.combined(options.hooks, options.flag("--allow-unsafe-hook", help="Arm again although the probe did not pass."))
@options.answers(options.RESUME_ANSWERS)
def resume_command(**values: Any) -> Response:
    """Carry on a paused, interrupted or stopped run.

    Its count, its budgets and the answers of its launch carry over, and the options given here replace its own.
    A Stop-hook loop takes only --max-iterations, --stall-after, --verify-command, --require, --reviewer, and the
    options from --session-id on. A resumed runner exits as run does.
    """
    flags = options.answers_from(options.RESUME_ANSWERS, values)
    project = options.project_here()
    work = Work.from_options(values)
    status = options.caught_up_status(project)
    if status and status.plan_backup and allows(status.phase, Command.RESUME):
        put_plan_back(project.root, status.run.terms)
    if status is None or status.run.kind is RunKind.LOOP:
        return _resume_loop(project, status, work, flags, values)
    if flags:
        raise click.UsageError(f"{min(flags)} is for a Stop-hook loop, but the last run was started by ralph-check run")
    from ralph_check.cli.commands.run import resume_run

    return resume_run(project, status, work, values)


def _cancel_runner(project: Project, status: Status, for_good: bool) -> Response:
    from ralph_check.runner.run_commands import cancel_run

    done = "the run is interrupted, with its checkpoint kept; ralph-check resume continues it"
    if for_good:
        done = "the run is closed for good, and its history is kept"
    return Response(Ending.CANCELLED, "; ".join([done, *cancel_run(project, status, for_good)]))


@click.command("cancel", epilog=options.example("cancel", "cancel --force"))
@options.flag("--force", help="Close a runner's run for good, so that it cannot be resumed.")
@click.option("--typed", "is_typed", is_flag=True, hidden=True)
@options.as_json
def cancel_command(force: bool, is_typed: bool, as_json: bool) -> Response:
    """Disarm the loop, or stop the runner and its agent."""
    project = options.project_to_stop()
    try:
        status = options.caught_up_status(project)
    except RalphError:
        # A state file or a ledger that cannot be read must not keep a loop from being cancelled.
        if not state_paths(project.root):
            raise
        status = None
    if status and status.run.kind is RunKind.RUNNER:
        can_close = force and status.ending is not Ending.COMPLETE
        if can_close or allows(status.phase, Command.CANCEL):
            return _cancel_runner(project, status, force)
    # A state file is removed even where its run has ended, since the hook goes by the file.
    if not state_paths(project.root):
        raise refusal(status.phase if status else Phase.NO_RUN, Command.CANCEL)
    # A session takes a typed command only between its turns.
    is_agent_idle = is_typed or (status is not None and status.state is RunState.INTERRUPTED)
    warnings = cancel_loops(project, is_agent_idle)
    return Response(Ending.CANCELLED, "; ".join(["the loop is disarmed, and its history is kept", *warnings]))
