"""The changes that register our hook and commands with a host."""

import shutil
from typing import NamedTuple

from ralph_check.hosts.host import Host
from ralph_check.preflight.git_checks import tracked_settings_notes
from ralph_check.probe.shapes import IDLE_TURN
from ralph_check.probe.suite import ProbeOptions, Suite
from ralph_check.system.edits import FileEdit, keeping_out_of_git
from ralph_check.system.project import Project


class Installation(NamedTuple):
    """The changes, none of which has been made, and warnings about what they leave."""

    edits: list[FileEdit]
    warnings: list[str]


def _trapping_hooks(project: Project, host: Host) -> str:
    """The names of the hooks that never let a session go."""
    with Suite(project, ProbeOptions(shapes=(IDLE_TURN,), host=host.key)) as suite:
        report = suite.run([case for case in suite.cases if not case.hook.is_ours])
    return ", ".join(each.hook.name for each in report.trapping)


def installation(project: Project, host: Host, scope: str) -> Installation:
    """What `install` would do in one scope."""
    trapping = _trapping_hooks(project, host) if host.rules.caps_blocks else ""
    edits, warnings = host.installer.install_edits(project.root, scope, raises_cap=not trapping)
    if scope == "local" and host.local_settings:
        # A loop's first commit would take them, and the client then no longer trusts their rules.
        edits += filter(None, [keeping_out_of_git(project.root, host.local_settings.file)])
        warnings += [note.text for note in tracked_settings_notes(host, project)]
    if trapping:
        warnings.append(
            f"the client's cap on blocks in a row was not raised, because {trapping} never lets a session end "
            "and only that cap stops it"
        )
    if scope == "project" and not shutil.which("ralph-check-hook"):
        warnings.append(
            "with --scope project the client looks for ralph-check-hook on PATH, and it is not on PATH here"
        )
    return Installation(edits, warnings)
