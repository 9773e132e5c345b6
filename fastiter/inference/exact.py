"""The intervals that rest on the full model: its t intervals, and the guided interval."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Floats
from ..kernels.full_model import t_intervals
from ..kernels.guided import guide_contrasts
from ..kernels.layout import NOISE, NORM
from .contrasts import Basis, Contrasts, Tile, over_tiles, plan
from .weights import NOT_CONVERGED_MESSAGE

_NO_NOISE, _NO_VALUES = np.empty(0), np.empty((0, 0))


def t_limits(estimates: Floats, se: Floats, df: Floats, level: float) -> Floats:
    """Return estimates ∓ t · se, (2, replications, n), with one `df` a replication."""
    limits = np.empty((2, *estimates.shape))
    t_intervals(_NO_VALUES, _NO_VALUES, estimates, se, df, level, _NO_NOISE, limits)
    return limits


def rounding_level(data: Compressed) -> Floats:
    """Return the size of rounding error in a coordinate of each unit response."""
    return 4 * data.response(NOISE)


def full_limits(
    basis: Basis, contrasts: Contrasts, level: float, workers: int, new_row: bool = False
) -> Floats:
    """Return least squares' limits for the contrasts or, for a `new_row`, its prediction limits."""
    data = basis.data
    noise = data.response(NORM) * np.sqrt(data.variance) if new_row else _NO_NOISE

    def task(tile: Tile, number: int) -> Floats:
        own = slice(tile.first, tile.last)
        offsets, variances, _, _ = tile.full_model()
        limits = np.empty((2, *offsets.shape))
        t_intervals(
            offsets, variances, tile.base, tile.size, data.df[own], level, noise[own], limits
        )
        return limits

    h, p = basis.directions.shape[1:]
    job = plan(data.replications, contrasts.leads.shape[1], 20 + p * (1 + h / 20), 24 * p, workers)
    return over_tiles(basis, contrasts, job, 2, task)


class Smoothers(NamedTuple):
    """The candidates that guide an interval.

    leave(first, last, vectors) takes vectors (replications, n, h) and returns what each candidate
    leaves of them, (replications, n, candidates, h), and the candidates' traces,
    (1 or replications, candidates).
    """

    candidates: int
    leave: Callable[[int, int, Floats], tuple[Floats, Floats]]


def guided(
    basis: Basis,
    smoothers: Smoothers,
    contrasts: Contrasts,
    level: float | None,
    test: bool,
    workers: int,
) -> Floats:
    """Return lower limits, upper limits (if there is a `level`) and p-values (if `test`)."""
    data, rss = basis.data, basis.data.rss

    def task(tile: Tile, number: int) -> Floats:
        own = slice(tile.first, tile.last)
        count = tile.last - tile.first
        offsets, variances, spread, form = tile.full_model()
        length = np.sqrt(tile.squares)
        length[length == 0] = 1.0
        se = np.sqrt(np.abs(variances)) / length
        vectors = np.empty((count, 1 + se.shape[1], basis.z.shape[2]))
        vectors[:, 0] = tile.z
        vectors[:, 1:] = spread[:, :, 1:] * (length / np.where(form > 0, form, 1.0))[:, :, None]
        directions = np.divide(
            tile.coordinates[:, :, 1:], length[:, :, None], out=np.empty_like(vectors[:, 1:])
        )
        estimates = tile.to_user(offsets)
        size = tile.size * length
        nulls = -estimates / np.where(size == 0, 1.0, size) if test else _NO_VALUES
        if test and not rss[own].all():  # in an exact fit, an estimate at rounding level is 0
            noise = np.where(rss[own] == 0, rounding_level(data)[own], 0)
            nulls[np.abs(nulls) <= noise[:, None]] = 0
        out = np.empty((3, *se.shape))
        left, traces = smoothers.leave(tile.first, tile.last, vectors)
        failures = guide_contrasts(
            left, directions, traces, rss[own], data.df[own], se, nulls, level or math.nan, out
        )
        if failures and data.schema.layout == "single":
            raise RuntimeError(NOT_CONVERGED_MESSAGE)
        out[:2] = estimates + size * out[:2]
        return out

    entries = smoothers.candidates * basis.z.shape[2]
    n = contrasts.leads.shape[1]
    job = plan(data.replications, n, 5000 + 15 * entries, 16 * entries, workers)
    return over_tiles(basis, contrasts, job, 3, task)
