"""`install` and `uninstall`."""

import click

from ralph_check.arming.installation import installation
from ralph_check.cli import options
from ralph_check.hosts.host import INSTALL_SCOPES
from ralph_check.hosts.registry import chosen_host
from ralph_check.preflight.hook_checks import hook_notes
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.probe.verdict import conclusion_after_install, readiness_action
from ralph_check.reports.probes.probe_response import probe_document
from ralph_check.reports.probes.probe_text import probe_text
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.system.edits import FileEdit
from ralph_check.vocabulary import Level, Readiness

DRY_RUN = "this was a dry run, so nothing was written"

install_options = options.combined(
    click.option(
        "--scope",
        type=click.Choice(INSTALL_SCOPES),
        default="local",
        show_default=True,
        help="Where the hook goes: this clone only, the project's shared settings, or all of your projects.",
    ),
    options.host,
    options.flag("--dry-run", help="Print the changes, and make none."),
    options.as_json,
)


def _make(edits: list[FileEdit], dry_run: bool, terminal: Terminal) -> None:
    for edit in edits:
        verb = "remove" if edit.after is None else "write"
        terminal.say(edit.diff() if edit.path.suffix == ".json" else f"{verb} {edit.path}")
        if not dry_run:
            edit.apply()


@click.command(
    "install", epilog=options.example("install", "install --host codex", "install --scope project --dry-run")
)
@install_options
def install_command(scope: str, host: str | None, dry_run: bool, as_json: bool) -> Response:
    """Register our Stop hook and slash commands, then probe.

    The commands are /ralph-loop, /ralph and /cancel-ralph; under Codex they begin with $. Exit 2 means that the probe
    did not pass afterwards, as under Codex it cannot until you have trusted the hook.
    """
    project, terminal = options.project_here(), Terminal(to_stderr=as_json)
    target, chosen = chosen_host(project, host), ProbeOptions(host=host)
    edits, warnings = installation(project, target, scope)
    _make(edits, dry_run, terminal)
    fields = {"changed": [str(edit.path) for edit in edits]}
    terminal.say("\n".join(f"warning: {warning}" for warning in warnings))
    if dry_run:
        return Response("ok", DRY_RUN, fields=fields | {"warnings": warnings})
    report = probe(project, chosen)
    shared = [f"warning: {note.text}" for note in hook_notes(project, report) if note.level is Level.FAIL]
    conclusion = conclusion_after_install(report, shares_state_file=bool(shared))
    verdict, action = conclusion.verdict, readiness_action(conclusion)
    done = "installed" if edits else "already installed"
    advice = target.installer.after_install()
    return Response(
        verdict,
        f"{done}; {action}",
        exit_code=0 if verdict is Readiness.FAILS_CLOSED else 2,
        text="\n".join(filter(None, [probe_text(report), *shared, *advice])),
        fields=probe_document(report) | fields | {"warnings": [*warnings, *report.warnings], "advice": advice},
    )


@click.command("uninstall", epilog=options.example("uninstall --scope user"))
@install_options
def uninstall_command(scope: str, host: str | None, dry_run: bool, as_json: bool) -> Response:
    """Take our Stop hook and slash commands out again."""
    project = options.project_here()
    root, target = project.root, chosen_host(project, host)
    edits = target.installer.uninstall_edits(root, scope)
    _make(edits, dry_run, Terminal(to_stderr=as_json))
    action = "removed" if edits else f"ralph-check is not installed in the {scope} scope"
    if dry_run:
        action = DRY_RUN
    elsewhere = "".join(
        f"; it is still in the {other} scope" for other in target.installer.installed_scopes(root) if other != scope
    )
    return Response("ok", action + elsewhere, fields={"changed": [str(edit.path) for edit in edits]})
