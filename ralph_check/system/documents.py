"""JSON and TOML documents, with errors that name the place, and typed access to their tables."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_text

MAX_NESTING = 100

JsonObject = dict[str, Any]
T = TypeVar("T")
_TYPE_NAMES: dict[type, str] = {
    str: "a string",
    int: "a whole number, 0 or more",
    float: "a number, 0 or more",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}


def parse_json(text: str, source: object) -> Any:
    """A JSON document. Raises RalphError, naming `source`, if it is invalid or nested too deep."""
    too_deep = RalphError(f"{source} is nested deeper than the limit of {MAX_NESTING} levels", "flatten it")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise RalphError(
            f"{source} is invalid JSON at line {error.lineno}, column {error.colno} ({error.msg})", "correct it there"
        ) from error
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise RalphError(f"{source} holds a number that is too long", "shorten it") from error
    level = [document]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
        if not level:
            return document
    raise too_deep


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file. Raises RalphError if it cannot be read or is invalid."""
    import tomllib  # Slow to import, and most projects have no settings.

    text = read_text(path)
    if "\\u0000" in text.replace("\\\\", ""):
        raise RalphError(f"{path} holds a NUL character, which no command or path can", "remove it")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise RalphError(f"{path} is invalid TOML ({error})", "correct it there") from error


def mapping(value: object) -> dict[str, Any]:
    """`value` if it is a JSON object, else an empty one: for data that other programs wrote."""
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    """`value` if it is a JSON array, else an empty one: for data that other programs wrote."""
    return value if isinstance(value, list) else []


def plain_name(key: str) -> str:
    """A key that a person wrote, as it is compared: in lower case, with `_` for `-`."""
    return key.lower().replace("-", "_")


class Table:
    """A table that a person wrote. Keys match in any letter case, with `-` or `_`; a stray key is an error."""

    def __init__(self, values: object, where: str, known: Iterable[str]) -> None:
        self.where = where
        if not isinstance(values, dict):
            raise RalphError(f"{where} must be a table", "write it as key = value lines")
        self._values = {plain_name(key): value for key, value in values.items()}
        allowed = sorted(known)
        for key in self._values:
            if key not in allowed:
                import difflib

                close = difflib.get_close_matches(key, allowed, 1)
                remedy = f"did you mean {close[0]}?" if close else f"use only: {', '.join(allowed)}"
                raise RalphError(f"{where} has the unknown key {key}", remedy)

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def optional(self, key: str, kind: type[T]) -> T | None:
        """A value of this type, or None if the key is absent. A number may not be negative."""
        if key not in self._values:
            return None
        value: Any = self._values[key]
        if kind is float and type(value) is int:
            value = float(min(value, 2**53))
        if type(value) is not kind or (isinstance(value, int | float) and not 0 <= value < math.inf):
            raise RalphError(f"{self.where}: {key} must be {_TYPE_NAMES[kind]}", "correct its value")
        found: T = value
        return found

    def get(self, key: str, default: T) -> T:
        """A value of the type of `default`, or that if the key is absent."""
        value = self.optional(key, type(default))
        return default if value is None else value

    def required(self, key: str, kind: type[T]) -> T:
        """A value of this type, which must be there."""
        value = self.optional(key, kind)
        if value is None:
            raise RalphError(f"{self.where} has no {key}", f"add it, as {_TYPE_NAMES[kind]}")
        return value

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        """One of `choices`; the first is the default."""
        value = self.get(key, choices[0])
        if value not in choices:
            raise RalphError(f"{self.where}: {key} is {value!r}", f"use one of: {', '.join(choices)}")
        return value

    def strings(self, key: str) -> tuple[str, ...]:
        """A list of strings; one string stands for a list of one."""
        value = self._values.get(key, [])
        values = [value] if isinstance(value, str) else value
        if not isinstance(values, list) or not all(isinstance(each, str) and each.strip() for each in values):
            raise RalphError(f"{self.where}: {key} must be a string or a list of strings", "correct its value")
        return tuple(values)

    def table(self, key: str, known: Iterable[str]) -> "Table":
        """An inner table with these `known` keys; an empty one if the key is absent."""
        return Table(self._values.get(key, {}), f"{self.where} [{key}]", known)
