"""Setting the stage for one play: a view of the project, its state file, and hooks ready to start."""

import contextlib
import hashlib
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.turns import Stop
from ralph_check.ledger.store import LEDGER_FILE
from ralph_check.probe.needs import complaints_at, failed_connection, needs_a_service
from ralph_check.probe.play.machines import NotPlayableError, path_without, replacing, with_damaged_scripts
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.scratch_state import arm_in, state_values
from ralph_check.probe.shapes import TRACED, Shape
from ralph_check.sandbox.confinement import Wrapper
from ralph_check.sandbox.hook_process import Launch
from ralph_check.sandbox.scratch import Scratch, new_scratch
from ralph_check.sandbox.view import Shown, View, viewed
from ralph_check.state.dialect import Dialect, filled
from ralph_check.state.dialect_files import OUTSIDE_THE_PROJECT, TEMPORARY, pattern_of
from ralph_check.state.fields import Value
from ralph_check.system.settings import SETTINGS_FILE

_WRONG_PHRASE = "IMPORTER STARTED"
_EMPTY_COMMIT = b"""tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904
author probe <probe@example.invalid> 0 +0000
committer probe <probe@example.invalid> 0 +0000

Start
"""
CONFINED_CLIENT = 2
"""Under bubblewrap, the process that starts a hook. It stands in for the client."""
# Where plays cannot see each other they share one id, so that a name which a hook derives from it stays the same.
_CONFINED_SESSION = "5e55104d-c0de-4a7e-b1ab-7e57ab1ef00d"


class Stage(NamedTuple):
    """One play, ready to begin. `wrapper` goes around a command to confine it.

    The project's path may be the real one, so its files are read and written only through `view`.
    """

    scratch: Scratch
    view: View
    dialect: Dialect
    session: str
    state_path: Path
    companions: dict[Path, bytes]
    """The files that were put beside the state file."""
    words: dict[str, str]
    launches: list[Launch]
    readable: list[Path]
    wrapper: Wrapper
    deletes_script: bool
    """The shape itself takes the hook's script away, so a missing file is not the sandbox's doing."""

    def _keeps_from_hook(self, setup: ProbeSetup, path: Path) -> bool:
        """Whether what a hook missed at this path is there on the real machine."""
        for stand_in, real in (
            *zip(self.scratch.places, setup.real, strict=True),
            *((new, real) for real, new in self.view.stand_ins.items()),
        ):
            if path.is_relative_to(stand_in):
                return not os.path.lexists(self.view.reach(path)) and os.path.exists(real / path.relative_to(stand_in))
        return not self.view.stand_in(path) and setup.confinement.hides(path, self.readable) and os.path.exists(path)

    def confinement_fault(self, setup: ProbeSetup, stops: Sequence[Stop]) -> str:
        """How our confinement got in the hooks' way at the last of these stops; empty if it did not."""
        if not stops or self.deletes_script:
            return ""
        output = complaints_at(stops[-1])
        if setup.confinement.is_confined and (line := failed_connection(output)):
            return needs_a_service(line)
        line = setup.confinement.blame(
            output,
            self.scratch.places.project,
            self.launches[0].env["PATH"],
            lambda path: self._keeps_from_hook(setup, path),
        )
        return f"confinement got in its way: {line}" if line else ""

    def fill(self, text: str) -> str:
        """Replace `{prompt}`, `{phrase}`, `{signal}` and `{wrong_signal}` in a shape's text."""
        return re.sub(r"\{(\w+)\}", lambda found: self.words.get(found[1], found[0]), text)

    def opening(self, shape: Shape) -> str:
        """The user's message that begins the session."""
        return "\n".join(filter(None, [shape.instruction, self.words["announcement"]]))

    def leave_flags_again(self) -> None:
        """Put back the files beside the state that the hook has used up, as the agent does in each round."""
        for path, content in self.companions.items():
            if not os.path.lexists(self.view.reach(path)):
                self.view.write(path, content)

    def read_state(self) -> bytes | None:
        """The bytes of the state file as the hooks left it; None if it is gone."""
        return self.view.read(self.state_path)


