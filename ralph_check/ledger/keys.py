"""Storing a record by a table of keys. The tables are in the codecs."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

Stored = dict[str, Any]
R = TypeVar("R")


def _same(value: Any) -> Any:
    return value


class Key(NamedTuple):
    """Where one field is stored, and how its value is converted. None is stored as null, and never converted."""

    name: str
    decode: Callable[[Any], Any] = _same
    encode: Callable[[Any], Any] = _same


Keys = Mapping[str, Key]


def known_fields(keys: Keys, stored: Stored) -> Stored:
    """The decoded value of each field whose key is stored."""
    return {field: key.decode(stored[key.name]) for field, key in keys.items() if stored.get(key.name) is not None}


def unknown_keys(stored: Stored, *tables: Keys) -> Stored:
    """What is stored under keys that none of these tables names."""
    names = {key.name for keys in tables for key in keys.values()}
    return {name: value for name, value in stored.items() if name not in names}


def decode_record(make: Callable[..., R], keys: Keys, stored: Stored) -> R:
    """A record, with what this release does not know in its field `unknown`."""
    return make(**known_fields(keys, stored), unknown=unknown_keys(stored, keys))


def encode_record(keys: Keys, record: object) -> Stored:
    """What is stored for a record, unknown keys included."""
    stored = dict(getattr(record, "unknown", {}))
    for field, key in keys.items():
        value = getattr(record, field)
        stored[key.name] = None if value is None else key.encode(value)
    return stored


def nested(name: str, make: Callable[..., object], keys: Keys) -> Key:
    """The key of a field that holds another record."""
    return Key(name, functools.partial(decode_record, make, keys), functools.partial(encode_record, keys))


def listed(item: Key) -> Key:
    """The key of a field that holds a list of what `item` holds one of."""
    return Key(item.name, lambda stored: tuple(map(item.decode, stored)), lambda values: list(map(item.encode, values)))


def mapped(item: Key) -> Key:
    """The key of a field that maps names to what `item` holds one of."""
    return Key(
        item.name,
        lambda stored: {name: item.decode(each) for name, each in stored.items()},
        lambda values: {name: item.encode(each) for name, each in values.items()},
    )


def one_of(name: str, words: Iterable[str], otherwise: object) -> Key:
    """The key of a field that holds one of an enum's `words`. A later release may store one that we do not know."""
    return Key(name, lambda stored: next((word for word in words if word == stored), otherwise))
