"""The one way in for rows: from arrays, frames, sparse matrices and formulas."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import Floats
from ..support import options
from ..support.extras import require
from .absorbing import absorb_effects
from .bad_values import rows_of_entries
from .frames import (
    check_aligned,
    is_sparse,
    is_table,
    named_column,
    pandas_indexes,
    series_name,
    table_labels,
)
from .labels import Labels, column_names, read_cluster_and_absorb
from .numbers import FLOAT, as_csr, as_floats, as_numbers, table_to_matrix
from .rows import Grouping, Rows
from .schema import Layout, Schema, plain_schema
lazy from .formulas.training import encode

# Past this, the total weight could overflow.
_HEAVIEST = 1e290


class NamedMatrix(NamedTuple):
    """Numbers that were a frame, with its columns' names but without its index."""

    values: Any
    names: tuple[str, ...]


def read_matrix(X: Any) -> tuple[Any, tuple[str, ...] | None]:
    """Return X as a real array of two or three axes or a CSR matrix, and its columns' names."""
    names = None
    if type(X) is NamedMatrix:
        return read_matrix(X.values)[0], X.names
    if is_sparse(X):
        X = as_csr(X)
    elif is_table(X):
        X, names = table_to_matrix(X, "X")
    else:
        name = series_name(X)
        names = None if name is None else (str(name),)
        X = as_numbers(X, f"column {name!r} of X" if names else "X")
        X = X[:, None] if X.ndim == 1 else X
    if X.ndim not in (2, 3):
        raise ValueError(
            f"X must have shape (rows, columns) or (replications, rows, columns), not {X.shape}"
        )
    if 0 in X.shape:
        raise ValueError(f"X has no {'rows' if X.shape[-1] else 'columns'}: its shape is {X.shape}")
    return X, names


def _read_response(y: Any, shape: tuple[int, ...]) -> tuple[Floats, Layout]:
    if y is None:
        raise TypeError("y is missing: pass X and y, a formula and a frame, or one Compressed")
    y = as_floats(y.toarray() if is_sparse(y) else y, "y")
    if len(shape) == 3:
        if y.shape not in (shape[:2], (*shape[:2], 1)):
            raise ValueError(
                f"y has shape {y.shape}, but must have shape {shape[:2]} for X of shape {shape}"
            )
        return y.reshape(*shape[:2], 1), "separate"
    if y.ndim not in (1, 2) or len(y) != shape[0] or not y.size:
        raise ValueError(
            f"y has shape {y.shape}, but X has {shape[0]} rows, so y must have shape "
            f"({shape[0]},) or ({shape[0]}, responses)"
        )
    Y = y.reshape(1, len(y), -1)
    return Y, "single" if Y.shape[2] == 1 else "shared"


def _read_weights(sample_weight: Any, shape: tuple[int, ...], droppable: bool) -> Floats | None:
    """Return the roots of the weights; `shape` is that of X without its columns."""
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    if weights.shape not in (shape, shape[-1:], (*shape, 1)):
        allowed = " or ".join(map(str, dict.fromkeys([shape[-1:], shape])))
        raise ValueError(f"sample_weight has shape {weights.shape}, but must have shape {allowed}")
    weights = weights.reshape(-1, shape[-1])
    valid = ((weights >= 0) & (weights <= _HEAVIEST)) | (droppable and np.isnan(weights))
    if not valid.all():
        design, row = np.argwhere(~valid)[0]
        raise ValueError(
            f"sample_weight is {weights[design, row]} in row {row}; "
            f"weights must be finite and 0 or more, at most {_HEAVIEST:g}"
        )
    if not (weights > 0).any(axis=1).all():
        raise ValueError("sample_weight is zero in every row; at least one weight must be positive")
    return np.sqrt(weights, order="C")


