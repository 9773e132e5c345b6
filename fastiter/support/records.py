"""Immutable result objects that are quick to make."""

import dataclasses
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)
Value = TypeVar("Value")


def _fill(self: Any, *values: object, **named: object) -> None:
    self.__dict__.update(zip(self.__match_args__, values), **named)  # noqa: B905


@dataclass_transform(frozen_default=True, eq_default=False)
def record(cls: Class) -> Class:
    """Make a frozen dataclass. The usual constructor would take 5% of a small fit's time."""
    made: Any = dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)(cls)
    made.__init__ = _fill
    return cls


class cached(Generic[Value]):
    """A property that is computed once. Python 3.11's own makes all instances share one lock."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | Value:
        if instance is None:
            return self
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


def is_computed(instance: object, name: str) -> bool:
    """Return whether a `cached` property has its value already."""
    return name in instance.__dict__
