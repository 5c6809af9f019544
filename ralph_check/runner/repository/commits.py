"""Committing named paths under the user's hooks and signing, and keeping work on a branch of ours."""

import json
import os
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from ralph_check.runner.repository.index import spare_index, stage, stage_as_in
from ralph_check.runner.repository.project_repository import unfinished_operation
from ralph_check.system.errors import RalphError
from ralph_check.system.git import OUR_AUTHOR, Git, GitRefusedError, GitStatus
from ralph_check.system.secrets import masked
from ralph_check.system.text import last_lines, one_line
from ralph_check.tree.fingerprint import content_digest

_NOT_FOUND = (126, 127)


class MendableError(Exception):
    """The work cannot land as it is, and the agent can put that right. `output` is for its next prompt."""

    def __init__(self, issue: str, output: str = "") -> None:
        super().__init__(issue)
        self.output = output


class _MessageRefusedError(RalphError):
    """A hook has refused the commit's message."""


def require_no_unfinished_operation(git: Git) -> None:
    """Raise MendableError if the agent has left a merge, a rebase or the like half done."""
    if operation := unfinished_operation(git):
        raise MendableError(f"a git {operation} was left unfinished; finish it, or abort it")


def _failed_hook(trace: Path) -> tuple[str, int]:
    """The name and the exit code of the hook that refused a command, from git's own trace of it."""
    lines = trace.read_text(encoding="utf-8", errors="replace").split("\n")[:-1] if trace.exists() else []
    events = [json.loads(line) for line in lines if '"event":"child_' in line]
    # The hooks' own calls of git are in the trace too, under longer session ids.
    own = [event for event in events if event["sid"] == events[0]["sid"]]
    hooks = {event["child_id"]: event["hook_name"] for event in own if "hook_name" in event}
    failures = (
        (hooks[each["child_id"]], each["code"]) for each in own if each.get("code") and each["child_id"] in hooks
    )
    return next(failures, ("", 0))


def _commit_once(spare: Git, message: str) -> None:
    with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
        trace = Path(folder, "trace")
        try:
            spare.with_env(GIT_TRACE2_EVENT=trace)(
                "commit", "--quiet", "-F", "-", stdin=os.fsdecode(message.encode(errors="replace"))
            )
        except GitRefusedError as error:
            output = masked(error.output)
            (hook, code), said = _failed_hook(trace), one_line(last_lines(output, 4, 400), 400)
            if hook == "pre-commit" and code not in _NOT_FOUND:
                raise MendableError(f"the pre-commit hook refused its commit: {said}", output) from error
            if hook == "commit-msg" and code not in _NOT_FOUND:
                cause = f'the commit-msg hook refused the message "{one_line(message)}": {said}'
                raise _MessageRefusedError(cause, "set commit_message in the settings") from error
            raise


def commit_with_one_of(spare: Git, messages: Sequence[str]) -> None:
    """Commit what an index holds, with the first message that the hooks allow. Raises as `commit` does."""
    try:
        _commit_once(spare, messages[0])
    except _MessageRefusedError:
        if len(messages) == 1:
            raise
        commit_with_one_of(spare, messages[1:])


def commit(git: Git, status: GitStatus, paths: Collection[str], messages: Sequence[str]) -> None:
    """Commit these paths and no other that `status` names, with the first message that the hooks allow.

    Raises MendableError, or RalphError if only a person can mend it.
    """
    require_no_unfinished_operation(git)
    if not paths:
        return

    def contents() -> list[str]:
        return [content_digest(f"{git.folder}/{path}") for path in paths]

    before = contents()
    with spare_index(git, status.head) as spare:

        def stage_in_both() -> None:
            # In the real index first: if we are killed, git still finishes the commit, and the two then agree.
            stage(git, paths, status)
            stage(spare, paths, status)

        stage_in_both()
        if status.head and spare.answer("diff-index", "--cached", "--quiet", status.head) is not None:
            return
        try:
            commit_with_one_of(spare, messages)
        except MendableError:
            if contents() == before:
                raise
            # A formatter refuses the commit whose files it has just rewritten.
            stage_in_both()
            commit_with_one_of(spare, messages)
        added_by_hook = set(git.differing(status.head, "HEAD")) - set(paths)
        if not added_by_hook and contents() == before:
            return
        not_ours = added_by_hook & status.changed.keys()
        stage_in_both()
        stage_as_in(spare, status.head, not_ours)
        stage_as_in(git, "HEAD", added_by_hook - not_ours)
        if spare.answer("diff-index", "--cached", "--quiet", "HEAD") is None:
            spare("commit", "--quiet", "--amend", "--no-edit", "--no-verify", "--allow-empty")


def commit_of_work(git: Git, status: GitStatus, paths: Collection[str]) -> str:
    """HEAD, with these paths as they stand, as a commit that no hook has a say in."""
    if status.head and not paths:
        return status.head
    with spare_index(git, status.head) as spare:
        stage(spare, paths, status)
        tree = spare("write-tree").strip()
    parents = ("-p", status.head) if status.head else ()
    return git(*OUR_AUTHOR, "commit-tree", *parents, "-m", "Keep work that did not land", tree).strip()


def put_on_branch(git: Git, commit: str, name: str) -> str:
    """Put a commit on a new branch that begins with `name`. Returns its whole name."""
    branch = f"{name}-{commit[:7]}"
    git("update-ref", f"refs/heads/{branch}", commit)
    return branch


def keep_on_branch(git: Git, status: GitStatus, paths: Collection[str], name: str) -> str:
    """`put_on_branch`, for a `commit_of_work`."""
    return put_on_branch(git, commit_of_work(git, status, paths), name)


def fetch(git: Git, source: Git, commit: str) -> None:
    """Copy a commit of another repository, with all that it needs. No branch changes."""
    source("update-ref", "refs/ralph-check/offered", commit)
    options = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc")
    git("-c", "protocol.file.allow=always", "fetch", *options, str(source.folder), "refs/ralph-check/offered")
