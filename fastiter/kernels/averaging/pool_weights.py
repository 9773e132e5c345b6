"""The Mallows weights of a pool of subsets that has just grown."""

import math

from ..arrays import Matrix, Vector, VectorOut
from ..jit.compiler import driver
from ..linalg.simplex import minimise_from, start_at_weights
from ..linalg.simplex_problem import Problem, allocate_simplex, penalty_slope
from ..linalg.vectors import copy, dot


@driver
def reweigh(
    residuals: Matrix,
    ranks: Vector,
    price: float,
    sizes: Vector,
    stiffness: float,
    weights: VectorOut,
    r: VectorOut,
) -> float:
    """Minimise ½‖r‖² + price Σ rank w + stiffness Σ size w², where r = Σ w residuals.

    Starts from the `weights`. Returns the gradient that all with weight share, or NaN on failure.
    """
    problem = Problem(residuals, residuals, 0.0, ranks, price, sizes, stiffness)
    work = allocate_simplex(len(residuals), r.size)
    if not minimise_from(problem, start_at_weights(problem, weights, work), weights, work):
        return math.nan
    copy(work.sums[: r.size], r)
    m = work.support[0]
    return dot(r, residuals[m]) + penalty_slope(problem, m, weights[m])
