"""The real client against a scripted model: playing a shape, or taking a prompt's steps."""

import re
import time
from collections.abc import Sequence

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.live.live_client import Client, LiveScript, RehearsingClient, StepsScript
from ralph_check.hosts.steps import Denial
from ralph_check.probe.play.machines import NotPlayableError
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import Play
from ralph_check.probe.play.stage import Stage, staged
from ralph_check.probe.shapes import Shape
from ralph_check.sandbox.confinement import Wrapper
from ralph_check.sandbox.hook_process import runaway
from ralph_check.sandbox.programs import needed_to_start
from ralph_check.sandbox.scratch import Scratch, new_scratch
from ralph_check.state.dialect import Dialect
from ralph_check.system.descendants import kill_tagged, new_tag
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE
from ralph_check.system.process import Finished, run_process
from ralph_check.system.text import last_lines

_START_SECONDS = 30


def _require_playable(shape: Shape, dialect: Dialect, client: Client) -> None:
    if dialect.needs("transcript") and not client.knows_transcript_path:
        raise NotPlayableError("the transcript's path is not known before the loop is armed")
    if dialect.needs("pid"):
        raise NotPlayableError("the client's pid is not known before the loop is armed")
    if shape.transcript != "whole" and not (shape.transcript == "missing" and client.can_drop_transcript):
        raise NotPlayableError("the real client cannot be made to write such a transcript")
    if shape.earlier or any(block.kind in ("sidechain", "user", "compaction") for block in shape.reply):
        raise NotPlayableError("the real client cannot be given the earlier turns that this shape needs")
    if shape.other_hooks == "in_turn":
        raise NotPlayableError("the client runs hooks at once, not in turn")


class LivePlayer:
    """Plays shapes under the host's real client. Making one raises RalphError if that will not start."""

    def __init__(self, setup: ProbeSetup, named: str | None) -> None:
        self._setup = setup
        self._client = setup.host.client(named, setup.env, setup.confinement.has_namespaces)
        self.readable = needed_to_start(self._client.program)
        self.version = self._ask_version()

    def _ask_version(self) -> str:
        program = self._client.program
        with new_scratch(self._setup.probe_folder.path, self._setup.host.config_name) as scratch:
            wrapper = self._setup.confinement.wrapper(scratch.folder, self.readable, for_a_client=True)
            started = self._confined([str(program), "--version"], scratch, wrapper, _START_SECONDS)
        version = re.search(r"\d+\.\d+\.\d+", started.stdout)
        if started.exit_code or not version:
            said = last_lines(started.stderr or started.stdout, 3) or f"exit {started.exit_code}"
            raise RalphError(f"the client {program} will not start ({said})", "fix it, or name another with --client")
        return version[0]

    def _confined(self, command: list[str], scratch: Scratch, wrapper: Wrapper, timeout: float) -> Finished:
        tag = new_tag()
        try:
            return run_process(
                *wrapper.around(command, scratch.places.project, scratch.folder),
                timeout,
                env={**self._client.environment(scratch), tag: "1", self._setup.probe_folder.tag: "1"},
                stop_when=lambda: bool(runaway(tag)),
                keep=64 * MEGABYTE,
            )
        finally:
            kill_tagged(tag)

    def take_steps(self, stage: Stage, script: StepsScript) -> list[Denial]:
        """The steps that the client refuses on this stage. Raises RalphError unless it came to every one."""
        assert isinstance(self._client, RehearsingClient)
        finished = self._confined(self._client.stage_steps(script), stage.scratch, stage.wrapper, script.timeout + 10)
        return self._client.denials(script, finished)

    def play(self, hooks: Sequence[Hook], shape: Shape, dialect: Dialect) -> Play:
        """Play one shape. Raises NotPlayableError if no scripted model can bring it about."""
        _require_playable(shape, dialect, self._client)
        started, turns = time.monotonic(), shape.turns()
        with staged(self._setup, hooks, shape, dialect, client_needs=self.readable) as stage:
            armed = stage.read_state()
            script = LiveScript(
                scratch=stage.scratch,
                session=stage.session,
                hooks=list(zip(hooks, stage.launches, strict=True)),
                prompt=stage.fill(stage.opening(shape)),
                turns=turns,
                fill=stage.fill,
                state_path=stage.state_path,
                loop_prompt=stage.words["prompt"],
                keeps_transcript=shape.transcript != "missing",
                timeout=_START_SECONDS + self._setup.limit * len(turns),
            )
            finished = self._confined(self._client.stage(script), stage.scratch, stage.wrapper, script.timeout + 10)
            stops, complaint = self._client.stops(script, finished)
            confinement_fault = stage.confinement_fault(self._setup, stops)
        cut_off = ""
        if not stops or (stops[-1].continued and len(stops) != len(turns)):
            cut_off = f"the client did not play the shape: {last_lines(complaint, 3, 300) or 'it was cut off'}"
        return Play(script.loop_prompt, armed, stops, time.monotonic() - started, cut_off, confinement_fault)