def _stand_ins(setup: ProbeSetup, hooks: Sequence[Hook], scratch: Scratch) -> dict[Path, Shown]:
    """Where each real folder is shown: as the project, in its place under HOME, or on its own."""
    homes = [
        (Path(os.path.realpath(setup.real.config)), scratch.places.config),
        (Path(os.path.realpath(setup.real.home)), scratch.places.home),
    ]
    stand_ins = {}
    for index, shown in enumerate(setup.shown_to(hooks)):
        under_home = (new / shown.real.relative_to(real) for real, new in homes if real in shown.real.parents)
        place = next(under_home, scratch.folder / f"installed-{index}" / shown.real.name)
        stand_ins[scratch.places.project if setup.real.project.is_relative_to(shown.real) else place] = shown
    return stand_ins


def _link_into_home(setup: ProbeSetup, hook: Hook, scratch: Scratch, view: View) -> None:
    """Let a command find by way of HOME what is shown elsewhere, or is only readable."""
    for place, path in setup.footprints[hook].under_home(setup.real):
        link = getattr(scratch.places, place) / path.relative_to(getattr(setup.real, place))
        if not os.path.lexists(view.reach(link)):
            real = Path(os.path.realpath(path))
            (view.make_folder(link.parent) / link.name).symlink_to(view.stand_in(real) or real)


def _clear_real_loops(setup: ProbeSetup, hooks: Sequence[Hook], project: Path, view: View) -> None:
    patterns = [pattern_of(file) for file in tuple(setup.state_files) if not file.startswith(OUTSIDE_THE_PROJECT)]
    if any(hook.is_ours for hook in hooks):
        # Our hook would run the commands that the settings and the last run name.
        view.write(project / SETTINGS_FILE, b"")
        patterns.append(f"{LEDGER_FILE}*")
    for path in (path for pattern in patterns for path in view.matching(project, pattern)):
        view.remove(path)


def _ensure_repository(project: Path, view: View) -> None:
    """Some loop hooks act only in a git repository with a commit. This is all that makes one, and it needs no git."""
    shown = [folder for folder in (project, *project.parents) if view.stand_in(folder)]
    if not any(os.path.lexists(view.reach(folder / ".git")) for folder in shown):
        commit = b"commit %d\0%s" % (len(_EMPTY_COMMIT), _EMPTY_COMMIT)
        name = hashlib.sha1(commit, usedforsecurity=False).hexdigest()
        view.write(project / ".git/objects" / name[:2] / name[2:], zlib.compress(commit))
        view.write(project / ".git/refs/heads/main", f"{name}\n".encode())
        view.write(project / ".git/HEAD", b"ref: refs/heads/main\n")


def as_a_hook_sees(folder: Path, setup: ProbeSetup, view: View) -> Path:
    """The path by which a hook reaches a real folder. Only with mounts of its own is that the real path."""
    real = Path(os.path.realpath(folder))
    return real if setup.confinement.has_namespaces else view.stand_in(real) or real


def _launch(
    hook: Hook, machine: str, setup: ProbeSetup, scratch: Scratch, view: View, env: dict[str, str], spare: Path
) -> Launch:
    """A hook's command, as its host would start it on this machine. `spare` is a path that is free for copies."""
    footprint = setup.footprints[hook]
    _link_into_home(setup, hook, scratch, view)
    if machine in ("no_exec_bit", "crlf_script", "no_script"):
        hook = with_damaged_scripts(hook, footprint, machine, view, spare)
    if not setup.confinement.has_namespaces:
        # With no mounts of its own, a command that spells out a path must not reach the real folder.
        for real, stand_in in view.stand_ins.items():
            hook = replacing(hook, real, stand_in)
    if hook.plugin_root:
        root = as_a_hook_sees(hook.plugin_root, setup, view)
        if machine == "space_in_root":
            spare.mkdir()
            (spare / "my plugin").symlink_to(root)
            root = spare / "my plugin"
        hook = hook._replace(plugin_root=root)
    return setup.host.rules.launch(hook, scratch.places, env)._replace(client=setup.host.program)


def read_by_bash(launch: Launch) -> Launch:
    """The same command line, read by bash if there is one."""
    bash = shutil.which("bash", path=launch.env["PATH"])
    return launch._replace(argv=[bash, *launch.argv[1:]]) if bash and launch.argv[0] == "/bin/sh" else launch


def _environment(setup: ProbeSetup, machine: str, scratch: Scratch, session: str, client: int) -> dict[str, str]:
    env = setup.confinement.environment(setup.env, scratch.folder) | setup.host.rules.session_variables(session, client)
    env[setup.probe_folder.tag] = "1"
    if machine == "no_jq":
        env["PATH"] = path_without("jq", env["PATH"], setup.probe_folder.path / machine)
    elif machine == "xpg_echo":
        (scratch.folder / "bashrc").write_text("shopt -s xpg_echo\n")
        env["BASH_ENV"] = str(scratch.folder / "bashrc")
    return env


