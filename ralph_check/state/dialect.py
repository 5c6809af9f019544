"""A dialect: where one kind of loop hook keeps its state, and under which keys.

The Stop hook loads this on every stop of a loop, so it does without pathlib, typing and dataclasses.
"""

import json

from ralph_check.state.fields import Fields, Value, front_matter_line

FEATURES = ("prompt", "signal", "tag", "phrase", "session", "ownerless", "active", "front-matter", "counter", "cap")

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
    "transcript": "transcript_path",
    "pid": "pid",
}
USUAL_SIGNAL = "<promise>{phrase}</promise>"
PLACEHOLDERS = ("session", "transcript", "pid", "project", "short_session")
SHORT_SESSION = 8
_VALUES_IN_TEXT = ("iteration", "max_iterations", "promise", "started_at", "prompt")


def filled(text: str, values: dict[str, Value]) -> str:
    """Text from a dialect, with each placeholder such as `{session}` replaced by the value of that role."""
    if "{" not in text:
        return text
    prompt = str(values.get("prompt") or "")
    texts = {role: str(values.get(role) or "") for role in PLACEHOLDERS}
    texts["short_session"] = texts["session"][:SHORT_SESSION]
    texts |= {role: str(values[role]) for role in _VALUES_IN_TEXT if role in values}
    if "prompt" in values:
        texts["prompt_line"] = prompt.partition("\n")[0].replace('"', "'")
        texts["prompt_json"] = json.dumps(prompt, ensure_ascii=False)[1:-1]
    # One pass, so that a placeholder in the user's own prompt stays text.
    first, *rest = text.split("{")
    for piece in rest:
        name, closing, after = piece.partition("}")
        first += texts[name] + after if closing and name in texts else "{" + piece
    return first


class Dialect:
    """Reads and writes one kind of state file.

    `keys` maps each role that the dialect's hooks know to its key, and `extra` holds fields that never change.
    `signal` is what the agent writes to finish, with `{phrase}` for the phrase; it is empty if no text ends the loop.
    docs/writing-a-hook.md describes the rest, which bear the names that they have in a dialect's file.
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
        counts: bool = True,
        unquoted: tuple[str, ...] = (),
        companions: dict[str, str] | None = None,
        announcement: str = "",
        guessed: bool = False,
        null: tuple[str, ...] = (),
        template: str = "",
        counts_from: int = 1,
        rounds: int = 0,
        ends_by_state: bool = False,
    ) -> None:
        self.name = name
        self.file = file
        self.is_json = is_json
        self.keys = keys
        self.signal = signal
        self.extra = extra or {}
        self.fixed_phrase = fixed_phrase
        self.feeds_prompt = feeds_prompt
        self.counts = counts and "iteration" in keys
        self.unquoted = unquoted
        self.companions = companions or {}
        self.announcement = announcement
        self.guessed = guessed
        self.null = null
        self.template = template
        self.counts_from = counts_from
        self.rounds = rounds
        self.ends_by_state = ends_by_state

    @property
    def signal_is_bare(self) -> bool:
        """Whether the phrase finishes the loop with no tag around it."""
        return self.signal == "{phrase}"

    @property
    def holds_prompt(self) -> bool:
        """Whether its one file has a field or a body for the prompt, and its hook feeds that back."""
        if self.template or any(file.endswith("@") for file in self.companions):
            return False
        if any(self._is_beside(role) for role in ("prompt", "prompt_json", "prompt_line", "max_iterations", "promise")):
            return False
        return self.feeds_prompt and (not self.is_json or "prompt" in self.keys)

    def _is_beside(self, role: str) -> bool:
        return any(f"{{{role}}}" in text for text in self.companions.values())

    def has(self, role: str) -> bool:
        """Whether its files have a place for this role's value."""
        return role in self.keys or f"{{{role}}}" in self.template or self._is_beside(role)

    def changed(self, **changes: object) -> "Dialect":
        """A copy that differs in these attributes."""
        return Dialect(**{**vars(self), **changes})

    def needs(self, placeholder: str) -> bool:
        """Whether its state cannot be written without the `session`, the `transcript` or the `pid`."""
        texts = [
            self.file,
            self.announcement,
            self.template,
            *map(str, self.extra.values()),
            *self.companions,
            *self.companions.values(),
        ]
        if placeholder != "session" and placeholder in self.keys:
            return True
        return any(f"{{{placeholder}}}" in text.replace("{short_", "{") for text in texts)

    def key(self, role: str) -> str:
        """The key for a role. Our hook needs an owner and a pause even in a dialect that has neither."""
        return self.keys.get(role) or USUAL_KEYS[role]

    def features(self) -> set[str]:
        """Those of `FEATURES` that this dialect has. A shape that needs another is skipped."""
        present = {
            "prompt": self.feeds_prompt,
            "signal": bool(self.signal),
            "tag": "<promise>" in self.signal,
            "phrase": self.has("promise"),
            "session": "session" in self.keys or self.needs("session") or self.needs("transcript"),
            "ownerless": "session" in self.keys and "session}" not in self.file,
            "active": "active" in self.keys,
            "front-matter": not self.is_json and not self.template,
            "counter": self.counts,
            "cap": self.has("max_iterations") and "iteration" in self.keys,
        }
        return {feature for feature in FEATURES if present[feature]}

    def read(self, text: str, path: str) -> Fields:
        """The fields of a state file's text. Raises RalphError, naming `path`, if it is not in this format."""
        return Fields(text, path, self.is_json)

    def line(self, key: str, value: Value) -> str:
        """One line of its front matter."""
        return f"{key}: {value}" if key in self.unquoted and isinstance(value, str) else front_matter_line(key, value)

    def write(self, values: dict[str, Value], body: str, own: dict[str, Value] | None = None) -> str:
        """The text of a new state file, from a value for each role and our `own` fields by key. JSON has no body."""
        if self.template:
            return filled(self.template, values)
        extra = {key: filled(value, values) if isinstance(value, str) else value for key, value in self.extra.items()}
        fields = {self.key(role): value for role, value in values.items() if role in self.keys} | extra | (own or {})
        if self.is_json:
            fields |= {key: None for key in self.null if key not in fields}
            return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
        header = "\n".join(self.line(key, value) for key, value in fields.items())
        return f"---\n{header}\n---\n\n{body}\n"


def _usual(*roles: str) -> dict[str, str]:
    return {role: USUAL_KEYS[role] for role in roles}


# These repeat three files of fixtures/dialects, which the hook has no time to parse. A test holds them equal.
MARKDOWN = Dialect(
    "markdown",
    file=".claude/ralph-loop.local.md",
    is_json=False,
    keys=_usual("active", "iteration", "session", "max_iterations", "promise", "started_at"),
    signal=USUAL_SIGNAL,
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
    signal=USUAL_SIGNAL,
)
STANDARD_DIALECTS = {dialect.name: dialect for dialect in (MARKDOWN, JSON_CURRENT, JSON_ACTIVE)}
