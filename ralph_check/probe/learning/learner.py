"""Finding a hook's dialect by each method in turn: the user's armed file, the hook's own tools, and guesses."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import reduce
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.compare import conduct
from ralph_check.probe.learning.guesses import from_example, from_source, from_state, state_likeness
from ralph_check.probe.learning.hook_source import HookSource
from ralph_check.probe.learning.own_tools import FalseStart, OwnTools
from ralph_check.probe.learning.prover import Prover, raises_counter
from ralph_check.probe.learning.templates import dialects_of
from ralph_check.probe.learning.trace import Trace, traced
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import MARKDOWN, Dialect
from ralph_check.state.dialect_files import OUTSIDE_THE_PROJECT, TEMPORARY, is_inside, pattern_of
from ralph_check.system.files import MEGABYTE, read_tail

_MOST_FILES = 4


class Origin(StrEnum):
    """What a dialect was learnt from."""

    ARMED_FILE = "armed_file"
    SOURCE = "source"
    SET_UP = "set_up"


class Learnt(NamedTuple):
    """What came of learning: a proved dialect, or else any doubt that keeps the hook from being called a bystander."""

    dialect: Dialect | None = None
    origin: Origin = Origin.SOURCE
    doubt: str = ""
    is_suspected: bool = False
    """Whether it treated some file as a loop's state."""
    needs_one_line: bool = False
    """Whether the proof held only with a prompt of one line, so that it fails the plain turn by its own fault."""
    false_start: FalseStart | None = None
    lost_in_a_subfolder: str = ""
    candidates: tuple[str, ...] = ()
    """The files that were tried as its state, if none of them worked."""


def _is_spelt_like(own: Dialect, known: Dialect) -> bool:
    """Whether a known dialect has a file's counter, cap and promise just as the hook's own tools write them."""
    roles = ("iteration", "max_iterations", "promise")
    if own.file != known.file or any(own.keys.get(role) not in (None, known.keys.get(role)) for role in roles):
        return False
    promise = own.keys.get("promise")
    return known.is_json or (promise in own.unquoted) == (promise in known.unquoted)


