"""Reading a generalized linear model's responses, trials and offsets, and new rows' offsets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..data.bad_values import not_finite_error
from ..data.compressed import Compressed
from ..data.frames import (
    check_aligned,
    form,
    is_table,
    named_column,
    pandas_indexes,
    series_name,
    table_labels,
)
from ..data.labels import two_classes
from ..data.numbers import as_floats
from ..data.reading import count_rows
from ..data.rows import Rows
from ..data.schema import Schema
from ..data.sources import need_rows, read
from ..kernels.arrays import Bools, Floats
from ..support import options
from .families import Family

_MOST_DENSE_ENTRIES, _LARGEST = 2**27, 1e100


class Given(NamedTuple):
    """The data arguments of a fit, as the user gave them."""

    X: Any
    y: Any
    data: Any
    intercept: Any
    sample_weight: Any
    missing: Any
    cluster: Any
    offset: Any
    trials: Any


class Coding(NamedTuple):
    """What a fit remembers of those, for new rows."""

    classes: tuple[Any, Any] | None
    offset: str | bool  # the name of the offset's column, or whether it was given as numbers

    def new_offset(self, X: Any, offset: Any, schema: Schema, shape: tuple[int, int]) -> Floats:
        """Return the offsets of new rows, in a shape that broadcasts to (R, rows)."""
        encoding, total = schema.encoding, np.zeros(shape[1])
        if form(X) == "indexed series" and shape[1] == 1:  # one row of a frame
            X = X.to_dict()
        if encoding and encoding.offsets:
            total = encoding.offset(X if is_table(X) else {series_name(X): X}, schema.drops_missing)
        if offset is None and isinstance(self.offset, str) and _has_column(X, self.offset):
            offset = self.offset
        if (offset is None) == bool(self.offset):
            raise ValueError(
                "this fit has an offset, so new rows need theirs: pass offset=, which may be 0"
                + (f", or a column {self.offset!r}" if isinstance(self.offset, str) else "")
                if self.offset
                else "offset= is for a fit that was given one; a formula's offset() reads the rows"
            )
        if offset is not None:
            values = _per_row(offset, "offset", X, pandas_indexes(X, "X"))
            total = total + _shaped(values, "offset", shape, schema)
        if (bad := np.isinf(total) if schema.drops_missing else ~np.isfinite(total)).any():
            _refuse("offset", np.atleast_2d(total), np.atleast_2d(bad), int, "finite")
        return np.atleast_2d(total)


class Responses(NamedTuple):
    """Checked rows. The arrays are the fit's own, and have a leading axis of 1 or R."""

    rows: Rows
    Y: Floats  # (R, T); successes are proportions
    weights: Floats
    prior: Floats  # the weights times any trials
    offset: Floats
    is_binary: bool
    coding: Coding


def _has_column(X: Any, name: str) -> bool:
    return is_table(X) and name in map(str, table_labels(X))


def _per_row(values: Any, name: str, table: Any, indexes: list[tuple[str, Any]]) -> Floats:
    """Return an option that has a number for each row, or names their column."""
    values = named_column(table, values, name) if isinstance(values, str) else values
    check_aligned(indexes + pandas_indexes(values, name))
    return as_floats(values, name)


def _shaped(values: Floats, name: str, shape: tuple[int, int], schema: Schema) -> Floats:
    """Return one number, one for each row, or an array laid out as y is, as (1 or R, rows)."""
    count = shape[1]
    if values.shape in ((), (count,), (count, 1)):
        return np.broadcast_to(values.reshape(-1), (1, count))
    whole = shape[::-1] if schema.layout == "shared" else shape
    if values.shape != whole:
        allowed = f"({count},)" + (f" or {whole}" if shape[0] > 1 else "")
        raise ValueError(f"{name} has shape {values.shape}, but must have shape {allowed}")
    return values.T if schema.layout == "shared" else values


def _refuse(
    name: str, values: Floats, bad: Bools, position: Callable[[int], int], needs: str
) -> None:
    if bad.any():
        replication, row = np.argwhere(bad)[0].tolist()
        where = f"row {position(row)}" + (f" of replication {replication}" * (len(bad) > 1))
        value = np.broadcast_to(values, bad.shape)[replication, row]
        raise ValueError(f"{name} is {value:.10g} in {where}, but must be {needs}")


def _as_numbers(y: Any, family: Family) -> tuple[Any, tuple[Any, Any] | None]:
    """Return the argument y with any two labels as 0 and 1, and those labels."""
    if y is None or not family.takes_trials:
        return y, None
    try:
        as_floats(y, "y")
    except TypeError:
        if is_table(y) and len(getattr(y, "columns", ())) == 1:
            y = y[y.columns[0]]
        name = series_name(y)
        values, classes = two_classes(y, "y")
        return {"y" if name is None else name: values}, classes
    return y, None


def _leaving_out(weights: Floats | None, found: dict[str, Floats], drop: bool) -> Floats | None:
    """Return weights of 0 for rows with no trials and, if `drop`, NaN for those with a gap.

    So they leave before a formula learns from them.
    """
    for name, values in found.items():
        marks = np.where(np.isnan(values) & drop, np.nan, (values != 0) | (name != "trials"))
        marks = marks[:, 0] if marks.shape[1:] == (1,) else marks
        if marks.ndim == 1 and (marks != 1).any():
            weights = np.ones(marks.size) if weights is None else weights
            weights = (
                (weights.T * marks).T if weights.ndim and len(weights) == marks.size else weights
            )
    return weights


