"""The published intervals from the user's own estimates, for any kind of model."""

import math
from typing import Any

import numpy as np

from ..data.numbers import as_finite, as_floats
from ..kernels import mata, mixtures, wald
from ..kernels.arrays import Floats
from ..support import options
from ..support.workers import in_blocks
from .interval import Interval

_FAULTS = {
    mixtures.BAD_ESTIMATE: "estimates must be finite",
    mixtures.BAD_SE: "se must be finite and 0 or more",
    mixtures.BAD_DF: "df must be above 0, or None for the normal distribution",
    mixtures.BAD_WEIGHTS: "weights must be 0 or more and sum to 1 over the candidates",
}

_Mixtures = tuple[Floats, Floats, Floats, Floats]


def _read(
    estimates: Any, se: Any, weights: Any, df: Any
) -> tuple[_Mixtures, Floats, tuple[int, ...]]:
    """Return flat estimates, se, df and weights that sum to 1; the means; and the common shape."""
    a, b = as_floats(estimates, "estimates"), as_floats(se, "se")
    c = np.full(a.shape, np.inf) if df is None else as_floats(df, "df")
    d = as_floats(weights, "weights")
    if not a.shape == b.shape == c.shape == d.shape:
        try:
            a, b, c, d = np.broadcast_arrays(a, b, c, d)
        except ValueError:
            raise ValueError(
                f"estimates {a.shape}, se {b.shape}, weights {d.shape} and df {np.shape(df)} must "
                "have shapes that broadcast to (..., candidates)"
            ) from None
        a, b, c, d = a.copy(), b.copy(), c.copy(), d.copy()
    shape = a.shape
    if not (shape and shape[-1]):
        raise ValueError(f"estimates must have shape (..., candidates), not {shape}")
    a, b, c = a.ravel(), b.ravel(), c.ravel()
    normalised, means = np.empty(a.size), np.empty(a.size // shape[-1])
    if fault := mixtures.check_mixtures(shape[-1], a, b, c, d.ravel(), normalised, means):
        raise ValueError(_FAULTS[fault])
    return (a, b, c, normalised), means, shape


def _shaped(values: Floats, shape: tuple[int, ...]) -> Any:
    return values.reshape(shape) if shape else values.item()


def _interval(
    method: str, estimates: Any, se: Any, weights: Any, df: Any, level: float
) -> Interval:
    level = options.confidence_level(level)
    flat, means, shape = _read(estimates, se, weights, df)
    if len(shape) == 1:
        lower, upper = (wald.wald_interval if method == "wald" else mata.mata_interval)(
            *flat, level
        )
        return Interval(lower, upper, means.item(), level, method)
    limits, starts = np.empty((2, means.size, 1)), np.arange(means.size + 1) * shape[-1]
    arguments = method == "wald", starts, flat[0][None], flat[1][None], *flat[2:], level, limits
    in_blocks(mixtures.solve_mixtures, means.size, 300 * shape[-1], -1, *arguments)
    return Interval(*limits.reshape(2, *shape[:-1]), means.reshape(shape[:-1]), level, method)


def mata_interval(
    estimates: Any, se: Any, weights: Any, *, df: Any = None, level: float = 0.95
) -> Interval:
    """Compute the model-averaged tail area interval.

    Its limits solve Σ w F((θ − estimate) / se) = (1 ∓ level) / 2.

    Parameters
    ----------
    estimates, se, weights : array_like of shape (..., M)
        Each candidate's estimate, standard error and weight. They broadcast. A standard error of 0
        is a point mass, as for a coefficient that the candidate leaves out.
    df : array_like of shape (..., M), optional
        Degrees of freedom for Student's t, whole or not. By default F is normal.
    level : float, default 0.95
        The nominal confidence level.

    Returns
    -------
    Interval
        With limits of shape (...).
    """
    return _interval("mata-z" if df is None else "mata", estimates, se, weights, df, level)


def wald_interval(
    estimates: Any, se: Any, weights: Any, *, df: Any = None, level: float = 0.95
) -> Interval:
    """Compute the model-averaged Wald interval, θ̄ ± z √Σ w [(se · t / z)² + (estimate − θ̄)²].

    Parameters
    ----------
    estimates, se, weights, df, level
        As for `mata_interval`.

    Returns
    -------
    Interval
        With limits of shape (...).
    """
    return _interval("wald", estimates, se, weights, df, level)


def bootstrap_interval(replicates: Any, weights: Any, *, level: float = 0.95) -> Interval:
    """Compute the percentile interval of a weighted mixture of bootstrap distributions.

    Parameters
    ----------
    replicates : array_like of shape (..., M, draws)
        Each candidate's bootstrap estimates.
    weights : array_like of shape (..., M)
        The candidates' weights.
    level : float, default 0.95
        The nominal confidence level.

    Returns
    -------
    Interval
        With limits of shape (...). Its estimate is the mixture's mean.
    """
    level, draws = options.confidence_level(level), as_floats(replicates, "replicates")
    if draws.ndim < 2 or not draws.size:
        raise ValueError(f"replicates must have shape (..., candidates, draws), not {draws.shape}")
    with np.errstate(invalid="ignore"):
        centres = draws.mean(axis=-1)
    if not np.isfinite(centres).all():
        as_finite(draws, "replicates")
    if np.shape(weights)[-1:] != draws.shape[-2:-1]:
        raise ValueError(
            f"weights has shape {np.shape(weights)}, but replicates holds {draws.shape[-2]} candidates"
        )
    flat, means, shape = _read(centres, np.zeros_like(centres), weights, None)
    if shape != centres.shape:
        draws = np.broadcast_to(draws, (*shape, draws.shape[-1]))
    stacked = np.ascontiguousarray(draws).reshape(-1, *draws.shape[-2:])
    limits, shares = np.empty((2, means.size)), flat[3].reshape(-1, shape[-1])
    cost = 10 * math.prod(draws.shape[-2:])
    in_blocks(
        mixtures.quantiles_of_replicates, means.size, cost, -1, stacked, shares, level, limits
    )
    lower, upper, estimate = (_shaped(values, shape[:-1]) for values in (*limits, means))
    return Interval(lower, upper, estimate, level, "bootstrap")


def _distribution(which: int, theta: Any, estimates: Any, se: Any, weights: Any, df: Any) -> Any:
    flat, means, shape = _read(estimates, se, weights, df)
    points, owners = as_floats(theta, "theta"), np.arange(means.size).reshape(shape[:-1])
    if np.isnan(points).any():
        raise ValueError("theta must not be NaN")
    try:
        common = np.broadcast_shapes(points.shape, owners.shape)
    except ValueError:
        raise ValueError(
            f"theta has shape {points.shape}, which does not broadcast with {owners.shape}"
        ) from None
    out = np.empty((2, math.prod(common)))
    where = (np.full(common, values).ravel() for values in (points, owners))
    tables = (values.reshape(-1, shape[-1]) for values in flat)
    in_blocks(mata.mixture_distribution, out.shape[1], 60 * shape[-1], -1, *where, *tables, out)
    return _shaped(out[which], common)


def mata_cdf(theta: Any, estimates: Any, se: Any, weights: Any, *, df: Any = None) -> Any:
    """Evaluate the MATA confidence distribution, Σ w F((θ − estimate) / se).

    Parameters
    ----------
    theta : array_like
        The points. They broadcast against the leading axes of the rest.
    estimates, se, weights, df
        As for `mata_interval`.

    Returns
    -------
    float or ndarray
    """
    return _distribution(0, theta, estimates, se, weights, df)


def mata_pdf(theta: Any, estimates: Any, se: Any, weights: Any, *, df: Any = None) -> Any:
    """Evaluate the MATA confidence density. Point masses have none, and are left out.

    Parameters
    ----------
    theta, estimates, se, weights, df
        As for `mata_cdf`.

    Returns
    -------
    float or ndarray
    """
    return _distribution(1, theta, estimates, se, weights, df)
