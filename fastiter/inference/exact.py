"""The intervals that rest on the full model: its t intervals, and the guided interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Bools, Floats
from ..kernels.inference.guided import Guide, Tests, guide_contrasts
from ..kernels.inference.student import critical_values
from ..support.workers import spans
from .contrasts import Contrasts, Plan, Tile, over_tiles, parameter_contrasts, plan
from .covariances.classical import Covariance, Spread
from .estimability import estimable
from .weights import NOT_CONVERGED_MESSAGE

_CONTRAST_ENTRIES = 2**22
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


def _full_plan(covariance: Covariance, contrasts: Contrasts, workers: int) -> Plan:
    data, entries = covariance.basis.data, covariance.entries
    h, p = data.z.shape[2], data.schema.p
    cost, size = 20 + p * (1 + h / 20) + entries, 24 * p + 8 * entries
    return plan(data.replications, contrasts.leads.shape[1], cost, size, workers)


def full_errors(covariance: Covariance, contrasts: Contrasts, workers: int) -> Floats:
    """Return least squares' standard errors of the contrasts and their df, (2, R, n)."""

    def task(tile: Tile, number: int) -> Floats:
        variances, df, *_ = _spread(covariance, tile)
        with np.errstate(over="ignore", invalid="ignore"):
            se = tile.size * np.sqrt(np.abs(variances))
        both: Floats = np.stack(np.broadcast_arrays(se, df))
        return both

    job = _full_plan(covariance, contrasts, workers)
    return over_tiles(covariance.basis, contrasts, job, 2, task)


def blind_parameters(covariance: Covariance, workers: int) -> Bools | None:
    """Mark any parameters whose variance the residuals cannot show, (R, parameters)."""
    data = covariance.basis.data
    if not (covariance.can_be_blind and data.has_df):
        return None
    p, intercept, marks = data.schema.p, data.schema.intercept, []

    def task(tile: Tile, number: int) -> Floats:
        return covariance.blind(tile).astype(np.float64)

    for span in spans(p + intercept, _CONTRAST_ENTRIES / p):  # wide data have no room for p × p
        contrasts = parameter_contrasts(p, intercept, np.arange(*span))
        job = _full_plan(covariance, contrasts, workers)
        marks.append(over_tiles(covariance.basis, contrasts, job, 1, task)[0] > 0)
    return np.hstack(marks)


def full_limits(
    covariance: Covariance,
    contrasts: Contrasts,
    level: float,
    workers: int,
    new: Floats | None = None,
) -> Floats:
    """Return least squares' limits for the contrasts, or for responses of the weights `new`."""
    data, covariance = (
        covariance.basis.data,
        covariance if new is None else covariance.for_prediction,
    )

    def task(tile: Tile, number: int) -> Floats:
        variances, df, *_ = _spread(covariance, tile)
        with np.errstate(over="ignore", invalid="ignore"):
            se, estimates = tile.size * np.sqrt(np.abs(variances)), tile.to_user(tile.offsets)
            if new is not None:
                weights = new[tile.own if len(new) > 1 else slice(None), job.tiles[number][2]]
                noise = data.responses.norm[tile.own] * np.sqrt(data.variance[tile.own])
                se = np.hypot(se, noise[:, None] / np.sqrt(weights))
        return t_limits(estimates, se, df, level)

    job = _full_plan(covariance, contrasts, workers)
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
    h, (all_rss, residual_df) = data.z.shape[2], covariance.scatter

    def task(tile: Tile, number: int) -> Floats:
        (variances, df, direction, along), rss = _spread(covariance, tile), all_rss[tile.own]
        length = np.sqrt(tile.squares)
        length[length == 0] = 1.0
        se = np.sqrt(np.abs(variances)) / length
        vectors = np.empty((len(se), 1 + se.shape[1], h))
        vectors[:, 0] = tile.z
        vectors[:, 1:] = direction * (length / np.where(along > 0, along, 1.0))[:, :, None]
        units = np.divide(
            tile.coordinates[:, :, 1:], length[:, :, None], out=np.empty_like(vectors[:, 1:])
        )
        estimates, size = tile.to_user(tile.offsets), tile.size * length
        nulls = -estimates / np.where(size == 0, 1.0, size) if test else None
        if nulls is not None and not rss.all():  # in an exact fit, rounding error is 0
            noise = np.where(rss == 0, rounding_level(data)[tile.own], 0)
            nulls[np.abs(nulls) <= noise[:, None]] = 0
        guide = Guide(*smoothers.leave(tile.first, tile.last, vectors), rss, residual_df[tile.own])
        out = np.empty((4, *se.shape))
        failures = guide_contrasts(guide, Tests(units, se, df, nulls), level, out)
        if failures and data.schema.layout == "single":
            raise RuntimeError(NOT_CONVERGED_MESSAGE)
        out[:2] = estimates + size * out[:2]
        out[3] = np.where(np.isnan(se), np.nan, estimates)
        return out

    entries, n = smoothers.models * h, contrasts.leads.shape[1]
    cost, size = 5000 + 15 * entries, 16 * entries + 8 * covariance.entries
    # Each tile fits the guide afresh, which costs as much as h contrasts.
    job = plan(data.replications, n, cost, size, workers, max(h, 8))
    return over_tiles(covariance.basis, contrasts, job, 4, task)
