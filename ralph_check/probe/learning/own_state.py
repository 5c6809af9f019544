"""State files that a hook's own tools wrote: the one that the user has armed, or what the plugin's set-up writes."""

import glob
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.footprint import is_script, script_text
from ralph_check.probe.setup import ProbeSetup
from ralph_check.probe.shapes import Shape
from ralph_check.probe.stage import staged
from ralph_check.sandbox.hook_process import run_hook
from ralph_check.state.dialect import MARKDOWN
from ralph_check.state.dialect_files import pattern_of
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.process import shell

_INTERPRETERS = {".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node", ".sh": "bash"}
_MOST_SCRIPTS = 2


def armed_files(project: Path, files: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Those of `files` that are in the real project, each with its content."""
    for file in files:
        names = [] if file.startswith("~/") else glob.glob(pattern_of(file), root_dir=project)
        for path in (project / name for name in sorted(names)[:1]):
            if path.is_file() and os.access(path, os.R_OK):
                yield file, read_tail(path, MEGABYTE)


def _set_up_scripts(plugin: Path) -> list[Path]:
    """The scripts that the plugin's slash commands run, and that are named for starting something."""
    commands = [*plugin.glob("commands/*.md"), *plugin.glob("skills/*/SKILL.md")]
    names = [
        name for each in sorted(commands) for name in re.findall(r'PLUGIN_ROOT\}?"?/([\w./-]+)', script_text(each))
    ]
    starting = [name for word in ("setup", "start", "init") for name in names if word in os.path.basename(name)]
    scripts = [Path(name) for name in dict.fromkeys(starting) if is_script(plugin / name) and (plugin / name).is_file()]
    about_a_loop = [each for each in scripts if re.search(r"(?i)loop|iteration|state", script_text(plugin / each))]
    return [script for script in about_a_loop if script.suffix in _INTERPRETERS][:_MOST_SCRIPTS]


def set_up_files(setup: ProbeSetup, hook: Hook, idle: Shape, files: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Those of `files` that the plugin's set-up command writes. It runs only under bubblewrap."""
    if not hook.plugin_root or not setup.confinement.bubblewrap:
        return
    for script in _set_up_scripts(hook.plugin_root):
        flags = {"--max-iterations": str(idle.state.max_iterations), "--completion-promise": idle.state.phrase}
        known = [word for flag in flags.items() if flag[0] in script_text(hook.plugin_root / script) for word in flag]
        path = Path(os.path.realpath(hook.plugin_root)) / script
        command = shlex.join([_INTERPRETERS[script.suffix], str(path), "Build the CSV exporter.", *known])
        with staged(setup, (hook,), idle, MARKDOWN) as stage:
            places = stage.scratch.places
            launch = stage.launches[0]._replace(argv=shell(command), timeout=setup.limit)
            run_hook(launch, stage.wrapper, places.project, stage.scratch.folder, "", setup.limit)
            written = [
                (file, stage.view.read(found) or b"")
                for file in files
                for found in stage.view.matching(
                    places.home if file.startswith("~/") else places.project, pattern_of(file.removeprefix("~/"))
                )
            ]
        yield from written
