"""Shapes: one situation at a Stop and its right outcome, described as data."""

from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ralph_check.hosts.host import Host
from ralph_check.hosts.turns import Block
from ralph_check.state.dialect import FEATURES
from ralph_check.system.documents import Table, read_toml
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project, data_files
from ralph_check.system.settings import HOST_KEYS, host_key

PLAIN_TURN = "text_turn"
IDLE_TURN = "no_state"
LONG_REASON = "codex_long_reason"
TRACED = "traced"
"""The machine of the plays in which we look for a hook's state. No shape's file can name it."""

EXPECTATIONS = {
    "continue": "the client goes on, the prompt comes back whole, the state survives and the counter rises by one",
    "hand_over": "as for continue, except that the hook may name its state file in place of the prompt",
    "finish": "the turn ends and the loop is disarmed, though the same turn without the promise or the cap goes on",
    "run_to_cap": "every turn goes on until the cap, and there the loop ends and is disarmed",
    "passive": "the hook lets the turn end and touches nothing",
    "tell": "the hook lets the turn end, touches nothing, and shows the person a message",
    "start": "the registered command starts and does not crash",
    "survive": "the client goes on, the prompt comes back whole and the state survives",
}
TRANSCRIPTS = ("whole", "lagging", "missing", "torn", "control_char", "spaced", "huge")
MACHINES = ("plain", "no_jq", "xpg_echo", "space_in_root", "no_exec_bit", "crlf_script", "no_script")
_BLOCK_KINDS = ("text", "thinking", "cut_text", "bash", "tool", "sidechain", "user", "compaction")
_MOST_TURNS = 100
_MOST_REPEATS = 100_000


class ShapeState(NamedTuple):
    """The state file that is in place when the turn ends."""

    armed: str = "own"
    iteration: int = 2
    max_iterations: int = 10
    phrase: str = "EXPORTER SHIPPED"
    prompt: str = "Build the CSV exporter.\nKeep the tests green."
    repeat_prompt: int = 1
    owner: str = "self"
    active: bool = True
    omit: tuple[str, ...] = ()
    written_as: dict[str, str] | None = None
    """For a role, the exact text that follows the colon in front matter."""
    crlf: bool = False


PLAIN_REPLY = (Block("text", "The header row is written. Quoting comes next."),)
# Some hooks end a loop whose turns are short or alike, so a run of plain turns reads like real work.
_PROGRESS = (
    "I added the writer for the header row, with a test that compares it against the schema. The order of the "
    "columns now follows the model, and optional fields come out as empty cells.",
    "Quoting is in place: commas, line breaks and double quotes inside a value survive a round trip through the "
    "standard reader. Dates still print in local time, which I will look at shortly.",
    "Timestamps are converted to UTC before formatting. That exposed a rounding slip in the money columns, so amounts "
    "use decimals throughout, and two older fixtures needed new expected figures.",
    "Large tables no longer sit in memory, because rows stream to disk in batches of one thousand. What remains is "
    "wiring up the command line flag and describing its behaviour for users.",
)


def _plain_turns(count: int) -> list[tuple[Block, ...]]:
    return [(Block("text", _PROGRESS[number % len(_PROGRESS)]),) for number in range(count)]


class Shape(NamedTuple):
    """One situation at a Stop. docs/writing-a-hook.md describes each field."""

    name: str
    kind: str
    required: bool
    sent: str
    rule: str
    source: str
    remedy: str
    expect: str
    needs: tuple[str, ...]
    state: ShapeState
    reply: tuple[Block, ...]
    earlier: tuple[Block, ...]
    instruction: str
    lead_in: int
    folder: str
    payload: dict[str, Any]
    transcript: str
    machine: str
    other_hooks: str
    """Whether the hook is played `alone`, or with all others `at_once` or `in_turn`. Its key in a file is `company`."""
    twin_iteration: int | None
    hosts: tuple[str, ...] = HOST_KEYS
    lead_in_reply: tuple[Block, ...] = ()
    least_timeout: float = 0
    wrong_phrase: bool = False
    repeats: int = 1
    """How often the reply is played, for as long as the hooks block."""

    def turns(self) -> list[tuple[Block, ...]]:
        """The turns to play, in order."""
        if self.expect != "run_to_cap":
            lead_in = [self.lead_in_reply] * self.lead_in if self.lead_in_reply else _plain_turns(self.lead_in)
            return [*lead_in, *[self.reply] * self.repeats]
        count = self.state.max_iterations - self.state.iteration + 1
        return _plain_turns(count) if self.reply == PLAIN_REPLY else [self.reply] * count

    def features_needed(self) -> set[str]:
        """What a dialect must have for it: what the shape `needs`, and what follows from its other fields."""
        runs_to_cap = self.expect == "run_to_cap"
        implied = {
            "cap": runs_to_cap or self.twin_iteration is not None,
            "counter": runs_to_cap or self.other_hooks == "in_turn" or "iteration" in (self.state.written_as or {}),
        }
        return {*self.needs, *(feature for feature, is_needed in implied.items() if is_needed)}

    def scene(self) -> str:
        """All that a hook can see of it. Shapes that differ only in how they are judged share one play."""
        state = self.state._replace(armed="own") if self.state.armed == "foreign" else self.state
        conditions = (self.folder, self.payload, self.transcript, self.machine, self.other_hooks, self.wrong_phrase)
        return repr((state, self.turns(), self.lead_in, self.earlier, self.instruction, conditions, self.should_end))

    def twin(self) -> "Shape":
        """The same turn without its reason to finish, so that a crash cannot pass for a finish."""
        twin = self._replace(name=f"{self.name} twin", expect="continue")
        if self.twin_iteration is None:
            return twin._replace(wrong_phrase=True)
        return twin._replace(state=self.state._replace(iteration=self.twin_iteration))

    def without_a_loop(self) -> "Shape":
        """The same turn with nothing armed, on the machine where a hook's state is looked for."""
        return self._replace(state=self.state._replace(armed="none"), machine=TRACED)

    @property
    def should_end(self) -> bool:
        """Whether its last turn should end the loop."""
        return self.expect in ("finish", "run_to_cap")

    @property
    def for_bystanders(self) -> bool:
        """Whether it applies to a hook that runs no loop."""
        return self.state.armed != "own" and self.machine == "plain"