def _read_rows(
    given: Given, family: Family, reader: Callable[..., Rows | Compressed]
) -> tuple[Rows, dict[str, Floats], tuple[Any, Any] | None]:
    """Return the rows, any offset and trials for those, each (1 or R, T), and y's labels."""
    X, y, data, intercept, weights, missing, cluster, offset, trials = given
    if isinstance(X, Compressed):
        need_rows(None, f'family="{family.name}"')
    table, classes = (data if y is None else y) if isinstance(X, str) else X, None
    indexes = pandas_indexes(table, "data" if isinstance(X, str) else "X")
    if not isinstance(X, str):
        indexes += pandas_indexes(y, "y") + pandas_indexes(weights, "sample_weight")
        check_aligned(indexes)
        y, classes = _as_numbers(y, family)
    named = {"offset": offset, "trials": trials}
    found = {k: _per_row(v, k, table, indexes) for k, v in named.items() if v is not None}
    spared = tuple(value for value in (offset, trials, weights) if isinstance(value, str))
    if found:
        count = _count_given(table if isinstance(X, str) else y, X)
        fitting = {name: own for name, own in found.items() if own.shape[:1] == (count,)}
        weights = None if weights is None else _per_row(weights, "sample_weight", table, indexes)
        drop = options.choice("missing", missing, ("raise", "drop")) == "drop"
        weights = _leaving_out(weights, fitting, drop)
    rows = reader(X, y, data, intercept, weights, missing, cluster, None, spared)
    assert isinstance(rows, Rows)
    for name, values in found.items():
        values = _shaped(values, name, (len(rows.Y) * rows.Y.shape[2], count), rows.schema)
        found[name] = values if rows.kept is None else values[:, rows.kept]
    return rows, found, rows.schema.encoding.classes if rows.schema.encoding else classes


def _count_given(responses: Any, X: Any) -> int:
    """Return the number of rows before any are left out, from y or a formula's frame."""
    if is_table(responses):
        return count_rows(responses)
    shape = responses.shape if hasattr(responses, "shape") else np.shape(responses)
    return int(shape[min(len(shape), 2) - 1 if np.ndim(X) == 3 else 0]) if shape else 0


def _dense(rows: Rows) -> Rows:
    if rows.sparse and rows.X.shape[0] * rows.X.shape[1] > _MOST_DENSE_ENTRIES:
        raise ValueError(
            f"a generalized linear model makes a sparse X dense, and its shape {rows.X.shape} is "
            f"past the limit of {_MOST_DENSE_ENTRIES:,} entries"
        )
    return rows._replace(X=rows.whole().X)


def read_responses(
    given: Given, family: Family, reader: Callable[..., Rows | Compressed] = read
) -> Responses:
    """Check the data against the family; `reader` takes the arguments of `read`."""
    if given.trials is not None and not family.takes_trials:
        raise ValueError(f'trials= is for the binomial families, not for "{family.name}"')
    rows, found, classes = _read_rows(given, family, reader)
    name = f"the response {rows.schema.responses[0]}"
    if classes and not family.takes_trials:
        raise TypeError(f'{name} holds labels, not numbers; for those, use family="binomial"')
    if not np.isfinite(rows.Y).all():
        raise not_finite_error(rows)
    Y, weights = rows.Y.swapaxes(1, 2).reshape(-1, rows.Y.shape[1]), rows.all_roots**2
    live = weights > 0
    offset = found.get("offset", np.zeros((1, 1))) + (0.0 if rows.offset is None else rows.offset)
    advice = '; pass missing="drop" to leave out missing values, and leave out exposures of 0'
    _refuse("offset", offset, live & ~np.isfinite(offset), rows.position, f"finite{advice}")
    if (trials := found.get("trials")) is not None:
        valid = np.isfinite(trials) & family.allows(trials, trials)
        _refuse("trials", trials, live & ~valid, rows.position, "a whole number, 0 or more")
    needs = f'{family.needs} (family="{family.name}")'
    _refuse(name, Y, live & ~family.allows(Y, trials), rows.position, needs)
    if family.link != "identity" and Y.max() > _LARGEST:
        _refuse(name, Y, live & (Y > _LARGEST), rows.position, f"at most {_LARGEST:g}; rescale it")
    prior = weights if trials is None else np.where(live, weights * trials, 0.0)
    if not (live := prior > 0).any(axis=1).all():
        raise ValueError("trials is 0 in every row; at least one row needs some")
    if not family.has_dispersion:
        Y = np.rint(Y)
    Y = np.where(live, Y if trials is None else np.minimum(Y / np.where(live, trials, 1), 1), 1.0)
    is_binary = family.takes_trials and (trials is None or not (live & (trials > 1)).any())
    coding = Coding(classes, given.offset if isinstance(given.offset, str) else "offset" in found)
    return Responses(
        _dense(rows), Y, weights, prior, np.where(live, offset, 0.0), is_binary, coding
    )
