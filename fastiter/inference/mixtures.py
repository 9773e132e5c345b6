"""The published intervals from the user's own estimates, for any kind of model."""

import math
from typing import Any

import numpy as np

from ..data.numbers import as_finite, as_floats
from ..kernels.arrays import Floats
from ..kernels.inference import mixtures
from ..kernels.inference.mixtures import Mixtures
from ..support import options
from ..support.workers import in_blocks
from .exact import critical
from .interval import Interval

_FAULTS = {
    mixtures.BAD_ESTIMATE: f"estimates must be finite, at most {mixtures.LARGEST:g} in size",
    mixtures.BAD_SE: f"se must be finite and 0 or more, at most {mixtures.LARGEST:g}",
    mixtures.BAD_DF: (
        f"df must be above 0, at least {mixtures.LEAST_DF}, or None for the normal distribution"
    ),
    mixtures.BAD_WEIGHTS: "weights must be 0 or more and sum to 1 over the candidates",
    mixtures.BAD_THETA: "theta must not be NaN",
}


def _rows(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Return a row of values for every mixture or, if all share them, for one."""
    if values.shape != shape:
        values = np.full(shape[-1:] if values.ndim <= 1 else shape, values)
    return np.ascontiguousarray(values).reshape(-1, shape[-1])


def _read(estimates: Any, se: Any, weights: Any, df: Any) -> tuple[tuple[int, ...], Mixtures]:
    """Return the common shape, and the mixtures as the kernels take them."""
    given = estimates, se, freedom, weights = (
        as_floats(estimates, "estimates"),
        as_floats(se, "se"),
        as_floats(math.inf if df is None else df, "df"),
        as_floats(weights, "weights"),
    )
    try:
        shape = np.broadcast(*given).shape
    except ValueError:
        raise ValueError(
            f"estimates {estimates.shape}, se {se.shape}, weights {weights.shape} and "
            f"df {freedom.shape} must have shapes that broadcast to (..., candidates)"
        ) from None
    if not (shape and shape[-1]):
        raise ValueError(f"estimates must have shape (..., candidates), not {shape}")
    return shape, Mixtures(*[_rows(values, shape) for values in given])


def _as_interval(out: Floats, shape: tuple[int, ...], level: float, method: str) -> Interval:
    lower, upper, estimate = out.reshape(3, *shape) if shape else out.ravel().tolist()
    return Interval(lower, upper, estimate, level, method)


def _interval(
    method: str, estimates: Any, se: Any, weights: Any, df: Any, level: float
) -> Interval:
    level = options.confidence_level(level)
    shape, given = _read(estimates, se, weights, df)
    count = math.prod(shape[:-1])
    out = np.empty((3, count))
    wald, cost = (critical(level, given.df), 3) if method == "wald" else (None, 60)
    if fault := in_blocks(
        mixtures.solve_given, count, cost * shape[-1], -1, given, level, wald, out
    ):
        raise ValueError(_FAULTS[fault])
    return _as_interval(out, shape[:-1], level, method)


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
    level = options.confidence_level(level)
    draws = as_floats(replicates, "replicates")
    if draws.ndim < 2 or not draws.size:
        raise ValueError(f"replicates must have shape (..., candidates, draws), not {draws.shape}")
    shares = as_floats(weights, "weights")
    candidates, count = draws.shape[-2:]
    try:
        shape = np.broadcast(draws[..., 0], shares).shape
    except ValueError:
        shape = ()
    if not shape[-1:] == shares.shape[-1:] == (candidates,):
        raise ValueError(
            f"weights has shape {shares.shape}, "
            f"which does not fit replicates of shape {draws.shape}"
        )
    stacked = np.ascontiguousarray(np.broadcast_to(draws, (*shape, count)))
    stacked = stacked.reshape(-1, candidates, count)
    out = np.empty((3, len(stacked)))
    fault = in_blocks(
        mixtures.summarise_replicates, len(stacked), 5 * candidates * count, -1,
        stacked, _rows(shares, shape), level, out,
    )  # fmt: skip
    if fault == mixtures.BAD_ESTIMATE:
        as_finite(draws, "replicates")  # to say where
    if fault:
        raise ValueError(_FAULTS[fault])
    return _as_interval(out, shape[:-1], level, "bootstrap")


def _curve(density: bool, theta: Any, estimates: Any, se: Any, weights: Any, df: Any) -> Any:
    shape, given = _read(estimates, se, weights, df)
    points, batch = as_floats(theta, "theta"), shape[:-1]
    owners = np.arange(math.prod(batch)).reshape(batch)
    try:
        common = np.broadcast(points, owners).shape
    except ValueError:
        raise ValueError(
            f"theta has shape {points.shape}, which does not broadcast with {batch}"
        ) from None
    out = np.empty(math.prod(common))
    inputs = given, density, np.full(common, points).ravel(), np.full(common, owners).ravel(), out
    if fault := in_blocks(mixtures.evaluate_curve, out.size, 8 * shape[-1], -1, *inputs):
        raise ValueError(_FAULTS[fault])
    return out.reshape(common) if common else out.item()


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
    return _curve(False, theta, estimates, se, weights, df)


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
    return _curve(True, theta, estimates, se, weights, df)
