"""Whether a change that was once made is still in the project, though it may have been moved or built on."""

from collections.abc import Collection, Mapping

from ralph_check.tree.saved import Edit, Trees


def _lines(content: bytes) -> set[bytes]:
    """Without their spaces, which a formatter changes. A binary file is all or nothing."""
    if b"\0" in content:
        return {content}
    return {b"".join(line.split()) for line in content.splitlines()} - {b""}


def _is_mostly_gone(added: Collection[bytes], present: Collection[bytes]) -> bool:
    return 2 * sum(line in present for line in added) < len(added)


def drops_additions(before: bytes, after: bytes, now: bytes) -> bool:
    """Whether a file now lacks most of the lines that it gained from `before` to `after`."""
    return _is_mostly_gone(_lines(after) - _lines(before), _lines(now))


def lost_edits(trees: Trees, edits: Mapping[str, Edit], since: Mapping[str, Edit], may_move: bool = True) -> list[str]:
    """The files whose `edits` have been undone, or mostly written over, by what has changed `since`.

    With `may_move`, a line counts as there if any file has gained it.
    """
    suspects = [path for path in edits if path in since and since[path].after != edits[path].after]
    if not suspects:
        return []
    others = since if may_move else {path: since[path] for path in suspects}
    versions = list({version for edit in (*others.values(), *map(edits.__getitem__, suspects)) for version in edit})
    lines = dict(zip(versions, map(_lines, trees.contents(versions)), strict=True))
    moved = {line for edit in since.values() for line in lines[edit.after] - lines[edit.before]} if may_move else set()
    arrived = {edit.after for edit in since.values() if may_move and edit.after.exists}

    def is_lost(path: str) -> bool:
        (before, after), now = edits[path], since[path].after
        if after in arrived:
            return False
        if added := lines[after] - lines[before]:
            return _is_mostly_gone(added, lines[now] | (moved & added))
        return now == before

    return list(filter(is_lost, suspects))