def _drop_missing(rows: Rows) -> Rows:
    if rows.schema.layout != "single":
        raise ValueError('missing="drop" is for single fits; in a batch every value must be finite')
    X = rows.X
    incomplete = np.isnan(rows.Y[0, :, 0])
    if rows.sparse:
        incomplete[rows_of_entries(X, np.flatnonzero(np.isnan(X.data)))] = True
    else:
        incomplete |= np.isnan(X[0].min(axis=1))
    if rows.roots is not None:
        incomplete |= np.isnan(rows.roots[0])
    for codes in rows.grouping.clusters, rows.grouping.levels:
        if codes is not None:
            incomplete |= (np.atleast_2d(codes) < 0).any(axis=0)
    if not incomplete.any():
        return rows
    rows = rows.take(np.flatnonzero(~incomplete))
    if incomplete.all() or (rows.roots is not None and not rows.roots.any()):
        raise ValueError("no rows are left after dropping those with missing values")
    dropped = rows.schema.dropped + int(incomplete.sum())
    return rows._replace(schema=dataclasses.replace(rows.schema, dropped=dropped))


def _with_labels(rows: Rows, labels: Labels) -> Rows:
    """Attach the labels of all the user's rows to those that are left."""
    if labels.clusters is None and labels.levels is None:
        return rows
    grouping = Grouping(labels.clusters, levels=labels.levels)
    return rows._replace(
        schema=dataclasses.replace(rows.schema, absorbed=labels.factors),
        grouping=grouping if rows.kept is None else grouping.pick(rows.kept),
    )


def _read_formula(
    formula: str,
    frame: Any,
    intercept: bool,
    sample_weight: Any,
    drop: bool,
    cluster: Any,
    absorb: Any,
    beside: Mapping[str, Collection[str]],
    generalized: tuple[str, ...] | None,
) -> Rows:
    if not is_table(frame):
        raise TypeError(
            f"a formula needs a frame or a mapping of columns, not {type(frame).__name__}"
        )
    require("pandas", "a formula")
    require("formulaic", "a formula")
    count = count_rows(frame)
    reserved = column_names(sample_weight, cluster, absorb, count) + (generalized or ())
    if isinstance(sample_weight, str):
        sample_weight = named_column(frame, sample_weight, "sample_weight")
    indexes = pandas_indexes(frame, "data") + pandas_indexes(sample_weight, "sample_weight")
    check_aligned(indexes)
    roots = _read_weights(sample_weight, (count,), drop)
    wanted = roots[0] > 0 if roots is not None else np.ones(count, bool)
    labels = read_cluster_and_absorb(cluster, absorb, frame, indexes, wanted, drop)
    wanted &= labels.complete
    X, y, offset, encoding, used = encode(
        formula, frame, intercept, drop, wanted, reserved, beside, generalized is not None
    )
    Y, layout = _read_response(y, X.shape)
    dropped = count - len(X) - (0 if roots is None else int(np.count_nonzero(roots == 0)))
    responses = tuple(response.name for response in encoding.responses)
    schema = Schema(
        X.shape[1], encoding.intercept, layout, encoding.names, encoding, dropped, responses, drop
    )
    roots = None if roots is None else roots[:, used]
    return _with_labels(
        Rows(X[None], Y, roots, schema, np.flatnonzero(used), offset=offset), labels
    )


def count_rows(table: Any) -> int:
    """Return the number of rows in a frame or a mapping."""
    labels = table_labels(table)
    return len(table[labels[0]] if labels and isinstance(table, Mapping) else table)


def _reserved(X: Any, sample_weight: Any, cluster: Any, absorb: Any) -> tuple[str, ...]:
    """Return the columns of X that hold weights or labels."""
    if sample_weight is cluster is absorb is None or not is_table(X):
        return ()
    return column_names(sample_weight, cluster, absorb, count_rows(X))


def _response_names(y: Any) -> tuple[str, ...]:
    if type(y) is np.ndarray and y.dtype is FLOAT:
        return ("y",)
    if is_table(y):
        return tuple(map(str, table_labels(y)))
    name = series_name(y)
    return ("y" if name is None else str(name),)


