"""Finding what an agent's reset, stash, clean or switch has taken from finished stories."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.trees import Trees, Version
from ralph_check.ledger.evidence import EvidenceLog
from ralph_check.plans.model import Plan
from ralph_check.runner.marks import done_keys
from ralph_check.runner.repository.commands import Git
from ralph_check.system.errors import RalphError


def is_set_back(before: Plan, now: Plan) -> bool:
    """Whether a plan has lost a mark, a story or some wording."""

    def wording(plan: Plan) -> set[object]:
        return {(each.key, each.title, each.description, each.criteria) for each in plan.stories.values()}

    return not (done_keys(before) <= done_keys(now) and wording(before) <= wording(now))


class Losses(NamedTuple):
    """Files of finished stories, by their paths from the project's root."""

    discarded: list[str]
    """They are back at a commit's version, or gone."""
    overwritten: list[str]
    """The agent has since changed them, and none of the lines that the finished stories added is left."""


def _lacks_all_additions(root: Path, git: Git, base: str, path: str, finished: str) -> bool:
    committed = git.answer("cat-file", "blob", f"{base}:{(root / path).relative_to(git.top)}") if base else None
    added = set(map(str.strip, finished.splitlines())) - set(map(str.strip, (committed or "").splitlines())) - {""}
    now = (root / path).read_text(encoding="utf-8-sig", errors="replace") if (root / path).is_file() else ""
    return bool(added) and added.isdisjoint(map(str.strip, now.splitlines()))


def losses(
    trees: Trees, log: EvidenceLog, git: Git, base: str, at_risk: Collection[str], agents: Collection[str]
) -> Losses:
    """What is lost of the files `at_risk`, whose finished versions the commit `base` lacks. `agents` are its edits."""
    finished: dict[str, Version] = {
        path: edit.after for path, edit in trees.edits(log.launch_tree, log.tree).items() if path in at_risk
    }
    differing = sorted(finished.keys() & trees.edits(log.tree, trees.save()).keys()) if finished else []
    edited = [path for path in differing if path in agents]
    texts = dict(zip(edited, trees.texts([finished[path] for path in edited]), strict=True))
    return Losses(
        discarded=[path for path in differing if path not in agents],
        overwritten=[path for path in edited if _lacks_all_additions(trees.root, git, base, path, texts[path])],
    )


def stories_without_their_work(root: Path, log: EvidenceLog, is_work: Callable[[str], bool]) -> list[str]:
    """The finished stories of which every file has gone back to what it was before them, since the last judgement."""
    worked_on = {key: story for key, story in log.stories.items() if story.before and story.after}
    if not worked_on:
        return []
    try:
        trees = Trees(root)
        since = trees.edits(log.tree, trees.save())
        at_launch = {
            path: edit.before for path, edit in trees.edits(log.launch_tree, log.tree).items() if is_work(path)
        }
        gone = []
        for key, story in worked_on.items() if since else ():
            own = {path: edit for path, edit in trees.edits(story.before, story.after).items() if path in at_launch}
            if own and all(path in since and since[path].after in (own[path].before, at_launch[path]) for path in own):
                gone.append(key)
    except (RalphError, OSError):
        return []
    return gone
