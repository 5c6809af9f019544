"""`run`, and the runner's half of `resume`."""

import shlex
import signal
import threading
from typing import Any

import click

from ralph_check.cli import options
from ralph_check.ledger.records import Iteration, RunOptions, Terms
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.runs.status import Status
from ralph_check.loop.runs.transitions import Command, require
from ralph_check.plans.named_in_request import checklist_advice
from ralph_check.reports.check_response import verdict_exit_code
from ralph_check.reports.json_documents import status_document
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.reports.texts.run_lines import iteration_line, iteration_report, review_lines, totals
from ralph_check.reports.texts.run_verdict import status_action
from ralph_check.runner import run_commands
from ralph_check.runner.observer import Observer
from ralph_check.runner.preparation import new_terms, prepare, resumed_terms
from ralph_check.runner.story_commands import pick_story, prompt_for
from ralph_check.summary.history import Span
from ralph_check.system.git import Git
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import Ending


class _Progress(Observer):
    def __init__(self, values: options.Values) -> None:
        self._terminal = Terminal(to_stderr=values["as_json"])
        self._verbose, self._stream = values["verbose"], values["stream"]

    def _say(self, text: str) -> None:
        try:
            self._terminal.say(text)
        except OSError:
            # The terminal or the pipe has gone. That is no reason to drop a night's work.
            return

    def note(self, text: str) -> None:
        self._say(f"note: {text}")

    def started(self, label: str, prompt: str) -> None:
        self._say(f"working on {label}" + (f"\n{prompt}\n" if self._verbose else ""))

    def output(self, label: str, text: str) -> None:
        if self._stream:
            self._say("\n".join(f"  {label.partition(' ')[0]}| {line}" for line in text.splitlines()))

    def finished(self, entry: Iteration) -> None:
        self._say(iteration_report(entry))


def _interrupt_on_signals() -> threading.Event:
    event = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup a hang-up is ignored, and has to stay so.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: event.set())
    return event


def _has_uncommitted(project: Project, path: str) -> bool:
    return bool(Git(project.root).answer("status", "--porcelain", "--", f":(literal){path}"))


def _response(project: Project, status: Status) -> Response:
    verdict, action, terms = status.ending or Ending.CANCELLED, status_action(status), status.run.terms
    if verdict is Ending.COMPLETE and terms.plan_path and terms.commits and _has_uncommitted(project, terms.plan_path):
        action += f"; {terms.plan_path} has changes that the run did not commit, so commit them yourself"
    with open_ledger(project.root) as ledger:
        span = Span.of(ledger.chain(status.run))
    lines = ["", f"History: {totals(status, span)}"]
    lines += [f"  {iteration_line(entry)}" for entry in status.iterations]
    lines += review_lines(status, 10)
    return Response(verdict, action, verdict_exit_code(verdict), "\n".join(lines), status_document(status))


def _dry_run(project: Project, work: Work, terms: Terms) -> Response:
    prepared = prepare(project, terms)
    pick = pick_story(project, work) if terms.plan_path else None
    if pick and not pick.story:
        return Response(
            "ok",
            f"this was a dry run; no story is ready, and the check says {pick.reading.verdict}",
            fields={"prompt": None},
        )
    prompt = prompt_for(project, work, pick, prepared.template, prepared.options.progress)
    command = shlex.join(prepared.agent.command)
    return Response(
        "ok",
        "this was a dry run, so no agent was started",
        text=f"agent: {command}\n\n{prompt}\n",
        fields={"agent": command, "prompt": prompt},
    )


@click.command(
    "run",
    cls=options.EverydayFirst,
    everyday=("--plan", "--agent", "--verify-command", "--max-iterations", "--auto-commit", "--reviewer"),
    epilog=options.example(
        "run --verify-command 'npm test' --agent 'claude --permission-mode acceptEdits'",
        "run 'Make the importer handle BOMs' --verify-command 'pytest -q'",
    ),
)
@click.argument("request", required=False)
@options.combined(
    options.named_plan,
    options.story_filter,
    options.trust_plan_commands,
    options.flag("--dry-run", help="Show the agent's command and first prompt, and stop."),
    options.running,
)
def run_command(dry_run: bool, **values: Any) -> Response:
    """Run an agent story by story, and test each claim.

    With a REQUEST, loop on it until the verify commands pass. Exit 0 is complete, 1 a budget used up or
    cancelled, 2 could not run, and 3 a stop.
    """
    project, work = options.project_here(), Work.from_options(values)
    chosen = RunOptions(progress=project.settings.progress)._replace(**options.run_options_from(values))
    progress = _Progress(values)
    for advice in checklist_advice(project, work.request or ""):
        progress.note(advice)
    terms = new_terms(project, work, chosen, has_cap=values["max_iterations"] is not None)
    if " --" in chosen.agent:
        from ralph_check.probe.agent_hooks import agent_hook_notes  # Slow to import, and most commands have no option.

        for note in agent_hook_notes(chosen.agent, project):
            progress.note(note)
    if dry_run:
        return _dry_run(project, work, terms)
    return _response(project, run_commands.start(project, terms, progress, _interrupt_on_signals()))


def resume_run(project: Project, status: Status, work: Work, values: options.Values) -> Response:
    """Resume a runner's run, with the options of `resume`."""
    require(status.phase, Command.RESUME)
    terms = resumed_terms(project, status.run.terms, options.run_options_from(values), work)
    return _response(project, run_commands.resume(project, status, terms, _Progress(values), _interrupt_on_signals()))
