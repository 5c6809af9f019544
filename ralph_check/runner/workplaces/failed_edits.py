"""Taking a failed story's edits out of the user's checkout, so that they do not sink the stories after it."""

from collections import defaultdict
from collections.abc import Sequence

from ralph_check.loop.handover.users_work import keep_aside, users_files
from ralph_check.model.evidence import EvidenceLog
from ralph_check.runner.repository.commits import MendableError, commit, keep_on_branch
from ralph_check.runner.repository.index import stage_as_in
from ralph_check.runner.repository.project_repository import own_branch
from ralph_check.runner.workplaces.checkout import Checkout
from ralph_check.system.text import some_of
from ralph_check.tree.globs import is_within


def put_aside(checkout: Checkout, key: str, log: EvidenceLog, messages: Sequence[str]) -> list[str]:
    """Move the edits of the story in hand away, and return notes that say where to.

    No commit is ever dropped: what the agent has committed is undone by another, with one of `messages`.
    """
    checkpoint, repository, trees = checkout.checkpoint, checkout.repository, checkout.trees
    # A submodule's commits are not ours to move.
    submodules = trees.listing().repositories if checkpoint.origins else ()
    origins = {path: tree for path, tree in checkpoint.origins.items() if not is_within(path, submodules)}
    shared = origins.keys() & users_files(trees, log.users_work) if repository else origins.keys()
    own = set(map(repository.from_top, origins.keys() - shared)) if repository else set()
    places, notes = [], []
    if repository and own:
        status = checkout.require_branch() or repository.git.status()
        name = f"{own_branch(checkpoint.family, key)}-failed"
        places.append(f"on the branch {keep_on_branch(repository.git, status, own & status.changed.keys(), name)}")
        stage_as_in(repository.git, status.head, own)
    if shared:
        places.append(f"in {keep_aside(trees, trees.save(), shared)}")
    by_tree = defaultdict(list)
    for path, tree in origins.items():
        by_tree[tree].append(path)
    for tree, paths in by_tree.items():
        trees.restore(tree, paths)
    if repository and own and status.head:
        committed = own & set(repository.git.differing(checkpoint.story_start, status.head))
        try:
            commit(repository.git, repository.git.status(), committed, messages)
        except MendableError as error:
            notes.append(f"its commits are undone in your files, but that could not be committed: {error}")
        checkpoint.tip = repository.git.commit_of()
    checkpoint.origins = {}
    if not places:
        return []
    # The files are named, since an edit that the user made during one of its calls is among them.
    return [f"its edits to {some_of(sorted(origins), 20)} are put aside {' and '.join(places)}", *notes]
