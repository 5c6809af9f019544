"""Learning a hook's dialect from the state that its own tools write, and holding the hook to that state."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.compare import conduct
from ralph_check.probe.learning.hook_source import HookSource
from ralph_check.probe.learning.own_loop import OwnLoop, Toolkit, own_loops
from ralph_check.probe.learning.prover import Prover, raises_counter
from ralph_check.probe.learning.starts import Start, starts_in
from ralph_check.probe.learning.templates import dialects_of
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import Play
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import Dialect

_MOST_TRIES = 2


class FalseStart(NamedTuple):
    """A loop that a hook's own command armed, and that the hook did not keep going."""

    dialect: Dialect
    play: Play
    happened: str
    remedy: str
    was_read: bool = False
    """Whether the hook looked at that state."""


def _tools_folder(hook: Hook, scripts: Sequence[Path]) -> Path | None:
    """The folder with the commands and skills that come with a hook. For a bare script, that is one above its own."""
    if hook.own_folder or hook.plugin_root:
        return hook.own_folder or hook.plugin_root
    above = [script.parents[1] for script in scripts if len(script.parts) > 3 and script.parent.name == "hooks"]
    return next((folder for folder in above if (folder / "commands").is_dir() or (folder / "skills").is_dir()), None)


def _name_in(file: str) -> str:
    """The part of a state file's path that a script would have to spell out."""
    parts = re.split(r"\{\w+\}|/|[0-9a-f]{8,}", file)
    return max(parts[-2:] if "{" in file or len(parts[-1]) < 11 else parts[-1:], key=len)


class OwnTools:
    """The commands that come with one hook. `wanted` are the files that it looks for while no loop is armed."""

    def __init__(
        self, setup: ProbeSetup, hook: Hook, source: HookSource, plain_turn: Shape, wanted: Sequence[str]
    ) -> None:
        self._setup, self._hook, self._source, self._plain, self._wanted = setup, hook, source, plain_turn, wanted
        self._names = [name for name in map(_name_in, wanted) if len(name) > 4 and name != ".claude"]
        self._folder = _tools_folder(hook, setup.footprints[hook].scripts)
        self.starts = starts_in(self._folder, self._names) if self._folder else []
        self._loops_not_run: list[OwnLoop] = []

    def _loops_of(self, kit: Toolkit, start: Start) -> Iterator[OwnLoop]:
        for number, loop in enumerate(own_loops(self._setup, kit, self._plain, start), 1):
            yield loop
            if number == _MOST_TRIES or (loop.is_exact and loop.counter):
                return

    def running_loop(self) -> OwnLoop | None:
        """The first loop that one of the commands arms and the hook blocks on. They run only in a sandbox."""
        if not self._folder or not self.starts or not self._setup.confinement.is_confined:
            return None
        kit = Toolkit(self._hook, self._folder, self._setup.host.hook_files.opening_hooks(self._hook))
        for start in self.starts:
            for loop in self._loops_of(kit, start):
                if loop.trace.play.blocked and loop.state_file in loop.after:
                    return loop
                self._loops_not_run.append(loop)
        return None

    @property
    def lacks(self) -> str:
        """The program or the service that the hook needed on a state of its own, as a reason."""
        return next((loop.trace.play.lacks for loop in self._loops_not_run if loop.trace.play.lacks), "")

    def dialect_of(self, name: str, loop: OwnLoop, prover: Prover) -> Dialect | None:
        """The simplest dialect on which the hook does as it did on the loop itself."""
        prover.reset_budget()
        for dialect in dialects_of(name, loop):
            dialect, trace = prover.completed(dialect)
            proved = prover.proved(dialect, trace.play, is_own=True)
            if not proved and raises_counter(trace.play, dialect):
                proved = prover.proved_with_one_line(dialect)
            if proved:
                counter = self._source.roles(proved.is_json).get("iteration", "")
                if counter and not re.search(rf"\b{re.escape(counter)}\b", loop.after.get(proved.file, counter)):
                    # The hook reads its counter under another key, so it is held to one that it never raises.
                    proved = proved.changed(counts=True)
                is_from_zero = loop.first_count == 0 and "cap" in proved.features()
                return prover.counting_from_zero(proved) if is_from_zero else proved
        return None

    def dialect_after_a_step(self, name: str, prover: Prover) -> Dialect | None:
        """The dialect of a loop that begins only once the agent has done what the command then tells it to.

        That is to write a file which the hook looks for, or to set a field to a value that the command names.
        """
        for loop in self._loops_not_run:
            if loop.state_file not in loop.trace.looked_for or loop.trace.play.lacks:
                continue
            told = "\n".join([*(start.text for start in self.starts), loop.output])
            prover.reset_budget()
            dialect = next(dialects_of(name, loop))
            phases = [
                changed
                for key in dialect.extra
                for phase, changed in prover.in_other_phases(dialect, key)
                if re.search(rf"{re.escape(key)}\b.{{1,30}}\b{re.escape(phase)}\b", told)
            ]
            for candidate in (dialect, *phases):
                completed, trace = prover.completed(candidate)
                is_told = all(_name_in(file) in told for file in completed.companions.keys() - loop.files.keys())
                has_changed = candidate is not dialect or completed.companions != dialect.companions
                if is_told and has_changed and (proved := prover.proved(completed, trace.play)):
                    return proved
        return None

    def _is_armed_otherwise(self) -> bool:
        """Whether a command that we could not carry out has the model write the file that the hook looks for."""
        ran = {each.start for each in self._loops_not_run if each.is_exact}
        return any(name in start.text for start in self.starts if start not in ran for name in self._names)

    def false_start(self, name: str) -> FalseStart | None:
        """The first loop that a command armed just as it would for a person, and that the hook let end at once."""
        for loop in self._loops_not_run:
            play, counter = loop.trace.play, loop.counter
            if not counter or not play.stops or play.confinement_fault or loop.trace.play.lacks:
                continue
            # Where we filled in blanks, only a hook that took the state for a loop has shown that they were right.
            if not loop.is_exact and not loop.has_counted:
                continue
            command, dialect = f"/{loop.start.name}", next(dialects_of(name, loop))
            if counter.file in loop.trace.looked_for or loop.after != loop.files or counter.file in self._wanted:
                happened = f"on the {counter.file} that {command} writes, the turn ended ({conduct(play.stops[0])})"
                remedy = f"Have the hook block on the state as {command} writes it."
                return FalseStart(dialect, play, happened, remedy, was_read=True)
            is_same_kind = counter.slot.key in self._source.text
            if self._wanted and is_same_kind and not self._is_armed_otherwise():
                happened = f"{command} writes {counter.file}, but the hook reads {self._wanted[0]}, so no loop starts"
                return FalseStart(dialect, play, happened, f"Have {command} and the hook use the same path.")
        return None
