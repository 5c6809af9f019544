"""Dialects that might be a hook's own: from its source, or from a state file that it has written."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from ralph_check.probe.learning.hook_source import HookSource
from ralph_check.probe.learning.roles import roles_among, snake_case
from ralph_check.state.dialect import USUAL_KEYS, Dialect
from ralph_check.state.fields import Fields, Value
from ralph_check.system.errors import RalphError

_SIGNS_OF_STATE = {"loop": 2, "state": 2, ".local.": 1, "session}": 1, "active": 1}
_TASK = "Build the CSV exporter"
_OPEN_TASK = {"id": "1", "title": _TASK, "status": "pending", "passes": False, "priority": 1, "dependencies": []}
_TASK_LIST = "tasks.md"
_OF_A_TRANSCRIPT = ("content", "messages")
_MOST_KEYS = 60


def state_likeness(file: str) -> int:
    """How much a file's name suggests a loop's state. 0 is not at all."""
    name = PurePosixPath(file).name.lower()
    if likeness := sum(weight for sign, weight in _SIGNS_OF_STATE.items() if sign in name):
        return likeness
    return 1 if "ralph" in file.lower() else 0


def task_list(file: str, lists: Iterable[str], headings: Iterable[str] = ()) -> str:
    """Content that says that there is work to do, in the format that a file's name suggests, and under these names."""
    suffix = PurePosixPath(file).suffix
    if suffix == ".json":
        return json.dumps({key: [_OPEN_TASK] for key in lists}) + "\n"
    if not suffix:
        return "" if file.endswith("/") else "exporter\n"
    return "\n".join(f"## {heading}\n\n- [ ] {_TASK}\n" for heading in headings) or f"- [ ] {_TASK}\n"


def _guess(name: str, file: str, keys: dict[str, str], extra: dict[str, Value], unquoted: tuple[str, ...]) -> Dialect:
    is_json = file.endswith(".json")
    return Dialect(
        name,
        file=file,
        is_json=is_json,
        keys=keys,
        signal="",
        extra=extra,
        unquoted=() if is_json else unquoted,
        guessed=True,
    )


def _wanted_values(source: HookSource, keys: dict[str, list[str]], equal: bool) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for key, names in keys.items():
        words = [word for word in source.compared_with(names, equal) if not equal or word not in ("true", "false")]
        if words:
            values[key] = {"true": True, "false": False}.get(words[0], words[0])
        elif re.search(r"_(file|path)$", snake_case(key)) and not equal:
            values[key] = _TASK_LIST
        elif snake_case(key).startswith("total") and not equal:
            values[key] = 10
    return values


def _with_nested_roles(guess: Dialect, source: HookSource) -> Dialect:
    """A guess as a template, if the hook reads its counter or its cap from an object inside the state."""
    nested = {key: parent for parent, key in source.nested_keys()} if guess.is_json else {}
    inner = {role: key for role, key in roles_among(nested, is_json=True).items() if role not in guess.keys}
    if not inner.keys() & {"iteration", "max_iterations"}:
        return guess
    values: dict[str, Value] = {role: f"{{{role}}}" for role in USUAL_KEYS}
    values.update(active=True, prompt="{prompt_json}")
    fields = json.loads(guess.changed(extra={}).write(values, "")) | guess.extra
    for role, key in inner.items():
        parent = fields.get(nested[key])
        fields[nested[key]] = {**(parent if isinstance(parent, dict) else {}), key: values[role]}
    template = re.sub(r'"(\{(?:iteration|max_iterations|pid)\})"', r"\1", json.dumps(fields, indent=2))
    counter = (guess.keys | inner).get("iteration")
    return guess.changed(template=template, keys={"iteration": counter} if counter else {}, extra={}, counts=True)


