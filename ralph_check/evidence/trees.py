"""Keeping a project's files as they stand, in a repository of our own. The user's repository is only read."""

import functools
import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.listing import Git, Ignored, Listing, list_files, list_ignored
from ralph_check.ledger.store import runs_folder
from ralph_check.system.files import MEGABYTE, Lock, read_tail, write_atomic
from ralph_check.system.git import OUR_AUTHOR, GitError, git, own_git_folder, try_git

# Files are kept byte for byte, whatever the project's .gitattributes would do to them in a commit.
_RAW_BYTES = "* -text -filter -ident -working-tree-encoding\n"
_MOST_FILES = 500_000
_WAIT_SECONDS = 300


class Version(NamedTuple):
    """One state of a file, as git names it. A file that is absent has a mode of zeros."""

    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        """Whether there is a file in this state."""
        return int(self.mode) != 0


class Edit(NamedTuple):
    """What became of one file from one tree to another."""

    before: Version
    after: Version


def _environment(**variables: object) -> dict[str, str]:
    """No setting of the user's applies, so that none of their hooks, filters or monitors runs."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_LITERAL_PATHSPECS": "1"}
    return env | {name: str(value) for name, value in variables.items()}


@functools.lru_cache(maxsize=16)
def _layout(root: Path, _git_folder: Path | None) -> str | None:
    """What git says of the repository around a folder. It is asked again once that is another, as after `git init`."""
    return try_git(root, "rev-parse", "--show-object-format", "--git-path", "objects", "--show-prefix")


class Trees:
    """The trees of one project. Every method raises RalphError if git is missing or refuses.

    With a `worktree` of the project, the files are taken from there, and kept among the project's own trees.
    """

    def __init__(self, project: Path, worktree: Path | None = None) -> None:
        self.root = root = worktree or project
        self._folder = runs_folder(project) / "trees.git"
        self._index = (own_git_folder(root) or root) / "ralph-check-index" if worktree else self._folder / "index"
        self._env = _environment(GIT_DIR=self._folder, GIT_WORK_TREE=root, GIT_INDEX_FILE=self._index)
        self._git = functools.partial(git, root, env=self._env)
        self._ask: Git = self._git
        self._format, self._borrowed = "sha1", []
        self._listing: Listing | None = None
        if found := _layout(root, own_git_folder(root)):
            self._format, objects, prefix = found.split("\n")[:3]
            # Files that are committed are borrowed from the user's repository, and not stored again.
            self._borrowed = [(root / objects).resolve()]
            if not prefix or try_git(root, "check-ignore", "--quiet", ".") is None:
                self._ask = functools.partial(git, root)

    def _create(self, folder: Path, borrowed: list[Path], *options: str) -> None:
        options = ("--quiet", "--template=", f"--object-format={self._format}", *options)
        own = folder if "--bare" in options else folder / ".git"
        if not (own / "info/attributes").exists():
            git(self.root, "init", *options, str(folder), env=_environment())
            write_atomic(own / "info/attributes", _RAW_BYTES)
        alternates, listed = own / "objects/info/alternates", os.fsencode("".join(f"{each}\n" for each in borrowed))
        if read_tail(alternates, MEGABYTE) != listed:
            write_atomic(alternates, listed)

    def listing(self) -> Listing:
        """The project's files as they were at the last `save`, or else as they are now."""
        if self._listing is None:
            self._listing = list_files(self.root, self._ask)
        return self._listing

    def ignored(self) -> Ignored:
        """What git ignores in the project now."""
        return list_ignored(self.root, self._ask, self.listing().repositories)

    def _write_tree(self) -> str:
        self._listing = None
        files = self.listing().files
        if len(files) > _MOST_FILES:
            raise GitError(f"the project has more than {_MOST_FILES:,} files", "have git ignore what is not its own")
        if gone := set(self._git("ls-files", "-z").split("\0")) - {"", *files}:
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin="\0".join(gone))
        self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin="\0".join(files))
        return self._git("write-tree").strip()

    def save(self) -> str:
        """Keep the files as they stand, and return the name of that tree."""
        self._folder.mkdir(exist_ok=True)
        with Lock(self._folder, _WAIT_SECONDS):
            self._create(self._folder, self._borrowed, "--bare")
            Path(f"{self._index}.lock").unlink(missing_ok=True)
            try:
                return self._write_tree()
            except GitError:
                # The index may name a borrowed file that the user's repository has since pruned.
                self._index.unlink(missing_ok=True)
                return self._write_tree()

    def edits(self, before: str, after: str) -> dict[str, Edit]:
        """Each file that differs between two trees."""
        fields = self._git("diff-tree", "-r", "-z", "--no-renames", before, after).split("\0")
        edits = {}
        for heading, path in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old_blob, new_blob, _ = heading.removeprefix(":").split()
            edits[path] = Edit(Version(old_mode, old_blob), Version(new_mode, new_blob))
        return edits

    def diff(self, before: str, after: str, paths: Collection[str]) -> str:
        """How these files changed from one tree to another, as a patch."""
        return self._git("diff-tree", "-r", "--patch", "--no-ext-diff", "--no-textconv", before, after, "--", *paths)

    def paths(self, tree: str) -> list[str]:
        """Every file of a tree."""
        return self._git("ls-tree", "-r", "-z", "--name-only", tree).split("\0")[:-1]

    def texts(self, versions: list[Version]) -> list[str]:
        """The content of each version; empty for a file that is absent."""
        blobs = list(dict.fromkeys(each.blob for each in versions if each.exists))
        output = os.fsencode(self._git("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs)))
        texts, position = {}, 0
        for blob in blobs:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise GitError(f"the earlier file {blob} is no longer in git", "prune no objects during a run")
            texts[blob] = output[start : start + int(size)].decode("utf-8-sig", errors="replace")
            position = start + int(size) + 1
        return [texts.get(each.blob, "") for each in versions]

    def mentions(self, tree: str, names: list[str]) -> dict[str, set[str]]:
        """For each of these names, the text files of a tree in which it stands."""
        found: dict[str, set[str]] = {name: set() for name in names}
        try:
            output = self._git("grep", "-z", "-I", "-F", "-w", "-o", "-f", "-", tree, stdin="\n".join(names))
        except GitError:
            # It exits 1 when nothing matches.
            return found
        for line in output.splitlines():
            place, _, name = line.rpartition("\0")
            found.get(name, set()).add(place.removeprefix(f"{tree}:"))
        return found

    def restore(self, tree: str, paths: Collection[str]) -> None:
        """Make these files of the project as a tree has them. Those that it lacks are removed."""
        present = set(self.paths(tree)) & set(paths)
        for path in set(paths) - present:
            (self.root / path).unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
            spare = functools.partial(git, self.root, env=self._env | {"GIT_INDEX_FILE": f"{folder}/index"})
            spare("read-tree", tree)
            spare("checkout-index", "--force", "-z", "--stdin", stdin="\0".join(present))

    def check_out(self, tree: str, instead: Mapping[str, Version], folder: Path) -> None:
        """Write a tree, with some files in other versions, as a new repository with one commit."""
        self._create(folder, [self._folder / "objects"])
        in_copy = functools.partial(git, folder, env=_environment())
        in_copy("read-tree", tree)
        entries = "".join(f"{version.mode} {version.blob}\t{path}\0" for path, version in instead.items())
        in_copy("update-index", "--replace", "-z", "--index-info", stdin=entries)
        in_copy("checkout-index", "--all", "--index")
        commit = in_copy(*OUR_AUTHOR, "commit-tree", "-m", "A copy", in_copy("write-tree").strip())
        in_copy("update-ref", "HEAD", commit.strip())
