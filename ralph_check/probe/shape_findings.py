"""What one shape shows about one hook, given the part that each hook plays."""

import re
from collections.abc import Mapping

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.compare import Failure, Symptom, crash_in
from ralph_check.probe.hook_parts import HookPart
from ralph_check.probe.play.counters import loop_in, numbers_in
from ralph_check.probe.play.machines import NotPlayableError
from ralph_check.probe.play.plays import Plays, finding_from
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import Play
from ralph_check.probe.probe_report import ShapeFinding, pinned, worst
from ralph_check.probe.shapes import PLAIN_TURN, Shape
from ralph_check.state.dialect import MARKDOWN, Dialect
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Outcome

NOT_A_LOOP_HOOK = ShapeFinding(Outcome.SKIP, "it is not a loop hook")

# The client honours eight blocks in a row by default. A slow gate gets half as many stops to let go in.
_STOPS_OF_A_TRAP = 8
_LARGEST_CAP = 10_000
_PAST_THE_CAP = "End the loop once the counter reaches the cap, and read both under the keys that the state file has."


def _possible_cap(dialect: Dialect) -> str:
    """The name of a number that is beside a counter with no cap, and that may be a cap by a name we do not know."""
    if not dialect.counts or dialect.has("max_iterations"):
        return ""
    fields = "".join(f"{key}: {value}\n" for key, value in dialect.extra.items())
    for file, text in {dialect.file: fields + dialect.template, **dialect.companions}.items():
        for slot, found in numbers_in(text).items():
            if 1 < int(found[2]) < _LARGEST_CAP and not re.search(r"(?i)version|schema|pid", slot.key or file):
                return slot.key or file
    return ""


def _untried(shape: Shape, dialect: Dialect) -> str:
    """What a guess lacks that may be the hook's fault, so that skipping the shape would be a false pass."""
    if not dialect.guessed or not shape.required:
        return ""
    if shape.expect == "finish" and "signal" in shape.needs and not (dialect.signal or dialect.ends_by_state):
        return (
            "finishing was not tried, since the probe found no text that ends its loop; "
            "pass --save-dialects, and add that text to the saved file as its signal"
        )
    if "cap" in shape.features_needed() and dialect.has("max_iterations") and not dialect.counts:
        return "the cap was not tried, since the counter did not rise; pass --save-dialects, and correct the saved keys"
    if "cap" in shape.features_needed() and (key := _possible_cap(dialect)):
        return (
            f"no cap on iterations was found, but {key} in its state may be one; "
            "pass --save-dialects, and name the cap in the saved file"
        )
    return ""


