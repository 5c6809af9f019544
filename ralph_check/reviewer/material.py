"""What the reviewer is shown: a story's diff, and a copy of its files. Neither holds a secret."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.changes.patches import MOST_FILES, least_needed_last, masked_patch, patches
from ralph_check.system.secrets import holds_secrets, masked
from ralph_check.tree.globs import first_match
from ralph_check.tree.rules import LOCK_FILES, FileRules, is_code, is_generated
from ralph_check.tree.saved import Trees

LARGEST_DIFF = 200_000
"""In characters, which is about 50,000 tokens."""
_MOST_NAMED = 50
_LINES_OF_CONTEXT = 12
_LINK = "120000"

# The author may have written these, and a client would obey them. Their changes are in the diff like any other.
_INSTRUCTIONS = (
    "**/{claude,claude.local,agents,agents.override,gemini,context}.md",
    "**/{.claude,.codex,.gemini,.opencode,.agents,.cursor}/**",
    "**/{.mcp.json,opencode.json,opencode.jsonc,.cursorrules,copilot-instructions.md}",
    # These would hide files from the reviewer's searches.
    "**/{.ignore,.rgignore,.geminiignore}",
)


class Diff(NamedTuple):
    """As much of a change as fits in a prompt."""

    text: str
    left_out: list[str]
    """For the reviewer, each file that is missing and why."""
    unseen: list[str]
    """Those of them that a reading cannot do without."""


def diff_for(trees: Trees, change: Change, paths: Sequence[str]) -> Diff:
    """The change to these files. Raises RalphError as `Trees` does."""
    reasons = {path: "it may hold secrets" for path in paths if holds_secrets(path)}
    reasons |= {path: "a lock file" for path in paths if first_match(LOCK_FILES, path)}
    wanted = sorted((path for path in paths if path not in reasons), key=least_needed_last)
    by_file = patches(trees, change.before, change.after, wanted[:MOST_FILES], _LINES_OF_CONTEXT)
    too_large = wanted[MOST_FILES:]
    shown, room = [], LARGEST_DIFF
    for path in sorted(by_file, key=least_needed_last):
        patch = by_file[path]
        is_hidden_code = is_code(path) and re.search(r"(?m)^Binary files ", patch)
        if len(patch) > room or is_hidden_code:
            too_large.append(path)
        else:
            shown.append(masked_patch(patch))
            room -= len(patch)
    reasons |= dict.fromkeys(too_large, "too large to show, so read the file")
    left_out = [f"{path} ({why})" for path, why in list(reasons.items())[:_MOST_NAMED]]
    if len(reasons) > _MOST_NAMED:
        left_out.append(f"and {len(reasons) - _MOST_NAMED} more")
    return Diff("".join(shown), left_out, [path for path in too_large if not is_generated(path)][:_MOST_NAMED])


def _is_shown(path: str, rules: FileRules) -> bool:
    """The author's notes would speak for the change, and the reviewer is to judge by the change alone."""
    return not (holds_secrets(path) or first_match(_INSTRUCTIONS, path.lower()) or rules.is_note(path))


def write_copy(trees: Trees, rules: FileRules, tree: str, folder: Path) -> None:
    """Put a tree's files into an empty folder. Links stay out, since one may lead to a secret."""
    versions = {
        path: version
        for path, version in trees.versions(tree).items()
        if version.is_kept and version.mode != _LINK and _is_shown(path, rules)
    }
    trees.write(versions, folder)
    for file in (folder / path for path in versions):
        text = file.read_bytes().decode(errors="surrogateescape")
        if (safe := masked(text)) != text:
            file.write_bytes(safe.encode(errors="surrogateescape"))
