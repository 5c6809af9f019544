"""Setting the stage for one play: a scratch project, its state file, and hooks ready to start."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host
from ralph_check.hosts.turns import Stop
from ralph_check.probe.footprint import Footprint, files_named_by
from ralph_check.probe.shapes import Shape
from ralph_check.sandbox.confinement import Confinement, inherited_environment
from ralph_check.sandbox.hook_process import Launch
from ralph_check.sandbox.scratch import Places, Scratch, mirror, new_scratch
from ralph_check.state.dialect import Dialect
from ralph_check.state.fields import Value, front_matter_line
from ralph_check.system.files import MEGABYTE
from ralph_check.system.text import timestamp

_WRONG_PHRASE = "IMPORTER STARTED"


class NotPlayableError(Exception):
    """The shape cannot be brought about for this hook; the message says why."""


class ProbeSetup(NamedTuple):
    """What every play of one probe shares."""

    host: Host
    real: Places
    confinement: Confinement
    env: dict[str, str]
    footprints: dict[Hook, Footprint]
    limit: float

    @classmethod
    def prepare(
        cls, host: Host, root: Path, hooks: Sequence[Hook], settings_env: dict[str, str], limit: float
    ) -> "ProbeSetup":
        """Work out once what the hooks need. `limit` is the longest that we wait for one."""
        real = host.places(root)
        env = {"PATH": os.defpath, **inherited_environment(host.passed_variables), **settings_env}
        footprints = {hook: Footprint.of(host, hook, real, env) for hook in hooks}
        return cls(host, real, Confinement.prepare(root, env["PATH"], host.private_folders()), env, footprints, limit)


class Stage(NamedTuple):
    """One play, ready to begin. `wrapper` goes before a command to confine it."""

    scratch: Scratch
    session: str
    state_path: Path
    words: dict[str, str]
    launches: list[Launch]
    readable: list[Path]
    wrapper: list[str]

    def confinement_fault(self, setup: ProbeSetup, stops: Sequence[Stop]) -> str:
        """How our confinement got in the hooks' way at the last of these stops; empty if it did not."""
        if not stops:
            return ""
        stand_ins = dict(zip(self.scratch.places, setup.real, strict=True))
        stderr = "\n".join(result.stderr for result in stops[-1].exits)
        line = setup.confinement.blame(stderr, stand_ins, self.launches[0].env["PATH"], self.readable)
        return f"confinement got in its way: {line}" if line else ""

    def fill(self, text: str) -> str:
        """Replace `{prompt}`, `{phrase}`, `{signal}` and `{wrong_signal}` in a shape's text."""
        return re.sub(r"\{(\w+)\}", lambda found: self.words.get(found[1], found[0]), text)

    def read_state(self) -> bytes | None:
        """The bytes of the state file as the hooks left it; None if it is gone."""
        if not os.path.isfile(self.state_path) or self.state_path.is_symlink():
            return None
        try:
            with self.state_path.open("rb") as file:
                return file.read(64 * MEGABYTE)
        except OSError:
            return b""


def _state_text(shape: Shape, dialect: Dialect, words: dict[str, str], session: str, project: Path) -> str:
    arming = shape.state
    owners = {"self": session, "other": str(uuid.uuid4()), "blank": ""}
    values: dict[str, Value] = {
        "active": arming.active,
        "iteration": arming.iteration,
        "session": owners.get(arming.owner),
        "max_iterations": arming.max_iterations,
        "promise": words["armed_phrase"],
        "started_at": timestamp(),
        "project": str(project),
        "prompt": words["prompt"],
    }
    kept = [role for role in dialect.keys if values[role] is not None and role not in arming.omit]
    text = dialect.write({role: values[role] for role in kept}, words["prompt"])
    for role, raw in (arming.written_as or {}).items():
        if role in kept:
            key = dialect.keys[role]
            text = text.replace(f"\n{front_matter_line(key, values[role])}\n", f"\n{key}:{raw}\n", 1)
    return text.replace("\n", "\r\n") if arming.crlf else text


def _path_without(program: str, search_path: str, scratch: Path) -> str:
    stand_ins: dict[Path, Path] = {}
    folders = []
    for folder in map(Path, search_path.split(os.pathsep)):
        real = Path(os.path.realpath(folder))
        if os.path.exists(real / program) and real not in stand_ins:
            stand_ins[real] = scratch / f"bin-{len(stand_ins)}"
            stand_ins[real].mkdir()
            for name in set(os.listdir(real)) - {program}:
                os.symlink(f"{real}/{name}", f"{stand_ins[real]}/{name}")
        folders.append(str(stand_ins.get(real, folder)))
    return os.pathsep.join(folders)


def _replacing(hook: Hook, old: Path, new: Path) -> Hook:
    def replace(text: str) -> str:
        return re.sub(rf"(?<![\w./-]){re.escape(str(old))}(?![\w.-])", lambda _: str(new), text)

    return hook._replace(command=replace(hook.command), args=hook.args and tuple(map(replace, hook.args)))


