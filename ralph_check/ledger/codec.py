"""Turning records into JSON values and back, by their annotations.

A field is stored under its own name, and a finding under the name of its class. So renaming either changes the format,
and needs a migration. A field that is missing takes its default. Decoding raises one of DAMAGE for a damaged value.
"""

import functools
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from ralph_check.model.value import Value

DAMAGE = (ValueError, TypeError, LookupError, AttributeError)
R = TypeVar("R")
_Decoder = Callable[[Any], Any]


def encode(value: object) -> Any:
    """A record, or any part of one, as `json` can write it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Value):
        return {"type": type(value).__name__, **encode(vars(value))}
    if isinstance(value, Mapping):
        return {key: encode(each) for key, each in value.items()}
    if hasattr(value, "_asdict"):
        return encode(value._asdict())
    if isinstance(value, list | tuple):
        return list(map(encode, value))
    return encode(vars(value))


def subclasses(kind: type[Value]) -> Iterator[type[Value]]:
    """A class, and all that are derived from it."""
    yield kind
    for each in kind.__subclasses__():
        yield from subclasses(each)


def field_types(kind: type) -> Mapping[str, Any]:
    """The annotation of each field of a record; none for another type."""
    return kind.field_types if issubclass(kind, Value) else getattr(kind, "__annotations__", {})


def _record(kind: type, stored: Mapping[str, Any]) -> Any:
    types = field_types(kind)
    return kind(**{name: _decoder(types[name])(each) for name, each in stored.items()})


def _value(classes: Mapping[str, type], stored: Mapping[str, Any]) -> Any:
    fields = dict(stored)
    return _record(classes[fields.pop("type")], fields)


def _optional(decode: _Decoder, stored: Any) -> Any:
    return None if stored is None else decode(stored)


@functools.cache
def _decoder(kind: Any) -> _Decoder:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        present = [each for each in arguments if each is not NoneType]
        if len(present) == 1:
            return functools.partial(_optional, _decoder(present[0]))
        # Only enums stand beside each other in a union.
        members = {member.value: member for each in present for member in each}
        return functools.partial(_optional, members.__getitem__)
    if origin and issubclass(origin, Mapping):
        item = _decoder(arguments[1])
        return lambda stored: {key: item(each) for key, each in stored.items()}
    if origin:
        item = _decoder(arguments[0])
        make = list if origin is list else tuple
        return lambda stored: make(map(item, stored))
    if issubclass(kind, Enum):
        return cast(_Decoder, kind)
    if issubclass(kind, Value):
        return functools.partial(_value, {each.__name__: each for each in subclasses(kind)})
    if field_types(kind):
        return functools.partial(_record, kind)
    return lambda stored: stored


def decode(kind: type[R], stored: Any) -> R:
    """The record that `encode` has given this value for."""
    return cast(R, _decoder(cast(Any, kind))(stored))
