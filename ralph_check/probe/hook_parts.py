"""Finding out, by what it does, which part a hook plays at a Stop."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.compare import judge_play
from ralph_check.probe.learning.hook_source import HookSource
from ralph_check.probe.learning.learner import Learner, Learnt, Origin
from ralph_check.probe.learning.own_tools import FalseStart
from ralph_check.probe.learning.trace import Trace, traced
from ralph_check.probe.play.counters import loop_in
from ralph_check.probe.play.footprint import Footprint
from ralph_check.probe.play.machines import NotPlayableError
from ralph_check.probe.play.plays import Plays
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import Play
from ralph_check.probe.shapes import Shape
from ralph_check.state.dialect import MARKDOWN, Dialect
from ralph_check.system.errors import explain
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Outcome

# A hook that takes this long with nothing to do is a gate, and is played as seldom as can be.
_SLOW_SECONDS = 0.5
_UNKNOWN_STATE = (
    "no state file was found that it reads; "
    "if it is a loop hook, start a loop with its own command and probe again, or describe its dialect"
)


class HookPart(NamedTuple):
    """What a hook's first plays showed. One that has `dialects` runs a loop, be it well or badly."""

    dialects: tuple[Dialect, ...] = ()
    origin: Origin | None = None
    """What its dialect was learnt from, if it was learnt."""
    is_suspected: bool = False
    """Whether it is meant to run a loop, whatever it did."""
    is_slow: bool = False
    uses_git: bool = False
    obstacle: str = ""
    """What kept it from being played to the end."""
    doubt: str = ""
    """Why it cannot be called a bystander, though it ran no loop."""
    crash: Play | None = None
    """A play in which it did not start."""
    false_start: FalseStart | None = None
    possible_states: tuple[str, ...] | None = None
    """The files that may be its state, if it ran no loop though its source reads like a loop hook's; else None."""
    lost_in_a_subfolder: str = ""
    """How it would lose any loop once the agent has run cd, which shows even where its dialect is unknown."""


def _state_files(part: HookPart) -> set[str]:
    return {file for dialect in part.dialects for file in (dialect.file, *dialect.companions)}


def _with_false_start_settled(part: HookPart, parts: Mapping[Hook, HookPart]) -> HookPart:
    start = part.false_start
    if start is None:
        return part
    running = (dialect for other in parts.values() if not other.false_start for dialect in other.dialects)
    if any(dialect.file == start.dialect.file for dialect in running):
        # The command was another hook's, so it shows nothing about this one.
        return part._replace(false_start=None)
    return part if part.dialects else HookPart((start.dialect,), is_suspected=True, false_start=start)


def settled(parts: Mapping[Hook, HookPart]) -> dict[Hook, HookPart]:
    """The part of each hook, once those of the others are known."""
    return {hook: _with_false_start_settled(part, parts) for hook, part in parts.items()}


def only_assists_a_sibling(hook: Hook, parts: Mapping[Hook, HookPart]) -> bool:
    """Whether another hook of its plugin runs a loop, and this one shows no sign of a loop of its own.

    The other hooks of a loop's plugin often read its state, and share its scripts.
    """
    siblings = [part for other, part in parts.items() if hook.plugin_id and other.plugin_id == hook.plugin_id]
    theirs = {file for part in siblings for file in _state_files(part)}
    own = parts[hook].possible_states
    if own is None:
        return bool(theirs)
    return bool(own) and theirs.issuperset(own)


def _did_not_start(play: Play) -> bool:
    # A reply that the client cannot read loses nothing where the hook meant to let the turn end.
    return any(
        reply.failed and (each.exit_code or each.timed_out)
        for stop in play.stops
        for reply, each in zip(stop.replies, stop.exits, strict=True)
    )


