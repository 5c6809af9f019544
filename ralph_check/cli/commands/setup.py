"""`setup`."""

import shutil
import textwrap
from typing import Any

import click

from ralph_check.arming import setup_proposals
from ralph_check.arming.setup_proposals import CommandTrial, Proposal
from ralph_check.cli import options
from ralph_check.cli.commands.arm import TerminalDialogue
from ralph_check.cli.commands.install import DRY_RUN, install_options
from ralph_check.hosts.host import Host
from ralph_check.hosts.registry import HOSTS, chosen_host
from ralph_check.model.merge import HOW_TO_GET_A_REVIEWER
from ralph_check.preflight.gate import run_gate
from ralph_check.preflight.notes import Note, Topic
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.reports.probes.probe_response import gate_response
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.system.edits import FileEdit
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Level

_MOST_LINES_SHOWN = 14
_COST_OF_A_REVIEWER = "That is one more paid call for each story, and another whenever one is sent back."


def _described(edit: FileEdit, project: Project) -> list[str]:
    """A short change is shown whole, and so is any change to a file that the person has already."""
    changed = [f"    {line}" for line in edit.diff().splitlines()[2:] if line.startswith(("+", "-"))]
    if edit.before:
        return [f"  change {project.shown(edit.path)}", *changed]
    is_short = len(changed) <= _MOST_LINES_SHOWN and edit.path.parent == project.root
    return [f"  write {project.shown(edit.path)}", *(changed if is_short else ())]


class _Asker:
    """Shows each proposal, and makes it if the person agrees. With nobody to ask, it goes on as a dry run does."""

    def __init__(self, project: Project, yes: bool, dry_run: bool, as_json: bool) -> None:
        self._project, self._yes, self._dry_run = project, yes, dry_run
        self.terminal, self.dialogue = Terminal(to_stderr=as_json), TerminalDialogue(as_json)
        self.changed: list[str] = []
        self.is_unanswered = False
        self.failure: Note | None = None

    def _agrees(self, question: str) -> bool:
        """Nothing is taken for agreed in a dry run, or with nobody to ask."""
        return not self._dry_run and (self._yes or self.dialogue.choose(question, ("yes", "no")) == "yes")

    def _tell(self, note: Note, output: str) -> None:
        self.dialogue.note(note)
        self.terminal.say(textwrap.indent(output, "      "))

    def verify(self, found: setup_proposals.FoundSettings) -> tuple[str, ...]:
        """Try the commands, and return those to verify with."""
        commands = found.settings.verify
        if not (commands or found.lint_commands):
            return ()
        if not self._agrees(f"Run {some_of([*commands, *found.lint_commands])} now, to see what fails?"):
            return commands
        trial = CommandTrial(self._project, found.open_stories, self._tell)
        for command in commands:
            trial.try_verify(command)
        self.failure = trial.failure
        passing = [command for command in found.lint_commands if trial.passes(command)]
        return (*commands, *(each for each in passing if self._agrees(f"Must {each} pass for each story too?")))

    def host(self, given: str | None) -> Host:
        if given or setup_proposals.has_settings(self._project):
            return chosen_host(self._project, given)
        hosts, why = setup_proposals.likely_hosts(self._project)
        if len(hosts) > 1 and not (self._yes or self._dry_run):
            chosen = self.dialogue.choose("Which agent will run the loop?", tuple(host.key for host in hosts))
            if chosen:
                return HOSTS[chosen]
        self.dialogue.note(Note(Topic.CLIENT, Level.OK, f"{hosts[0].name} ({why}); --host names another"))
        return hosts[0]

    def reviewer(self, host: Host) -> str | None:
        """It spends the person's money, so --yes is no answer."""
        question = f"Have {host.name} read each story against its criteria? {_COST_OF_A_REVIEWER}"
        if self._yes or self._dry_run or not shutil.which(host.program):
            return None
        return host.program if self.dialogue.choose(question, ("no", "yes")) == "yes" else None

    def offer(self, proposal: Proposal) -> bool:
        """Whether the proposal is agreed to, or would be in a real run."""
        if not proposal.edits:
            return True
        lines = [line for edit in proposal.edits for line in _described(edit, self._project)]
        lines += [f"warning: {warning}" for warning in proposal.warnings]
        self.terminal.say("\n".join(["", proposal.question, *lines]))
        answer = "yes" if self._yes or self._dry_run else self.dialogue.choose("Do it?", ("yes", "no"))
        if answer == "no":
            return False
        self.is_unanswered = answer is None
        for edit in proposal.edits:
            if answer and not self._dry_run:
                edit.apply()
            self.changed.append(str(edit.path))
        return True


