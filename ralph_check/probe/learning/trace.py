"""Playing a turn while the hook's interpreter records what it looks for."""

import contextlib
import os
import re
import shlex
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.needs import complaints_at, failed_connection, missing_program_reason, needs_a_service
from ralph_check.probe.play.footprint import is_script, script_text
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import Play, replay_on
from ralph_check.probe.play.scratch_state import place_of, state_folders
from ralph_check.probe.play.stage import CONFINED_CLIENT, Stage, read_by_bash, staged
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import SHORT_SESSION, Dialect
from ralph_check.state.dialect_files import TEMPORARY, is_inside
from ralph_check.system.files import MEGABYTE, read_tail

_TRACERS = Path(__file__).parent / "tracers"
_TESTS = ("[[", "[", "test")
_READERS = ("cat", "grep", "jq", "sed", "awk", "head", "tail", "ls", "yq", "stat", "for", "source", ".")
_SEEKERS = ("command", "which", "type", "hash")
_WAYS_OUT = ("exit", "return", "echo", "printf", "true", ":")
_CONNECTORS = ("curl", "wget", "connect")
_LONGEST_LINE = 1000
_MOST_LINES = 20_000


class Trace(NamedTuple):
    """What a hook did in a traced play. Files are named as a dialect would name them, in the order of their use."""

    play: Play
    looked_for: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    """The real scripts that it loaded."""
    programs: frozenset[str] = frozenset()
    announcement: str = ""
    """What it searched the transcript for, if that holds the session's id."""


def _sh_as_bash(stage: Stage, setup: ProbeSetup, hook: Hook, bash: str) -> str:
    """Have bash run the hook's `sh` scripts, since no other shell traces to a file. Returns our own `sh`."""
    for script in setup.footprints[hook].scripts:
        real, text = Path(os.path.realpath(script)), script_text(script)
        if stage.view.stand_in(real) and (first := re.match(r"#! ?(/usr)?/bin/sh\b", text)):
            stage.view.write(real, f"#!{bash}{text[first.end() :]}".encode(), real.stat().st_mode & 0o777)
    own_sh = stage.scratch.folder / "tracing/sh"
    stage.view.write(own_sh, f'#!/bin/sh\nexec {shlex.quote(bash)} "$@"\n'.encode(), 0o755)
    return str(own_sh)


def _with_tracers(stage: Stage, setup: ProbeSetup, hook: Hook, record: Path) -> Stage:
    launch = read_by_bash(stage.launches[0])
    env = dict(launch.env)
    if bash := shutil.which("bash", path=env["PATH"]):
        own_sh = _sh_as_bash(stage, setup, hook, bash)
        env["PATH"] = f"{os.path.dirname(own_sh)}{os.pathsep}{env['PATH']}"
    # bash expands BASH_ENV, and Node splits its options, so the tracers need a path that is plain.
    tracers = Path(shutil.copytree(_TRACERS, stage.scratch.folder / "tracers"))
    env |= {
        "RALPH_CHECK_TRACE": str(record),
        "BASH_ENV": str(tracers / "trace.sh"),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(tracers), env.get("PYTHONPATH")])),
        "NODE_OPTIONS": f"--require {tracers}/trace.cjs {env.get('NODE_OPTIONS', '')}",
    }
    return stage._replace(launches=[launch._replace(env=env)])


def commands_in(trace: str) -> Iterator[list[str]]:
    """The words of each command in the text of a trace. One that spans lines is left out."""
    lines = re.findall(rf"^\++ (.{{1,{_LONGEST_LINE}}})$", trace, re.MULTILINE)[-_MOST_LINES:]
    for line in dict.fromkeys(lines):
        # Splitting is slow, and most lines name no file.
        if "." not in line and "/" not in line:
            yield line.split()[: 3 if line.startswith(_SEEKERS) else 1] or [""]
        else:
            with contextlib.suppress(ValueError):
                yield shlex.split(line) or [""]


def paths_in(command: list[str]) -> list[str]:
    """The files that a traced command looks for."""
    name, *words = command
    if name in _TESTS:
        return [
            " ".join(words[index + 1 :]).removesuffix(" ]]").removesuffix(" ]") + ("/" if word == "-d" else "")
            for index, word in enumerate(words)
            if word in ("-f", "-e", "-s", "-r", "-d")
        ]
    if name == "find" and "-name" in words[:-1]:
        return [] if "-delete" in words else [f"{words[0]}/{words[words.index('-name') + 1]}"]
    if patterns := [word for word in words if re.fullmatch(r"[\w./-]*/[\w.-]+\*[\w.-]*\.[a-z]{1,5}", word)]:
        return patterns
    if name in _READERS:
        named = words[1:] if name in ("jq", "yq", "sed", "awk", "grep") else words
        return [word for word in named[-1:] if re.fullmatch(r"[\w .*/@+-]*([\w*]\.[a-z]{1,5}|/[\w-]+)", word)]
    return []


def _in_the_play(path: Path, stage: Stage) -> Path:
    """Where a path that a hook spelt really leads, since bubblewrap gives it a /tmp of its own."""
    is_ours = stage.wrapper.has_namespaces and path.is_relative_to(TEMPORARY) and not stage.view.stand_in(path)
    return place_of(str(path), stage.scratch) if is_ours else path


