"""The pre-flight checks. Each only looks, and returns notes; `arm` acts on them."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.completion.relay import counts_line
from ralph_check.completion.traversal import traverse
from ralph_check.host.client_settings import ClientSettings
from ralph_check.loop.check import PING_VARIABLE
from ralph_check.loop.status import Status
from ralph_check.plans.model import PENDING, Story
from ralph_check.preflight.draft import Draft
from ralph_check.preflight.permissions import missing_rules
from ralph_check.preflight.test_runner import missing_program
from ralph_check.probe.dialects import load_dialects
from ralph_check.probe.results import ProbeReport
from ralph_check.protocol.reply import BLOCK_CAP_VARIABLE, PIN_VARIABLE, block_cap, is_switched_on
from ralph_check.protocol.state import LAYOUTS, MARKDOWN, Layout
from ralph_check.system.git import repository_top, try_git
from ralph_check.system.process import run_process, shell
from ralph_check.system.project import Project
from ralph_check.system.text import counted, last_lines, one_line

_PING_SECONDS = 60


class Note(NamedTuple):
    topic: str
    level: str
    """`ok`, `warn`, or `fail`, which makes a run not ready."""
    text: str


def work_notes(project: Project, draft: Draft) -> Iterator[Note]:
    plan, scope = draft.plan, draft.brief.scope
    if plan is None:
        verified = draft.brief.verify
        yield Note(
            "work",
            "ok" if verified else "warn",
            "a plain request" + ("" if verified else ", which no verify command will check"),
        )
        return
    reading = traverse(plan, scope)
    yield Note("work", "ok", f"{project.shown(plan.path)}, {scope.mode} mode: {counts_line(reading.counts)}")
    for epic in sorted((epic for epic in scope.epics(plan) if epic.live), key=lambda epic: bool(plan.unmet(epic))):
        standing = "ready" if epic.status == PENDING else epic.status
        if blockers := plan.unmet(epic):
            standing = f"held by {', '.join(each.label for each in blockers)}"
        yield Note("work", "ok", f"{epic.label}: {standing}")
    if reading.is_ending:
        hopeless = reading.verdict in ("no_epics", "stop_empty", "stop_blocked")
        yield Note(
            "work",
            "fail" if hopeless else "warn",
            f"the check already answers {reading.verdict}: {reading.action.removeprefix('stop; ')}",
        )
    else:
        yield Note("work", "ok", f"first: {reading.action}")
    yield from (Note("work", "warn", warning) for warning in plan.warnings[:5])
    if not draft.brief.verify:
        yield Note(
            "work", "warn", "with no verify command, a finish is marked and not verified; set verify in the settings"
        )
    yield from (Note("verify", "ok", f"{command} must pass before a finish") for command in draft.brief.verify)
    if plan.branch and (branch := try_git(project.root, "branch", "--show-current")) and branch.strip() != plan.branch:
        yield Note(
            "work", "warn", f"the PRD names the branch {plan.branch}, but the loop will commit on {branch.strip()}"
        )
    if draft.brief.rules:
        yield Note("rules", "ok", f"{counted(len(draft.brief.rules), 'project rule')} in the prompt")


def gated_stories(draft: Draft) -> list[Story]:
    stories = draft.brief.scope.stories(draft.plan) if draft.plan else []
    return [story for story in stories if story.plan_gate and story.status == PENDING]


def gate_notes(draft: Draft) -> Iterator[Note]:
    in_dump = (
        "; only DPM's live database can be changed, so start its server first"
        if draft.plan and draft.plan.source == "dump"
        else ""
    )
    yield from (
        Note("plan gates", "warn", f"{story.label} would wait for its plan to be approved{in_dump}")
        for story in gated_stories(draft)
    )


def runner_note(project: Project, draft: Draft) -> Note:
    if draft.runner is None:
        return Note("tests", "warn", "no test runner was found, so the loop is told to find one; or set test_command")
    found = f"{draft.runner.command}, from {draft.runner.origin}"
    if program := missing_program(project.root, draft.runner.command):
        return Note("tests", "warn", f"{found}; {program} must be installed first")
    return Note("tests", "ok", f"{found}; runnable as written")


def check_command_note(project: Project, command: str) -> Note:
    token = os.urandom(8).hex()
    env = os.environ | {PING_VARIABLE: token, "PYTHONDONTWRITEBYTECODE": "1"}
    done = run_process(shell(command), project.root, _PING_SECONDS, env=env, merge_output=True)
    if token in done.stdout:
        return Note("check", "ok", f"{command} runs")
    said = one_line(last_lines(done.stdout, 4), 200) or f"exit {done.exit_code}"
    return Note(
        "check", "warn", f"{command} does not reach ralph-check here ({said}); put it on PATH, or set check_command"
    )


def layout_for(report: ProbeReport) -> Layout | None:
    """The dialect to arm: the first that we can write and a loop hook answers to. None if theirs are all others."""
    dialects = [name for hook in report.loop_hooks for name in hook.dialects] or [MARKDOWN.name]
    return next((layout for layout in LAYOUTS.values() if layout.name in dialects), None)


def is_pausable(report: ProbeReport, layout: Layout) -> bool:
    return all(hook.outcome_of("paused") == "pass" for hook in report.loop_hooks if layout.name in hook.dialects)


def hook_notes(project: Project, report: ProbeReport) -> Iterator[Note]:
    files = {dialect.name: dialect.file for dialect in load_dialects(project)}
    users = defaultdict(list)
    for hook in report.loop_hooks:
        for file in dict.fromkeys(files[name] for name in hook.dialects):
            users[file].append(hook.hook.name)
    for file, names in [(file, names) for file, names in users.items() if len(names) > 1][:1]:
        yield Note("hook", "fail", f"{' and '.join(names)} share {file}; disable all but one")
    layout = layout_for(report)
    if layout is None:
        yield Note("hook", "warn", f"arm writes only these dialects, and no hook answers to one: {', '.join(LAYOUTS)}")
    elif report.loop_hooks:
        works = is_pausable(report, layout)
        yield Note("hook", "ok" if works else "warn", f"pausing {'works' if works else 'does not work'} with this hook")


def wanted_client_env(project: Project, report: ProbeReport, max_iterations: int) -> dict[str, str]:
    """The variables that the client's settings lack for this loop."""
    env = {**os.environ, **ClientSettings.load(project.root).env()}
    cap = block_cap(env.get(BLOCK_CAP_VARIABLE))
    wanted = {BLOCK_CAP_VARIABLE: "0"} if cap is not None and not 0 < max_iterations <= cap + 1 else {}
    needs_no_pin = all(hook.hook.is_ours and hook.outcome_of("cwd_drift") == "pass" for hook in report.loop_hooks)
    if not is_switched_on(env.get(PIN_VARIABLE)) and not needs_no_pin:
        wanted[PIN_VARIABLE] = "1"
    return wanted


