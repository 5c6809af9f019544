"""`run`, and the runner's half of `resume`."""

import shlex
import signal
import threading
from typing import Any

import click

from ralph_check.cli import options
from ralph_check.completion.reading import EXIT_CODES
from ralph_check.ledger.records import Iteration, Terms
from ralph_check.loop.status import Status
from ralph_check.loop.summary import summarise
from ralph_check.reports.documents import status_document
from ralph_check.reports.response import Response
from ralph_check.reports.run_text import conclusion, iteration_line, iteration_report, totals
from ralph_check.reports.terminal import Terminal
from ralph_check.runner import session
from ralph_check.runner.drive import Observer
from ralph_check.runner.options import RunOptions
from ralph_check.runner.stories import pick_story, prompt_for
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import duration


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

    def waiting(self, labels: list[str], seconds: float) -> None:
        self._terminal.progress(f"{duration(seconds)}  {', '.join(labels)}")

    def finished(self, entry: Iteration) -> None:
        self._say(iteration_report(entry))


def _interrupt_on_signals() -> threading.Event:
    event = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup a hang-up is ignored, and has to stay so.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: event.set())
    return event


def _given(values: options.Values) -> options.Values:
    return {name: values[name] for name in RunOptions._fields if values[name] is not None}


def _outcome(project: Project, status: Status) -> Response:
    verdict, action = conclusion(status)
    verdict = verdict if status.ending else "cancelled"
    summary = summarise(project, status)
    text = "\n".join(
        ["", f"History: {totals(summary)}", *(f"  {iteration_line(entry)}" for entry in status.iterations)]
    )
    if verdict == "complete" and status.run.terms.plan_path and (status.run.terms.runner or {}).get("auto_commit"):
        action += f"; the marks in {status.run.terms.plan_path} are yours to commit"
    return Response(verdict, action, EXIT_CODES[verdict], text, status_document(status))


def _dry_run(project: Project, work: Work, terms: Terms) -> Response:
    prepared = session.prepare(project, terms)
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
        0,
        f"agent: {command}\n\n{prompt}\n",
        {"agent": command, "prompt": prompt},
    )


@click.command(
    "run",
    epilog=options.example(
        "run --verify-command 'npm test' --agent 'claude --permission-mode acceptEdits'",
        "run 'Make the importer handle BOMs' --verify-command 'pytest -q'",
    ),
)
@click.argument("request", required=False)
@options.combined(
    options.prd,
    options.story_filter,
    options.flag("--dry-run", help="Show the agent's command and first prompt, and stop."),
    options.running,
)
def run_command(dry_run: bool, **values: Any) -> Response:
    """Drive an agent story by story, and believe only checks.

    With a REQUEST, loop on it until the verify commands pass. Exit 0 is complete, 1 a budget used up or
    cancelled, 2 could not run, and 3 a stop.
    """
    project, work = options.project_here(), options.work_from(values)
    terms = session.new_terms(project, work, RunOptions(**{"progress": project.settings.progress, **_given(values)}))
    if dry_run:
        return _dry_run(project, work, terms)
    return _outcome(project, session.start(project, terms, _Progress(values), _interrupt_on_signals()))


def resume_run(project: Project, status: Status, values: options.Values) -> Response:
    return _outcome(
        project,
        session.resume(project, status, _given(values), values["verify"], _Progress(values), _interrupt_on_signals()),
    )
