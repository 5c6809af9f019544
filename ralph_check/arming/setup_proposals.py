"""Setting a project up: what is found in it, the changes that are proposed, and a first try of its commands."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import tomli_w

from ralph_check.arming.installation import installation
from ralph_check.evidence.commands.baseline import red_warning
from ralph_check.evidence.commands.unworkable import unworkable
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.hosts.host import Host
from ralph_check.hosts.registry import HOSTS, chosen_host, default_host
from ralph_check.model.results import Verification
from ralph_check.plans.model import PENDING, Story
from ralph_check.plans.scope import open_plan
from ralph_check.preflight.git_checks import ignore_note
from ralph_check.preflight.lint_commands import find_lint_commands
from ralph_check.preflight.notes import Note, Topic
from ralph_check.preflight.prompt_checks import prompts_of, runs_under_test
from ralph_check.preflight.test_command import find_test_command, runnable
from ralph_check.prompts.snapshots import snapshot_edit
from ralph_check.state.dialect import MARKDOWN
from ralph_check.system.edits import FileEdit, with_line
from ralph_check.system.project import Project
from ralph_check.system.settings import SETTINGS_FILE, Settings, Work, configured_in_pyproject
from ralph_check.system.text import duration, last_lines
from ralph_check.test_runners.pytest import configures_pytest
from ralph_check.vocabulary import Level, LoopHook


class Proposal(NamedTuple):
    """Changes that are made or declined together."""

    question: str
    edits: list[FileEdit]
    warnings: Sequence[str] = ()


def likely_hosts(project: Project) -> tuple[list[Host], str]:
    """The hosts that a project is likeliest to be used with, the best first, and what suggests them."""
    hosts = list(HOSTS.values())
    installed = [host for host in hosts if shutil.which(host.program)]
    signs = {
        host: [name for name in (host.config_name, *host.project_signs) if (project.root / name).exists()]
        for host in hosts
    }
    # A host's own folder says more than a file of notes, which other agents read too.
    in_use = [host for host in hosts if host.config_name in signs[host]] or [host for host in hosts if signs[host]]
    if in_use := [host for host in in_use if host in installed] or in_use:
        return in_use, f"the project has {', '.join(signs[host][0] for host in in_use)}"
    if installed:
        return installed, f"PATH has {', '.join(host.program for host in installed)}"
    return [default_host()], "no agent was found, and this is the default"


def has_settings(project: Project) -> bool:
    """Whether the project has settings of ours, in either file."""
    return (project.root / SETTINGS_FILE).exists() or configured_in_pyproject(project.root)


class FoundSettings(NamedTuple):
    """The settings that fit a project, and a note on each thing that was found."""

    settings: Settings
    notes: list[Note]
    open_stories: Sequence[Story] = ()
    lint_commands: Sequence[str] = ()
    """The project's own lint and type checks, unless the user has named the verify commands."""


def find_settings(project: Project, work: Work, host: Host) -> FoundSettings:
    """Raises RalphError unless the project has exactly one plan that can be read, or `work` names one."""
    file, plan, scope = open_plan(project, work)
    settings = Settings(host=(host.key,), tag=work.tag, verify=work.verify or project.settings.verify)
    settings = settings._replace(reviewer=work.reviewer or project.settings.reviewer)
    notes = [Note(Topic.WORK, Level.OK, f"found {project.shown(file.path)} ({plan.source_title})")]
    # DPM's database is not committed, so a CI machine must be left to find the dump.
    if file.format.can_mark or work.plan:
        settings = settings._replace(plan=project.shown(file.path))
    # The project's own pytest may lack our plugin, while this command has just been seen to run.
    if configures_pytest(project.root):
        settings = settings._replace(check_command="ralph-check check")
    lint = [] if settings.verify else find_lint_commands(project.root)
    tests = find_test_command(project)
    if tests and not settings.verify:
        command = runnable(project.root, tests.command)
        settings = settings._replace(verify=(command,), test_command=None if command == tests.command else command)
        notes.append(Note(Topic.TESTS, Level.OK, f"found {command}, from {tests.origin}"))
    elif not settings.verify:
        advice = "no test command was found, so nothing would verify a finish; name one with --verify-command"
        notes.append(Note(Topic.TESTS, Level.WARN, advice))
    commands = {runnable(project.root, each.command): each.origin for each in lint}
    notes += [Note(Topic.VERIFY, Level.OK, f"found {each}, from {origin}") for each, origin in commands.items()]
    open_stories = [each for each in scope.stories(plan) if each.status == PENDING]
    return FoundSettings(settings, notes, open_stories, list(commands))