class Learner:
    """Learns one hook's dialect. `idle` is its traced turn with no loop of ours armed."""

    def __init__(
        self, setup: ProbeSetup, hook: Hook, source: HookSource, idle: Trace, plain_turn: Shape, name: str
    ) -> None:
        self._setup, self._hook, self._source, self._idle = setup, hook, source, idle
        self._plain, self._name = plain_turn, name
        self._prover = Prover(setup, hook, source, idle, plain_turn)
        self._looked_for = idle.looked_for or tuple(filter(is_inside, source.files_named()))

    def _tools(self, wanted: Sequence[str]) -> OwnTools:
        return OwnTools(self._setup, self._hook, self._source, self._plain, wanted)

    def beside(self, known: Sequence[Dialect]) -> Learnt:
        """What a hook's own tools add to the dialects that it is known to answer to."""
        tools = self._tools([dialect.file for dialect in known])
        if not (loop := tools.running_loop()):
            is_late = tools.dialect_after_a_step(self._name, self._prover)
            return Learnt(false_start=None if is_late else tools.false_start(self._name))
        own = next(dialects_of(self._name, loop))
        if any(_is_spelt_like(own, dialect) for dialect in known):
            return Learnt()
        return Learnt(tools.dialect_of(self._name, loop, self._prover), Origin.SET_UP)

    def learn(self) -> Learnt:
        """Try the user's armed file, then the hook's own tools, then guesses."""
        prover, candidates = self._prover, self._candidates()
        armed = self._from_armed_file()
        if armed:
            return Learnt(armed, Origin.ARMED_FILE)
        tools = self._tools(candidates or self._looked_for[:_MOST_FILES])
        if loop := tools.running_loop():
            prover.is_suspected = True
            if dialect := tools.dialect_of(self._name, loop, prover):
                return Learnt(dialect, Origin.SET_UP)
            prover.doubt = (
                f"/{loop.start.name} starts a loop, but the probe could not reproduce that loop's state files"
            )
        elif dialect := tools.dialect_after_a_step(self._name, prover):
            return Learnt(dialect, Origin.SET_UP)
        false_start = None if loop else tools.false_start(self._name)
        prover.reset_budget()
        examples = [example for start in tools.starts for example in start.examples()]
        for file in candidates:
            if dialect := self._search(file, MARKDOWN, examples):
                return Learnt(dialect, needs_one_line=prover.needs_one_line, false_start=false_start)
        # Only a hook that is meant to loop can be blamed for a loop that some command of its folder arms.
        is_suspected = prover.is_suspected or self._source.looks_like_a_loop
        is_suspected = is_suspected or bool(false_start and false_start.was_read and self._source.can_block)
        lacks = (tools.lacks or prover.lacks) if is_suspected or self._hook.named else ""
        return Learnt(
            doubt=lacks or prover.doubt,
            is_suspected=prover.is_suspected,
            false_start=false_start if is_suspected else None,
            lost_in_a_subfolder="" if lacks else self._lost_in_a_subfolder(candidates),
            candidates=tuple(candidates),
        )

    def _lost_in_a_subfolder(self, candidates: Sequence[str]) -> str:
        """How a loop hook fails to find its state from a subfolder, whatever that holds; empty if it does not."""
        idle, is_likely = self._idle, self._source.looks_like_a_loop
        files = [file for file in candidates if file in idle.missing and (is_likely or state_likeness(file))]
        files = [file for file in files if not file.startswith(OUTSIDE_THE_PROJECT)]
        if not (is_likely or (files and self._hook.named and self._source.can_block)):
            return ""
        # The files are put in place, since a hook may climb until it finds one.
        dialect = reduce(self._prover.with_companion, files, MARKDOWN)
        moved = traced(self._setup, self._hook, self._plain._replace(folder="sub"), dialect)
        if not moved.play.stops or not idle.play.stops:
            return ""
        at_the_root, here = idle.play.stops[0].exits[0], moved.play.stops[0].exits[0]
        is_script_missing = here.exit_code == 127 or (here.exit_code and "/sub/" in here.stderr)
        if is_script_missing and not at_the_root.exit_code and not moved.looked_for:
            return f"it does not start in a subfolder ({conduct(moved.play.stops[0])})"
        if files and f"sub/{files[0]}" in moved.looked_for and not set(files) & set(moved.looked_for):
            return f"it looks for {files[0]} in the subfolder, and not in the project"
        return ""

    def _candidates(self) -> list[str]:
        """The files that may be its state, the likeliest first."""
        idle, source = self._idle, self._source
        counts = any("iteration" in source.roles(is_json) for is_json in (False, True))
        files = [
            file
            for file in self._looked_for
            if (file in idle.missing or not idle.looked_for or file in self._setup.state_files or state_likeness(file))
            and (source.looks_like_a_loop or state_likeness(file) or counts)
            and (self._setup.confinement.has_namespaces or not file.startswith(TEMPORARY))
        ]
        return sorted(files, key=lambda file: (file == MARKDOWN.file, -state_likeness(file)))[:_MOST_FILES]

    def _armed_files(self) -> Iterator[tuple[str, bytes]]:
        project = self._setup.real.project
        for file in self._looked_for:
            if file.startswith(OUTSIDE_THE_PROJECT) or not (names := glob.glob(pattern_of(file), root_dir=project)):
                continue
            path = project / min(names)
            if path.is_file() and os.access(path, os.R_OK):
                yield file, read_tail(path, MEGABYTE)

    def _from_armed_file(self) -> Dialect | None:
        """A loop that the user has armed is no guess, so a hook that counts on it and then fails is judged."""
        prover = self._prover
        for file, content in self._armed_files():
            if own := from_state(self._name, file, content):
                self._setup.state_files.add(file)
                prover.reset_budget()
                dialect, trace = prover.completed(self._with_promise_key(own))
                if raises_counter(trace.play, dialect) and not trace.play.blocked:
                    return prover.proved_with_one_line(dialect) or dialect
                if proved := prover.proved(dialect, trace.play):
                    return proved
                prover.doubt = f"a loop is armed in {file}, but the hook did not carry it on at the end of a turn"
                prover.is_suspected = True
        return None

    def _with_promise_key(self, own: Dialect) -> Dialect:
        """A loop that was armed without a promise may have no key for one."""
        key = self._source.roles(own.is_json).get("promise")
        if key is None or "promise" in own.keys or key in (*own.keys.values(), *own.extra):
            return own
        return own.changed(
            keys=own.keys | {"promise": key}, unquoted=own.unquoted if own.is_json else (*own.unquoted, key)
        )

    def _guesses(self, file: str, examples: Sequence[str]) -> Iterator[Dialect]:
        for example in examples:
            if shown := from_example(self._name, file, example):
                yield shown
                break
        yield from from_source(self._name, file, self._source)

    def _search_behind(self, name: str, so_far: Dialect, examples: Sequence[str]) -> Dialect | None:
        """A name with no suffix is a marker, a pointer to the state's folder, or a folder of loops."""
        prover = self._prover
        for companion in (name, f"{name}/exporter/"):
            pointing = prover.with_companion(so_far, companion)
            wanted = prover.newly_missing(prover.trace(pointing), pointing)
            if wanted == "exporter":
                # It took the file's text for the whole path of its state.
                wanted = ".loop-state.json" if "iteration" in self._source.roles(is_json=True) else ".loop-state.md"
                pointing = so_far.changed(companions={**so_far.companions, name: f"{{project}}/{wanted}\n"})
            if wanted and wanted.rstrip("/") != name:
                return self._search(wanted, pointing, examples)
        if re.search(r"readdir|listdir|iterdir|scandir", self._source.text):
            return self._search(
                f"{name}/{{session}}{'.json' if '.json' in self._source.text else '.md'}", so_far, examples
            )
        return None

    def _search(self, file: str, so_far: Dialect, examples: Sequence[str]) -> Dialect | None:
        """Try `file` as the state. If it only leads the hook on to a likelier one, it is that one's companion."""
        prover = self._prover
        leading_on = prover.with_companion(so_far, file)
        if not re.search(r"\w\.\w+$", file) and prover.guesses_left > 0:
            dialect = self._search_behind(file.rstrip("/"), so_far, examples)
            if dialect or file.endswith("/") or not state_likeness(file):
                return dialect
        for guess in self._guesses(file, examples):
            if prover.guesses_left <= 0:
                return None
            dialect, trace = prover.completed(guess.changed(companions=so_far.companions))
            if proved := prover.proved(dialect, trace.play):
                return prover.with_cap_in_place(proved, trace)
            if raises_counter(trace.play, dialect):
                if proved := prover.proved_with_one_line(dialect):
                    return proved
                prover.doubt = f"it raised the counter in {file} and did not block, but that file was only our guess"
                return None
            wanted = prover.newly_missing(trace, dialect)
            if wanted and state_likeness(wanted) > state_likeness(file):
                return self._search(wanted, leading_on, examples)
        return None
