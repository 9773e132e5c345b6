"""What a fit works from: rows, which it compresses, or a compression made earlier."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import Floats
from ..support import options
from ..support.workers import check_workers
from .compressed import Compressed
from .copies import without_copies
from .factorisation import factorise, spend_df
from .reading import read_rows
from .rows import Rows
from .weights import check_weights

# Past this a sparse X is only for the solvers that work on its rows.
SPARSE_COLUMN_LIMIT = 5000


def read(
    X: Any,
    y: Any,
    data: Any,
    intercept: object,
    sample_weight: Any,
    missing: object,
    cluster: Any = None,
    absorb: Any = None,
    generalized: tuple[str, ...] | None = None,
) -> Rows | Compressed:
    """Check the data arguments of a fit that also accepts a compression, or checked rows."""
    if not isinstance(X, Compressed):
        if type(X) is Rows:
            return X
        return read_rows(
            X, y, data, intercept, sample_weight, missing, cluster, absorb, generalized
        )
    if cluster is not None or absorb is not None:
        need_rows(None, "absorb=" if cluster is None else "cluster=")
    drop = options.choice("missing", missing, ("raise", "drop")) == "drop"
    if y is not None or data is not None or sample_weight is not None:
        raise TypeError("a Compressed already holds y and the weights; pass it alone")
    if not options.flag("intercept", intercept) and X.schema.intercept:
        raise ValueError(
            "these data were compressed with an intercept; pass intercept=False to compress"
        )
    if drop and X.schema.layout == "single":
        return replace(X, schema=replace(X.schema, drops_missing=True))
    return X


class Source(NamedTuple):
    """A compression, its rows if they are at hand, and the `distinct` ones if some are copies."""

    data: Compressed
    rows: Rows | None
    distinct: Rows | None = None


def compress_rows(rows: Rows, workers: int, scale: bool = True) -> Compressed:
    """Compress checked rows; `factorise` explains `scale`."""
    effects, roots = rows.grouping.effects, rows.roots
    factors = factorise(rows, workers, scale, None if effects is None else effects.removed)
    log_weight: Floats | float = 0.0
    if roots is not None:
        check_weights(rows, roots, factors, workers)
        log_weight = 2 * np.log(np.where(roots == 0, 1, roots)).sum(axis=1)
    if effects is not None:
        spend_df(factors, effects.span.rank)
    return Compressed(rows.schema, factors, log_weight, None, effects)


def compressed(
    source: Rows | Compressed, workers: int, scale: bool = True, find_copies: bool = True
) -> Source:
    """Compress the rows, if that is still to do."""
    if isinstance(source, Compressed):
        counted = find_copies or source.distinct is None
        return Source(source if counted else replace(source, distinct=None), None)
    p = source.schema.p
    if p > SPARSE_COLUMN_LIMIT and source.sparse:
        raise ValueError(
            f"a sparse X of {p:,} columns is too wide to compress (the limit is "
            f'{SPARSE_COLUMN_LIMIT:,}); use iterate with solver="krylov"'
        )
    data = compress_rows(source, workers, scale)
    find_copies &= data.effects is None  # rows of different groups can look alike without them
    distinct = without_copies(source, data.coordinates.columns, workers) if find_copies else None
    if distinct is None:
        return Source(data, source)
    counts = np.full(data.replications, np.count_nonzero(distinct.all_roots, axis=1), float)
    return Source(replace(data, distinct=counts), source, distinct)


def need_rows(rows: Rows | None, need: str, remedy: str = "") -> Rows:
    """Return the rows, or say that compressed data lack them."""
    if rows is None:
        raise ValueError(f"{need} needs the rows, which compressed data no longer hold{remedy}")
    return rows


def compress(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: str = "raise",
    workers: int = -1,
) -> Compressed:
    """Reduce data to a summary of size p² that merges with `+` and that fits accept.

    Everything works from it that needs no rows: all but the rules ``"loo"`` and ``"cv"``, the
    criteria ``"jma"`` and ``"hrcp"``, and every covariance but the classical one.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, workers
        As for `ols`.

    Returns
    -------
    Compressed
    """
    source = read(X, y, data, intercept, sample_weight, missing)
    return compressed(source, check_workers(workers)).data
