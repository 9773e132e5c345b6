"""The published intervals from the user's own estimates, for any kind of model."""

import math
from typing import Any

import numpy as np

from ..data.numbers import as_finite, as_floats
from ..kernels import pieces
from ..kernels.arrays import Floats, Ints
from ..kernels.curves import evaluate_curve
from ..kernels.student import t_peaks
from ..support import options
from ..support.workers import in_blocks
from .interval import Interval

_IN_TURN, _NOTHING = np.empty(0, np.int64), np.empty(0)

_FAULTS = {
    pieces.BAD_ESTIMATE: f"estimates must be finite, at most {pieces.LARGEST:g} in size",
    pieces.BAD_SE: f"se must be finite and 0 or more, at most {pieces.LARGEST:g}",
    pieces.BAD_DF: (
        f"df must be above 0, at least {pieces.LEAST_DF}, or None for the normal distribution"
    ),
    pieces.BAD_WEIGHTS: "weights must be 0 or more and sum to 1 over the candidates",
    pieces.BAD_THETA: "theta must not be NaN",
}


def _flat(values: Floats, shape: tuple[int, ...]) -> Floats:
    """Return values for every mixture in turn or, if all share them, for one."""
    if values.shape != shape:
        values = np.full(shape[-1:] if values.ndim <= 1 else shape, values)
    return values.ravel()


def _read(
    estimates: Any, se: Any, weights: Any, df: Any
) -> tuple[tuple[int, ...], tuple[Floats, ...]]:
    """Return the common shape, and the estimates, se, df and weights as the kernels take them."""
    estimates = as_floats(estimates, "estimates")
    se = as_floats(se, "se")
    weights = as_floats(weights, "weights")
    shape = estimates.shape
    freedom = _NOTHING if df is None else as_floats(df, "df")
    df_fits = df is None or freedom.shape in (shape, shape[-1:])
    if not (shape == se.shape == weights.shape and df_fits):
        try:
            shape = np.broadcast(estimates, se, weights, 0 if df is None else freedom).shape
        except ValueError:
            raise ValueError(
                f"estimates {estimates.shape}, se {se.shape}, weights {weights.shape} and "
                f"df {np.shape(df)} must have shapes that broadcast to (..., candidates)"
            ) from None
        estimates, se, weights = (_flat(values, shape) for values in (estimates, se, weights))
        freedom = freedom if df is None else _flat(freedom, shape)
    if not (shape and shape[-1]):
        raise ValueError(f"estimates must have shape (..., candidates), not {shape}")
    return shape, (estimates.ravel(), se.ravel(), freedom.ravel(), weights.ravel())


def _as_interval(out: Floats, shape: tuple[int, ...], level: float, method: str) -> Interval:
    lower, upper, estimate = out.reshape(-1, 3).T.reshape(3, *shape) if shape else out.tolist()
    return Interval(lower, upper, estimate, level, method)


def _interval(
    method: str, estimates: Any, se: Any, weights: Any, df: Any, level: float
) -> Interval:
    level = options.confidence_level(level)
    shape, flat = _read(estimates, se, weights, df)
    count = math.prod(shape[:-1])
    out = np.empty(3 * count)
    solve, cost = (
        (pieces.solve_wald_pieces, 2) if method == "wald" else (pieces.solve_mata_pieces, 60)
    )
    if fault := in_blocks(solve, count, cost * shape[-1], -1, shape[-1], *flat, level, out):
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
    out = np.empty(3 * len(stacked))
    fault = in_blocks(
        pieces.summarise_replicates, len(stacked), 5 * candidates * count, -1,
        stacked, _flat(shares, shape), level, out,
    )  # fmt: skip
    if fault == pieces.BAD_ESTIMATE:
        as_finite(draws, "replicates")  # to say where
    if fault:
        raise ValueError(_FAULTS[fault])
    return _as_interval(out, shape[:-1], level, "bootstrap")


def _pair_up(points: Floats, batch: tuple[int, ...]) -> tuple[tuple[int, ...], Floats, Ints]:
    """Return the shape that points and mixtures share, and both as `evaluate_curve` takes them."""
    if not (points.ndim and batch) or points.shape == batch:
        return batch or points.shape, points.ravel(), _IN_TURN
    try:
        common = np.broadcast_shapes(points.shape, batch)
    except ValueError:
        raise ValueError(
            f"theta has shape {points.shape}, which does not broadcast with {batch}"
        ) from None
    owners = np.arange(math.prod(batch)).reshape(batch)
    return common, np.full(common, points).ravel(), np.full(common, owners).ravel()


def _curve(density: bool, theta: Any, estimates: Any, se: Any, weights: Any, df: Any) -> Any:
    shape, flat = _read(estimates, se, weights, df)
    common, points, owners = _pair_up(as_floats(theta, "theta"), shape[:-1])
    out, peaks = np.empty(math.prod(common)), np.empty(flat[2].size if density else 0)
    if peaks.size:
        t_peaks(flat[2], peaks)
    inputs = shape[-1], *flat, density, peaks, points, owners
    if fault := in_blocks(evaluate_curve, out.size, 8 * shape[-1], -1, *inputs, out):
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
