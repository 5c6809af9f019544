"""`restore` and `prune`: using and dropping what runs have saved."""

import click

from ralph_check.cli import options
from ralph_check.loop.handover.discarded_work import restore
from ralph_check.loop.runs.retention import prune, size_of
from ralph_check.reports.response import Response
from ralph_check.summary.history import RunHistory
from ralph_check.system.files import MEGABYTE
from ralph_check.system.project import RUNS_FOLDER
from ralph_check.system.text import counted, one_line


@click.command("restore", epilog=options.example("restore", "restore 3f9a"))
@click.argument("run", required=False)
@options.as_json
def restore_command(run: str | None, as_json: bool) -> Response:
    """Bring back your uncommitted work that an agent discarded.

    RUN is the id of an earlier run, or the start of one. The default is the latest. What has been written to those
    files since is merged in, or else kept aside.
    """
    project = options.project_here()
    with options.caught_up(project) as lifecycle:
        paths, displaced = restore(lifecycle, RunHistory(lifecycle).find(run).run)
    action = f"your work is back in {counted(len(paths), 'file')}" if paths else "nothing of yours is missing"
    if displaced:
        action += f"; the versions that clashed with it are in {project.shown(displaced)}"
    text = "\n".join(f"restored: {one_line(path, 400)}" for path in paths)
    return Response("ok", action, text=text, fields={"restored": paths})


@click.command("prune", epilog=options.example("prune"))
@options.as_json
def prune_command(as_json: bool) -> Response:
    """Drop the saved trees and logs of old runs.

    It also happens whenever a run ends. The history stays, and so does all that an open finding needs.
    """
    project = options.project_here()
    folder = project.root / RUNS_FOLDER
    before = size_of(folder)
    with options.caught_up(project) as lifecycle:
        if lifecycle.ledger.latest():
            prune(project.root, lifecycle.ledger)
    kept = size_of(folder)
    freed = max(0, before - kept)
    action = f"{freed / MEGABYTE:.1f} MB freed; the records hold {kept / MEGABYTE:.1f} MB"
    return Response("ok", action, fields={"freed_bytes": freed, "kept_bytes": kept})
