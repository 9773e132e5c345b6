"""Computing a factor's steps on some rows, and remembering what they learn in training."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues
from formulaic.transforms import C

from ...kernels.arrays import Bools, Ints
from ..numbers import FLOAT
from .columns import is_long, settled, unseen
from .scope import Transform, resolve
from .steps import Step

# Positions in the frame, or None for all its rows.
Positions = Ints | None

SHIFTS = {"lag", "shift", "diff", "pct_change", "ffill", "bfill", "interpolate"}
_HANDLE_GAPS = {"fillna", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "nan_to_num"}
_ROW_TYPES = pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray, np.ndarray, list
_MULTIPLYING = np.power, np.square, np.multiply, np.reciprocal, np.prod, np.cumprod, pow
_ON_BITS = np.invert, np.bitwise_and, np.bitwise_or, np.bitwise_xor


@dataclass(eq=False)
class Expression:
    """A factor, with what its steps learnt.

    `ordered` steps depend on the rows' order, and so see the frame as given. `summaries` holds the
    values, such as a mean, that stand for all the training rows, and `states` those of formulaic's
    stateful transforms. A factor that `needs_its_rows` cannot be computed for others.
    """

    name: str
    last: Step
    ordered: set[Step] = field(default_factory=set)
    summaries: dict[Step, Any] = field(default_factory=dict)
    states: dict[Step, dict[str, Any]] = field(default_factory=dict)
    needs_its_rows: bool = False

    def __post_init__(self) -> None:
        self.ordered |= {step for step in self.last.walk() if is_shift(step)}

    @property
    def is_label(self) -> bool:
        """Whether it declares categories, whose whole numbers must stay whole."""
        return self.last.action in ("C", "hashed")

    @property
    def subject(self) -> str:
        """How a message refers to its values."""
        columns = self.last.columns
        if all(not part.source for part in self.last.parts) and len(columns) == 1:
            return f"column {columns[0]!r}"
        return f"the term {self.name}"


def is_shift(step: Step) -> bool:
    """Return whether a step is `lag`, or one of pandas' methods that reach to nearby rows."""
    is_method = step.source.startswith("_call(_part")
    return step.action in SHIFTS and (is_method or Transform("lag") in _transforms(step))


def _transforms(step: Step) -> list[Transform]:
    return [value for value in step.objects.values() if isinstance(value, Transform)]


def unwrapped(value: Any) -> Any:
    """Return a value without formulaic's notes on it."""
    return value.__wrapped__ if isinstance(value, FactorValues) else value


def has_rows(value: Any, count: int) -> bool:
    """Return whether a value has an entry for each of so many rows."""
    if isinstance(value := unwrapped(value), dict):
        return bool(value) and all(has_rows(column, count) for column in value.values())
    return isinstance(value, _ROW_TYPES) and getattr(value, "ndim", 1) > 0 and len(value) == count


def gaps_in(value: Any) -> Bools:
    """Return a mask of the rows in which a value is missing."""
    if isinstance(value := unwrapped(value), dict):
        gaps: Bools = np.any([gaps_in(column) for column in value.values()], axis=0)
        return gaps
    gaps = np.asarray(value.array.isna() if isinstance(value, pd.Series) else pd.isna(value))
    return gaps if gaps.ndim == 1 else np.asarray(gaps.any(axis=1))


def take(value: Any, rows: Positions) -> Any:
    """Return some rows of a value, renumbered."""
    if rows is None:
        return value
    if isinstance(value, FactorValues):
        return FactorValues(take(value.__wrapped__, rows), value.__formulaic_metadata__)
    if isinstance(value, dict):
        return {key: take(column, rows) for key, column in value.items()}
    if not isinstance(value, pd.Series | pd.DataFrame):
        return np.asarray(value)[rows] if isinstance(value, list) else value[rows]
    some = value.iloc[rows].reset_index(drop=True)
    if isinstance(some, pd.DataFrame):
        return some
    return settled(some.infer_objects() if some.dtype == object else some)


def positions(mask: Bools) -> Positions:
    """Return the rows that a mask marks."""
    return None if mask.all() else np.flatnonzero(mask)


def _kind(value: Any) -> str:
    return getattr(getattr(value, "dtype", None), "kind", "O")


def _counted(value: Any) -> Any:
    """Let booleans add up, where NumPy would take their union."""
    return value * 1 if _kind(value) == "b" else value


def _real(value: Any) -> Any:
    """Return whole numbers as floats, which cannot overflow."""
    return value.astype(FLOAT) if _kind(value) in "iub" else value


def _negated(value: Any) -> Any:
    """Take ~ of 0 and 1 as "not", where NumPy would give −1 and −2."""
    if _kind(value) not in "iuf":
        return ~value
    if not np.isin(value, (0, 1)).all():
        raise ValueError("~ is for True and False, or 0 and 1")
    return value == 0


def _either(left: Any, right: Any, meant: str) -> Any:
    if _kind(left) == _kind(right) == "b":
        return left ^ right
    raise ValueError(f"in Python ^ is not a power; write I({meant})")


@functools.lru_cache(maxsize=1024)
def _compiled(source: str) -> CodeType:
    return compile(source, "<formula>", "eval")