def _read_arrays(
    X: Any,
    y: Any,
    intercept: bool,
    sample_weight: Any,
    drop: bool,
    cluster: Any,
    absorb: Any,
    spared: tuple[str, ...],
) -> Rows:
    table, reserved = X, _reserved(X, sample_weight, cluster, absorb) + spared
    indexes = pandas_indexes(X, "X") + pandas_indexes(y, "y")
    if isinstance(sample_weight, str):
        sample_weight = named_column(X, sample_weight, "sample_weight")
    if reserved:  # those columns are then no predictors
        others = [str(label) for label in table_labels(X) if str(label) not in reserved]
        X = NamedMatrix(*table_to_matrix(X, "X", others))
    indexes += pandas_indexes(sample_weight, "sample_weight")
    check_aligned(indexes)
    X, names = read_matrix(X)
    Y, layout = _read_response(y, X.shape)
    roots = _read_weights(sample_weight, X.shape[:-1], drop)
    schema = plain_schema(X.shape[-1], intercept, layout, names, _response_names(y), drop)
    rows = Rows(X[None] if isinstance(X, np.ndarray) and X.ndim == 2 else X, Y, roots, schema)
    if cluster is None and absorb is None:
        return rows
    wanted = np.ones(Y.shape[1], bool) if roots is None else (roots > 0).any(axis=0)
    labels = read_cluster_and_absorb(cluster, absorb, table, indexes, wanted, drop)
    rows = _with_labels(rows, labels)
    # Without `drop`, only a row of no weight can lack a label.
    return rows if drop or labels.complete.all() else rows.take(np.flatnonzero(labels.complete))


def read_rows(
    X: Any,
    y: Any,
    data: Any,
    intercept: object,
    sample_weight: Any,
    missing: object,
    cluster: Any = None,
    absorb: Any = None,
    generalized: tuple[str, ...] | None = None,
    *,
    beside: Mapping[str, Collection[str]] | None = None,
) -> Rows:
    """Check the data arguments of a fit. Values that are not finite are found while compressing.

    `beside` codes some of a formula's terms as if only certain others were there. A generalized
    linear model passes `generalized`, the names of any further columns that are no predictors.
    """
    if (
        type(X) is type(y) is np.ndarray
        and X.dtype is y.dtype is FLOAT
        and (X.ndim, y.ndim) == (2, 1)
        and len(X) == len(y)
        and X.size
        and sample_weight is data is cluster is absorb is None
        and type(intercept) is bool
        and type(missing) is str
        and missing == "raise"
    ):  # the case that simulations repeat
        schema = plain_schema(X.shape[1], intercept, "single")
        return Rows(X[None], y[None, :, None], None, schema)

    intercept = options.flag("intercept", intercept)
    drop = options.choice("missing", missing, ("raise", "drop")) == "drop"
    if isinstance(X, str):
        if y is not None and data is not None:
            raise TypeError("a formula takes its frame either as the second argument or as data=")
        frame = data if y is None else y
        rows = _read_formula(
            X, frame, intercept, sample_weight, drop, cluster, absorb, beside or {}, generalized
        )
    elif data is not None:
        raise TypeError("data= goes with a formula; with X and y, leave it out")
    else:
        rows = _read_arrays(
            X, y, intercept, sample_weight, drop, cluster, absorb, generalized or ()
        )
    rows = _drop_missing(rows) if drop else rows
    return absorb_effects(rows) if rows.schema.absorbed else rows


def read_design(X: Any, intercept: object) -> Rows:
    """Check one X that comes without a response, and give it a response of zeros."""
    X, names = read_matrix(X)
    if X.ndim != 2:
        raise ValueError(f"X must have shape (rows, columns), not {X.shape}")
    schema = plain_schema(X.shape[1], options.flag("intercept", intercept), "single", names)
    Y = np.zeros((1, X.shape[0], 1))
    return Rows(X[None] if isinstance(X, np.ndarray) else X, Y, None, schema)