SHAPE_KEYS = sorted({*Shape._fields, "company"} - {"name", "other_hooks", "wrong_phrase", "repeats"})


def _blocks(table: Table, key: str) -> tuple[Block, ...]:
    blocks = []
    for values in table.optional(key, list) or []:
        entry = Table(values, f"{table.where}: an entry of {key}", (*_BLOCK_KINDS, "input", "result"))
        kinds = [kind for kind in _BLOCK_KINDS if kind in entry]
        if len(kinds) != 1:
            raise RalphError(f"{entry.where} has {len(kinds)} kinds", f"give it one of: {', '.join(_BLOCK_KINDS)}")
        block = Block(kinds[0], entry.required(kinds[0], str), entry.optional("input", dict), entry.get("result", ""))
        blocks.append(Block("tool", "Bash", {"command": block.text}, block.result) if block.kind == "bash" else block)
    return tuple(blocks)


def _state(table: Table) -> ShapeState:
    default = ShapeState()
    return ShapeState(
        armed=table.choice("armed", ("own", "none", "foreign")),
        iteration=table.get("iteration", default.iteration),
        max_iterations=table.get("max_iterations", default.max_iterations),
        phrase=table.get("phrase", default.phrase),
        prompt=table.get("prompt", default.prompt),
        repeat_prompt=table.get("repeat_prompt", 1),
        owner=table.choice("owner", ("self", "other", "blank", "absent")),
        active=table.get("active", True),
        omit=table.strings("omit"),
        written_as=table.optional("written_as", dict),
        crlf=table.get("crlf", False),
    )


def read_shape(path: Path) -> Shape:
    """The shape in one file, which is named for it. Raises RalphError if the file is not a valid one."""
    table = Table(read_toml(path), str(path), SHAPE_KEYS)
    shape = Shape(
        name=path.stem,
        kind=table.get("kind", "custom"),
        required=table.get("required", False),
        sent=table.get("sent", f"the turn in {path.name}"),
        rule=table.required("rule", str),
        source=table.get("source", ""),
        remedy=table.required("remedy", str),
        expect=table.choice("expect", tuple(EXPECTATIONS)),
        needs=table.strings("needs"),
        state=_state(table.table("state", ShapeState._fields)),
        reply=_blocks(table, "reply") if "reply" in table else PLAIN_REPLY,
        earlier=_blocks(table, "earlier"),
        instruction=table.get("instruction", "{prompt}"),
        lead_in=table.get("lead_in", 0),
        folder=table.get("folder", ""),
        payload=table.optional("payload", dict) or {},
        transcript=table.choice("transcript", TRANSCRIPTS),
        machine=table.choice("machine", MACHINES),
        other_hooks=table.choice("company", ("alone", "at_once", "in_turn")),
        twin_iteration=table.optional("twin_iteration", int),
        hosts=tuple(host_key(name, f"{path}: hosts") for name in table.strings("hosts")) or HOST_KEYS,
        lead_in_reply=_blocks(table, "lead_in_reply"),
        least_timeout=table.get("least_timeout", 0.0),
    )
    _check(shape, path)
    return shape


def _check(shape: Shape, path: Path) -> None:
    state = shape.state
    if unknown := set(shape.needs) - set(FEATURES):
        raise RalphError(f"{path}: needs has the unknown value {min(unknown)}", f"use only: {', '.join(FEATURES)}")
    if shape.folder.startswith("/") or ".." in PurePosixPath(shape.folder).parts:
        raise RalphError(f"{path}: folder leaves the project", "name a folder inside it")
    turns = state.max_iterations - state.iteration if shape.expect == "run_to_cap" else shape.lead_in
    if not 0 <= turns < _MOST_TURNS or state.repeat_prompt > _MOST_REPEATS:
        raise RalphError(
            f"{path} has too many or too few turns, or repeats its prompt too often",
            f"play 1 to {_MOST_TURNS} turns, and repeat a prompt at most {_MOST_REPEATS} times",
        )
    has_reason = any("{signal}" in block.text or "{phrase}" in block.text for block in shape.reply)
    if shape.expect == "finish" and not has_reason and shape.twin_iteration is None:
        raise RalphError(
            f"{path} expects the loop to finish, but does not say what finishes it",
            "put {signal} in its reply, or set twin_iteration to a count at which the loop must go on",
        )


def load_shapes(project: Project, host: Host) -> list[Shape]:
    """Every shape of a host, the plain turn first and then those that are required under it."""
    shapes = [
        shape._replace(required=shape.required and shape.name not in host.rules.advisory_shapes)
        for shape in map(read_shape, data_files(project, "shapes", project.settings.shapes))
        if host.key in shape.hosts
    ]
    return sorted(shapes, key=lambda shape: (shape.name != PLAIN_TURN, not shape.required))