def from_source(name: str, file: str, source: HookSource) -> Iterator[Dialect]:
    """Guesses with ever more filled in: blank fields, then what the hook insists on, then what it branches on."""
    is_json = file.endswith(".json")
    roles = source.roles(is_json)
    others = dict(
        [(key, names) for key, names in source.keys(is_json).items() if key not in roles.values()][:_MOST_KEYS]
    )
    # A script under `set -e` dies where grep finds no key, and jq gives a default only where there is none.
    blank: dict[str, Value] = {} if is_json else dict.fromkeys(others, "")
    insisted, branched = _wanted_values(source, others, equal=False), _wanted_values(source, others, equal=True)
    needed: dict[str, Value] = {key: _TASK for key, names in others.items() if source.is_tested_for_emptiness(names)}
    lists: dict[str, Any] = {
        key: [_OPEN_TASK] for key in source.lists_read() if is_json and key not in _OF_A_TRANSCRIPT
    }
    extras = [
        blank,
        blank | insisted,
        blank | insisted | lists,
        blank | branched,
        blank | branched | insisted,
        blank | needed | branched | insisted | lists,
        dict.fromkeys(others, "") | branched | insisted,
    ]
    for index, extra in enumerate(extras):
        if extra not in extras[:index]:
            # Not every hook strips quotes, and nearly all take a value without them.
            texts = [key for role, key in roles.items() if role not in ("active", "iteration", "max_iterations")]
            yield _with_nested_roles(_guess(name, file, roles, extra, (*texts, *extra)), source)


def _without_nulls(value: object) -> object:
    """TOML has no null. Most hooks read a missing key as one, and a dialect's `null` restores those at the top."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value


def _roles_by_value(values: Mapping[str, object], is_json: bool, marked: Mapping[str, str]) -> dict[str, str]:
    """The role of each key, in a file that was written with a known value for each of the `marked` roles."""
    roles = roles_among(values, is_json)
    for role in ("session", "transcript", "project"):
        # A loop's own id is often called a session, and must stay as it was written.
        roles.pop(role, None)
    if not re.fullmatch(r"[\d-]+T[\d:.]+Z", str(values.get(roles.get("started_at", "")))):
        roles.pop("started_at", None)
    for role, marker in marked.items():
        keys = [key for key, value in values.items() if str(value) == marker]
        if keys and roles.get(role) not in keys and (is_json or role != "prompt"):
            roles = {each: key for each, key in roles.items() if key != keys[0]} | {role: keys[0]}
    return roles


def from_state(
    name: str, file: str, content: bytes, counter: str = "", marked: Mapping[str, str] | None = None
) -> Dialect | None:
    """The dialect of a real state file, spelt as that is. None if the file holds no loop's counter.

    Where we had it written, we may know the key of the `counter`, and the values that are `marked` for other roles.
    """
    text, is_json = content.decode("utf-8-sig", errors="replace"), file.endswith(".json")
    if "\0" in text or "\\u0000" in text:
        return None
    try:
        values = Fields(text, file, is_json).values
    except RalphError:
        return None
    written = {} if is_json else dict(re.findall(r"^([\w-]+):[ \t]*(.*?)\r?$", text, re.MULTILINE)[::-1])
    if not is_json:
        values = {key: values[key.lower()] or "" for key in reversed(written) if key.lower() in values}
    roles = _roles_by_value(values, is_json, marked) if marked else roles_among(values, is_json)
    if counter and counter in values:
        roles = {role: key for role, key in roles.items() if key != counter} | {"iteration": counter}
    elif counter:
        return None
    if "iteration" not in roles:
        return None
    extra = _without_nulls({key: value for key, value in values.items() if key not in roles.values()})
    assert isinstance(extra, dict)
    unquoted = tuple(key for key in values if not written.get(key, "").startswith(('"', "'")))
    null = tuple(key for key, value in values.items() if value is None and key.strip() and key not in roles.values())
    return _guess(name, file, roles, extra, unquoted).changed(null=null)


def from_example(name: str, file: str, example: str) -> Dialect | None:
    """The dialect of a state that a command shows for the model to write. None if the example is no such state."""
    if file.endswith(".json"):
        # A blank that stands for a number or a name is no JSON yet.
        example = re.sub(r"""(?<=": )(?!true|false|null|\d+\s*[,}\n])[^\s"\[{][^,\n}]*""", "0", example)
    return from_state(name, file, example.encode())
