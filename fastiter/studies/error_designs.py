"""Designs whose errors have unequal variances, come in clusters, or are autocorrelated.

All have an intercept of 1 and four columns, whose coefficients are 1, 0.2, 0 and 0. Their targets
are the "first" and the "last" of those, and their candidates are all subsets.
"""

import functools
import math

import numpy as np

from ..kernels.arrays import Floats, Ints
from ..support import options
from .designs import below_one
from .sample import Design, Sample

_PARAMS = np.array([1.0, 1.0, 0.2, 0.0, 0.0])
_COLUMNS = _PARAMS.size - 1
_RARE = 0.1
COLUMN_KINDS = ("normal", "skewed", "dummy")


def heteroskedastic(rows: int = 65, columns: str = "normal", power: float = 1.0) -> Design:
    """Make a design in which the error's standard deviation is ``abs(x) ** power``.

    x is the first column, with mean 0 and variance 1.

    Parameters
    ----------
    rows : int, default 65
        The sample size.
    columns : {"normal", "skewed", "dummy"}, default "normal"
        Independent normal or lognormal columns, or normal ones after a dummy that marks a tenth of
        the rows.
    power : float, default 1.0
        0 gives equal variances.

    Returns
    -------
    callable
        A function ``(rng, count) -> Sample``.
    """
    return functools.partial(
        _heteroskedastic,
        rows=options.whole("rows", rows, 10),
        columns=options.choice("columns", columns, COLUMN_KINDS),
        power=options.positive("power", power, or_zero=True),
    )


def clustered(clusters: int = 8, size: int = 10, ratio: float = 1.0, rho: float = 0.5) -> Design:
    """Make a design in which each column, and the error, is correlated within clusters.

    Parameters
    ----------
    clusters : int, default 8
        The number of clusters.
    size : int, default 10
        The rows in the smallest.
    ratio : float, default 1.0
        The size of the largest over that of the smallest. The sizes between grow geometrically.
    rho : float, default 0.5
        The correlation within a cluster, from 0 to below 1.

    Returns
    -------
    callable
        A function ``(rng, count) -> Sample``.
    """
    if not 1 <= options.real(ratio) < math.inf:
        raise options.refuse("ratio", ratio, "a finite number, 1 or more")
    return functools.partial(
        _clustered,
        clusters=options.whole("clusters", clusters, 2),
        size=options.whole("size", size, 1),
        ratio=float(ratio),
        rho=below_one("rho", rho),
    )


def autocorrelated(rows: int = 200, rho: float = 0.5) -> Design:
    """Make a design in which each column, and the error, is a stationary AR(1) series.

    Parameters
    ----------
    rows : int, default 200
        The length of the series.
    rho : float, default 0.5
        The correlation of neighbouring rows, from 0 to below 1.

    Returns
    -------
    callable
        A function ``(rng, count) -> Sample``.
    """
    rows, rho = options.whole("rows", rows, 10), below_one("rho", rho)
    return functools.partial(_autocorrelated, rows=rows, rho=rho)


def reshape_columns(X: Floats, kind: str) -> None:
    """Turn standard normal columns, (count, rows, p), into another kind with the same variance."""
    if kind == "skewed":
        X[:] = (np.exp(X) - math.sqrt(math.e)) / math.sqrt(math.e * (math.e - 1))
    elif kind == "dummy":
        marked = np.arange(X.shape[1]) < _RARE * X.shape[1]
        X[:, :, 0] = (marked - marked.mean()) / marked.std()


def _sample(drawn: Floats, cluster: Ints | None = None) -> Sample:
    """Make a sample of columns and then errors, (count, rows, 5)."""
    X, (_, first, *_, last) = drawn[:, :, :-1], np.eye(_PARAMS.size)
    y = _PARAMS[0] + X @ _PARAMS[1:] + drawn[:, :, -1]
    return Sample(X, y, _PARAMS, {"first": first, "last": last}, cluster=cluster)


def _heteroskedastic(
    rng: np.random.Generator, count: int, rows: int, columns: str, power: float
) -> Sample:
    drawn = rng.standard_normal((count, rows, _COLUMNS + 1))
    X = drawn[:, :, :-1]
    reshape_columns(X, columns)
    drawn[:, :, -1] *= np.abs(X[:, :, 0]) ** power
    return _sample(drawn)


def _clustered(
    rng: np.random.Generator, count: int, clusters: int, size: int, ratio: float, rho: float
) -> Sample:
    sizes = np.rint(np.geomspace(size, size * ratio, clusters)).astype(np.int64)
    cluster = np.repeat(np.arange(clusters), sizes)
    drawn = rng.normal(0.0, math.sqrt(1 - rho), (count, cluster.size, _COLUMNS + 1))
    drawn += rng.normal(0.0, math.sqrt(rho), (count, clusters, _COLUMNS + 1))[:, cluster]
    return _sample(drawn, cluster)


def _autocorrelated(rng: np.random.Generator, count: int, rows: int, rho: float) -> Sample:
    drawn = rng.standard_normal((count, rows, _COLUMNS + 1))
    for t in range(1, rows):
        drawn[:, t] = rho * drawn[:, t - 1] + math.sqrt(1 - rho * rho) * drawn[:, t]
    return _sample(drawn)
