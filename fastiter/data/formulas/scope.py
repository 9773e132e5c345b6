"""What the names in a formula stand for: columns, transforms, or the caller's own objects."""

import copy
import functools
import importlib
import keyword
from collections.abc import Collection
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS

from ...support import options
from ..frames import is_table

# formulaic's own exp10 raises x to the tenth power.
_TRANSFORMS = TRANSFORMS | {"exp10": functools.partial(np.power, 10.0), "offset": np.positive}
_NEVER_THE_CALLERS = ("np", "contr", "Treatment", "Sum", "Poly", "Helmert", "Diff")
_FROM_R = {
    "factor": "C",
    "ifelse": "np.where",
    "ns": "cr",
    "pmax": "np.maximum",
    "pmin": "np.minimum",
}


@dataclass(frozen=True)
class Module:
    """A module by its name, which unlike the module can be pickled."""

    name: str


@dataclass(frozen=True)
class Transform:
    """One of formulaic's transforms by its name, for the same reason."""

    name: str


def resolve(value: Any) -> Any:
    """Return the object that a value from `Scope.find` stands for."""
    if isinstance(value, Transform):
        return _TRANSFORMS[value.name]
    return importlib.import_module(value.name) if isinstance(value, Module) else value


class Scope:
    """Looks names up for one fit. `borrowed` gathers the caller's vectors that act as columns."""

    def __init__(self, columns: Collection[str], rows: int) -> None:
        self.columns, self._rows = columns, rows
        self._frame, _ = options.caller()
        self.borrowed: dict[str, Any] = {}

    def _callers(self, name: str, outwards: bool = False) -> Any:
        """Return the caller's object; `outwards`, also that of its own callers in its module."""
        frame = self._frame
        if frame is None or not name.isidentifier() or keyword.iskeyword(name):
            raise NameError(name)
        try:
            return eval(name, frame.f_globals, frame.f_locals)  # this also finds built-ins
        except NameError:
            module = frame.f_globals
            while outwards and (frame := frame.f_back) and frame.f_globals is module:
                if name in frame.f_locals:  # a helper was handed the formula
                    return frame.f_locals[name]
            raise

    def _has_rows(self, value: Any) -> bool:
        shape = (len(value),) if isinstance(value, list | tuple | range) else None
        shape = shape or getattr(value, "shape", None)
        return isinstance(shape, tuple) and shape[:1] == (self._rows,)

    def is_column(self, name: str) -> bool:
        """Return whether a name is a column, or the caller's vector with a value for each row."""
        if name in self.columns or name in self.borrowed:
            return True
        try:
            value = self._callers(name)
        except NameError:
            return False
        if not self._has_rows(value):
            return False
        if is_table(value) or np.ndim(value) > 1:
            raise ValueError(
                f"the formula uses {name!r}, which has columns of its own; "
                "put those in the data, and use their names"
            )
        self.borrowed[name] = value
        return True

    def find(self, name: str, is_called: bool) -> Any:
        """Return what a name that is no column stands for, safe from the caller's later changes."""
        # A script's own `C`, `I` or `scale` must not hide the transform.
        if name in _TRANSFORMS and (is_called or name in _NEVER_THE_CALLERS):
            return Transform(name)
        try:
            value = self._callers(name, outwards=True)
        except NameError:
            if name in _TRANSFORMS:
                return Transform(name)
            if not is_called:
                raise lacking([name]) from None
            if name == "cbind":
                raise ValueError(
                    "a formula has no cbind; make the successes the response, and pass trials="
                ) from None
            meant = _FROM_R.get(name) or (hasattr(np, name) and f"np.{name}")
            raise ValueError(
                f"the formula calls {name!r}, which is not defined"
                + (f"; write {meant}(...)" if meant else "")
            ) from None
        if isinstance(value, ModuleType):
            return Module(value.__name__)
        is_container = isinstance(value, list | dict | set) or hasattr(type(value), "__array__")
        return copy.deepcopy(value) if is_container else value


def lacking(names: Collection[str]) -> ValueError:
    """Return the error for columns that are not there."""
    return ValueError(f"the formula uses the column {options.listing(names)}, which the data lack")
