"""Taking a failed story's edits out of the user's checkout, so that they do not sink the stories after it."""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence

from ralph_check.evidence.trees import Trees
from ralph_check.ledger.store import runs_folder
from ralph_check.runner.checkout import Checkout
from ralph_check.runner.repository.commits import MendableError, commit, keep_on_branch
from ralph_check.runner.repository.index import check_out, stage_as_in
from ralph_check.runner.repository.project import own_branch


def _copy_aside(checkout: Checkout, paths: Collection[str]) -> str:
    """Keep files that no commit of ours may hold. Returns their folder."""
    top = checkout.ownership.top
    folder = tempfile.mkdtemp(prefix="aside-", dir=runs_folder(checkout.root))
    for path in (path for path in paths if os.path.lexists(top / path)):
        os.makedirs(os.path.dirname(f"{folder}/{path}"), exist_ok=True)
        shutil.copy2(top / path, f"{folder}/{path}", follow_symlinks=False)
    return os.path.relpath(folder, checkout.root)


def _restore(checkout: Checkout, origins: dict[str, str]) -> None:
    by_origin = defaultdict(list)
    for path, origin in origins.items():
        by_origin[origin].append(path)
    for origin, paths in by_origin.items():
        kind, _, name = origin.partition(" ")
        if kind == "tree":
            Trees(checkout.root).restore(name, [checkout.ownership.in_project(path) or path for path in paths])
        elif checkout.repository:
            check_out(checkout.repository.git, name, paths)


def put_aside(checkout: Checkout, key: str, messages: Sequence[str]) -> list[str]:
    """Move the edits of the story in hand away, and return notes that say where to.

    No commit is ever dropped: what the agent has committed is undone by another, with one of `messages`.
    """
    checkpoint, repository, top = checkout.checkpoint, checkout.repository, checkout.ownership.top
    # A folder here is a submodule, whose commits are not ours to move.
    origins = {path: origin for path, origin in checkpoint.origins.items() if not os.path.exists(top / path / ".git")}
    own = origins.keys() - set(checkpoint.users_changes) if repository else set()
    places, notes = [], []
    if repository and own:
        status = checkout.require_branch() or repository.git.status()
        name = f"{own_branch(checkpoint.family, key)}-failed"
        places.append(f"on the branch {keep_on_branch(repository.git, status, own & status.changed.keys(), name)}")
        stage_as_in(repository.git, status.head, own)
    if shared := origins.keys() - own:
        places.append(f"in {_copy_aside(checkout, shared)}")
    _restore(checkout, origins)
    if repository and own and status.head:
        committed = own & set(repository.git.differing(checkpoint.story_start, status.head))
        try:
            commit(repository.git, repository.git.status(), committed, messages)
        except MendableError as error:
            notes.append(f"the undoing of its commits is left uncommitted: {error}")
        checkpoint.tip = repository.git.commit_of()
    checkpoint.origins = {}
    checkout.ownership.after_commands()
    return [f"its edits are put aside {' and '.join(places)}", *notes] if places else []
