"""The steps that a prompt asks for, and whether the client would let the agent take them unasked."""

import json
import re
from collections.abc import Iterator, Sequence

from ralph_check.hosts.host import Host, LocalSettings
from ralph_check.hosts.steps import AgentStep, Denial, Permissions, StepKind
from ralph_check.preflight.draft import Draft
from ralph_check.preflight.notes import Note, Topic
from ralph_check.probe.suite import ProbeOptions
from ralph_check.system.errors import RalphError
from ralph_check.system.git import repository_top
from ralph_check.system.project import Project
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.vocabulary import Level, LoopHook

_GRANT = "ralph-check arm --grant-permissions"


def _run(command: str, arguments: str = "") -> AgentStep:
    return AgentStep(StepKind.RUN, command, arguments)


def _plan_steps(project: Project, draft: Draft) -> Iterator[AgentStep]:
    assert draft.file
    brief, plugin = draft.brief, draft.file.format.plugin
    # The check's own output advises -v.
    yield _run(brief.check_command, "-v")
    yield _run(brief.own_command("skip"), "1 --reason 'It needs a key.'")
    if brief.can_mark:
        yield _run(brief.own_command("mark-complete"), "1")
    if brief.hook is LoopHook.OTHER:
        yield _run(brief.own_command("stop"), "--reason 'All that is left is blocked.'")
    if plugin:
        yield AgentStep(StepKind.PLUGIN_FILE, plugin.shared_file, plugin=plugin.name)
        yield from (AgentStep(StepKind.PLUGIN_TOOL, tool, plugin=plugin.name) for tool in plugin.tools)
    elif not draft.file.path.is_relative_to(project.root):
        yield AgentStep(StepKind.READ, str(draft.file.path))


def prompt_steps(project: Project, draft: Draft) -> list[AgentStep]:
    """Each thing that a run's prompt asks the agent to do."""
    brief = draft.brief
    steps = [AgentStep(StepKind.CREATE, "rehearsal/new.txt"), AgentStep(StepKind.EDIT, "rehearsal.txt")]
    if brief.test_command:
        steps.append(_run(brief.test_command, "-v"))
    steps += map(_run, brief.verify)
    if draft.file:
        steps += _plan_steps(project, draft)
    speaks_of_commits = re.search(r"(?i)\bcommit", " ".join([brief.request, *brief.rules]))
    if draft.file or (speaks_of_commits and repository_top(project.root)):
        steps += [_run("git status", "--short -uall"), _run("git add", "-A"), _run("git commit", "-m 'Finish a story'")]
    return list(dict.fromkeys(steps))


def missing_rules_note(settings: LocalSettings, permissions: Permissions) -> Note:
    """The warning that names the rules to add. They come last, as JSON, so that they can be pasted."""
    rules = json.dumps(permissions.missing, ensure_ascii=False)
    remedy = f"run {_GRANT}, or allow these under permissions in {settings.file}: {rules}"
    text = "; ".join(["the loop would hang at the first request for approval", *permissions.ignored, remedy])
    return Note(Topic.PERMISSIONS, Level.WARN, text)


def obstacle_notes(permissions: Permissions) -> list[Note]:
    """A warning for each thing that granting would not mend; or, if nothing at all is lacking, a note of that."""
    if not permissions.missing and not permissions.obstacles:
        return [Note(Topic.PERMISSIONS, Level.OK, "the settings allow each step that the prompt asks for")]
    return [Note(Topic.PERMISSIONS, Level.WARN, text) for text in permissions.obstacles]


def _step_text(step: AgentStep) -> str:
    what = "a file" if step.kind in (StepKind.CREATE, StepKind.EDIT) else step.command_line
    return f'"{step.kind} {one_line(what)}"'


def _remedy(host: Host, project: Project, denial: Denial, granted: Sequence[str], session_mode: str) -> str:
    lacking = host.permissions(project.root, [denial.step], session_mode)
    remedies = list(lacking.obstacles)
    if missing := [rule for rule in lacking.missing if rule not in granted]:
        remedies.append(f"the missing rule is {' and '.join(missing)}, which {_GRANT} writes")
    return "; ".join(remedies) or f"the client said: {denial.said}"


def rehearsal_notes(
    host: Host,
    project: Project,
    draft: Draft,
    options: ProbeOptions,
    granted: Sequence[str] = (),
    session_mode: str = "",
) -> list[Note]:
    """With `--live`, what the real client makes of each step. `granted` rules count, though not yet written."""
    if not options.live and not options.client:
        return []
    if host.rehearsal is None:
        return [Note(Topic.REHEARSAL, Level.WARN, f"there was no rehearsal, since none is possible under {host.name}")]
    from ralph_check.probe.rehearsal import rehearse

    steps = prompt_steps(project, draft)
    try:
        rehearsed = rehearse(host, project, steps, options, granted, session_mode)
    except RalphError as error:
        return [Note(Topic.REHEARSAL, Level.FAIL, f"the rehearsal could not be run: {error}")]
    denied: dict[str, list[str]] = {}
    for denial in rehearsed.denials:
        denied.setdefault(_remedy(host, project, denial, granted, session_mode), []).append(_step_text(denial.step))
    notes = [
        Note(Topic.REHEARSAL, Level.FAIL, f"the client denied {some_of(texts, 3)}; {remedy}")
        for remedy, texts in denied.items()
    ]
    if not notes:
        passed = f"{host.name} {rehearsed.client_version} took all {len(steps)} steps, and denied none"
        notes.append(Note(Topic.REHEARSAL, Level.OK, passed))
    if rehearsed.gates_left_out:
        hooks = counted(rehearsed.gates_left_out, "hook")
        left_out = f"{hooks} on tool calls did not take part, since there is no sandbox; install bubblewrap"
        notes.append(Note(Topic.REHEARSAL, Level.WARN, left_out))
    return notes
