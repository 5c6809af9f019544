"""Dropping what old runs have left beside the ledger. Its rows stay."""

import os
from collections.abc import Iterator
from pathlib import Path

from ralph_check.ledger.records import Run
from ralph_check.ledger.saved_trees import trees_of, trials_folder
from ralph_check.ledger.spare_links import keep_safe
from ralph_check.ledger.store import Ledger, runs_folder
from ralph_check.loop.handover.ignored_copies import copies_folder
from ralph_check.state.file import UNFINISHED_TURN
from ralph_check.system.folders import remove
from ralph_check.vocabulary import Ending, LoopHook, RunKind

RUNS_WITH_TREES = 2
RUNS_WITH_LOGS = 20
# An open run may have saved something that it has not yet put on record.
_SPARE_SECONDS = 6 * 3600


def _trees_behind_findings(run: Run) -> Iterator[str]:
    """A later command needs the last tree and each story's, to tell whether a grade and a reading still hold."""
    if log := run.evidence:
        yield from (log.tree, log.left_at or "", *log.checks_begun_on.values())
        yield from (check.tree for key, checks in log.checks.items() if key not in log.stories for check in checks)
        for story in (*log.stories.values(), *log.former):
            yield from (tree for pair in story.changes for tree in pair)
            yield story.opinion.tree if story.opinion else ""
        yield from (each.tree for each in log.accepted[-1:])
        kept = (item for story in (*log.stories.values(), *log.former) for item in story.review)
        for item in (*log.shown.review, *kept, *(item for found in log.claims.values() for item in found)):
            yield from (item.before, item.after)


def _trees_of_users_work(run: Run) -> Iterator[str]:
    for work in run.evidence.users_work if run.evidence else ():
        yield from (work.without, work.tree)


def _all_trees(run: Run) -> Iterator[str]:
    yield from _trees_behind_findings(run)
    yield from _trees_of_users_work(run)
    if log := run.evidence:
        yield log.launch_tree
        yield from (check.tree for checks in log.checks.values() for check in checks)
    if checkpoint := run.checkpoint:
        yield from (checkpoint.seen_tree, *checkpoint.origins.values(), checkpoint.call.tree if checkpoint.call else "")


def size_of(folder: Path) -> int:
    """The bytes of the files under a folder."""
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)


def prune_copies(root: Path, ledger: Ledger) -> None:
    """Drop the copies of ignored files that no run needs any more, since they hold secrets."""
    runs = [run for run in ledger.heads(RUNS_WITH_LOGS) if run.evidence and run.evidence.discarded]
    runs += ledger.open_runs()
    # A loop may end in the middle of a turn. Only our own hook tells us when that turn is over.
    if (last := ledger.latest()) and last.kind is RunKind.LOOP and last.terms.hook is LoopHook.OURS:
        is_armed = (root / last.terms.state_file).is_file() and last.ending is not Ending.STOP_ERROR
        if is_armed or (root / UNFINISHED_TURN).exists():
            runs.append(last)
    needed = {run.evidence.ignored_files for run in runs if run.evidence}
    for path in copies_folder(root).glob("*"):
        if path.name not in needed:
            remove(path)


def prune(root: Path, ledger: Ledger) -> None:
    """Keep what a recent run, an open finding or discarded work needs, and drop the rest. Raises RalphError."""
    folder, runs, is_busy = runs_folder(root), ledger.heads(), bool(ledger.open_runs())
    last_on_each_plan = ledger.last_on_each_plan()
    # The last run on a plan may have left a story half done, which the next one judges from where that began.
    whole = [*runs[:RUNS_WITH_TREES], *ledger.open_runs(), *(run for run in last_on_each_plan if not run.is_finished)]
    trees = {tree for run in whole for tree in _all_trees(run)}
    trees.update(tree for run in last_on_each_plan for tree in _trees_behind_findings(run))
    with_losses = [run for run in runs[:RUNS_WITH_LOGS] if run.evidence and run.evidence.discarded]
    trees.update(tree for run in with_losses for tree in _trees_of_users_work(run))
    trees_of(root).keep_only(trees - {""}, _SPARE_SECONDS if is_busy else 0)
    logs = {each.id for run in (*runs[:RUNS_WITH_LOGS], *whole) for each in ledger.chain(run)}
    unneeded = [path for path in folder.glob("logs/*") if path.name not in logs]
    if not is_busy:
        suites = {f"{run.evidence.suite}.json.gz" for run in (*whole, *last_on_each_plan) if run.evidence}
        unneeded += [path for path in folder.glob("suites/*") if path.name not in suites]
        unneeded.append(trials_folder(root))
    for path in unneeded:
        remove(path)
    prune_copies(root, ledger)
    keep_safe(folder)