def _words(shape: Shape, dialect: Dialect, values: dict[str, Value], session: str) -> dict[str, str]:
    spoken = _WRONG_PHRASE if shape.wrong_phrase else dialect.fixed_phrase or shape.state.phrase
    signal = filled(dialect.signal, {"session": session})
    # Another session's loop was announced in that session's transcript.
    is_ours = shape.state.armed != "none" and shape.state.owner != "other"
    return {
        "prompt": str(values["prompt"]),
        "phrase": spoken,
        "signal": signal.replace("{phrase}", spoken),
        "wrong_signal": signal.replace("{phrase}", _WRONG_PHRASE),
        "announcement": filled(dialect.announcement, values) if is_ours else "",
    }


@contextlib.contextmanager
def staged(
    setup: ProbeSetup, hooks: Sequence[Hook], shape: Shape, dialect: Dialect, client_needs: Sequence[Path] = ()
) -> Iterator[Stage]:
    """A stage for one play, which is removed afterwards. Raises NotPlayableError if the shape does not fit the hook.

    `client_needs` are the files of a real client, if one is to play on it.
    """
    has_namespaces = setup.confinement.has_namespaces
    if dialect.needs("pid") and not has_namespaces:
        raise NotPlayableError("its state holds the client's process id, which the probe knows only under bubblewrap")
    if dialect.file.startswith(TEMPORARY) and not has_namespaces:
        raise NotPlayableError("it keeps its state in /tmp, which the probe can replace only under bubblewrap")
    for turn in shape.turns():
        if reason := setup.host.rules.fires_no_hook_after(turn):
            raise NotPlayableError(reason)
    # Where a command spells out the project's path, a space in our stand-in for it would be our own doing.
    spaced = shape.machine == "space_in_root" and not any(
        str(setup.real.project) in hook.command_line for hook in hooks
    )
    with (
        new_scratch(setup.probe_folder.path, setup.host.config_name, "my project" if spaced else "project") as scratch,
        viewed(scratch.folder, _stand_ins(setup, hooks, scratch), has_namespaces) as view,
    ):
        for file, content in setup.withheld.items():
            view.withhold(file, content)
        if stand_in := view.stand_in(setup.real.project):
            project = setup.real.project if has_namespaces and not spaced else stand_in
            scratch = scratch._replace(places=scratch.places._replace(project=project))
            _clear_real_loops(setup, hooks, project, view)
        project = scratch.places.project
        session, client = (_CONFINED_SESSION, CONFINED_CLIENT) if has_namespaces else (str(uuid.uuid4()), os.getpid())
        env = _environment(setup, shape.machine, scratch, session, client)
        launches = [
            _launch(hook, shape.machine, setup, scratch, view, env, scratch.folder / f"hook-{index}")
            for index, hook in enumerate(hooks)
        ]
        if dialect.needs("pid"):
            # bash hands its process over to a lone command, and some versions of dash stay in between.
            launches = list(map(read_by_bash, launches))
        view.make_folder(project / shape.folder)
        if (shape.state.armed != "none" or shape.machine == TRACED) and not all(hook.is_ours for hook in hooks):
            _ensure_repository(project, view)
        values = state_values(
            shape, dialect, session, setup.host.folders.transcript_path(session, scratch.places), client, project
        )
        state_path, companions = arm_in(view, scratch, shape, dialect, values)
        readable = [*client_needs, *(path for hook in hooks for path in setup.footprints[hook].readable)]
        if shape.machine == "no_jq":
            readable.append(setup.probe_folder.path / shape.machine)
        wrapper = setup.confinement.wrapper(
            scratch.folder, readable, view.stand_ins, view.read_only, setup.withheld, for_a_client=bool(client_needs)
        )
        yield Stage(
            scratch=scratch,
            view=view,
            dialect=dialect,
            session=session,
            state_path=state_path,
            companions=companions,
            words=_words(shape, dialect, values, session),
            launches=launches,
            readable=readable,
            wrapper=wrapper._replace(words=[*view.namespace.enter, *wrapper.words]),
            deletes_script=shape.machine == "no_script",
        )
