"""What the reviewer is shown: a story's diff, and a copy of its files. Neither holds a secret."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.change import Change
from ralph_check.system.secrets import holds_secrets, holds_variables, learn_variables, masked
from ralph_check.tree.globs import first_match
from ralph_check.tree.rules import LOCK_FILES, FileRules, Kind, by_name, is_code, is_generated
from ralph_check.tree.saved import Trees

LARGEST_DIFF = 200_000
"""In characters, which is about 50,000 tokens."""
_MOST_FILES = 500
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


def learn_secrets(trees: Trees, change: Change) -> None:
    """A `.env` file that git tracks is withheld, and so must be its values wherever the author has copied them."""
    files = (each for tree in (change.before, change.after) for each in trees.versions(tree).items())
    if versions := [version for path, version in files if holds_variables(path)]:
        for content in trees.contents(versions):
            learn_variables(content)


def _least_needed_last(path: str) -> tuple[bool, bool, bool]:
    return is_generated(path), not is_code(path), by_name(path).kind is not Kind.PRODUCT


def _patches(trees: Trees, change: Change, paths: Sequence[str]) -> dict[str, str]:
    """Each file's part of the diff. A file that was renamed has its part under its new name."""
    whole = trees.diff(change.before, change.after, paths, _LINES_OF_CONTEXT) if paths else ""
    patches, known = dict.fromkeys(paths, ""), set(paths)
    for patch in re.split(r"(?m)^(?=diff --git )", whole)[1:]:
        heading = patch.partition("\n")[0]
        names = (heading[found.end() :] for found in re.finditer(" b/", heading))
        # git quotes a name that has a control character in it.
        name = next((each for each in names if each in known), heading)
        patches[name] = patches.get(name, "") + patch
    return patches


def _masked_patch(patch: str) -> str:
    """The lines of a key are known only at the start of a line, and in a patch each has a sign before it."""
    lines = patch.split("\n")
    bare = masked("\n".join(line[1:] for line in lines)).split("\n")
    if len(bare) != len(lines):
        return masked(patch)
    return "\n".join(line[:1] + rest for line, rest in zip(lines, bare, strict=True))


def diff_for(trees: Trees, change: Change, paths: Sequence[str]) -> Diff:
    """The change to these files. Raises RalphError as `Trees` does."""
    reasons = {path: "it may hold secrets" for path in paths if holds_secrets(path)}
    reasons |= {path: "a lock file" for path in paths if first_match(LOCK_FILES, path)}
    wanted = sorted((path for path in paths if path not in reasons), key=_least_needed_last)
    patches, too_large = _patches(trees, change, wanted[:_MOST_FILES]), wanted[_MOST_FILES:]
    shown, room = [], LARGEST_DIFF
    for path in sorted(patches, key=_least_needed_last):
        patch = patches[path]
        is_hidden_code = is_code(path) and re.search(r"(?m)^Binary files ", patch)
        if len(patch) > room or is_hidden_code:
            too_large.append(path)
        else:
            shown.append(_masked_patch(patch))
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
