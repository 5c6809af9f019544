"""The pre-flight checks that follow from what the probe found."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ralph_check.hosts.host import Host, HostSetting
from ralph_check.preflight.notes import Note, Topic
from ralph_check.probe.probe_report import HookReport, ProbeReport
from ralph_check.state.dialect import MARKDOWN, STANDARD_DIALECTS, Dialect
from ralph_check.state.file import path_of
from ralph_check.system.project import Project
from ralph_check.vocabulary import Level, Outcome

NO_PLACE_FOR_A_PROMPT = "the loop hook does not take its prompt from its state file, so arm cannot give it a prompt"


def dialect_to_arm(report: ProbeReport) -> Dialect | None:
    """The dialect to write: a standard one if a loop hook answers to it, or else any that carries a prompt."""
    if not report.loop_hooks:
        return MARKDOWN
    hooks = [each for each in report.loop_hooks if report.condition or not each.hook.condition]
    answered = {dialect.name: dialect for hook in hooks for dialect in hook.dialects}
    for name, dialect in STANDARD_DIALECTS.items():
        if name in answered:
            return dialect
    return next((dialect for dialect in answered.values() if dialect.holds_prompt), None)


def needs_owner(report: ProbeReport, dialect: Dialect) -> bool:
    """Whether a hook of a dialect that is not standard loses a loop that no session owns yet."""
    hooks = _hooks_of(report, dialect) if dialect.name not in STANDARD_DIALECTS else []
    return any(hook.outcome_of("blank_session") is Outcome.FAIL for hook in hooks)


def _hooks_of(report: ProbeReport, dialect: Dialect) -> list[HookReport]:
    return [hook for hook in report.loop_hooks if any(each.name == dialect.name for each in hook.dialects)]


def is_pausable(report: ProbeReport, dialect: Dialect) -> bool:
    """Whether every hook of this dialect lets go of a paused loop."""
    return all(hook.outcome_of("paused") is Outcome.PASS for hook in _hooks_of(report, dialect))


def _missing_companions(project: Project, dialect: Dialect) -> list[str]:
    return [file for file in dialect.companions if not os.path.exists(path_of(project.root, file))]


def _shared_file_note(project: Project, report: ProbeReport) -> Note | None:
    users = defaultdict(list)
    for hook in (each for each in report.loop_hooks if not each.hook.is_in_front_matter):
        # A hook that wants a marker or a plan beside the file sleeps in a project that has none.
        awake = [each for each in hook.dialects if not _missing_companions(project, each)]
        for file in dict.fromkeys(dialect.file for dialect in awake):
            users[file].append(hook.hook.name)
    for file, names in users.items():
        if len(names) > 1:
            return Note(Topic.HOOK, Level.FAIL, f"{' and '.join(names)} share {file}; disable all but one")
    return None


def hook_notes(project: Project, report: ProbeReport) -> Iterator[Note]:
    """Whether two hooks share a state file, whether we can write theirs, and whether pausing works."""
    if shared := _shared_file_note(project, report):
        yield shared
    if report.condition:
        level = Level.WARN if any(each.hook.named for each in report.loop_hooks) else Level.FAIL
        remedy = f"run ralph-check install{report.host_flag}, or name the hook with --hook"
        yield Note(Topic.HOOK, level, f"the loop hook runs only {report.condition}; {remedy}")
    dialect = dialect_to_arm(report)
    if dialect is None:
        yield Note(Topic.HOOK, Level.WARN, NO_PLACE_FOR_A_PROMPT)
        return
    if "cap" not in dialect.features():
        yield Note(Topic.HOOK, Level.WARN, "this hook has no cap on iterations, so --max-iterations has no effect")
    if not dialect.signal:
        yield Note(
            Topic.HOOK,
            Level.WARN,
            "this hook has no finishing signal, so the agent cannot end the loop by saying that it is done",
        )
    if missing := _missing_companions(project, dialect):
        yield Note(Topic.HOOK, Level.WARN, f"this hook also needs {', '.join(missing)}, which arm writes")
    if not is_pausable(report, dialect):
        yield Note(Topic.HOOK, Level.WARN, "pausing does not work with this hook")
    elif report.loop_hooks:
        yield Note(Topic.HOOK, Level.OK, "pausing works with this hook")


def lacking_settings(project: Project, report: ProbeReport, max_iterations: int) -> list[HostSetting]:
    """What the host's settings lack for this loop. Only our own hook is trusted to do without the pin."""
    if not report.host.local_settings:
        return []
    needs_pin = not all(
        hook.hook.is_ours and hook.outcome_of("cwd_drift") is Outcome.PASS for hook in report.loop_hooks
    )
    lacking = report.host.local_settings.lacking(project.root, max_iterations, needs_pin)
    # The cap is all that ends a session under a hook that traps.
    return [setting for setting in lacking if setting.pins_folder or not report.trapping]


def setting_notes(settings: Iterable[HostSetting]) -> Iterator[Note]:
    """A warning for each setting that is lacking."""
    for setting in settings:
        yield Note(
            Topic.CLIENT,
            Level.WARN,
            f"{setting.why}; set {setting.name} to {setting.value} under env in the client's settings",
        )


def session_notes(host: Host, session: str) -> list[Note]:
    """A warning for each thing in a session that would work against its loop."""
    return [Note(Topic.CLIENT, Level.WARN, text) for text in host.sessions.warnings(session)]