def as_in_a_dialect(path: Path, stage: Stage) -> str | None:
    """A path of a play, as a dialect would name it; None if no state could lie there."""
    folders = state_folders(stage.scratch)
    start = next((start for start, folder in folders.items() if path.is_relative_to(folder)), None)
    if start is None or (path.name == f"{stage.session}.jsonl" and start == "~/"):
        return None
    file = f"{start}{path.relative_to(folders[start])}"
    if stage.wrapper.has_namespaces:
        file = re.sub(rf"(?<=[._-]){CONFINED_CLIENT}(?=\.[^/]*$|$)", "{pid}", file)
    file = file.replace(stage.session, "{session}").replace("*", "{session}")
    file = file.replace(stage.session[:SHORT_SESSION], "{short_session}")
    return file if is_inside(file) else None


def _real_script(path: Path, stage: Stage) -> Path | None:
    """The real file behind a script that was loaded, if it is part of what the hook was shown."""
    if path.parent.name == "__pycache__":
        path = path.parent.parent / f"{path.name.partition('.')[0]}.py"
    seen = stage.view.stand_in(path)
    if seen and not {"node_modules", "site-packages"} & set(seen.parts):
        for real, stand_in in stage.view.stand_ins.items():
            if seen.is_relative_to(stand_in) and os.path.isfile(real / seen.relative_to(stand_in)):
                file = real / seen.relative_to(stand_in)
                return file if is_script(file) or (not file.suffix and script_text(file).startswith("#!")) else None
    return None


def _programs_sought(commands: list[list[str]]) -> list[str]:
    return [each[-1] for each in commands if each[0] in _SEEKERS and len(each) in (2, 3) and "/" not in each[-1]]


def _lacks(play: Play, commands: list[list[str]], stage: Stage) -> str:
    if not play.stops:
        return ""
    stop, search_path = play.stops[-1], stage.launches[0].env["PATH"]
    last = [each for each in commands if each[0] not in _WAYS_OUT][-1:]
    if reason := missing_program_reason(stop, _programs_sought(commands), _programs_sought(last), search_path):
        return reason
    addresses = [word for each in commands if each[0] in _CONNECTORS for word in each if "://" in word]
    sign = next((f"at {urlsplit(each).netloc.rpartition('@')[2]}" for each in addresses if "[" not in each), "")
    sign = sign or failed_connection(complaints_at(stop))
    return needs_a_service(sign) if sign and stage.wrapper.words else ""


def _working_folder(text: str, stage: Stage, shape: Shape) -> Path:
    """What bash's relative paths begin at. A script that changes folder is taken to go to the project."""
    project = stage.scratch.places.project
    # A deeper `cd` may be a subshell's, as in the usual way of finding a script's own folder.
    moves = re.findall(r"(?m)^(\++) (?:cd|pushd) (.*)", text)
    has_moved = any(depth == "+" or target.strip("'") == str(project) for depth, target in moves)
    return project if has_moved else project / shape.folder


def _read(play: Play, text: str, stage: Stage, folder: Path) -> Trace:
    commands = list(commands_in(text))
    paths = {
        _in_the_play(Path(os.path.normpath(folder / word)), stage): "/" if word.endswith("/") else ""
        for each in commands
        for word in paths_in(each)
        if "\0" not in word
    }
    files = {
        path: file + ending
        for path, ending in paths.items()
        if not os.path.isdir(stage.view.reach(path))
        and not is_script(path)
        and path.suffix != ".pyc"
        and (file := as_in_a_dialect(path, stage))
    }
    is_missing = [file for path, file in files.items() if not os.path.exists(stage.view.reach(path))]
    started = (
        word for each in commands for word in each[: 3 if each[0] == "exec" else 2] if "/" in word and "\0" not in word
    )
    run = [Path(os.path.normpath(folder / word)) for word in started]
    searches = (each for each in commands if each[0] == "grep" and each[-1].endswith(f"{stage.session}.jsonl"))
    sought = next((word for each in searches for word in each[:-1] if stage.session in word), "")
    return Trace(
        play._replace(lacks=_lacks(play, commands, stage)),
        looked_for=tuple(dict.fromkeys(files.values())),
        missing=tuple(dict.fromkeys(is_missing)),
        sources=tuple(dict.fromkeys(filter(None, (_real_script(path, stage) for path in (*paths, *run))))),
        programs=frozenset(
            os.path.basename(word)
            for each in commands
            for word in each[: 3 if each[0] in ("timeout", "env", "command") else 1]
        ),
        announcement=sought.replace(stage.session, "{session}"),
    )


def traced_on(stage: Stage, setup: ProbeSetup, hook: Hook, shape: Shape) -> Trace:
    """Play one turn with bash, Python and Node recording. A program in another language records nothing."""
    started = time.monotonic()
    record = stage.scratch.folder / "trace"
    record.touch()
    play = replay_on(_with_tracers(stage, setup, hook, record), setup, (hook,), shape)
    stderr = "".join(result.stderr for stop in play.stops for result in stop.exits)
    text = f"{read_tail(record, 4 * MEGABYTE).decode(errors='replace')}\n{stderr}"
    return _read(play._replace(seconds=time.monotonic() - started), text, stage, _working_folder(text, stage, shape))


def traced(setup: ProbeSetup, hook: Hook, shape: Shape, dialect: Dialect) -> Trace:
    """Trace a turn on a stage of its own."""
    with staged(setup, (hook,), shape, dialect) as stage:
        return traced_on(stage, setup, hook, shape)
