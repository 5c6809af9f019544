"""A dialect: where one kind of loop hook keeps its state, and under which keys.

The Stop hook loads this on every stop of a loop, so it does without pathlib, typing and dataclasses.
"""

import json

from ralph_check.state.fields import Fields, Value, front_matter_line

FEATURES = ("prompt", "signal", "tag", "phrase", "session", "ownerless", "active", "front-matter")

# What each field of a state file is for, and its key in a dialect that names no other.
USUAL_KEYS = {
    "active": "active",
    "iteration": "iteration",
    "session": "session_id",
    "max_iterations": "max_iterations",
    "promise": "completion_promise",
    "started_at": "started_at",
    "project": "project_path",
    "prompt": "prompt",
}


class Dialect:
    """Reads and writes one kind of state file.

    `keys` maps each role that the dialect's hooks know to its key, and `extra` holds fields that never change.
    `signal` is what the agent writes to finish, with `{phrase}` for the phrase; it is empty if no text ends the loop.
    """

    def __init__(
        self,
        name: str,
        *,
        file: str,
        is_json: bool,
        keys: dict[str, str],
        signal: str,
        extra: dict[str, Value] | None = None,
        fixed_phrase: str = "",
        feeds_prompt: bool = True,
    ) -> None:
        self.name = name
        self.file = file
        self.is_json = is_json
        self.keys = keys
        self.signal = signal
        self.extra = extra or {}
        self.fixed_phrase = fixed_phrase
        self.feeds_prompt = feeds_prompt

    @property
    def signal_is_bare(self) -> bool:
        """Whether the phrase finishes the loop with no tag around it."""
        return self.signal == "{phrase}"

    def key(self, role: str) -> str:
        """The key for a role. Our hook needs an owner and a pause even in a dialect that has neither."""
        return self.keys.get(role) or USUAL_KEYS[role]

    def features(self) -> set[str]:
        """Those of `FEATURES` that this dialect has. A shape that needs another is skipped."""
        present = {
            "prompt": self.feeds_prompt,
            "signal": bool(self.signal),
            "tag": "<promise>" in self.signal,
            "phrase": "promise" in self.keys,
            "session": "session" in self.keys,
            "ownerless": "session" in self.keys and "{session}" not in self.file,
            "active": "active" in self.keys,
            "front-matter": not self.is_json,
        }
        return {feature for feature in FEATURES if present[feature]}

    def read(self, text: str, path: str) -> Fields:
        """The fields of a state file's text. Raises RalphError, naming `path`, if it is not in this format."""
        return Fields(text, path, self.is_json)

    def write(self, values: dict[str, Value], body: str, own: dict[str, Value] | None = None) -> str:
        """The text of a new state file, from a value for each role and our `own` fields by key. JSON has no body."""
        fields = {self.key(role): value for role, value in values.items()} | self.extra | (own or {})
        if self.is_json:
            return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
        header = "\n".join(front_matter_line(key, value) for key, value in fields.items())
        return f"---\n{header}\n---\n\n{body}\n"


def _usual(*roles: str) -> dict[str, str]:
    return {role: USUAL_KEYS[role] for role in roles}


# These repeat three files of fixtures/dialects, which the hook has no time to parse. A test holds them equal.
MARKDOWN = Dialect(
    "markdown",
    file=".claude/ralph-loop.local.md",
    is_json=False,
    keys=_usual("active", "iteration", "session", "max_iterations", "promise", "started_at"),
    signal="<promise>{phrase}</promise>",
)
JSON_CURRENT = Dialect(
    "json-current",
    file=".ralph-loop/state.json",
    is_json=True,
    keys={"iteration": "current_iteration", **_usual("max_iterations", "promise", "started_at", "prompt")},
    signal="{phrase}",
)
JSON_ACTIVE = Dialect(
    "json-active",
    file=".ralph-loop/state.json",
    is_json=True,
    keys=_usual("active", "iteration", "max_iterations", "promise", "prompt"),
    signal="<promise>{phrase}</promise>",
)
ARMABLE = {dialect.name: dialect for dialect in (MARKDOWN, JSON_CURRENT, JSON_ACTIVE)}
