"""Guessing a hook's dialect, and proving the guess by a turn."""

import re
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.turns import Block
from ralph_check.probe.judge import loop_in
from ralph_check.probe.learning.guesses import companion_text, from_source, from_state, spelt_like, state_likeness
from ralph_check.probe.learning.own_state import armed_files, set_up_files
from ralph_check.probe.learning.signals import possible_signals
from ralph_check.probe.learning.source import Source
from ralph_check.probe.learning.trace import Trace, traced
from ralph_check.probe.replay import Play, replay
from ralph_check.probe.setup import ProbeSetup
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import MARKDOWN, Dialect
from ralph_check.state.dialect_files import dialect_table, is_inside

_MOST_GUESSES = 14
_MOST_FILES = 4
_MOST_SIGNALS = 4
_MOST_PHASES = 2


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


def _blocked(play: Play) -> bool:
    return bool(play.stops) and any(reply.blocks for reply in play.stops[0].replies)


class Learner:
    """Learns one hook's dialect. `idle` is its traced turn with no loop of ours armed."""

    def __init__(
        self, setup: ProbeSetup, hook: Hook, source: Source, idle: Trace, plain_turn: Shape, name: str
    ) -> None:
        self._setup, self._hook, self._source, self._idle = setup, hook, source, idle
        self._plain, self._name = plain_turn, name
        self._guesses_left = _MOST_GUESSES
        self._doubt, self._is_suspected = "", False
        self._needs_one_line = False

    def learn(self) -> Learnt:
        """Try the user's armed file, then guesses from the source, then the plugin's set-up command."""
        looked_for = self._idle.looked_for or tuple(filter(is_inside, self._source.files_named()))
        for file, content in armed_files(self._setup.real.project, looked_for):
            if own := from_state(self._name, file, content):
                self._setup.state_files.add(file)
                if dialect := self._from_own_state(self._with_promise_key(own)):
                    return Learnt(dialect, Origin.ARMED_FILE)
                self._doubt, self._is_suspected = f"{file} holds a loop, and a turn did not move it", True
        is_likely = self._source.looks_like_a_loop
        candidates = [
            file
            for file in looked_for
            if (
                file in self._idle.missing
                or not self._idle.looked_for
                or file in self._setup.state_files
                or state_likeness(file)
            )
            and (is_likely or state_likeness(file) or "iteration" in self._source.roles(file.endswith(".json")))
        ]
        candidates = sorted(candidates, key=lambda file: (file == MARKDOWN.file, -state_likeness(file)))[:_MOST_FILES]
        for file in candidates:
            if dialect := self._search(file, {}):
                return self._held_to_set_up(dialect)
        if is_likely or self._doubt:
            for file, content in set_up_files(self._setup, self._hook, self._plain.without_a_loop(), candidates):
                if (own := from_state(self._name, file, content)) and (dialect := self._from_own_state(own)):
                    return Learnt(dialect, Origin.SET_UP)
        return Learnt(doubt=self._doubt, is_suspected=self._is_suspected)

    def _with_promise_key(self, own: Dialect) -> Dialect:
        """A loop that was armed without a promise may have no key for one."""
        key = self._source.roles(own.is_json).get("promise")
        if key is None or "promise" in own.keys or key in (*own.keys.values(), *own.extra):
            return own
        return own.changed(
            keys=own.keys | {"promise": key}, unquoted=own.unquoted if own.is_json else (*own.unquoted, key)
        )

    def _held_to_set_up(self, guess: Dialect) -> Learnt:
        """A guess is made to suit the hook, so it would hide that the hook misreads its own plugin's file."""
        for file, content in set_up_files(self._setup, self._hook, self._plain.without_a_loop(), [guess.file]):
            own = from_state(self._name, file, content)
            if own and dialect_table(spelt := spelt_like(guess, own)) != dialect_table(guess):
                return Learnt(spelt, Origin.SET_UP)
        return Learnt(guess, needs_one_line=self._needs_one_line)

    def _trace(self, dialect: Dialect) -> Trace:
        self._guesses_left -= 1
        trace = traced(self._setup, self._hook, self._plain, dialect)
        if trace.play.cut_off:
            self._guesses_left -= _MOST_GUESSES // 2
            self._doubt, self._is_suspected = trace.play.cut_off, True
        elif trace.play.stops[0].state != trace.play.armed:
            self._doubt, self._is_suspected = (
                f"it acts on {dialect.file}, but no guess at that file made it run a loop",
                True,
            )
        return trace

    def _counted(self, play: Play, dialect: Dialect) -> bool:
        return bool(play.stops) and loop_in(play.stops[0].state, dialect).counter == self._plain.state.iteration + 1

    def _from_own_state(self, dialect: Dialect) -> Dialect | None:
        """A state that the hook's own tools wrote is no guess, so a hook that counts on it and then fails is judged."""
        self._guesses_left = _MOST_GUESSES
        dialect, trace = self._completed(dialect)
        if self._counted(trace.play, dialect) and not _blocked(trace.play):
            return self._proved_with_one_line(dialect) or dialect
        return self._proved(dialect, trace.play)

    def _newly_missing(self, trace: Trace, dialect: Dialect) -> str | None:
        """The file that the hook looked for last and in vain, now that it has its state."""
        known = (dialect.file, *dialect.companions, *self._idle.missing)
        return next((file for file in reversed(trace.missing) if file not in known), None)

    def _completed(self, dialect: Dialect) -> tuple[Dialect, Trace]:
        """The dialect with the companion files and the announcement that the hook turns out to want."""
        while True:
            trace = self._trace(dialect)
            if trace.play.cut_off and self._guesses_left > 0:
                continue
            if _blocked(trace.play) or self._counted(trace.play, dialect) or self._guesses_left <= 0:
                return dialect, trace
            wanted = self._newly_missing(trace, dialect)
            if trace.announcement and not dialect.announcement:
                dialect = dialect.changed(announcement=trace.announcement)
            elif wanted and state_likeness(wanted) <= state_likeness(dialect.file):
                dialect = dialect.changed(
                    companions={**dialect.companions, wanted: companion_text(wanted, self._source)}
                )
            else:
                return dialect, trace

    def _search(self, file: str, companions: dict[str, str]) -> Dialect | None:
        """Try `file` as the state. If it only leads the hook on to a likelier one, it is that one's companion."""
        as_companion = {**companions, file: companion_text(file, self._source)}
        if not re.search(r"\w\.\w+$", file) and not state_likeness(file) and self._guesses_left > 0:
            # A name with no suffix is a marker, or a pointer to the folder of the state.
            pointing = MARKDOWN.changed(companions=as_companion)
            wanted = self._newly_missing(self._trace(pointing), pointing)
            return self._search(wanted, as_companion) if wanted else None
        for guess in from_source(self._name, file, self._source):
            if self._guesses_left <= 0:
                return None
            dialect, trace = self._completed(guess.changed(companions=companions))
            if proved := self._proved(dialect, trace.play):
                return proved
            if self._counted(trace.play, dialect):
                if proved := self._proved_with_one_line(dialect):
                    return proved
                self._doubt = f"it counted a turn in {file} but did not block, and that file was only our guess"
                return None
            wanted = self._newly_missing(trace, dialect)
            if wanted and state_likeness(wanted) > state_likeness(file):
                return self._search(wanted, as_companion)
        return None

    def _proved_with_one_line(self, dialect: Dialect) -> Dialect | None:
        """A hook that writes its JSON by hand may block only while the prompt has no line break. That is its fault."""
        usual, first_line = self._plain, self._plain.state.prompt.partition("\n")[0]
        self._plain = usual._replace(state=usual.state._replace(prompt=first_line))
        try:
            proved = self._proved(dialect, replay(self._setup, (self._hook,), self._plain, dialect))
            self._needs_one_line = bool(proved)
            return proved
        finally:
            self._plain = usual

    def _proved(self, dialect: Dialect, play: Play) -> Dialect | None:
        """The whole dialect, if this plain turn shows that the hook runs a loop on it."""
        if not _blocked(play) or not loop_in(play.stops[0].state, dialect).armed:
            return None
        counts = self._counted(play, dialect)
        if not counts and _blocked(self._idle.play) and dialect.file not in self._setup.state_files:
            return None
        dialect = dialect.changed(counts=counts, feeds_prompt=play.prompt in play.stops[0].fed_back)
        dialect = self._with_signal(dialect, play)
        if "iteration" in dialect.keys or dialect.signal:
            return dialect
        self._doubt = f"it blocks while {dialect.file} exists, and no counter or finishing signal was found"
        return None

    def _spellings(self, dialect: Dialect) -> Iterator[Dialect]:
        """The dialect, and then those that a hook may need before it will finish."""
        yield dialect
        if dialect.keys.get("promise") in dialect.unquoted:
            yield dialect.changed(unquoted=tuple(key for key in dialect.unquoted if key != dialect.keys["promise"]))
        # A hook with phases may accept its signal in only one of them.
        keys = self._source.keys(dialect.is_json)
        for key in filter(re.compile(r"(?i)phase|stage").search, dialect.extra):
            for phase in self._source.compared_with(keys.get(key, [key]), equal=True)[:_MOST_PHASES]:
                if phase != dialect.extra[key]:
                    yield dialect.changed(extra=dialect.extra | {key: phase})

    def _ends_on_signal(self, dialect: Dialect) -> bool:
        promising = self._plain._replace(reply=(Block("text", "{signal}"),))
        stops = replay(self._setup, (self._hook,), promising, dialect).stops
        return (
            bool(stops)
            and not stops[0].continued
            and not any(each.exit_code or each.timed_out for each in stops[0].exits)
        )

    def _with_signal(self, dialect: Dialect, plain: Play) -> Dialect:
        said = "\n".join(f"{reply.reason}\n{reply.message}" for reply in plain.stops[0].replies)
        signals = possible_signals(dialect, self._plain.state.phrase, said, self._source)
        for spelling in self._spellings(dialect):
            for signal, phrase in signals[: _MOST_SIGNALS if spelling is dialect else 1]:
                guess = spelling.changed(signal=signal, fixed_phrase=phrase)
                if self._ends_on_signal(guess) and (
                    spelling is dialect or _blocked(replay(self._setup, (self._hook,), self._plain, guess))
                ):
                    return guess
        return dialect
