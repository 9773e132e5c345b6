"""The model-averaged Wald interval."""

import math

from ..arrays import Vector
from ..jit.compiler import kernel, strict_routine
from .mata import Mixture
from .student import normal_quantile, t_quantile


@strict_routine
def wald_limits(
    mixture: Mixture, tail: float, normal: float, critical: Vector | None
) -> tuple[float, float]:
    """Return θ̄ ∓ z √Σ w [(se · t / z)² + (estimate − θ̄)²] (Li and Zou 2024, section 2.2).

    z is the `normal` quantile with `tail` above it, and t is Student's. Each candidate's t is
    taken from `critical`, if the caller has tabulated them.
    """
    estimates, se, df, weights = mixture
    whole, centre, size, squares = 0.0, 0.0, 1e-300, 0.0
    for m in range(weights.size):
        if weights[m]:
            whole, centre = whole + weights[m], centre + weights[m] * estimates[m]
            size += weights[m] * (se[m] + abs(estimates[m]))
    unit, scale = (1.0, 1.0) if 1e-100 < size < 1e20 else (size, 1.0 / size)  # for the squares
    centre /= whole
    for m in range(weights.size):
        if weights[m]:
            t = t_quantile(tail, df[m], normal) if critical is None else critical[m]
            within, between = se[m] * scale * t, (estimates[m] - centre) * scale * normal
            squares += weights[m] * (within * within + between * between)
    half = unit * math.sqrt(squares / whole)
    return centre - half, centre + half


@kernel
def wald_interval(
    estimates: Vector, se: Vector, df: Vector, weights: Vector, level: float
) -> tuple[float, float]:
    """Compute θ̄ ± z √Σ w [(se · t / z)² + (estimate − θ̄)²].

    Parameters
    ----------
    estimates, se, df, weights : ndarray of shape (M,)
        As for `mata_interval`.
    level : float
        The confidence level, in (0, 1).

    Returns
    -------
    lower, upper : float
    """
    tail = 0.5 * (1.0 - level)
    return wald_limits(Mixture(estimates, se, df, weights), tail, normal_quantile(tail), None)