def _as_toml(settings: Settings, *keys: str) -> str:
    """Those of these keys that are set. A list of one is written as its item, which reads the same."""
    values = {key: value for key in keys if (value := getattr(settings, key))}
    single = {key: value[0] for key, value in values.items() if isinstance(value, tuple) and len(value) == 1}
    return tomli_w.dumps(values | single)


def settings_proposal(project: Project, found: Settings) -> Proposal:
    """A new settings file."""
    text = _as_toml(found, "host", "plan", "tag", "verify", "test_command", "check_command", "reviewer")
    return Proposal(f"Write {SETTINGS_FILE}?", [FileEdit(project.root / SETTINGS_FILE, None, text)])


def unsaved_notes(project: Project, found: Settings) -> Iterator[Note]:
    """What a project's own settings lack of what was found. They are its owner's to edit."""
    differing = [key for key in ("tag", "verify", "reviewer") if getattr(found, key) != getattr(project.settings, key)]
    if found.host[0] != chosen_host(project).key:
        differing.append("host")
    if lines := " ".join(_as_toml(found, *differing).split()):
        yield Note(Topic.WORK, Level.WARN, f"your settings were left as they are; consider setting {lines}")


def hook_proposal(project: Project, host: Host, scope: str) -> Proposal:
    """Our hook and commands."""
    return Proposal(f"Install the hook and its commands for {host.name}?", *installation(project, host, scope))


def ignore_proposal(project: Project) -> Proposal:
    """The line that keeps a loop's state file out of its commits."""
    note = ignore_note(project, MARKDOWN)
    edits = [with_line(project.root / ".gitignore", MARKDOWN.file)] if note and note.topic is Topic.IGNORE else []
    return Proposal("Have git ignore the loop's state file?", edits)


def snapshot_proposal(project: Project, work: Work) -> Proposal:
    """The snapshots that are missing. One that differs is for a person to review, so the gate is left to show it."""
    # `--reviewer ''` takes no reviewer out of the settings, and the gate goes by those.
    work = work._replace(reviewer=work.reviewer or None)
    prompts = prompts_of(project, runs_under_test(project, work, None), LoopHook.OURS)
    edits = [snapshot_edit(project.root, prompt.name, prompt.text) for prompt in prompts]
    edits = [edit for edit in edits if not edit.path.exists()]
    return Proposal("Save the loop's prompt as a snapshot, so that the gate notices when it changes?", edits)


class CommandTrial:
    """A first try of some commands. `tell` is given a note on each, with the end of its output if it fails."""

    def __init__(self, project: Project, open_stories: Sequence[Story], tell: Callable[[Note, str], None]) -> None:
        self._verifier = Verifier(project.root, project.settings.verify_timeout, project.settings.junit)
        self._open_stories, self._tell = open_stories, tell
        self.failure: Note | None = None
        """On the first verify command that cannot work."""

    def _run(self, command: str) -> Verification:
        result = self._verifier.run(command)
        if result.passed:
            self._tell(Note(Topic.VERIFY, Level.OK, f"{command} passes, in {duration(result.seconds)}"), "")
        return result

    def try_verify(self, command: str) -> None:
        """Run a command that the loop is going to need."""
        result = self._run(command)
        if error := unworkable(result, self._verifier, self._open_stories):
            self.failure = self.failure or Note(Topic.VERIFY, Level.FAIL, str(error))
            self._tell(Note(Topic.VERIFY, Level.FAIL, f"{command} cannot work"), last_lines(result.output))
        elif not result.passed:
            self._tell(Note(Topic.VERIFY, Level.WARN, red_warning(result)), last_lines(result.output))

    def passes(self, command: str) -> bool:
        """Run a command that the loop could do without."""
        result = self._run(command)
        if not result.passed:
            text = f"{command} {result.result}, so it is left out; add it to verify once it passes"
            self._tell(Note(Topic.VERIFY, Level.WARN, text), last_lines(result.output))
        return result.passed