class RoleFinder:
    """Tells the part of each hook. `loop_hooks` is the setting of that name."""

    def __init__(
        self, setup: ProbeSetup, plays: Plays, dialects: Sequence[Dialect], plain_turn: Shape, loop_hooks: Sequence[str]
    ) -> None:
        self._setup, self._plays, self._dialects = setup, plays, dialects
        self._plain, self._loop_hooks = plain_turn, loop_hooks

    def _is_declared(self, hook: Hook) -> bool:
        return (
            hook.named
            or hook.is_ours
            or any(part in hook.name or part in hook.command_line for part in self._loop_hooks)
        )

    def _has_words(self, hook: Hook, source: HookSource, words: Sequence[str]) -> bool:
        text = f"{hook.plugin_id}\n{source.with_comments}"
        # The name of the folder that the user works in says nothing about the hook.
        for place in self._setup.real:
            text = text.replace(f"{place}/", "/")
        return any(word.lower() in text.lower() for word in words)

    def may_run_a_loop(self, hook: Hook) -> bool:
        """Whether its text suggests a loop hook. With no sandbox, that is all that we dare go by."""
        source = HookSource(
            hook.command_line, Footprint.of(self._setup.host, hook, self._setup.real, self._setup.env).scripts
        )
        files = [PurePosixPath(dialect.file) for dialect in self._dialects]
        words = ["ralph", "stop-hook.sh", *(str(file) if file.name == "state.json" else file.name for file in files)]
        return self._is_declared(hook) or source.looks_like_a_loop or self._has_words(hook, source, words)

    def _known_dialects(self, hook: Hook, dialects: Sequence[Dialect], blocks_when_idle: bool) -> list[Dialect]:
        plays = []
        for dialect in dialects:
            try:
                play = self._plays.play((hook,), self._plain, dialect)
            except NotPlayableError:
                continue
            if play.stops and (dialect.counts or not blocks_when_idle):
                plays.append((dialect, play))
        # Wherever it plays a plain turn correctly, it runs a loop.
        if sound := [dialect for dialect, play in plays if not judge_play(self._plain, dialect, play, hook.timeout)]:
            return sound
        # A hook that moved a counter has read that file, though it then went wrong.
        for dialect, play in plays:
            if loop_in(play.stops[0].state, dialect).counter not in (None, self._plain.state.iteration):
                return [dialect]
        # A block shows the same, unless the hook blocks whatever file is there.
        for dialect, play in plays:
            if play.stops[0].continued and not blocks_when_idle:
                return [dialect]
        return []

    def _dialect_name(self, hook: Hook) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", re.sub(r"\.\w+$", "", hook.name.lower())).strip("-") or "hook"
        return f"{name}-learnt" if any(each.name == name for each in self._dialects) else name

    def _is_in_plain_sight(self, source: HookSource, idle: Trace) -> bool:
        """Whether its scripts are all of it: it ran to its end, and started no program but the system's own."""
        if not source.has_script or _did_not_start(idle.play) or idle.missing or idle.play.lacks:
            return False
        found = (shutil.which(name, path=self._setup.env["PATH"]) for name in idle.programs if name)
        return not any(path and not shutil.which(os.path.basename(path), path=os.defpath) for path in found)

    def _lesson(self, hook: Hook, source: HookSource, idle: Trace, known: Sequence[Dialect] = ()) -> Learnt:
        learner = Learner(self._setup, hook, source, idle, self._plain, self._dialect_name(hook))
        try:
            lesson = learner.beside(known) if known else learner.learn()
        except (OSError, ValueError, NotPlayableError) as error:
            return Learnt(doubt=f"its dialect could not be learnt: {one_line(str(error))}")
        if lesson.dialect:
            self._setup.state_files.add(lesson.dialect.file)
        return lesson

    def _learn(self, hook: Hook, source: HookSource, idle: Trace, is_slow: bool) -> Learnt:
        if not source.looks_like_a_loop and (is_slow or not source.can_block) and not hook.named:
            return Learnt()
        lesson = self._lesson(hook, source, idle)
        if not lesson.dialect:
            return lesson
        if lesson.origin is Origin.ARMED_FILE:
            # Until now the user's own loop was in view, and the hook answered to that.
            self._plays.forget(hook)
        plain = self._plays.finding((hook,), self._plain, lesson.dialect)
        if lesson.origin is Origin.SOURCE and plain.outcome is Outcome.FAIL and not lesson.needs_one_line:
            doubt = f"the probe guessed what {lesson.dialect.file} holds, and the hook did not always loop on that"
            return Learnt(doubt=doubt, is_suspected=True)
        return lesson

    def _idle_trace(self, hook: Hook) -> Trace:
        try:
            return traced(self._setup, hook, self._plain.without_a_loop(), MARKDOWN)
        except (OSError, ValueError) as error:
            return Trace(Play(cut_off=f"the probe could not prepare to run it: {explain(error).cause}"))

    def part_of(self, hook: Hook) -> HookPart:
        """Play a hook until its part is plain. The result holds only once it has been `settled`."""
        if hook.is_ours and (dialects := self._known_dialects(hook, self._dialects, blocks_when_idle=False)):
            return HookPart(tuple(dialects), is_suspected=True)
        idle = self._idle_trace(hook)
        source = HookSource(hook.command_line, (*self._setup.footprints[hook].scripts, *idle.sources))
        is_suspected = self._is_declared(hook) or source.looks_like_a_loop
        if idle.play.cut_off and not source.looks_like_a_loop:
            return HookPart(is_suspected=is_suspected, obstacle=idle.play.cut_off)
        is_slow = any(stop.hook_seconds > _SLOW_SECONDS for stop in idle.play.stops)
        likely = [
            each
            for each in self._dialects
            if not is_slow or is_suspected or each.name == MARKDOWN.name or each.file in idle.looked_for
        ]
        blocks_when_idle = any(stop.continued for stop in idle.play.stops)
        if blocks_when_idle:
            self._setup.gates.add(hook)
        if dialects := self._known_dialects(hook, likely, blocks_when_idle):
            lesson = self._lesson(hook, source, idle, dialects)
            own = (lesson.dialect,) if lesson.dialect else ()
            origin = lesson.origin if own else None
            return HookPart((*own, *dialects), origin, is_suspected=True, false_start=lesson.false_start)
        lesson = self._learn(hook, source, idle, is_slow)
        if lesson.dialect:
            return HookPart((lesson.dialect,), lesson.origin, is_suspected=True, false_start=lesson.false_start)
        if not source.can_block and not blocks_when_idle and self._is_in_plain_sight(source, idle):
            is_suspected = False
        part = HookPart(
            is_suspected=is_suspected or lesson.is_suspected,
            is_slow=is_slow,
            uses_git="git" in idle.programs,
            doubt=lesson.doubt,
            false_start=lesson.false_start,
            possible_states=lesson.candidates if source.looks_like_a_loop else None,
            lost_in_a_subfolder=lesson.lost_in_a_subfolder,
        )
        return self._without_a_loop(hook, source, idle, part)

    def _without_a_loop(self, hook: Hook, source: HookSource, idle: Trace, part: HookPart) -> HookPart:
        play = self._plays.play((hook,), self._plain, self._dialects[0])
        went_wrong = _did_not_start(play) or any(stop.continued for stop in play.stops)
        if obstacle := play.cut_off or (play.confinement_fault if went_wrong else ""):
            return part._replace(obstacle=obstacle)
        if _did_not_start(play):
            # A hook that does not start shows no behaviour, so here alone its words must tell.
            words = ["ralph", "loop"] if source.has_script else ["ralph", "loop", "stop-hook"]
            return part._replace(crash=play, is_suspected=part.is_suspected or self._has_words(hook, source, words))
        if source.can_block and self._setup.host.program in idle.programs:
            return part._replace(
                is_suspected=True, doubt="it asks a model whether to go on, and none answers in a replay"
            )
        if part.is_suspected:
            return part._replace(doubt=part.doubt or idle.play.lacks or _UNKNOWN_STATE)
        return part
