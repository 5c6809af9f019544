"""The pre-flight checks that follow from what the probe found."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ralph_check.hosts.host import HostSetting
from ralph_check.preflight.notes import Note, Topic
from ralph_check.probe.results import ProbeReport
from ralph_check.state.dialect import ARMABLE, MARKDOWN, Dialect
from ralph_check.state.dialect_files import load_dialects
from ralph_check.system.project import Project
from ralph_check.vocabulary import Level, Outcome


def dialect_to_arm(report: ProbeReport) -> Dialect | None:
    """The first dialect that we can write and a loop hook answers to. None if theirs are all others."""
    if not report.loop_hooks:
        return MARKDOWN
    answered = {name for hook in report.loop_hooks for name in hook.dialects}
    return next((dialect for dialect in ARMABLE.values() if dialect.name in answered), None)


def is_pausable(report: ProbeReport, dialect: Dialect) -> bool:
    """Whether every hook of this dialect lets go of a paused loop."""
    hooks = [hook for hook in report.loop_hooks if dialect.name in hook.dialects]
    return all(hook.outcome_of("paused") is Outcome.PASS for hook in hooks)


def _shared_file_note(project: Project, report: ProbeReport) -> Note | None:
    files = {dialect.name: dialect.file for dialect in load_dialects(project)}
    users = defaultdict(list)
    for hook in report.loop_hooks:
        for file in dict.fromkeys(files[name] for name in hook.dialects):
            users[file].append(hook.hook.name)
    for file, names in users.items():
        if len(names) > 1:
            return Note(Topic.HOOK, Level.FAIL, f"{' and '.join(names)} share {file}; disable all but one")
    return None


def hook_notes(project: Project, report: ProbeReport) -> Iterator[Note]:
    """Whether two hooks share a state file, whether we can write theirs, and whether pausing works."""
    if shared := _shared_file_note(project, report):
        yield shared
    dialect = dialect_to_arm(report)
    if dialect is None:
        yield Note(
            Topic.HOOK, Level.WARN, f"arm writes only these dialects, and no hook answers to one: {', '.join(ARMABLE)}"
        )
    elif not is_pausable(report, dialect):
        yield Note(Topic.HOOK, Level.WARN, "pausing does not work with this hook")
    elif report.loop_hooks:
        yield Note(Topic.HOOK, Level.OK, "pausing works with this hook")


def lacking_settings(project: Project, report: ProbeReport, max_iterations: int) -> list[HostSetting]:
    """What the host's settings lack for this loop. Only our own hook is trusted to do without the pin."""
    needs_pin = not all(
        hook.hook.is_ours and hook.outcome_of("cwd_drift") is Outcome.PASS for hook in report.loop_hooks
    )
    return report.host.lacking_settings(project.root, max_iterations, needs_pin)


def setting_notes(settings: Iterable[HostSetting]) -> Iterator[Note]:
    """A warning for each setting that is lacking."""
    for setting in settings:
        yield Note(
            Topic.CLIENT, Level.WARN, f"{setting.why}; set {setting.name} to {setting.value} in its settings' env"
        )
