"""Proving by played turns that a hook runs a loop on a dialect, and finding what else that dialect needs."""

import re
from collections.abc import Iterator
from itertools import takewhile

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.turns import Block
from ralph_check.probe.compare import judge_play
from ralph_check.probe.learning.guesses import state_likeness, task_list
from ralph_check.probe.learning.hook_source import HookSource
from ralph_check.probe.learning.signals import possible_signals
from ralph_check.probe.learning.trace import Trace, traced
from ralph_check.probe.play.counters import loop_in
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import Play, replay
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import Dialect

_MOST_GUESSES = 20
_MOST_SIGNALS = 4
_MOST_PHASES = 3
_MOST_ROUNDS = 4
_NAMES_A_PHASE = re.compile(r"(?i)phase|stage")


def raises_counter(play: Play, dialect: Dialect) -> bool:
    """Whether the first stop raised the counter by one."""
    before = loop_in(play.armed, dialect).counter
    return bool(play.stops) and before is not None and loop_in(play.stops[0].state, dialect).counter == before + 1


class Prover:
    """Tries dialects on one hook, within a budget of plays. `idle` is its traced turn with no loop of ours armed."""

    def __init__(self, setup: ProbeSetup, hook: Hook, source: HookSource, idle: Trace, plain_turn: Shape) -> None:
        self._setup, self._hook, self._source, self._idle, self._plain = setup, hook, source, idle, plain_turn
        self.guesses_left = _MOST_GUESSES
        self.doubt = ""
        """Why the hook cannot be called a bystander, though nothing was proved."""
        self.lacks = ""
        """A program or a service that it turned out to need."""
        self.is_suspected = False
        """Whether it treated some file as a loop's state."""
        self.needs_one_line = False
        """Whether the proof held only with a prompt of one line, so that it fails the plain turn by its own fault."""

    def reset_budget(self) -> None:
        """Give the next method of learning a budget of its own."""
        self.guesses_left = _MOST_GUESSES

    def _replay(self, shape: Shape, dialect: Dialect) -> Play:
        return replay(self._setup, (self._hook,), shape, dialect)

    def trace(self, dialect: Dialect) -> Trace:
        """Trace a plain turn on a dialect, and note what that shows of the hook."""
        self.guesses_left -= 1
        trace = traced(self._setup, self._hook, self._plain, dialect)
        if trace.play.cut_off:
            self.guesses_left -= _MOST_GUESSES // 2
            self.doubt, self.is_suspected = trace.play.cut_off, True
        elif trace.play.stops[0].state != trace.play.armed:
            self.doubt = (
                f"it changes {dialect.file}, but the probe could not guess what that file holds in a running loop"
            )
            self.is_suspected = True
        # A hook that runs its state as a script would take the words of our guess for programs.
        if not re.search(r"(?m)^(source|\.) \S*(?i:state)_?(?i:file)", self._source.text):
            self.lacks = self.lacks or trace.play.lacks
        return trace

    def newly_missing(self, trace: Trace, dialect: Dialect) -> str | None:
        """The file that the hook looked for last and did not find, now that it has its state."""
        known = (dialect.file, *dialect.companions, *self._idle.missing)
        return next((file for file in reversed(trace.missing) if file not in known), None)

    def with_companion(self, dialect: Dialect, file: str) -> Dialect:
        """The dialect with a file beside it that says that there is work to do."""
        return dialect.changed(
            companions={**dialect.companions, file: task_list(file, self._source.lists_read(), self._source.headings())}
        )

    def completed(self, dialect: Dialect) -> tuple[Dialect, Trace]:
        """The dialect with the companion files and the announcement that the hook turns out to want."""
        while True:
            trace = self.trace(dialect)
            if trace.play.cut_off and self.guesses_left > 0:
                continue
            if trace.play.blocked or raises_counter(trace.play, dialect) or self.guesses_left <= 0:
                return self._with_flag(dialect, trace)
            wanted = self.newly_missing(trace, dialect)
            if trace.announcement and not dialect.announcement:
                dialect = dialect.changed(announcement=trace.announcement)
            elif wanted and state_likeness(wanted) <= state_likeness(dialect.file):
                dialect = self.with_companion(dialect, wanted)
            else:
                return dialect, trace

    def _with_flag(self, dialect: Dialect, trace: Trace) -> tuple[Dialect, Trace]:
        """A hook that blocks, and does not count, may be waiting for the agent to leave a file."""
        if (
            dialect.counts
            and trace.play.blocked
            and (trace.play.was_retried or not raises_counter(trace.play, dialect))
        ):
            for file in [each for each in trace.missing if each not in self._idle.missing][:2]:
                flagged = self.with_companion(dialect, file)
                again = self.trace(flagged)
                if again.play.blocked and raises_counter(again.play, flagged) and not again.play.was_retried:
                    return flagged, again
        return dialect, trace

    def proved_with_one_line(self, dialect: Dialect) -> Dialect | None:
        """A hook that writes its JSON by hand may block only while the prompt has no line break. That is its fault."""
        usual, first_line = self._plain, self._plain.state.prompt.partition("\n")[0]
        self._plain = usual._replace(state=usual.state._replace(prompt=first_line))
        try:
            proved = self.proved(dialect, self._replay(self._plain, dialect))
            self.needs_one_line = bool(proved)
            return proved
        finally:
            self._plain = usual

    def proved(self, dialect: Dialect, play: Play, is_own: bool = False) -> Dialect | None:
        """The whole dialect, if this plain turn shows that the hook runs a loop on it. An own one is no guess."""
        if not play.blocked or not loop_in(play.stops[0].state, dialect).armed:
            return None
        counts = raises_counter(play, dialect)
        if not counts and self._idle.play.blocked and dialect.file not in self._setup.state_files:
            return None
        dialect = dialect.changed(counts=counts, feeds_prompt=play.prompt in play.stops[0].fed_back)
        dialect = self._with_signal(dialect.changed(rounds=self._rounds(dialect)), play, is_own)
        if is_own or dialect.counts or dialect.signal or dialect.feeds_prompt or self._keeps_blocking(dialect):
            return dialect
        self.doubt = f"it blocks while {dialect.file} exists, and no counter or finishing signal was found"
        return None

    def _keeps_blocking(self, dialect: Dialect) -> bool:
        """Whether it blocks on a file that is named like a state even after a block, as a mere gate would not."""
        if "iteration" not in dialect.keys and not state_likeness(dialect.file):
            return False
        return self._replay(self._plain._replace(payload={"stop_hook_active": True}), dialect).blocked

    def _rounds(self, dialect: Dialect) -> int:
        """How many stops it blocks before it ends the loop on purpose; 0 if it goes on.

        A loop may have only a few steps or phases, or may say that it gives up on an agent that gets nothing done.
        """
        fresh = self._plain._replace(lead_in=_MOST_ROUNDS, payload={"stop_hook_active": False})
        play = self._replay(fresh, dialect.changed(counts=False))
        going = list(takewhile(lambda stop: stop.continued and loop_in(stop.state, dialect).armed, play.stops))
        if len(going) == len(play.stops) or any(reply.failed for reply in play.stops[len(going)].replies):
            return 0
        # A loop that was ended on purpose is marked so. Otherwise the hook has just let go of it.
        if not going or play.stops[len(going)].state == going[-1].state:
            return 0
        if "cap" in dialect.features():
            is_announced = any(reply.blocks or reply.message for reply in play.stops[len(going)].replies)
            return len(going) if is_announced and len(going) > 1 else 0
        # A hook that breaks its own counter also ends after one stop.
        has_moved_on = len(going) > 1 or (not dialect.counts and play.stops[0].state != play.armed)
        return len(going) if has_moved_on else 0

    def in_other_phases(self, dialect: Dialect, key: str) -> Iterator[tuple[str, Dialect]]:
        """Each other value that the hook compares a key with, and the dialect with that value."""
        names = self._source.keys(dialect.is_json).get(key, [key])
        phases = [*self._source.compared_with(names, equal=False), *self._source.compared_with(names, equal=True)]
        for phase in [each for each in dict.fromkeys(phases) if each != dialect.extra[key]][:_MOST_PHASES]:
            yield phase, dialect.changed(extra=dialect.extra | {key: {"true": True, "false": False}.get(phase, phase)})

    def _respelt(self, dialect: Dialect) -> Iterator[Dialect]:
        """The dialect with its promise written in the other ways that the hook may expect."""
        if key := dialect.keys.get("promise"):
            yield dialect.changed(unquoted=tuple({*dialect.unquoted} ^ {key}))
            by_name = self._source.roles(dialect.is_json).get("promise", key)
            written = (*dialect.keys.values(), *dialect.extra)
            unwritten = [
                each for each in dict.fromkeys([by_name, *self._source.keys(dialect.is_json)]) if each not in written
            ]
            for read in unwritten[:_MOST_SIGNALS]:
                yield dialect.changed(keys=dialect.keys | {"promise": read}, unquoted=(*dialect.unquoted, read))

    def _ends_on_signal(self, dialect: Dialect) -> bool:
        promising = self._plain._replace(reply=(Block("text", "{signal}"),), expect="finish")
        play = self._replay(promising, dialect)
        if not play.stops or any(each.timed_out for each in play.stops[0].exits):
            return False
        stop = play.stops[0]
        if stop.continued:
            return not loop_in(stop.state, dialect).armed
        return not any(each.exit_code for each in stop.exits)

    def _with_signal(self, dialect: Dialect, plain: Play, is_own: bool) -> Dialect:
        said = "\n".join(f"{reply.reason}\n{reply.message}" for reply in plain.stops[0].replies)
        signals = possible_signals(dialect, self._plain.state.phrase, said, self._source)
        for signal, phrase in signals[:_MOST_SIGNALS]:
            if self._ends_on_signal(guess := dialect.changed(signal=signal, fixed_phrase=phrase)):
                return guess
        if not signals:
            # A guess on which the hook merely blocks shows too little of a loop to go without its end.
            is_known_well = is_own or (dialect.counts and dialect.has("max_iterations"))
            return dialect.changed(ends_by_state=is_known_well and not self._source.reads_the_agents_words)
        likeliest = dialect.changed(signal=signals[0][0], fixed_phrase=signals[0][1])
        for guess in self._respelt(likeliest):
            if self._ends_on_signal(guess) and self._replay(self._plain, guess).blocked:
                # A hook that misreads the promise as its own tools write it must fail on that.
                return likeliest if is_own else guess
        # A hook with phases may accept its signal in only one of them.
        for key in filter(_NAMES_A_PHASE.search, dialect.extra):
            for _, guess in self.in_other_phases(likeliest, key):
                if self._ends_on_signal(guess) and self._replay(self._plain, guess).blocked:
                    return guess
        return dialect

    def _ends_at_the_cap(self, dialect: Dialect) -> bool:
        state = self._plain.state
        at_the_cap = self._plain._replace(state=state._replace(iteration=state.max_iterations), expect="finish")
        return not judge_play(at_the_cap, dialect, self._replay(at_the_cap, dialect), self._hook.timeout)

    def with_cap_in_place(self, guess: Dialect, trace: Trace) -> Dialect:
        """The guess with its cap in another file that the hook looked for, if that is where it takes effect."""
        key = guess.keys.get("max_iterations")
        others = [file for file in trace.missing if file not in self._idle.missing and not file.endswith("/")]
        if not key or not others or "cap" not in guess.features() or self._ends_at_the_cap(guess):
            return guess
        for file in others[:2]:
            text = f'{{"{key}": {{max_iterations}}}}' if file.endswith(".json") else f"{key}: {{max_iterations}}"
            moved = guess.changed(companions={**guess.companions, file: f"{text}\n"})
            if self._ends_at_the_cap(moved) and self._replay(self._plain, moved).blocked:
                return moved
        return guess

    def counting_from_zero(self, dialect: Dialect) -> Dialect:
        """A counter that begins at 0 may reach its cap one turn sooner, and then the hook is right to end there."""
        state = self._plain.state
        last_but_one = self._plain._replace(state=state._replace(iteration=state.max_iterations - 1))
        goes_on = not judge_play(last_but_one, dialect, self._replay(last_but_one, dialect), self._hook.timeout)
        return dialect if goes_on else dialect.changed(counts_from=0)
