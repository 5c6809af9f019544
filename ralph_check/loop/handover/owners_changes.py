"""What the project's owner changed while no agent was at work, which is no story's."""

from collections.abc import Mapping

from ralph_check.model.evidence import EvidenceLog
from ralph_check.tree.file_merge import merged_file
from ralph_check.tree.rules import FileRules, Kind
from ralph_check.tree.saved import Edit, Trees, Version


def _with_both(trees: Trees, earlier: Version, owners: Edit) -> Version:
    """A file's earlier version with the owner's change. If that clashes with the agent's, the agent answers."""
    if not all(each.is_kept for each in (earlier, *owners)):
        return earlier
    content = merged_file(*trees.contents([earlier, *owners]))
    return earlier if content is None else trees.keep(content, earlier.mode)


def _amended(trees: Trees, tree: str, left_at: str, owners: Mapping[str, Edit]) -> str:
    if not tree:
        return tree
    agents = trees.edits(tree, left_at)
    versions = {
        path: _with_both(trees, agents[path].before, edit) if path in agents else edit.after
        for path, edit in owners.items()
    }
    return trees.amended(tree, versions)


def with_owners_changes(trees: Trees, rules: FileRules, log: EvidenceLog, now: str) -> EvidenceLog:
    """The log, with all that differs from `left_at` to `now` put into the trees that stories are judged against.

    Raises RalphError as `Trees` does.
    """
    left_at = log.left_at or now
    owners = trees.work(left_at, now, rules)
    if not owners:
        return log._replace(left_at=now)
    bases = {log.tree, log.launch_tree, *log.checks_begun_on.values()}
    bases.update(check.tree for checks in log.checks.values() for check in checks)
    amended = {tree: _amended(trees, tree, left_at, owners) for tree in bases}
    tests = [path for path, edit in owners.items() if edit.before.exists and rules.classify(path).kind is Kind.TEST]
    return log._replace(
        left_at=now,
        tree=amended[log.tree],
        launch_tree=amended[log.launch_tree],
        checks={key: [each._replace(tree=amended[each.tree]) for each in checks] for key, checks in log.checks.items()},
        checks_begun_on={key: amended[tree] for key, tree in log.checks_begun_on.items()},
        owners_tests=sorted({*log.owners_tests, *tests})[:200],
    )
