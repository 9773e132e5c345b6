"""Model weights from the user's own residuals or information criteria."""

from typing import Any

import numpy as np

from ..data.numbers import as_finite, as_floats
from ..kernels.arrays import Floats
from ..kernels.constants import NOT_FINITE
from ..kernels.inference.information import akaike_weights
from ..kernels.inference.mmae import weigh_columns
from ..support import options
from ..support.workers import in_blocks

NOT_CONVERGED_MESSAGE = "the weights did not converge to their optimality conditions"

# As σ² and l2_ratio, these make both of MMAe's factors 1.
_TWO, _HALF = np.array([2.0]), 0.5


def uncounted_in_quadratic(shared: Floats, full: Floats) -> Floats:
    """Return how many of the `shared` among the `full` model's columns MMAe's Σ k w² leaves out.

    Columns that all candidates share cancel from the linear penalty, but hundreds of them in the
    quadratic one would flatten the weights. So they count for no more than those that vary.
    """
    uncounted: Floats = np.maximum(shared - np.maximum(full - shared, 1), 0)
    return uncounted


def _read_residuals(residuals: Any) -> Floats:
    E = as_floats(residuals, "residuals")
    if E.ndim < 2 or not E.size:
        raise ValueError(f"residuals must have shape (..., rows, candidates), not {E.shape}")
    return E


def _per_candidate(values: Any, name: str, E: Floats) -> Floats:
    """Return a value for each candidate, (1 or problems, M)."""
    array = as_floats(values, name)
    if array.ndim == 1 and array.size == E.shape[-1]:
        return array[None]
    wanted = E.shape[:-2] + E.shape[-1:]
    try:
        return np.broadcast_to(array, wanted).reshape(-1, wanted[-1])
    except ValueError:
        raise ValueError(
            f"{name} has shape {array.shape}, but residuals of shape {E.shape} need one value for "
            f"each candidate, shape {wanted}"
        ) from None


def _solve(
    E: Floats, linear: Floats, diagonal: Floats, sigma2: Floats, l2_ratio: float
) -> tuple[Floats, int]:
    """Return the weights and the status of `weigh_columns`."""
    if E.ndim == 2:
        weights: Floats = np.empty(linear.shape)
        status = weigh_columns(0, 1, E[None], linear, diagonal, sigma2, l2_ratio, weights)
        return weights[0], status
    problems = E.reshape(-1, *E.shape[-2:])
    weights = np.empty((len(problems), E.shape[-1]))
    inputs = problems, linear, diagonal, sigma2, l2_ratio, weights
    status = in_blocks(weigh_columns, len(problems), 500 + 4 * problems[0].size, -1, *inputs)
    return weights.reshape(*E.shape[:-2], -1), status


def _failure(status: int, E: Floats, **penalties: Any) -> Exception:
    """Say why there are no weights; the last of the `penalties` is the quadratic one."""
    if status != NOT_FINITE:
        return RuntimeError(NOT_CONVERGED_MESSAGE)
    for name, values in {"residuals": E, **penalties}.items():
        as_finite(values, name)
    return ValueError(f"{name} must be 0 or more, and {' and '.join(penalties)} below 1e305")


def simplex_weights(residuals: Any, linear: Any, diagonal: Any = 0) -> Floats:
    """Minimise ½‖E w‖² + linear′w + Σ diagonal · w² over weights that are ≥ 0 and sum to 1.

    The problem may be singular; no ridge is added and no M × M matrix is formed.

    Parameters
    ----------
    residuals : array_like of shape (..., T, M)
        E, with a column for each candidate.
    linear : array_like of shape (..., M)
        The linear penalty.
    diagonal : array_like of shape (..., M), default 0
        The quadratic penalty, 0 or more.

    Returns
    -------
    ndarray of shape (..., M)
    """
    E = _read_residuals(residuals)
    penalties = _per_candidate(linear, "linear", E), _per_candidate(diagonal, "diagonal", E)
    weights, status = _solve(E, *penalties, _TWO, _HALF)
    if status:
        raise _failure(status, E, linear=linear, diagonal=diagonal)
    return weights


def mmae_weights(residuals: Any, k: Any, sigma2: Any, *, l2_ratio: float = 0.1) -> Floats:
    """Compute MMAe weights: minimise ½‖E w‖² + (1 − a) σ² Σ k w + a σ² Σ k w².

    Parameters
    ----------
    residuals : array_like of shape (..., T, M)
        E, with a column for each candidate.
    k : array_like of shape (..., M)
        The candidates' numbers of coefficients.
    sigma2 : float or array_like of shape (...)
        The error variance.
    l2_ratio : float, default 0.1
        a, from 0 (Hansen's MMA) to 1.

    Returns
    -------
    ndarray of shape (..., M)
    """
    ratio, E = options.share("l2_ratio", l2_ratio), _read_residuals(residuals)
    if isinstance(sigma2, float) or not np.iterable(sigma2):
        variances = np.array([options.positive("sigma2", sigma2, or_zero=True)])
    else:
        variances, batch = as_finite(sigma2, "sigma2"), E.shape[:-2]
        if variances.shape != batch or (variances < 0).any():
            raise ValueError(f"sigma2 must be a number or have shape {batch}, and be 0 or more")
        variances = variances.ravel()
    sizes = _per_candidate(k, "k", E)
    weights, status = _solve(E, sizes, sizes, variances, ratio)
    if status:
        raise _failure(status, E, k=k)
    return weights


def ic_weights(values: Any) -> Floats:
    """Turn values of an information criterion into weights ∝ exp(−value / 2).

    Parameters
    ----------
    values : array_like of shape (..., M)
        AIC, BIC or the like. A candidate whose value is +∞ gets no weight.

    Returns
    -------
    ndarray of shape (..., M)
    """
    array = as_floats(values, "values")
    if not (array.ndim and array.size):
        raise ValueError(f"values must have shape (..., candidates), not {array.shape}")
    weights = np.empty(array.shape)
    rows = -1, array.shape[-1]
    if not akaike_weights(np.ascontiguousarray(array).reshape(rows), weights.reshape(rows)):
        raise ValueError("values must be finite or +inf, with at least one finite in each set")
    return weights
