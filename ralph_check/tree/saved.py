"""Keeping a project's files as they stand, in a repository of our own. The user's repository is only read."""

import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, Lock, decode_text, read_tail, write_atomic
from ralph_check.system.folders import remove
from ralph_check.system.git import Git, GitError, own_git_folder, terminated
from ralph_check.tree.listing import LARGEST_SAVED_FILE, Listing, ignored_in, list_files, list_ignored, own_entries
from ralph_check.tree.own_git import submodules_of
from ralph_check.tree.rules import REPORT_RULE, FileRules

# Files are kept byte for byte, and shown in a diff, whatever the project's .gitattributes say.
_RAW_BYTES = b"* -text -filter -ident -working-tree-encoding !diff\n"
# A file that is too large to keep is entered as a submodule would be, under an id made of its size and time.
_ONLY_NOTED = "160000"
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

    @property
    def is_kept(self) -> bool:
        """Whether its content is in the tree."""
        return self.exists and self.mode != _ONLY_NOTED


ABSENT = Version("000000", "")


class Edit(NamedTuple):
    """What became of one file from one tree to another."""

    before: Version
    after: Version


@functools.lru_cache(maxsize=16)
def _layout(root: Path, _git_folder: Path | None) -> str | None:
    """What git says of the repository around a folder. It is asked again once that is another, as after `git init`."""
    return Git(root).answer("rev-parse", "--show-object-format", "--git-path", "objects", "--show-prefix")


def make_way(root: Path, path: str) -> Path:
    """Clear a path for a new file, with real folders above it, so that nothing is written through a link."""
    for folder in (root / each for each in reversed(Path(path).parents[:-1])):
        if folder.is_symlink() or not folder.is_dir():
            remove(folder)
            folder.mkdir()
    remove(root / path)
    return root / path


def mark_as_new(file: Path, earlier: float) -> None:
    """Give a file a time that a build cannot take for `earlier`. Python's own cache counts in whole seconds."""
    now = time.time()
    moment = now + 1 if int(now) == int(earlier) else now
    os.utime(file, (moment, moment), follow_symlinks=False)


def _delete(root: Path, paths: Collection[str]) -> None:
    """Python can import an empty folder, so one that this leaves empty goes too."""
    folders: set[Path] = set()
    for path in paths:
        above = [root / each for each in Path(path).parents[:-1]]
        if any(folder.is_symlink() for folder in above):
            continue
        if (root / path).is_symlink() or not (root / path).is_dir():
            remove(root / path)
        folders.update(above)
    # In this order, a folder comes after those inside it.
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            if os.listdir(folder) == ["__pycache__"]:
                remove(folder / "__pycache__")
            folder.rmdir()


def require_kept(versions: Mapping[str, Version]) -> None:
    """Raise RalphError if one of these versions was too large to save."""
    if large := [path for path, version in versions.items() if version.exists and not version.is_kept]:
        limit = LARGEST_SAVED_FILE // MEGABYTE
        raise RalphError(f"{large[0]} has changed, and a file of over {limit} MB is not kept", "have git ignore it")


