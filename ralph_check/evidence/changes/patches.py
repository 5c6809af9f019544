"""A change as text, file by file, with no secret in it."""

import re
from collections.abc import Collection, Mapping

from ralph_check.evidence.commands.remembered_results import digest
from ralph_check.system.secrets import holds_variables, learn_variables, masked
from ralph_check.tree.rules import Kind, by_name, is_code, is_generated
from ralph_check.tree.saved import Edit, Trees

MOST_FILES = 500
"""How many files' patches are asked of git at once."""


def learn_secrets(trees: Trees, *of_trees: str) -> None:
    """A `.env` file in a tree is withheld, and so must be its values wherever the author has copied them."""
    files = (each for tree in of_trees for each in trees.versions(tree).items())
    if versions := [version for path, version in files if holds_variables(path)]:
        for content in trees.contents(versions):
            learn_variables(content)


def least_needed_last(path: str) -> tuple[bool, bool, bool]:
    """The order in which to read files."""
    return is_generated(path), not is_code(path), by_name(path).kind is not Kind.PRODUCT


def patches(trees: Trees, before: str, after: str, paths: Collection[str], context: int) -> dict[str, str]:
    """Each file's part of the diff. A file that was renamed has its part under its new name."""
    whole = trees.diff(before, after, paths, context) if paths else ""
    found, known = dict.fromkeys(paths, ""), set(paths)
    for patch in re.split(r"(?m)^(?=diff --git )", whole)[1:]:
        heading = patch.partition("\n")[0]
        names = (heading[each.end() :] for each in re.finditer(" b/", heading))
        # git quotes a name that has a control character in it.
        name = next((each for each in names if each in known), heading)
        found[name] = found.get(name, "") + patch
    return found


def masked_patch(patch: str) -> str:
    """The lines of a key are known only at the start of a line, and in a patch each has a sign before it."""
    lines = patch.split("\n")
    bare = masked("\n".join(line[1:] for line in lines)).split("\n")
    if len(bare) != len(lines):
        return masked(patch)
    return "\n".join(line[:1] + rest for line, rest in zip(lines, bare, strict=True))


def patch_id(trees: Trees, before: str, after: str, edits: Mapping[str, Edit]) -> str:
    """A digest of some edits that a rebase leaves as it is, since it leaves out where in its file each one lies."""
    if len(edits) > MOST_FILES:
        return digest(sorted(edits.items()))
    parts = []
    for path, patch in sorted(patches(trees, before, after, edits, context=0).items()):
        # Of a binary file, git shows only the names of its versions.
        parts.append(re.sub(r"(?m)^(index |@@ ).*", "", patch) if "\n@@ " in patch else ascii(edits.get(path)))
    return digest(sorted(edits), parts)


def line_afterwards(patch: str, line: int) -> int:
    """Where a line of a file is, once a patch without context has been applied."""
    moved = line
    for start, removed, added in re.findall(r"(?m)^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@", patch):
        if int(start) + max(1, int(removed or 1)) <= line:
            moved += int(added or 1) - int(removed or 1)
    return moved