def client_notes(wanted: dict[str, str]) -> Iterator[Note]:
    reasons = {
        BLOCK_CAP_VARIABLE: (
            "the client's cap on blocks in a row (8 by default) can end a loop whose turns call no tool"
        ),
        PIN_VARIABLE: "the working folder is not pinned, and most hooks lose the loop after a cd",
    }
    yield from (
        Note("client", "warn", f"{reasons[name]}; set {name} to {value} in its settings' env")
        for name, value in wanted.items()
    )


def ignore_note(project: Project, layout: Layout) -> Note | None:
    """A failure if git would stage the state file."""
    root, file = project.root, layout.file
    if not repository_top(root) or (tracked := try_git(root, "ls-files", "--", file)) is None:
        return None
    if tracked:
        return Note("git", "fail", f"git tracks {file}; run git rm --cached {file}, and ignore it")
    if try_git(root, "check-ignore", "--quiet", "--", file) is None:
        return Note("ignore", "fail", f"git would stage the state file; add this line to .gitignore: {file}")
    return None


def permission_note(project: Project, draft: Draft, layout: Layout) -> Note:
    brief = draft.brief
    commands = [f"{command} ..." for command in (brief.test_command, "git add", "git commit") if command] + list(
        brief.verify
    )
    if draft.plan:
        commands += [brief.check_command, "ralph-check skip ...", f"rm {layout.file}"]
    if missing := missing_rules(ClientSettings.load(project.root), commands):
        rules = json.dumps(missing, ensure_ascii=False)
        return Note(
            "permissions",
            "warn",
            "one approval prompt hangs the loop; "
            f"allow these under permissions in .claude/settings.local.json: {rules}",
        )
    return Note("permissions", "ok", "edits, the check, the tests and commits are allowed")


def earlier_notes(status: Status) -> Iterator[Note]:
    level = "ok" if status.ending == "complete" else "warn"
    yield Note(
        "earlier run",
        level,
        f"{status.ending or status.status} at iteration {status.iteration}: {status.reason.removeprefix('stop; ')}",
    )
    for entry in status.iterations[-3:]:
        yield Note(
            "earlier run",
            "ok",
            f"iteration {entry.number}: {counts_line(entry.counts)}, commit {entry.commit}, tree {entry.tree}",
        )


def readiness_notes(project: Project, draft: Draft, layout: Layout) -> Iterator[Note]:
    """The checks on a run that need no answer from anyone."""
    yield runner_note(project, draft)
    if draft.plan:
        yield check_command_note(project, draft.brief.check_command)
    yield permission_note(project, draft, layout)