class Evaluation:
    """One expression on one frame's columns. While `learning`, it adds to the expression."""

    def __init__(self, expression: Expression, columns: dict[str, Any], learning: bool) -> None:
        self.expression, self.columns, self.learning = expression, columns, learning
        self.count = len(columns[expression.last.columns[0]])
        self._as_given: dict[Step, Any] = {}

    def forget(self) -> None:
        """Start learning anew."""
        self.expression.summaries.clear()
        self.expression.states.clear()
        self._as_given.clear()

    def gaps(self, step: Step) -> Iterator[tuple[str, Bools]]:
        """Yield each input of a step, a column or a shifted one, and where it is missing."""
        steps = self.expression.last.walk()
        handled = {s.parts[0].text for s in steps if s.action in _HANDLE_GAPS and s.parts}
        waiting = [step]
        while waiting:
            step = waiting.pop()
            if step.text in handled or (not self.learning and step in self.expression.summaries):
                continue
            if step.source and step not in self.expression.ordered:
                waiting += reversed(step.parts)
            elif has_rows(value := self.value(step, None), self.count):
                yield step.text, gaps_in(value)

    def complete(self, step: Step) -> Bools:
        """Return a mask of the rows that have all the inputs of a step."""
        complete = np.ones(self.count, bool)
        for _, gaps in self.gaps(step):
            complete &= ~gaps
        return complete

    def value(self, step: Step, rows: Positions) -> Any:
        """Return a step's value at some rows."""
        expression = self.expression
        if not step.source:
            return take(self.columns[step.text], rows)
        if step in expression.summaries:
            return expression.summaries[step]
        if step in expression.ordered:
            if step not in self._as_given:
                self._as_given[step] = self._apply(step, list(map(self._with_gaps, step.parts)))
            value = self._as_given[step]
            return take(value, rows) if has_rows(value, self.count) else value
        value = self._apply(step, [self.value(part, rows) for part in step.parts])
        is_data = np.isscalar(value) or isinstance(
            value, (*_ROW_TYPES, tuple, pd.Timestamp, pd.Timedelta)
        )
        count = self.count if rows is None else rows.size
        if self.learning and is_data and not has_rows(value, count):
            for inner in step.walk():  # these may be parts of the user's data
                expression.summaries.pop(inner, None)
            expression.summaries[step] = value
        return value

    def _with_gaps(self, step: Step) -> Any:
        """Return a step at every row, and missing where an input is: NaN > 3 is not False."""
        is_direct = not step.source or step in self.expression.ordered
        rows = None if is_direct else positions(self.complete(step))
        value = self.value(step, rows)
        if rows is not None and step not in self.expression.summaries:
            if not has_rows(value, rows.size) or np.ndim(value) != 1:  # such as a groupby
                return self.value(step, None)
            value = pd.Series(np.asarray(value) if isinstance(value, list) else value).set_axis(
                rows
            )
            return value.reindex(range(self.count))
        return value

    def _apply(self, step: Step, parts: list[Any]) -> Any:
        names = {name: resolve(value) for name, value in step.objects.items()}
        names |= {f"_part{i}": part for i, part in enumerate(parts)}
        names |= {
            "_call": functools.partial(self._call, step),
            "_real": _counted if self.expression.is_label else _real,
            "_counted": _counted,
            "_negated": _negated,
            "_either": _either,
        }
        try:
            with np.errstate(all="ignore"):
                return eval(_compiled(step.source), names)
        except Exception as error:  # the user's own code may raise anything
            raise ValueError(
                f"the formula cannot evaluate {self.expression.name}: {error}"
            ) from error

    def _argument(self, function: Any, value: Any) -> Any:
        """Return floats in place of what could overflow, wherever they would mean the same."""
        if not isinstance(value, pd.Series):
            return value
        if is_stateful(function) or any(function is known for known in _MULTIPLYING):
            return _real(value)
        if isinstance(function, np.ufunc) and function in _ON_BITS:
            return value
        if _kind(value) == "b" and isinstance(function, np.ufunc):
            return _real(value)
        if _kind(value) in "iu" and not self.expression.is_label and not is_long(value):
            return _real(value)
        return value.copy(deep=False)  # a function may write to it

    def _call(self, step: Step, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        arguments = tuple(self._argument(function, value) for value in arguments)
        if isinstance(function, np.ufunc) and len(arguments) > function.nin:
            name = function.__name__  # NumPy would overwrite the next with the result
            advice = "; for a base b, write I(log(x) / log(b))" if name == "log" else ""
            raise ValueError(f"{name} has too many arguments{advice}")
        if function is C and len(arguments) == 1 and not keywords:  # coded as text would be
            return FactorValues(*arguments, kind="categorical", spans_intercept=True, encoder=None)
        if function is C and keywords.get("levels") is not None:
            values, levels = pd.Series(arguments[0]).dropna(), list(keywords["levels"])
            if (new := values[~values.isin(levels)]).size:
                raise unseen(self.expression.subject, new.iloc[0], levels)
        if not is_stateful(function):
            return function(*arguments, **keywords)
        states = self.expression.states
        if step not in states:
            states[step] = {}
            first, *rest = arguments
            # One NaN, as from the log of a negative number, would spoil a mean for every row.
            if _kind(first) == "f" and first.ndim == 1 and (gaps := np.isnan(first)).any():
                function(first[~gaps], *rest, _state=states[step], **keywords)
        return function(*arguments, _state=states[step], **keywords)


def is_stateful(function: Any) -> bool:
    """Return whether a function is a transform that keeps its training state."""
    return bool(getattr(function, "__is_stateful_transform__", False))
