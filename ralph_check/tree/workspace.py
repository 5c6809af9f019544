"""A place where a project's commands can run, and cannot change the user's checkout or what is installed for it.

It is an overlay at the project's own path, or else a copy. An overlay costs nothing to make, and shows the user's own
builds. A copy works everywhere, and stays as it is while the user goes on working.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.sandbox.overlay import guarded, overlaid, succeeds
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.folders import make_private
from ralph_check.system.git import Git, checkout_top
from ralph_check.system.project import RUNS_FOLDER
from ralph_check.tree import tools
from ralph_check.tree.listing import ignored_entries
from ralph_check.tree.mirror import Mirror, relocated
from ralph_check.tree.own_git import common_folder, copy_repository, submodules_of

UNCONFINED_VARIABLE = "RALPH_CHECK_UNCONFINED"
# These tools hand their work to a daemon, which would see the user's checkout at that path and not our overlay.
_USES_A_DAEMON = re.compile(r"\b(docker|podman|gradlew?|bazel(isk)?|buck2?|pants|sbt|mvnd|nx|watchman|dmypy)\b")
_CLIMBS = re.compile(r"""(?<![^\s=<>])(["']?)(\.\./[^\s"'`;&|<>()$*?]*)\1(?![^\s;&|<>)])""")
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd)\s")
_FILES_THAT_RUN_TESTS = ("Makefile", "makefile", "justfile", "Taskfile.yml", "package.json", "tox.ini")


def _outermost(folders: Iterable[Path]) -> list[Path]:
    real = {Path(os.path.realpath(each)) for each in folders if os.path.isdir(each) and os.access(each, os.W_OK)}
    return sorted(each for each in real if each.parent != each and real.isdisjoint(each.parents))


def _may_run_tests(folder: Path) -> Iterator[Path]:
    """The files of a folder that may, with the scripts in it and in the folders right below."""
    yield from (folder / name for name in _FILES_THAT_RUN_TESTS)
    for each in (folder, *folder.iterdir()):
        with contextlib.suppress(OSError):
            yield from (each / name for name in os.listdir(each) if name.endswith(".sh"))


def _mount_points() -> list[Path]:
    listed = re.findall(r"(?m)^(?:\S+ ){4}(\S+)", Path("/proc/self/mountinfo").read_text(errors="replace"))
    return [Path(each.replace("\\040", " ")) for each in listed]


def _guard(read_only: Sequence[Path], writable: Sequence[Path]) -> tuple[str, ...]:
    """The words before a command that keep it from writing to some folders; none where the system has no way."""
    if os.environ.get(UNCONFINED_VARIABLE):
        return ()
    if shutil.which("sandbox-exec"):
        rules = [
            f"({verb} file-write* (subpath {json.dumps(str(path), ensure_ascii=False)}))"
            for verb, paths in (("deny", read_only), ("allow", writable))
            for path in paths
        ]
        words: tuple[str, ...] = ("sandbox-exec", "-p", "".join(["(version 1)(allow default)", *rules]))
    elif shutil.which("unshare"):
        words = guarded(read_only, writable)
    else:
        return ()
    return words if succeeds(words) else ()


class Workspace(NamedTuple):
    """Where commands see the project, and how to start one there."""

    root: Path
    top: Path
    """That of the whole checkout, of which the project may be one package."""
    variables: Mapping[str, str] = {}
    wrapper: Sequence[str] = ()
    """The words that go before a command."""
    reach: str = ""
    """What goes before a path, for us to see there what the commands see."""
    originals: Sequence[Path] = ()
    """The checkouts that it is a copy of."""
    protected: Sequence[Path] = ()
    """The user's folders, which nothing that runs here may change."""
    surveyed: Sequence[Path] = ()
    """What a workspace that is made from this one must protect, if that has been worked out already."""

    @classmethod
    def of_checkout(cls, root: Path) -> "Workspace":
        """The user's own checkout, which protects nothing."""
        return cls(root, checkout_top(root) or root)

    @property
    def env(self) -> dict[str, str]:
        """The whole environment of its commands."""
        return {**os.environ, **self.variables}

    @property
    def git(self) -> Git:
        """git at the project's root, with the hooks that it calls."""
        return Git(self.root, self.env, wrapper=self.wrapper)

    def reached(self, path: Path) -> Path:
        """The path by which we read and write what the commands see at `path`."""
        return Path(f"{self.reach}{path}")

    def relocated(self, text: str) -> str:
        """A command or a value in which the paths into the user's checkout lead here."""
        return relocated(text, dict.fromkeys(self.originals, self.top))

    @property
    def users_root(self) -> Path:
        """The project's root in the user's own checkout."""
        return self.originals[0] / self.root.relative_to(self.top) if self.originals else self.root

    def _beside_checkout(self, command: str) -> Iterator[tuple[re.Match[str], Path]]:
        """Each relative path in a command that leaves the checkout, and where it leads from the user's own."""
        # After a change of folder we cannot tell where a path leads.
        for word in _CLIMBS.finditer(_CHANGES_FOLDER.split(command)[0]):
            if not Path(os.path.normpath(self.root / word[2])).is_relative_to(self.top):
                yield word, Path(os.path.normpath(self.users_root / word[2]))

    def lacks(self, command: str) -> list[str]:
        """The paths in a command that lead to something beside the user's checkout, and to nothing from here."""
        found = self._beside_checkout(command)
        return [word[2] for word, path in found if path.exists() and not (self.root / word[2]).exists()]

    def reaching_out(self, command: str) -> str:
        """A shell command in which the paths that leave the checkout lead where they do from the user's own."""
        for word, path in reversed(list(self._beside_checkout(command))):
            command = command[: word.start()] + shlex.quote(str(path)) + command[word.end() :]
        return command

    @property
    def _is_repository(self) -> bool:
        return checkout_top(self.top) == self.top

    def for_several_trials(self) -> "Workspace":
        """The same, having looked once for what they must protect."""
        return self._replace(surveyed=self._to_protect())

    def _to_protect(self) -> list[Path]:
        """The checkout, and all outside it that its commands may install into, or reach through a link."""
        if self.surveyed:
            return list(self.surveyed)
        top, root, env = self.top, self.root, self.env
        entries = [*top.iterdir(), *root.iterdir()]
        places = [
            top,
            *self.protected,
            *tools.installation_places(env),
            *tools.shared_cargo_folders(root, env).values(),
        ]
        if self._is_repository:
            entries += [top / path for path in ignored_entries(Git(top))]
            places += [common_folder(top) / name for name in ("", "refs", "objects")]
        if managed := tools.managed_environment(root, env):
            places.append(managed)
        links = [each for each in entries if each.is_symlink() and not top.is_relative_to(each.resolve())]
        return _outermost([*places, *links])

    def suits_an_overlay(self, commands: Sequence[str]) -> bool:
        """Whether an overlay is worth trying for these commands."""
        if os.environ.get(UNCONFINED_VARIABLE) or not shutil.which("unshare"):
            return False
        files = [file for folder in {self.top, self.root} for file in _may_run_tests(folder)]
        texts = (read_tail(file, MEGABYTE).decode(errors="replace") for file in files)
        return not any(map(_USES_A_DAEMON.search, (*commands, *texts)))

    @contextlib.contextmanager
    def overlay(self, folder: Path) -> Iterator["Workspace"]:
        """This place as it stands, where all that is written lands in `folder`. Raises OSError if there can be none."""
        places, mounts = self._to_protect(), _mount_points()
        # With HOME too, no cache of the user's keeps what was built from other code at the same path.
        if not any(Path.home().resolve() in each.parents for each in mounts):
            places = _outermost([*places, Path.home()])
        if self.originals:
            # A copy's own tools lie beside it.
            places = _outermost([*places, self.top.parent])
        if hidden := [each for each in mounts if not set(places).isdisjoint(each.parents)]:
            raise OSError(f"an overlay would hide what is mounted at {hidden[0]}")
        if not any(map(self.top.is_relative_to, places)):
            raise OSError(f"{self.top} cannot be overlaid")
        # The layers of the others must be reached before an overlay covers them.
        places.sort(key=folder.is_relative_to)
        with overlaid({place: place for place in places}, folder, as_ourselves=True) as namespace:
            # The working folder is entered afresh, or it would be the real one.
            wrapper = (*namespace.enter, "/bin/sh", "-c", 'cd "$0" && exec "$@"', str(self.root))
            if not succeeds(wrapper):
                raise OSError("the overlay cannot be entered")
            variables = {**tools.pnpm_store(self.top, self.root), **self.variables}
            yield self._replace(
                variables=variables, wrapper=wrapper, reach=namespace.root, protected=places, surveyed=()
            )

    def mirror(self, top: Path, shared: Collection[str] = ()) -> Mirror:
        """What copies this place's files to another top. The `shared` ones begin at the root, and are left out."""
        left_out = [self.root / each for each in (RUNS_FOLDER, *shared)] + [top.parent]
        tracked: list[str] = []
        if self._is_repository:
            left_out += [self.top / each / ".git" for each in ("", *submodules_of(self.top))]
            tracked = Git(self.top).entries("ls-files", "--recurse-submodules")
        return Mirror(self.top, top, {os.path.relpath(each, self.top) for each in left_out}, set(tracked))

    def copy_files(self, top: Path, shared: Collection[str] = ()) -> None:
        """Make another top what this one is, git included. The `shared` files and folders are linked."""
        make_private(top.parent)
        self.mirror(top, shared).update()
        for inner in ("", *submodules_of(self.top)) if self._is_repository else ():
            copy_repository(self.top / inner, top / inner)
        for path in (self.root / each for each in shared):
            link = Path(os.path.normpath(top / os.path.relpath(path, self.top)))
            if path.exists() and link.parent.resolve().is_relative_to(top.parent) and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    def tools_for(self, top: Path) -> dict[str, str]:
        """Give a copy at `top` tools of its own, beside it. Returns the variables of its commands."""
        originals = [*self.originals, self.top]
        moves, env = dict.fromkeys(originals, top), self.env
        moved = {
            name: relocated(value, moves)
            for name, value in env.items()
            if name != "HOME" and not name.startswith("RALPH_CHECK_") and relocated(value, moves) != value
        }
        # With these, a Python that we know nothing of imports the copy's code too.
        redirect = {"RALPH_CHECK_ORIGINAL": os.pathsep.join(map(str, originals)), "RALPH_CHECK_COPY": str(top)}
        own = tools.own_tools(self.top, self.root, env, top.with_name(f"{top.name}.tools"), moves)
        return {**self.variables, **moved, **redirect, **own}

    def copy_at(self, top: Path, variables: Mapping[str, str], writable: Collection[str] = ()) -> "Workspace":
        """The copy at `top`, as a place to run commands. They may write to the `writable` parts of this one."""
        protected, root = self._to_protect(), top / self.root.relative_to(self.top)
        allowed = [top.parent, *(Path(os.path.realpath(self.root / each)) for each in writable)]
        if self._is_repository:
            allowed.append(common_folder(self.top) / "lfs")
        wrapper = _guard([each for each in protected if each not in allowed], allowed)
        if not wrapper:
            # Merely importing a package would write to the user's environment.
            variables = {**variables, "PYTHONDONTWRITEBYTECODE": "1"}
        return Workspace(root, top, variables, wrapper, originals=[*self.originals, self.top], protected=protected)
