"""The intervals that rest on the full model: its t intervals, and the guided interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Floats
from ..kernels.inference.guided import Guide, Tests, guide_contrasts
from ..kernels.inference.student import critical_values
from .contrasts import Contrasts, Tile, over_tiles, plan
from .covariances import Covariance, Spread
from .estimability import estimable
from .weights import NOT_CONVERGED_MESSAGE

_SIDES = np.array([-1.0, 1.0])[:, None, None]


def critical(level: float, df: Floats) -> Floats:
    """Return the two-sided critical value of Student's t for each `df`."""
    values = np.empty(df.shape)
    critical_values(level, df.ravel(), values.ravel())
    return values


def t_limits(estimates: Floats, se: Floats, df: Floats, level: float) -> Floats:
    """Return estimates ∓ t · se, (2, replications, n)."""
    with np.errstate(over="ignore", invalid="ignore"):
        limits: Floats = estimates + _SIDES * (critical(level, df) * se)
    return limits


def rounding_level(data: Compressed) -> Floats:
    """Return the size of rounding error in a coordinate of each unit response."""
    return 4 * data.responses.noise


def _spread(covariance: Covariance, tile: Tile) -> Spread:
    """Describe the estimates, with NaN for the variance of what is not estimable."""
    spread, data = covariance.spread(tile), covariance.basis.data
    designs = data.designs(tile.first, tile.last)
    if not np.count_nonzero(data.deficient[designs]):
        return spread
    known = estimable(data, designs, tile.unit)
    return spread._replace(variances=np.where(known, spread.variances, np.nan))


def full_limits(
    covariance: Covariance, contrasts: Contrasts, level: float, workers: int, new_row: bool = False
) -> Floats:
    """Return least squares' limits for the contrasts or, for a `new_row`, its prediction limits."""
    data = covariance.basis.data

    def task(tile: Tile, number: int) -> Floats:
        variances, df, _ = _spread(covariance, tile)
        with np.errstate(over="ignore", invalid="ignore"):
            se, estimates = tile.size * np.sqrt(np.abs(variances)), tile.to_user(tile.offsets)
            if new_row:
                noise = data.responses.norm[tile.own] * np.sqrt(data.variance[tile.own])
                se = np.hypot(se, noise[:, None])
        return t_limits(estimates, se, df, level)

    h, p = data.z.shape[2], data.schema.p
    job = plan(data.replications, contrasts.leads.shape[1], 20 + p * (1 + h / 20), 24 * p, workers)
    return over_tiles(covariance.basis, contrasts, job, 2, task)


class Smoothers(NamedTuple):
    """The guide of an interval: linear smoothers that do not depend on the response.

    leave(first, last, vectors) takes vectors (replications, n, h) and returns what each smoother
    leaves of them, (replications, n, models, h). It also returns their sizes in MMAe's linear and
    quadratic penalties, each (1 or replications, models).
    """

    models: int
    leave: Callable[[int, int, Floats], tuple[Floats, Floats, Floats]]


def guided(
    covariance: Covariance,
    smoothers: Smoothers,
    contrasts: Contrasts,
    level: float | None,
    test: bool,
    workers: int,
) -> Floats:
    """Return the lower and upper limits, p-values and least squares' estimates.

    The limits are NaN without a `level`, and the p-values without `test`.
    """
    data = covariance.basis.data
    h = data.z.shape[2]

    def task(tile: Tile, number: int) -> Floats:
        (variances, df, direction), rss = _spread(covariance, tile), data.rss[tile.own]
        length = np.sqrt(tile.squares)
        length[length == 0] = 1.0
        se = np.sqrt(np.abs(variances)) / length
        along = np.vecdot(direction, tile.coordinates)
        vectors = np.empty((len(se), 1 + se.shape[1], h))
        vectors[:, 0] = tile.z
        vectors[:, 1:] = (
            direction[:, :, 1:] * (length / np.where(along > 0, along, 1.0))[:, :, None]
        )
        units = np.divide(
            tile.coordinates[:, :, 1:], length[:, :, None], out=np.empty_like(vectors[:, 1:])
        )
        estimates, size = tile.to_user(tile.offsets), tile.size * length
        nulls = -estimates / np.where(size == 0, 1.0, size) if test else None
        if nulls is not None and not rss.all():  # in an exact fit, rounding error is 0
            noise = np.where(rss == 0, rounding_level(data)[tile.own], 0)
            nulls[np.abs(nulls) <= noise[:, None]] = 0
        guide = Guide(*smoothers.leave(tile.first, tile.last, vectors), rss, data.df[tile.own])
        out = np.empty((4, *se.shape))
        failures = guide_contrasts(guide, Tests(units, se, df, nulls), level, out)
        if failures and data.schema.layout == "single":
            raise RuntimeError(NOT_CONVERGED_MESSAGE)
        out[:2] = estimates + size * out[:2]
        out[3] = np.where(np.isnan(se), np.nan, estimates)
        return out

    entries, n = smoothers.models * h, contrasts.leads.shape[1]
    job = plan(data.replications, n, 5000 + 15 * entries, 16 * entries, workers)
    return over_tiles(covariance.basis, contrasts, job, 4, task)
