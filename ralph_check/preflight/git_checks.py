"""The pre-flight checks on what a loop's commits would take, and where they would go."""

from typing import NamedTuple

from ralph_check.hosts.host import Host
from ralph_check.plans.model import Plan
from ralph_check.preflight.notes import Note, Topic
from ralph_check.state.dialect import Dialect
from ralph_check.system.git import Git, is_tracked, would_stage
from ralph_check.system.project import Project
from ralph_check.system.settings import SETTINGS_FILE
from ralph_check.vocabulary import Level


def ignore_note(project: Project, dialect: Dialect) -> Note | None:
    """A failure if git would stage the state file."""
    file = dialect.file
    if file.startswith("~/"):
        return None
    if is_tracked(project.root, file):
        return Note(Topic.GIT, Level.FAIL, f"git tracks {file}; run git rm --cached {file}, and ignore it")
    if would_stage(project.root, file):
        return Note(Topic.IGNORE, Level.FAIL, f"git would stage the state file; add this line to .gitignore: {file}")
    return None


def tracked_settings_notes(host: Host, project: Project) -> list[Note]:
    """A warning if the host's local settings are in git."""
    if not host.local_settings or not is_tracked(project.root, host.local_settings.file):
        return []
    file = host.local_settings.file
    why = "so everyone shares your personal settings, and their allow rules count only in a trusted folder"
    return [Note(Topic.GIT, Level.WARN, f"git tracks {file}, {why}; run git rm --cached {file}, and ignore it")]


def unignored_settings_notes(host: Host, project: Project) -> list[Note]:
    """A warning if a loop's first commit would take the host's local settings."""
    if not host.local_settings:
        return []
    file = host.local_settings.file
    if not (project.root / file).exists() or not would_stage(project.root, file):
        return []
    text = f"the loop's first commit would take the client's local settings; add this line to .gitignore: {file}"
    return [Note(Topic.IGNORE, Level.WARN, text)]


class WrongBranch(NamedTuple):
    """A plan names a branch that is not checked out."""

    note: Note
    switch: tuple[str, ...] = ()
    """The arguments with which git would go there; none if `arm` must not."""


def wrong_branch(host: Host, project: Project, plan: Plan | None) -> WrongBranch | None:
    """What to say and to do if the loop would commit elsewhere than its plan says."""
    root = project.root
    if not plan or not plan.branch or (current := Git(root).answer("branch", "--show-current")) is None:
        return None
    name, current = plan.branch, current.strip()
    if name == current:
        return None

    def warning(remedy: str, *switch: str) -> WrongBranch:
        text = f"the PRD names the branch {name}, but the loop will commit on {current or 'a detached HEAD'}; {remedy}"
        return WrongBranch(Note(Topic.WORK, Level.WARN, text), switch)

    # The check also expands such names as @{-1}, which are no branch's own.
    if (Git(root).answer("check-ref-format", "--branch", name) or "").strip() != name:
        return warning("git allows no such name, so correct branchName")
    known = (
        Git(root).answer("for-each-ref", "--format=%(refname)", f"refs/heads/{name}", f"refs/remotes/*/{name}") or ""
    )
    existing = [ref for ref in known.split() if ref.endswith(f"/{name}")]
    if not existing:
        return warning("arm --switch-branch creates that branch", "switch", "--create", name)
    # Pre-flight has judged these as they are here.
    judged = [SETTINGS_FILE, "pyproject.toml", host.config_name]
    if plan.path.is_relative_to(root):
        judged.append(str(plan.path))
    if Git(root).answer("diff", "--quiet", "HEAD", existing[0], "--", *judged) is None:
        return warning("that branch has a different plan or settings, so switch to it first")
    return warning("arm --switch-branch switches to that branch", "switch", name)
