"""The dress rehearsal: the real client takes a prompt's steps in a throw-away view, under the user's own rules."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host, Rehearsal
from ralph_check.hosts.live.live_client import StepsScript
from ralph_check.hosts.steps import AgentStep, Denial, StepKind
from ralph_check.probe.play.live import LivePlayer
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.stage import staged
from ralph_check.probe.shapes import IDLE_TURN, load_shapes
from ralph_check.probe.suite import ProbeOptions
from ralph_check.sandbox.probe_folder import new_probe_folder
from ralph_check.sandbox.programs import needed_to_start
from ralph_check.state.dialect import MARKDOWN
from ralph_check.system.activity import doing
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project

_START_SECONDS = 60
# A stage shows the project only to hooks, so this one asks for it on the agent's behalf. It is never run.
_THE_AGENT = Hook("agent", "rehearsal", "true")


class Rehearsed(NamedTuple):
    """What the client refused, and which version of it that was."""

    denials: Sequence[Denial]
    client_version: str
    gates_left_out: int
    """How many hooks that judge tool calls were not run, for want of a sandbox."""


def _plugins(rehearsal: Rehearsal, root: Path, steps: Sequence[AgentStep]) -> dict[str, Path]:
    plugins = {}
    for name in dict.fromkeys(step.plugin for step in steps if step.plugin):
        if (folder := rehearsal.plugin_folder(root, name)) is None:
            raise RalphError(f"the plugin {name} is not enabled here", "install it")
        plugins[name] = folder
    return plugins


def rehearse(
    host: Host,
    project: Project,
    steps: Sequence[AgentStep],
    options: ProbeOptions,
    granted: Sequence[str] = (),
    session_mode: str = "",
) -> Rehearsed:
    """Have the client take each step. Raises RalphError if it will not start, or does not come to every step."""
    assert host.rehearsal
    root = project.root
    plugins, gates = _plugins(host.rehearsal, root, steps), host.rehearsal.tool_gates(root)
    idle = next(shape for shape in load_shapes(project, host) if shape.name == IDLE_TURN)
    with doing(f"rehearsing the prompt with {host.name}"), new_probe_folder() as probe_folder:
        hooks = [_THE_AGENT, *(gate.hook for gate in gates)]
        setup = ProbeSetup.prepare(
            host, root, probe_folder, hooks, host.hook_files.settings_env(root), options.hook_timeout
        )
        running = gates if setup.confinement.is_confined else []
        player = LivePlayer(setup, options.client)
        readable = [*player.readable, *plugins.values()]
        readable += [Path(step.target) for step in steps if step.kind is StepKind.READ]
        # A plugin's server is usually a Node program, and a version manager keeps Node in the home folder.
        if plugins and (node := shutil.which("node", path=setup.env["PATH"])):
            readable += needed_to_start(Path(node))
        with staged(setup, hooks[: len(running) + 1], idle, MARKDOWN, client_needs=readable) as stage:
            script = StepsScript(
                scratch=stage.scratch,
                view=stage.view,
                real=setup.real,
                steps=steps,
                gates=list(zip(running, stage.launches[1:], strict=True)),
                plugins=plugins,
                granted=granted,
                session_mode=session_mode,
                timeout=_START_SECONDS + options.hook_timeout * len(steps),
            )
            return Rehearsed(player.take_steps(stage, script), player.version, len(gates) - len(running))
