"""Finding the steps whose value in one row depends on the other rows.

A formula may call any function, so an unknown one is tried on the training rows: shuffled, which
shows a shift, and one at a time, which shows a rank or a mean that the function takes for itself.
"""

from typing import Any

import numpy as np
import pandas as pd

from ...kernels.arrays import Bools, Ints
from .evaluation import Evaluation, gaps_in, has_rows, is_shift, positions, take, unwrapped
from .scope import Module, Transform
from .steps import Step

_ROW_BY_ROW = {
    *("operator", "astype", "abs", "round", "clip", "where", "isin", "between", "fillna", "isna"),
    *("notna", "cat", "dt", "str", "year", "month", "day", "hour", "dayofweek", "days"),
    *(
        name
        for name, value in vars(np).items()
        if isinstance(value, np.ufunc) and not value.signature
    ),
}


def _is_known(step: Step) -> bool:
    """Return whether a step is sure to work row by row, or to keep its state."""
    called = step.objects.get("_object0") if step.source.startswith("_call(_object0,") else None
    others = [value for value in step.objects.values() if value is not called]
    if not all(isinstance(v, Transform | Module) or np.isscalar(v) for v in others):
        return False
    if called is not None:
        return isinstance(called, Transform | np.ufunc) or called is abs
    modules = {value.name for value in others if isinstance(value, Module)}
    return step.action in _ROW_BY_ROW and modules <= {"numpy"}


def _as_array(value: Any) -> Any:
    value = unwrapped(value)
    return np.column_stack(list(value.values())) if isinstance(value, dict) else np.asarray(value)


def _agree(found: Any, expected: Any, scale: float) -> bool:
    a, b = _as_array(found), _as_array(expected)
    if a.shape != b.shape or not np.array_equal(gaps := pd.isna(a), pd.isna(b)):
        return False
    a, b = a[~gaps], b[~gaps]
    if a.dtype.kind == b.dtype.kind == "f":  # long vectors may take other instructions
        return np.array_equal(a, b) or np.allclose(a, b, rtol=1e-9, atol=1e-12 * scale)
    return np.array_equal(a, b)


def _telling_rows(evaluation: Evaluation, step: Step, value: Any, rows: Ints) -> list[int]:
    """Return the ends and the extremes, where clipping or ranking would show."""
    chosen = {0, rows.size // 2, rows.size - 1}
    for column in [value, *(evaluation.columns[name].iloc[rows] for name in step.columns)]:
        if getattr(getattr(column, "dtype", None), "kind", "O") in "fiub" and column.ndim == 1:
            numbers = np.nan_to_num(np.asarray(column, float))
            chosen |= {int(numbers.argmin()), int(numbers.argmax())}
    return sorted(chosen)


def _examine(evaluation: Evaluation, step: Step, rows: Ints) -> None:
    expression = evaluation.expression
    if not step.source or step in expression.summaries:
        return
    for part in step.parts:
        _examine(evaluation, part, rows)
    if is_shift(step) or _is_known(step):
        return
    evaluation.learning = True
    value = evaluation.value(step, rows)
    evaluation.learning = False
    if not has_rows(value, rows.size):
        return
    array = _as_array(value)
    scale = np.abs(array[np.isfinite(array)]).max(initial=0) if array.dtype.kind == "f" else 0.0

    def again(some: Ints) -> Any:
        try:
            return evaluation.value(step, rows[some])
        except ValueError:  # as when quantiles of one row coincide
            return None

    shuffled = np.random.default_rng(0).permutation(rows.size)
    is_ordered = not _agree(again(shuffled), take(value, shuffled), scale)
    for row in _telling_rows(evaluation, step, value, rows):
        alone = again(np.array([row]))
        lacks_neighbours = is_ordered and has_rows(alone, 1) and gaps_in(alone).all()
        if not (lacks_neighbours or _agree(alone, take(value, np.array([row])), scale)):
            expression.needs_its_rows = True
            break
    if is_ordered:
        expression.ordered.add(step)


def examine(evaluation: Evaluation, wanted: Bools) -> None:
    """Mark an expression's ordered steps, and whether it can be computed for new rows."""
    last = evaluation.expression.last
    if all(not step.source or is_shift(step) or _is_known(step) for step in last.walk()):
        return
    usable = wanted & evaluation.complete(last)
    if usable.any():
        evaluation.value(last, positions(usable))  # this finds the summaries
        _examine(evaluation, last, np.flatnonzero(usable))
    evaluation.learning = True
    evaluation.forget()