def _with_settings(project: Project, work: Work, host: Host, asker: _Asker) -> tuple[Project, Work]:
    """The project with its new settings, and what is left for the flags to say."""
    found = setup_proposals.find_settings(project, work, host)
    for note in found.notes:
        asker.dialogue.note(note)
    settings = found.settings._replace(verify=asker.verify(found))
    has_settings = setup_proposals.has_settings(project)
    if work.reviewer is None and not has_settings:
        settings = settings._replace(reviewer=asker.reviewer(host))
    if not settings.reviewer:
        text = f"none is set, so you will have to read each story; {HOW_TO_GET_A_REVIEWER}. {_COST_OF_A_REVIEWER}"
        asker.dialogue.note(Note(Topic.REVIEWER, Level.OK, text))
    if has_settings:
        for note in setup_proposals.unsaved_notes(project, settings):
            asker.dialogue.note(note)
    elif asker.offer(setup_proposals.settings_proposal(project, settings)):
        return project._replace(settings=settings), Work()
    return project, work


@click.command(
    "setup",
    cls=options.EverydayFirst,
    everyday=("--plan", "--verify-command", "--reviewer", "--yes"),
    epilog=options.example("setup", "setup --host codex --verify-command 'npm test' --yes"),
)
@options.combined(options.shared("plan", type=options.FILE), options.shared("tag"), options.verify, options.reviewer)
@options.combined(options.flag("-y", "--yes", help="Make every change without asking."), install_options)
def setup_command(yes: bool, scope: str, host: str | None, dry_run: bool, as_json: bool, **values: Any) -> Response:
    """Get a project with a plan ready for its first loop.

    It finds the plan, the agent, the test command and the lint and type checks. It tries those commands, and offers a
    reviewer. It proposes the settings, the hook, the ignore lines and the prompt's snapshot, and asks before each.
    Then it runs the gate, and exits as that does.
    """
    project = options.project_here()
    asker = _Asker(project, yes, dry_run, as_json)
    target = asker.host(host)
    project, work = _with_settings(project, Work.from_options(values), target, asker)
    hook = setup_proposals.hook_proposal(project, target, scope)
    advice = target.installer.after_install() if asker.offer(hook) else []
    asker.offer(setup_proposals.ignore_proposal(project))
    asker.offer(setup_proposals.snapshot_proposal(project, work))
    fields = {"hooks": [], "warnings": hook.warnings, "checks": [], "changed": asker.changed, "advice": advice}
    if asker.is_unanswered:
        action = "there is no terminal to ask on, so nothing was written; pass --yes to make these changes"
        return Response("could_not_run", action, 1, fields=fields | {"changed": []})
    if dry_run:
        return Response("ok", DRY_RUN, fields=fields)
    asker.terminal.say("\nThe gate:")
    chosen = ProbeOptions(host=None if chosen_host(project) is target else target.key)
    report = probe(project, chosen)
    gate = run_gate(project, work, report, None, chosen)
    if asker.failure:
        gate = gate._replace(notes=(asker.failure, *gate.notes))
    response = gate_response([gate], verbose=False)
    if response.exit_code == 0:
        response = response._replace(action="the project is set up; commit the new files, and start a loop")
    return response._replace(
        text="\n".join([response.text, "", *advice]).rstrip("\n"), fields={**fields, **(response.fields or {})}
    )