def _with_damaged_scripts(
    hook: Hook, footprint: Footprint, machine: str, setup: ProbeSetup, scratch: Scratch, home: Path
) -> Hook:
    """The hook with its scripts as a bad checkout leaves them. The real files are never changed."""
    real_scripts = {script.name for script in footprint.scripts}
    scripts = [
        file for file in files_named_by(setup.host, hook, scratch.places, setup.env) if file.name in real_scripts
    ]
    if not scripts:
        raise NotPlayableError("its command names no script file")
    damaged = {
        script: (script.read_bytes(), 0o644)
        if machine == "no_exec_bit"
        else (re.sub(rb"\r?\n", b"\r\n", script.read_bytes()), script.stat().st_mode & 0o777)
        for script in scripts
    }
    home.mkdir()
    root = hook.plugin_root
    if root and any(script.is_relative_to(root) for script in scripts):
        mirror(root, home / "plugin", damaged)
        return hook._replace(plugin_root=home / "plugin")
    for index, (script, (content, mode)) in enumerate(damaged.items()):
        if script.resolve().is_relative_to(scratch.folder):
            script.write_bytes(content)
            script.chmod(mode)
        else:
            # A script finds its own modules by its path, so the folders above it are mirrored too.
            top = script.parents[min(2, len(script.parents) - 1)]
            mirror(top, home / str(index), {script: (content, mode)})
            hook = _replacing(hook, script, home / str(index) / script.relative_to(top))
    return hook


def _launch(hook: Hook, machine: str, setup: ProbeSetup, scratch: Scratch, env: dict[str, str], home: Path) -> Launch:
    footprint = setup.footprints[hook]
    footprint.bring(setup.real, scratch.places)
    if not hook.plugin_root and setup.real.project != Path("/"):
        # A command that spells out the project's path must not reach the real project.
        hook = _replacing(hook, setup.real.project, scratch.places.project)
    if machine == "space_in_root" and hook.plugin_root:
        home.mkdir()
        (home / "my plugin").symlink_to(hook.plugin_root)
        hook = hook._replace(plugin_root=home / "my plugin")
    elif machine in ("no_exec_bit", "crlf_script"):
        hook = _with_damaged_scripts(hook, footprint, machine, setup, scratch, home)
    return setup.host.launch(hook, scratch.places, env)


def _environment(setup: ProbeSetup, machine: str, scratch: Scratch, session: str) -> dict[str, str]:
    # Hooks ask whether the client is alive. Under bubblewrap, the first process stands in for it.
    client_process = 2 if setup.confinement.bubblewrap else os.getpid()
    env = {**setup.env, "TMPDIR": str(scratch.folder / "tmp"), **setup.host.session_variables(session, client_process)}
    if machine == "no_jq":
        env["PATH"] = _path_without("jq", env["PATH"], scratch.folder)
    elif machine == "xpg_echo":
        (scratch.folder / "bashrc").write_text("shopt -s xpg_echo\n")
        env["BASH_ENV"] = str(scratch.folder / "bashrc")
    return env


@contextlib.contextmanager
def staged(
    setup: ProbeSetup, hooks: Sequence[Hook], shape: Shape, dialect: Dialect, also_readable: Sequence[Path] = ()
) -> Iterator[Stage]:
    """A stage for one play, which is removed afterwards. Raises NotPlayableError if the shape does not fit the hook."""
    # Where a command spells out the project's path, a space in our stand-in for it would be our own doing.
    spaced = shape.machine == "space_in_root" and not any(
        str(setup.real.project) in hook.command_line for hook in hooks
    )
    with new_scratch(setup.host.config_name, "my project" if spaced else "project") as scratch:
        session, project = str(uuid.uuid4()), scratch.places.project
        phrase = dialect.fixed_phrase or shape.state.phrase
        spoken = _WRONG_PHRASE if shape.wrong_phrase else phrase
        words = {
            "prompt": (shape.state.prompt * shape.state.repeat_prompt).strip("\n"),
            "armed_phrase": phrase,
            "phrase": spoken,
            "signal": dialect.signal.replace("{phrase}", spoken),
            "wrong_signal": dialect.signal.replace("{phrase}", _WRONG_PHRASE),
        }
        env = _environment(setup, shape.machine, scratch, session)
        launches = [
            _launch(hook, shape.machine, setup, scratch, env, scratch.folder / f"hook-{index}")
            for index, hook in enumerate(hooks)
        ]
        (project / shape.folder).mkdir(parents=True, exist_ok=True)
        state_path = project / dialect.file.replace("{session}", session)
        if shape.state.armed != "none":
            text = _state_text(shape, dialect, words, session, project)
            state_path.parent.mkdir(parents=True, exist_ok=True)
            state_path.write_bytes(text.encode())
        readable = [*also_readable, *(path for hook in hooks for path in setup.footprints[hook].readable)]
        wrapper = setup.confinement.wrapper(scratch.folder, readable, [h.plugin_root for h in hooks if h.plugin_root])
        yield Stage(scratch, session, state_path, words, launches, readable, wrapper)
