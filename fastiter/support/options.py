"""Checks of scalar options. Each error names the argument, what it was and what is allowed."""

import contextlib
import contextvars
import math
import os
import reprlib
import sys
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_QUIET = contextvars.ContextVar("quiet", default=False)
_NUMBERS = (float, int, np.floating, np.integer)


def refuse(name: str, value: object, allowed: str) -> ValueError:
    """Return the error for an option that is not allowed."""
    return ValueError(f"{name} must be {allowed}, not {reprlib.repr(value)}")


def choice(name: str, value: object, allowed: Collection[str], otherwise: str = "") -> str:
    """Return one of a few names, given in any letter case, as `allowed` spells it.

    `otherwise` describes what else the caller accepts.
    """
    if isinstance(value, str):
        if value in allowed:
            return value
        alike = [known for known in allowed if known.casefold() == value.casefold()]
        if len(alike) == 1:
            return alike[0]
    raise refuse(name, value, f"{otherwise}one of {', '.join(map(repr, allowed))}")


def key(name: str, value: object, allowed: Collection[str]) -> str:
    """Return the name of a parameter or an argument, whose letter case matters."""
    if isinstance(value, str) and value in allowed:
        return value
    raise refuse(name, value, f"one of {', '.join(map(repr, allowed))}")


def flag(name: str, value: object) -> bool:
    """Return True or False."""
    if type(value) is bool:
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    raise refuse(name, value, "True or False")


def real(value: object) -> float:
    """Return a number as a float, and anything else as NaN, which fails every range check."""
    if type(value) is float:
        return value
    if isinstance(value, _NUMBERS) and not isinstance(value, bool):
        return float(value) if not isinstance(value, int) or abs(value) < 1e308 else math.inf
    return math.nan


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """Return a finite number above zero."""
    number = value if type(value) is float else real(value)
    if 0.0 < number < math.inf or (or_zero and number == 0.0):
        return number
    raise refuse(name, value, f"a finite number, {'0 or more' if or_zero else 'above 0'}")


def share(name: str, value: object) -> float:
    """Return a number in [0, 1]."""
    number = value if type(value) is float else real(value)
    if 0.0 <= number <= 1.0:
        return number
    raise refuse(name, value, "a number from 0 to 1")


def confidence_level(value: object) -> float:
    """Return a number strictly between 0 and 1."""
    number = real(value)
    if 0.0 < number < 1.0:
        return number
    raise refuse("level", value, "between 0 and 1, such as 0.95")


def whole(name: str, value: object, least: int = 0, most: float = 1e300) -> int:
    """Return a whole number in a range; it may be written as a float, like 1e6."""
    if type(value) is int and least <= value <= most:
        return value
    number = real(value)
    if least <= number <= most and number.is_integer():
        return int(value) if isinstance(value, int | np.integer) else int(number)
    limit = f"{most:,.0f}" if most < 1e10 else f"{most:g}"
    raise refuse(name, value, f"a whole number from {least} to {limit}")


def generator(rng: Any) -> np.random.Generator:
    """Return the generator for a seed, or the one given."""
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise refuse("rng", rng, "a whole number, 0 or more, or a numpy.random.Generator") from None


def listing(names: Collection[str], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    shown = ", ".join(repr(name) for name, _ in zip(names, range(most), strict=False))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silence `warn` in this thread alone, for a caller that reports failures itself."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


def is_quiet() -> bool:
    """Return whether this thread is inside `quiet`."""
    return _QUIET.get()


def caller() -> tuple[FrameType | None, int]:
    """Return the frame of the user's code that called the library, and its stack level."""
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str) -> None:
    """Warn at the line of the user's code that called the library."""
    if not _QUIET.get():
        warnings.warn(message, UserWarning, stacklevel=caller()[1])
