"""Setting the stage for one play: a scratch project, its state file, and hooks ready to start."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.host.confinement import Confinement, inherited_environment
from ralph_check.host.hook_process import Launch
from ralph_check.host.hooks import Hook
from ralph_check.host.scratch import Footprint, Places, Scratch, files_named_by, mirror, new_scratch
from ralph_check.probe.conversation import timestamp
from ralph_check.probe.dialects import Dialect
from ralph_check.probe.shapes import Shape
from ralph_check.protocol.reply import HookExit
from ralph_check.protocol.state import Value, front_matter_line, render_state
from ralph_check.system.files import MEGABYTE

_WRONG_PHRASE = "IMPORTER STARTED"


class NotPlayableError(Exception):
    """The shape cannot be brought about for this hook; the message says why."""


class Rig(NamedTuple):
    """What every play of one probe shares."""

    real: Places
    confinement: Confinement
    env: dict[str, str]
    footprints: dict[Hook, Footprint]
    limit: float

    @classmethod
    def prepare(cls, root: Path, hooks: Sequence[Hook], settings_env: dict[str, str], limit: float) -> "Rig":
        real = Places.real(root)
        env = {"PATH": os.defpath, **inherited_environment(), **settings_env}
        footprints = {hook: Footprint.of(hook, real, env) for hook in hooks}
        return cls(real, Confinement.prepare(root, env["PATH"]), env, footprints, limit)


class Stage(NamedTuple):
    scratch: Scratch
    session: str
    state_path: Path
    words: dict[str, str]
    launches: list[Launch]
    readable: list[Path]
    wrapper: list[str]

    def excuse(self, rig: Rig, exits: Sequence[HookExit]) -> str:
        """Why a failure with these exits would be our doing, if it would."""
        stand_ins = dict(zip(self.scratch.places, rig.real, strict=True))
        stderr = "\n".join(result.stderr for result in exits)
        line = rig.confinement.blame(stderr, stand_ins, self.launches[0].env["PATH"], self.readable)
        return f"confinement got in its way: {line}" if line else ""

    def fill(self, text: str) -> str:
        """Replace `{prompt}`, `{phrase}`, `{signal}` and `{wrong_signal}` in a shape's text."""
        return re.sub(r"\{(\w+)\}", lambda found: self.words.get(found[1], found[0]), text)

    def read_state(self) -> bytes | None:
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
    fields = {dialect.keys[role]: values[role] for role in kept} | dialect.extra
    text = render_state(fields, None if dialect.is_json else words["prompt"])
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
    hook: Hook, footprint: Footprint, machine: str, rig: Rig, scratch: Scratch, home: Path
) -> Hook:
    """The hook with its scripts as a bad checkout leaves them. The real files are never changed."""
    real_scripts = {script.name for script in footprint.scripts}
    scripts = [file for file in files_named_by(hook, scratch.places, rig.env) if file.name in real_scripts]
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


def _ready(hook: Hook, scratch: Scratch, env: dict[str, str]) -> Launch:
    if hook.plugin_root:
        data = scratch.places.config / "plugins/data" / re.sub(r"[^\w-]", "-", hook.plugin_id)
        data.mkdir(parents=True, exist_ok=True)
        env = {**env, "CLAUDE_PLUGIN_ROOT": str(hook.plugin_root), "CLAUDE_PLUGIN_DATA": str(data)}
    if hook.args is None:
        return Launch(["/bin/sh", "-c", hook.command], env, hook.timeout)
    placeholder = re.compile(r"\$\{(CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_ROOT|CLAUDE_PLUGIN_DATA)\}")
    argv = [placeholder.sub(lambda found: env.get(found[1], found[0]), word) for word in hook.words()]
    return Launch(argv, env, hook.timeout)


def _launch(hook: Hook, machine: str, rig: Rig, scratch: Scratch, env: dict[str, str], home: Path) -> Launch:
    footprint = rig.footprints[hook]
    scratch.bring(footprint, rig.real)
    if not hook.plugin_root and rig.real.project != Path("/"):
        # A command that spells out the project's path must not reach the real project.
        hook = _replacing(hook, rig.real.project, scratch.places.project)
    if machine == "space_in_root" and hook.plugin_root:
        home.mkdir()
        (home / "my plugin").symlink_to(hook.plugin_root)
        hook = hook._replace(plugin_root=home / "my plugin")
    elif machine in ("no_exec_bit", "crlf_script"):
        hook = _with_damaged_scripts(hook, footprint, machine, rig, scratch, home)
    return _ready(hook, scratch, env)


def _environment(rig: Rig, machine: str, scratch: Scratch, session: str) -> dict[str, str]:
    env = {
        **rig.env,
        **scratch.places.variables(),
        "TMPDIR": str(scratch.folder / "tmp"),
        "CLAUDECODE": "1",
        # Hooks ask whether the client is alive. Under bubblewrap, the first process stands in for it.
        "CLAUDE_PID": "2" if rig.confinement.bubblewrap else str(os.getpid()),
        "CLAUDE_CODE_SESSION_ID": session,
        "CLAUDE_CODE_ENTRYPOINT": "cli",
        "CLAUDE_CODE_SESSION_ATTENDED": "1",
    }
    if machine == "no_jq":
        env["PATH"] = _path_without("jq", env["PATH"], scratch.folder)
    elif machine == "xpg_echo":
        (scratch.folder / "bashrc").write_text("shopt -s xpg_echo\n")
        env["BASH_ENV"] = str(scratch.folder / "bashrc")
    return env


@contextlib.contextmanager
def staged(
    rig: Rig, hooks: Sequence[Hook], shape: Shape, dialect: Dialect, also_readable: Sequence[Path] = ()
) -> Iterator[Stage]:
    # Where a command spells out the project's path, a space in our stand-in for it would be our own doing.
    spaced = shape.machine == "space_in_root" and not any(str(rig.real.project) in hook.command_line for hook in hooks)
    with new_scratch("my project" if spaced else "project") as scratch:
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
        env = _environment(rig, shape.machine, scratch, session)
        launches = [
            _launch(hook, shape.machine, rig, scratch, env, scratch.folder / f"hook-{index}")
            for index, hook in enumerate(hooks)
        ]
        (project / shape.folder).mkdir(parents=True, exist_ok=True)
        state_path = project / dialect.file.replace("{session}", session)
        if shape.state.armed != "none":
            text = _state_text(shape, dialect, words, session, project)
            state_path.parent.mkdir(parents=True, exist_ok=True)
            state_path.write_bytes(text.encode())
        readable = [*also_readable, *(path for hook in hooks for path in rig.footprints[hook].readable)]
        wrapper = rig.confinement.wrapper(scratch.folder, readable, [h.plugin_root for h in hooks if h.plugin_root])
        yield Stage(scratch, session, state_path, words, launches, readable, wrapper)