class Trees:
    """The trees of one project, kept in `store`. Every method raises RalphError if git is missing or refuses.

    With a `worktree` of the project, the files are taken from there, and kept among the project's own trees.
    `make_room` makes the folder that holds the store, when something is first saved. The trees of the store `beside`
    can be read too.
    """

    def __init__(
        self,
        store: Path,
        project: Path,
        worktree: Path | None = None,
        make_room: Callable[[], object] = object,
        beside: Path | None = None,
    ) -> None:
        self.root = root = worktree or project
        self._store, self._make_room = store, make_room
        self._index = (own_git_folder(root) or root) / "ralph-check-index" if worktree else store / "index"
        self._git = Git.unconfigured(root).with_env(GIT_DIR=store, GIT_WORK_TREE=root, GIT_INDEX_FILE=self._index)
        self._ask = self._git
        self._format, self._borrowed = "sha1", ""
        self._listing: Listing | None = None
        self._ignored: list[str] | None = None
        self._last_saved: tuple[str, int] | None = None
        """The tree that we saved last, and the time of the index then."""
        if found := _layout(project, own_git_folder(project)):
            self._format, objects, prefix = found.split("\n")[:3]
            # Files that are committed are borrowed from the user's repository, and not stored again.
            self._borrowed = f"{(project / objects).resolve()}\n"
            self._borrowed += f"{beside.resolve()}/objects\n" if beside else ""
            if not prefix or Git(project).answer("check-ignore", "--quiet", ".") is None:
                self._ask = Git(root)

    def _create(self) -> None:
        if not (self._store / "info/attributes").exists():
            options = ("--quiet", "--bare", "--template=", f"--object-format={self._format}")
            Git.unconfigured(self.root)("init", *options, str(self._store))
        for name, content in (
            ("info/attributes", _RAW_BYTES),
            ("objects/info/alternates", os.fsencode(self._borrowed)),
        ):
            if read_tail(self._store / name, MEGABYTE) != content:
                write_atomic(self._store / name, content)

    def listing(self) -> Listing:
        """The project's files as they were at the last `save`, or else as they are now."""
        if self._listing is None:
            self._listing = list_files(self._ask.folder, own_entries(self._ask))
        return self._listing

    def ignored(self) -> list[str]:
        """The files in `ignored_entries`, as `list_ignored` gives them."""
        return list_ignored(self.root, self.ignored_entries())

    def ignored_entries(self) -> list[str]:
        """The outermost files and folders that git ignores, dependencies included. A `save` makes us look again."""
        if self._ignored is None:
            self._ignored = ignored_in(self._ask, self.listing().repositories)
        return self._ignored

    def ignored_entries_now(self) -> list[str]:
        """The same, with what has been made since the last `save`. It lists no other files, and remembers nothing."""
        return ignored_in(self._ask, submodules_of(self.root))

    def _stamp(self, path: str) -> str:
        found = os.lstat(self.root / path)
        return hashlib.new(self._format, f"{found.st_size} {found.st_mtime_ns}".encode()).hexdigest()

    def _write_tree(self) -> str:
        diff_files = self._git.start("diff-files", "-z", "--name-only")
        entries = own_entries(self._ask)
        touched = set(diff_files().split("\0")[:-1])
        # Most commands change nothing, and that is quicker to see than a tree is to save.
        if self._last_saved and not touched and entries == self.listing().files:
            tree, index_time = self._last_saved
            if self._index.exists() and self._index.stat().st_mtime_ns == index_time:
                return tree
        known = set(self._git.entries("ls-files"))
        unchanged = known - touched
        self._listing = list_files(self._ask.folder, entries, unchanged)
        files, too_large, _ = self._listing
        if len(files) > _MOST_FILES:
            raise GitError(
                f"the project has more than {_MOST_FILES:,} files", "list generated and installed files in .gitignore"
            )
        if gone := known.difference(files):
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(gone))
        if changed := [path for path in files if path not in unchanged]:
            self._git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=terminated(changed))
        if too_large:
            noted = (f"{_ONLY_NOTED} {self._stamp(path)}\t{path}" for path in too_large)
            self._git("update-index", "--replace", "-z", "--index-info", stdin=terminated(noted))
        tree = self._git("write-tree").strip()
        self._last_saved = tree, self._index.stat().st_mtime_ns
        return tree

    def save(self) -> str:
        """Keep the files as they stand, and return the name of that tree."""
        self._make_room()
        self._ignored = None
        self._store.mkdir(exist_ok=True)
        with Lock(self._store, _WAIT_SECONDS):
            self._create()
            Path(f"{self._index}.lock").unlink(missing_ok=True)
            try:
                return self._write_tree()
            except GitError:
                # The index may name a file that has since been pruned.
                self._index.unlink(missing_ok=True)
                return self._write_tree()

    def edits(self, before: str, after: str) -> dict[str, Edit]:
        """Each file that differs between two trees."""
        fields = self._git.entries("diff-tree", "-r", "--no-renames", before, after) if before != after else []
        edits = {}
        for heading, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = heading.removeprefix(":").split()
            edits[path] = Edit(Version(old_mode, old_blob), Version(new_mode, new_blob))
        return edits

    def work(self, before: str, after: str, rules: FileRules) -> dict[str, Edit]:
        """The edits that are somebody's work. A file that the `junit` setting matches is one, unless it is a report."""
        work = {}
        for path, edit in self.edits(before, after).items():
            kind, rule = rules.classify(path)
            if kind.is_work or (rule == REPORT_RULE and not self._is_report(edit)):
                work[path] = edit
        return work

    def _is_report(self, edit: Edit) -> bool:
        return all("<testsuite" in decode_text(each[:4096]).text for each in self.contents(list(edit)) if each)

    def diff(self, before: str, after: str, paths: Collection[str], context: int = 3) -> str:
        """How these files changed from one tree to another, as a patch with so many lines of `context`."""
        options = ("-r", f"--unified={context}", "--find-renames", "--no-ext-diff", "--no-textconv")
        return self._git("-c", "core.quotePath=false", "diff-tree", *options, before, after, "--", *paths)

    def versions(self, tree: str) -> dict[str, Version]:
        """Every file of a tree, or of one of the user's commits."""
        entries = (entry.partition("\t") for entry in self._git.entries("ls-tree", "-r", tree))
        return {path: Version(heading[:6], heading.rpartition(" ")[2]) for heading, _, path in entries}

    def contents(self, versions: list[Version]) -> list[bytes]:
        """The content of each version; empty for a file that is absent or was too large to keep."""
        blobs = list(dict.fromkeys(each.blob for each in versions if each.is_kept))
        output = os.fsencode(self._git("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs)))
        contents, position = {}, 0
        for blob in blobs:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise GitError(
                    f"the earlier file {blob} is no longer in git", "do not run git gc or git prune during a run"
                )
            contents[blob] = output[start : start + int(size)]
            position = start + int(size) + 1
        return [contents.get(each.blob, b"") for each in versions]

    def texts(self, versions: list[Version]) -> list[str]:
        """`contents`, as text."""
        return [content.decode("utf-8-sig", errors="replace") for content in self.contents(versions)]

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

    def write(self, versions: Mapping[str, Version], root: Path) -> None:
        """Give some files under `root` these versions. Those that are absent are removed."""
        present = {path: version for path, version in versions.items() if version.exists}
        require_kept(present)
        with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
            spare = self._git.with_env(GIT_INDEX_FILE=f"{folder}/index")
            entries = (f"{version.mode} {version.blob}\t{path}" for path, version in present.items())
            if present:
                spare("update-index", "-z", "--index-info", stdin=terminated(entries))
                spare("checkout-index", "--all", f"--prefix={folder}/files/")
            _delete(root, versions.keys() - present.keys())
            for path in present:
                earlier = os.lstat(root / path).st_mtime if os.path.lexists(root / path) else 0
                shutil.copy(f"{folder}/files/{path}", make_way(root, path), follow_symlinks=False)
                mark_as_new(root / path, earlier)

    def amended(self, tree: str, versions: Mapping[str, Version]) -> str:
        """Save a tree that is another, with some files in these versions."""
        entries = (f"{each.mode} {each.blob or '0' * len(tree)}\t{path}" for path, each in versions.items())
        with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
            spare = self._git.with_env(GIT_INDEX_FILE=f"{folder}/index")
            spare("read-tree", tree)
            spare("update-index", "--replace", "-z", "--index-info", stdin=terminated(entries))
            return spare("write-tree").strip()

    def merged(self, one: str, other: str) -> str:
        """Save the merge of two of the user's commits as a tree; empty if they conflict, or git is too old."""
        return self._git.answer("merge-tree", "--write-tree", one, other) or ""

    def subtree(self, tree: str, folder: str) -> str:
        """A folder of a tree, as a tree. One that is not there is empty."""
        found = self._git.answer("rev-parse", "--verify", "--quiet", f"{tree}:{folder}") if folder else tree
        return found or self._git("mktree").strip()

    def keep(self, content: bytes, mode: str) -> Version:
        """Save some content as a version of a file."""
        return Version(mode, self._git("hash-object", "-w", "--stdin", stdin=os.fsdecode(content)).strip())

    def restore(self, tree: str, paths: Collection[str]) -> None:
        """Make these files of the project as a tree has them. Those that it lacks are removed."""
        versions = self.versions(tree)
        self.write({path: versions.get(path, ABSENT) for path in paths}, self.root)

    def keep_only(self, trees: Collection[str], spare_seconds: int) -> None:
        """Drop all that these trees do not need, unless it was saved in the last `spare_seconds`."""
        if not (self._store / "HEAD").exists():
            return
        with Lock(self._store, _WAIT_SECONDS):
            expiry = f"{spare_seconds}.seconds.ago" if spare_seconds else "now"
            self._git("prune", f"--expire={expiry}", "--", *self._git.has_objects(trees))
