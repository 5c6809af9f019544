"""The base of findings and drift, which are told apart by their types."""

from typing import Any, ClassVar, Self, dataclass_transform, get_origin


def _is_class_variable(annotation: object) -> bool:
    origin: object = get_origin(annotation)
    return origin is ClassVar


@dataclass_transform(kw_only_default=True)
class Value:
    """A frozen record that equals another of the same type with the same fields.

    Named tuples of two types can be equal, and dataclasses are too slow to import on every stop.
    """

    field_types: ClassVar[dict[str, Any]] = {}
    not_compared: ClassVar[tuple[str, ...]] = ()
    """The fields that only illustrate it, and are no part of its identity."""

    def __init_subclass__(cls) -> None:
        own = {name: kind for name, kind in cls.__annotations__.items() if not _is_class_variable(kind)}
        cls.field_types = {**cls.field_types, **own}

    def __init__(self, **fields: Any) -> None:
        for name in self.field_types:
            value = fields.pop(name) if name in fields else getattr(type(self), name)
            self.__dict__[name] = tuple(value) if isinstance(value, list) else value
        if fields:
            raise TypeError(f"{type(self).__name__} has no field {min(fields)}")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen")

    def _identity(self) -> tuple[object, ...]:
        return type(self), *(value for name, value in vars(self).items() if name not in self.not_compared)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def replace(self, **changes: Any) -> Self:
        """The same, with other values in some fields."""
        return type(self)(**{**vars(self), **changes})