class Findings:
    """Judges by one player: the replay, or the real client. Who is to blame is always settled by `replays`."""

    def __init__(
        self,
        setup: ProbeSetup,
        plays: Plays,
        replays: Plays,
        parts: Mapping[Hook, HookPart],
        plain_turn: Shape,
        strict: bool,
    ) -> None:
        self._setup, self._plays, self._replays, self._parts, self._plain = setup, plays, replays, parts, plain_turn
        self._strict = strict

    def of(self, hook: Hook, shape: Shape) -> ShapeFinding:
        """Play what it takes, and judge."""
        dialects = self._parts[hook].dialects
        if shape.other_hooks != "alone":
            return self._with_other_hooks(hook, shape)
        if hook.timeout < shape.least_timeout and (dialects or self._parts[hook].is_suspected):
            return ShapeFinding(Outcome.FAIL, f"its timeout is {hook.timeout:g} s", Symptom.SLOW)
        if not dialects:
            return self._without_a_loop(hook, shape)
        if false_start := self._false_start(hook, shape):
            return false_start
        if shape.state.armed == "foreign":
            if any(dialect.file == MARKDOWN.file for dialect in dialects):
                return ShapeFinding(
                    Outcome.SKIP,
                    "it uses the standard state file itself, so that is no other hook's loop",
                )
            return self._plays.finding((hook,), shape, MARKDOWN)
        if not self._strict and not shape.required:
            # An advisory shape only warns, so one dialect that it applies to is enough.
            for dialect in dialects:
                if shape.features_needed() <= dialect.features():
                    return self._in_dialect((hook,), shape, dialect)
        return worst([self._in_dialect((hook,), shape, dialect) for dialect in dialects])

    def _false_start(self, hook: Hook, shape: Shape) -> ShapeFinding | None:
        """The finding for a hook whose own command arms a loop that never starts, where that is the shape's finding."""
        part = self._parts[hook]
        start = part.false_start
        if start is None or not (shape.name == PLAIN_TURN or start.dialect in part.dialects):
            return None
        if shape.name != PLAIN_TURN:
            return ShapeFinding(Outcome.SKIP, "its loop does not start")
        failure = Failure(Symptom.ORPHANED, start.happened)
        return finding_from(start.play, failure, start.dialect)._replace(remedy=start.remedy)

    def _in_dialect(self, hooks: tuple[Hook, ...], shape: Shape, dialect: Dialect) -> ShapeFinding:
        if untried := _untried(shape, dialect):
            lacks = self._replays.play(hooks, self._plain, dialect).lacks
            return ShapeFinding(Outcome.ERROR, lacks or untried, dialect=dialect.name)
        if missing := shape.features_needed() - dialect.features():
            return ShapeFinding(Outcome.SKIP, f"the {dialect.name} dialect has no {min(missing)}")
        if dialect.rounds and len(shape.turns()) > dialect.rounds and shape.state.armed == "own":
            if shape.expect != "run_to_cap":
                return ShapeFinding(
                    Outcome.SKIP, f"the hook ends a {dialect.name} loop in fewer turns than this shape needs"
                )
            shape = shape._replace(
                state=shape.state._replace(max_iterations=shape.state.iteration + dialect.rounds - 1)
            )
        if shape.folder and self._setup.host.rules.is_pinned(self._setup.env):
            return pinned(self._setup.host)
        finding = self._plays.finding(hooks, shape, dialect)
        if shape.expect == "run_to_cap" and finding.symptom is Symptom.TRAPPED:
            # These shapes' own remedies are for a loop that ends too soon.
            return finding._replace(remedy=finding.remedy or _PAST_THE_CAP)
        return finding

    def _until_it_lets_go(self, hook: Hook, shape: Shape) -> Shape:
        return shape._replace(repeats=_STOPS_OF_A_TRAP // 2 if self._parts[hook].is_slow else _STOPS_OF_A_TRAP)

    def keeps_going_when_idle(self, hook: Hook, idle: Shape) -> bool:
        """Whether a hook with no state file blocks even a stop that follows a block, as a mere gate would not."""
        stops = self._replays.play((hook,), self._until_it_lets_go(hook, idle), MARKDOWN).stops
        if len(stops) == 2 and not stops[1].continued:
            # It may have let go only because of its own feedback in the transcript.
            after_a_block = idle._replace(payload={"stop_hook_active": True})
            stops = (stops[0], *self._replays.play((hook,), after_a_block, MARKDOWN).stops)
        return any(reply.blocks for stop in stops[1:] for reply in stop.replies)

    def _when_idle(self, hook: Hook, shape: Shape) -> ShapeFinding:
        """A gate such as a linter may block for a while. Only one that never lets go is a trap."""
        try:
            play = self._plays.play((hook,), self._until_it_lets_go(hook, shape), MARKDOWN)
        except NotPlayableError as reason:
            return ShapeFinding(Outcome.SKIP, str(reason))
        if not play.stops or not any(reply.blocks for reply in play.stops[-1].replies):
            return finding_from(play, None, MARKDOWN)
        if not self._setup.sees_whole_project(self._parts[hook].uses_git) and not hook.named:
            play = play._replace(
                confinement_fault="it blocks, perhaps because the probe could show it only part of the project"
            )
        said = one_line(masked(play.stops[-1].fed_back.strip()))
        trapped = Failure(Symptom.TRAPPED, f"it blocked {len(play.stops)} stops in a row with no loop armed: {said}")
        return finding_from(play, trapped, MARKDOWN)

    def _beside_a_loop(self, hook: Hook, shape: Shape) -> ShapeFinding:
        finding = self._plays.finding((hook,), shape, MARKDOWN)
        if finding.symptom is not Symptom.TRAPPED:
            return finding
        # Whether it ever lets go is the idle turn's to say.
        play = self._plays.play((hook,), shape, MARKDOWN)
        changed = Failure(Symptom.CLOBBERED, "it changed the state of another hook's loop")
        return finding_from(play, changed if play.stops[-1].state != play.armed else None, MARKDOWN)

    def _lost_in_a_subfolder(self, happened: str) -> ShapeFinding:
        if self._setup.host.rules.is_pinned(self._setup.env):
            return pinned(self._setup.host)
        return ShapeFinding(Outcome.FAIL, happened, Symptom.ORPHANED)

    def _without_a_loop(self, hook: Hook, shape: Shape) -> ShapeFinding:
        part = self._parts[hook]
        if part.obstacle:
            is_decisive = part.is_suspected and (shape.name == PLAIN_TURN or shape.expect == "start")
            return ShapeFinding(Outcome.ERROR, part.obstacle) if is_decisive else NOT_A_LOOP_HOOK
        if shape.for_bystanders:
            return self._when_idle(hook, shape) if shape.state.armed == "none" else self._beside_a_loop(hook, shape)
        if not part.is_suspected or self._plays is not self._replays:
            return NOT_A_LOOP_HOOK
        if shape.folder and part.lost_in_a_subfolder:
            return self._lost_in_a_subfolder(part.lost_in_a_subfolder)
        if shape.expect == "start":
            play = part.crash or Play()
            return finding_from(play, crash_in(play), MARKDOWN)
        peers = [
            each
            for each in self._parts
            if not hook.named or (each.source, each.plugin_id) == (hook.source, hook.plugin_id)
        ]
        if shape.name != PLAIN_TURN or any(self._parts[each].dialects for each in peers):
            return NOT_A_LOOP_HOOK
        return (
            ShapeFinding(Outcome.SKIP, "it does not start") if part.crash else ShapeFinding(Outcome.ERROR, part.doubt)
        )

    def _firing_with(self, hook: Hook) -> tuple[Hook, ...]:
        """The hooks that fire with one. A slow gate is left out: `foreign_state` shows what it does to a loop."""
        return tuple(
            each
            for each, part in self._parts.items()
            if not part.is_slow
            and not part.obstacle
            and (not each.is_in_front_matter or each.declared_in == hook.declared_in)
        )

    def _interferes(self, other: Hook, victim: Hook, dialect: Dialect) -> bool:
        """Whether a hook, on its own, does something to this loop that the loop's hook cannot make up for."""
        play = self._replays.play((other,), self._plain, dialect)
        if not play.stops or (other.is_ours and not victim.is_ours):
            return False
        stop = play.stops[0]
        return loop_in(stop.state, dialect) != loop_in(play.armed, dialect) or any(
            reply.prevents for reply in stop.replies
        )

    def _blamed(
        self, victim: Hook, together: tuple[Hook, ...], shape: Shape, dialect: Dialect
    ) -> tuple[ShapeFinding, list[Hook]]:
        """How a loop fares when all these hooks fire, and who is to blame if it fails."""
        finding = self._in_dialect(together, shape, dialect)
        if finding.outcome is not Outcome.FAIL:
            return finding, []
        fails_alone = (
            self._replays.finding((victim,), shape._replace(other_hooks="alone"), dialect).outcome is Outcome.FAIL
        )
        others = [each for each in together if each != victim and self._interferes(each, victim, dialect)]
        if not others and not fails_alone and victim.is_ours:
            others = [each for each in together if each != victim]
        return finding, [victim] if fails_alone or not others else others

    def _with_other_hooks(self, hook: Hook, shape: Shape) -> ShapeFinding:
        together = self._firing_with(hook)
        if hook not in together or len(together) == 1:
            return (
                ShapeFinding(Outcome.SKIP, "no other hook fires with it")
                if self._parts[hook].dialects
                else NOT_A_LOOP_HOOK
            )
        findings = []
        for victim, dialect in ((each, dialect) for each in together for dialect in self._parts[each].dialects):
            finding, blamed = self._blamed(victim, together, shape, dialect)
            if hook in blamed and hook != victim:
                findings.append(finding._replace(happened=f"when it fired with {victim.name}, {finding.happened}"))
            elif hook == victim:
                is_cleared = blamed and hook not in blamed
                findings.append(ShapeFinding(Outcome.SKIP, f"{blamed[0].name} is to blame") if is_cleared else finding)
        return worst(findings) if findings else NOT_A_LOOP_HOOK
