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

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.footprint import is_script, script_text
from ralph_check.probe.replay import Play, replay_on
from ralph_check.probe.setup import ProbeSetup
from ralph_check.probe.shapes import Shape
from ralph_check.probe.stage import CONFINED_CLIENT, Stage, read_by_bash, staged
from ralph_check.state.dialect import Dialect
from ralph_check.state.dialect_files import is_inside
from ralph_check.system.files import MEGABYTE, read_tail

_TRACERS = Path(__file__).parent / "tracers"
_TESTS = ("[[", "[", "test")
_READERS = ("cat", "grep", "jq", "sed", "awk", "head", "tail", "ls", "yq", "stat", "for", "source", ".")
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
            yield line.split()[:1] or [""]
        else:
            with contextlib.suppress(ValueError):
                yield shlex.split(line) or [""]


def paths_in(command: list[str]) -> list[str]:
    """The files that a traced command looks for."""
    name, *words = command
    if name in _TESTS:
        return [
            " ".join(words[index + 1 :]).removesuffix(" ]]").removesuffix(" ]")
            for index, word in enumerate(words)
            if word in ("-f", "-e", "-s", "-r")
        ]
    if name == "find" and "-name" in words[:-1]:
        return [] if "-delete" in words else [f"{words[0]}/{words[words.index('-name') + 1]}"]
    if patterns := [word for word in words if re.fullmatch(r"[\w./-]*/[\w.-]+\*[\w.-]*\.[a-z]{1,5}", word)]:
        return patterns
    if name in _READERS:
        named = words[1:] if name in ("jq", "yq", "sed", "awk", "grep") else words
        return [word for word in named[-1:] if re.fullmatch(r"[\w .*/@+-]*[\w*]\.[a-z]{1,5}", word)]
    return []


def _as_in_a_dialect(path: Path, stage: Stage) -> str | None:
    places = stage.scratch.places
    if path.is_relative_to(places.project):
        file = str(path.relative_to(places.project))
    elif path.is_relative_to(places.home) and path.suffix != ".jsonl":
        file = f"~/{path.relative_to(places.home)}"
    else:
        return None
    if stage.wrapper:
        file = re.sub(rf"(?<=[._-]){CONFINED_CLIENT}(?=\.[^/]*$)", "{pid}", file)
    file = file.replace(stage.session, "{session}").replace("*", "{session}")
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


def _read(play: Play, text: str, stage: Stage) -> Trace:
    commands, project = list(commands_in(text)), stage.scratch.places.project
    paths = dict.fromkeys(
        Path(os.path.normpath(project / word)) for each in commands for word in paths_in(each) if "\0" not in word
    )
    folders = {folder for path in paths for folder in path.parents if os.path.isdir(stage.view.reach(folder))}
    files = {
        path: file
        for path in paths
        if path not in folders
        and not is_script(path)
        and path.suffix != ".pyc"
        and (file := _as_in_a_dialect(path, stage))
    }
    is_missing = [file for path, file in files.items() if not os.path.exists(stage.view.reach(path))]
    started = (
        word for each in commands for word in each[: 3 if each[0] == "exec" else 2] if "/" in word and "\0" not in word
    )
    run = [Path(os.path.normpath(project / word)) for word in started]
    searches = (each for each in commands if each[0] == "grep" and each[-1].endswith(f"{stage.session}.jsonl"))
    sought = next((word for each in searches for word in each[:-1] if stage.session in word), "")
    return Trace(
        play,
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


def traced(setup: ProbeSetup, hook: Hook, shape: Shape, dialect: Dialect) -> Trace:
    """Play one turn with bash, Python and Node recording. A program in another language records nothing."""
    started = time.monotonic()
    with staged(setup, (hook,), shape, dialect) as stage:
        record = stage.scratch.folder / "trace"
        record.touch()
        play = replay_on(_with_tracers(stage, setup, hook, record), setup, (hook,), shape)
        stderr = "".join(result.stderr for stop in play.stops for result in stop.exits)
        text = f"{read_tail(record, 4 * MEGABYTE).decode(errors='replace')}\n{stderr}"
        return _read(play._replace(seconds=time.monotonic() - started), text, stage)
