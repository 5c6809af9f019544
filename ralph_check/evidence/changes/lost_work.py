"""Finished stories of which nothing is left in the project."""

from collections.abc import Collection, Mapping

from ralph_check.model.evidence import EvidenceLog
from ralph_check.system.errors import RalphError
from ralph_check.tree.losses import lost_edits
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import Edit, Trees


def work_by_story(trees: Trees, rules: FileRules, log: EvidenceLog) -> dict[str, Mapping[str, Edit]]:
    """What each story that the run has accepted changed, by its key."""
    spans = {key: (story.before, story.after) for key, story in log.stories.items() if story.is_of_this_run}
    # Stories that were marked together share one change.
    work = {span: trees.work(*span, rules) for span in set(spans.values())}
    return {key: work[span] for key, span in spans.items() if work[span]}


def undone_stories(trees: Trees, rules: FileRules, log: EvidenceLog, since: str, now: str) -> list[str]:
    """The stories whose files, from the tree `since` on, have all gone back to what they were, and were not moved.

    With no `since`, each story is followed from its own acceptance on. There are none where git cannot say.
    """
    try:
        differences = trees.edits(log.launch_tree, now)
        undone = []
        for key, edits in work_by_story(trees, rules, log).items():
            if any(path in differences and differences[path].after != edit.before for path, edit in edits.items()):
                continue
            later = trees.edits(since or log.stories[key].after, now)
            if len(lost_edits(trees, edits, later)) == len(edits):
                undone.append(key)
    except RalphError:
        return []
    return undone


def tree_without(trees: Trees, rules: FileRules, log: EvidenceLog, keys: Collection[str]) -> str:
    """The log's last tree, without what these stories have since lost. Building that again is then a change."""
    try:
        since = trees.edits(log.tree, trees.save())
        lost = {
            path: edit.before
            for key, edits in work_by_story(trees, rules, log).items()
            for path, edit in edits.items()
            if key in keys and path in since and since[path].after == edit.before
        }
        return trees.amended(log.tree, lost) if lost else log.tree
    except RalphError:
        return log.tree
