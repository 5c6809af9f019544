"""Playing each shape at most once for a set of hooks, from any thread."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.compare import Failure, Symptom, judge_play
from ralph_check.probe.play.machines import NotPlayableError
from ralph_check.probe.play.replay import Play
from ralph_check.probe.probe_report import ShapeFinding
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import Dialect
from ralph_check.system.errors import explain
from ralph_check.system.secrets import masked
from ralph_check.vocabulary import Outcome

Player = Callable[[Sequence[Hook], Shape, Dialect], Play]
_Key = tuple[tuple[Hook, ...], str, str]

# A hook that hangs or floods this often in a row would do so on every shape, and cost the limit each time.
_MOST_CUT_OFFS = 2
_EVIDENCE_CHARACTERS = 1500


class Plays:
    """The plays of one player: the replay, or the real client."""

    def __init__(self, player: Player) -> None:
        self._player = player
        self._played: dict[_Key, Play] = {}
        self._locks: defaultdict[_Key, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()
        self._cut_offs: Counter[tuple[Hook, ...]] = Counter()
        self._last_cut_off: dict[tuple[Hook, ...], str] = {}

    @property
    def seconds(self) -> float:
        """The sum of the plays' own times."""
        return sum(play.seconds for play in self._played.values())

    def play(self, hooks: tuple[Hook, ...], shape: Shape, dialect: Dialect) -> Play:
        """Play a shape, or return the play that has been made of it."""
        key = (hooks, shape.scene(), "" if shape.state.armed == "none" else dialect.name)
        with self._guard:
            lock = self._locks[key]
        with lock:
            if key not in self._played:
                self._played[key] = self._attempt(hooks, shape, dialect)
            return self._played[key]

    def forget(self, hook: Hook) -> None:
        """Drop a hook's plays, because the sandbox that they were made in has changed."""
        for key in tuple(self._played):
            if hook in key[0]:
                del self._played[key]

    def _attempt(self, hooks: tuple[Hook, ...], shape: Shape, dialect: Dialect) -> Play:
        if self._cut_offs[hooks] >= _MOST_CUT_OFFS:
            return Play(cut_off=self._last_cut_off[hooks])
        try:
            play = self._player(hooks, shape, dialect)
        except (OSError, ValueError) as error:
            return Play(cut_off=f"the probe could not prepare to run it: {explain(error).cause}")
        with self._guard:
            if play.cut_off:
                self._last_cut_off[hooks] = play.cut_off
            self._cut_offs[hooks] = self._cut_offs[hooks] + 1 if play.cut_off else 0
        return play

    def finding(self, hooks: tuple[Hook, ...], shape: Shape, dialect: Dialect) -> ShapeFinding:
        """Play and judge a shape, and its twin if it should finish."""
        try:
            play = self.play(hooks, shape, dialect)
        except NotPlayableError as reason:
            return ShapeFinding(Outcome.SKIP, str(reason))
        failure = judge_play(shape, dialect, play, min(hook.timeout for hook in hooks))
        if play.cut_off and shape.transcript == "huge":
            failure = Failure(Symptom.SLOW, play.cut_off)
        if shape.expect == "finish" and not failure and not play.cut_off:
            twin = self.play(hooks, shape.twin(), dialect)
            if twin.cut_off:
                return finding_from(twin, None, dialect)
            if not all(stop.continued for stop in twin.stops):
                lucky = Failure(Symptom.LUCKY, "the loop ended, but it also ends without the promise or the cap")
                return finding_from(twin, lucky, dialect)
        return finding_from(play, failure, dialect)


def finding_from(play: Play, failure: Failure | None, dialect: Dialect) -> ShapeFinding:
    """A judged play as a finding. A failure that our confinement caused is an error, and not the hook's."""
    finding = ShapeFinding(Outcome.PASS, dialect=dialect.name, seconds=play.seconds, was_retried=play.was_retried)
    if play.stops:
        last = play.stops[-1]
        finding = finding._replace(
            payload=last.payload[:_EVIDENCE_CHARACTERS],
            stdout=masked("".join(result.stdout for result in last.exits))[:_EVIDENCE_CHARACTERS],
            stderr=masked("".join(result.stderr for result in last.exits))[:_EVIDENCE_CHARACTERS],
        )
    if failure and play.lacks and dialect.guessed:
        return finding._replace(outcome=Outcome.ERROR, happened=play.lacks)
    if failure and not play.confinement_fault:
        remedy = "" if failure.symptom is Symptom.CRASHED or not play.lacks else f"Here {play.lacks}."
        return finding._replace(outcome=Outcome.FAIL, symptom=failure.symptom, happened=failure.happened, remedy=remedy)
    if failure or play.cut_off:
        return finding._replace(outcome=Outcome.ERROR, happened=play.cut_off or play.confinement_fault)
    return finding
