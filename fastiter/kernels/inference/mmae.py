"""MMAe weights. Every other Mallows-type criterion is a special case of their objective."""

import math
from typing import NamedTuple

from ..arrays import AnyCube, AnyMatrix, Cube, Matrix, MatrixOut, Vector, VectorOut
from ..constants import NOT_CONVERGED, NOT_FINITE, OK
from ..jit.compiler import driver, inline_routine, kernel, routine
from ..jit.memory import empty
from ..linalg.shortening import shorten
from ..linalg.simplex import minimise
from ..linalg.simplex_problem import Problem, SimplexWorkspace, allocate_simplex
from ..linalg.vectors import aligned_empty, dot, fill, padded, rescale, transpose


class Sizes(NamedTuple):
    """Each candidate's k in the linear and in the quadratic penalty; a NaN bars it."""

    linear: Vector
    quadratic: Vector


@inline_routine
def penalty_factors(sigma2: float, l2_ratio: float) -> tuple[float, float]:
    """Return what multiplies Σ k w and Σ k w² in the objective of `solve_mmae`."""
    return (1.0 - l2_ratio) * sigma2, l2_ratio * sigma2


@routine
def solve_mmae(
    residuals: Matrix,
    k: Sizes,
    sigma2: float,
    l2_ratio: float,
    weights: VectorOut,
    work: SimplexWorkspace,
) -> bool:
    """Minimise ½‖Σ w e‖² + (1 − a) σ² Σ k w + a σ² Σ k w² over w ≥ 0, Σ w = 1.

    This is the objective of Li and Zou (2024, section 2.1), whose α is a = `l2_ratio`. At a = 0 it
    is Mallows' criterion. Returns whether the solver converged.
    """
    on_linear, on_quadratic = penalty_factors(sigma2, l2_ratio)
    problem = Problem(residuals, residuals, 0.0, k.linear, on_linear, k.quadratic, on_quadratic)
    return minimise(problem, weights, work) > 0


@kernel
def mmae_weights(
    residuals: Matrix,
    k: Vector,
    sigma2: float,
    l2_ratio: float,
    weights: VectorOut,
    work: SimplexWorkspace,
) -> int:
    """Minimise ½‖Σ w e‖² + (1 − a) σ² Σ k w + a σ² Σ k w² on the simplex, with a = `l2_ratio`.

    Parameters
    ----------
    residuals : ndarray of shape (M, length)
        A row for each candidate: its residuals or, much shorter, the part of z that it leaves.
    k : ndarray of shape (M,)
        The candidates' numbers of coefficients.
    sigma2, l2_ratio : float
        The error variance, and the share of the penalty that is quadratic.
    weights : ndarray of shape (M,)
        Receives the weights.
    work : SimplexWorkspace
        From `simplex_workspace`.

    Returns
    -------
    int
        `OK` or `NOT_CONVERGED`.
    """
    solved = solve_mmae(residuals, Sizes(k, k), sigma2, l2_ratio, weights, work)
    return OK if solved else NOT_CONVERGED


@driver
def weigh_rows(
    residuals: Cube,
    linear: Matrix,
    quadratic: Matrix,
    sigma2: Vector,
    l2_ratio: float,
    weights: MatrixOut,
) -> None:
    """Solve each replication's problem, with these `Sizes`; its weights are NaN if that fails."""
    work = allocate_simplex(residuals.shape[1], residuals.shape[2])
    for r in range(len(residuals)):
        k = Sizes(linear[r % len(linear)], quadratic[r % len(quadratic)])
        if not solve_mmae(residuals[r], k, sigma2[r], l2_ratio, weights[r], work):
            fill(weights[r], math.nan)


@routine
def _load(residuals: AnyMatrix, k: Sizes, sigma2: float, vectors: MatrixOut) -> float:
    """Load the columns as rows, times the unit that this returns; NaN if they are not finite."""
    transpose(residuals, vectors)
    squares = 0.0
    for m in range(len(vectors)):
        fill(vectors[m, len(residuals) :], 0.0)
        squares += dot(vectors[m], vectors[m])
    if 1e-100 < squares < 1e100:
        return 1.0
    # Far from 1, sums of squares would overflow or lose their digits.
    largest = 1e-154
    for m in range(len(vectors)):
        penalty = math.sqrt(max(abs(k.linear[m]), k.quadratic[m])) * math.sqrt(sigma2)
        largest = max(largest, penalty)
        for t in range(len(residuals)):
            if not abs(vectors[m, t]) < math.inf:
                return math.nan
            largest = max(largest, abs(vectors[m, t]))
    for m in range(len(vectors)):
        rescale(vectors[m], 1.0 / largest)
    return 1.0 / largest


@driver
def weigh_columns(
    first: int,
    last: int,
    residuals: AnyCube,
    linear: AnyMatrix,
    quadratic: AnyMatrix,
    sigma2: Vector,
    l2_ratio: float,
    weights: MatrixOut,
) -> int:
    """Check and solve problems that the user holds with a column for each candidate."""
    rows, count = residuals.shape[1], residuals.shape[2]
    most = min(rows // 32 * 8, 16 if count <= 256 else 32, padded(count))  # worth shortening to
    long, short = aligned_empty(count + most + 1, rows), aligned_empty(count, most)
    vectors, basis, own_linear, own_quadratic = (
        long[:count],
        long[count:],
        empty(count),
        empty(count),
    )
    k = Sizes(own_linear, own_quadratic)
    for r in range(first, last):
        for m in range(count):
            own_linear[m] = linear[r % len(linear), m]
            own_quadratic[m] = quadratic[r % len(quadratic), m]
            if not (abs(own_linear[m]) < 1e305 and 0.0 <= own_quadratic[m] < 1e305):
                return NOT_FINITE
        variance = sigma2[r % sigma2.size]
        unit = _load(residuals[r], k, variance, vectors)
        if math.isnan(unit):
            return NOT_FINITE
        own = short if most and shorten(vectors, basis, short) else vectors
        work, variance = allocate_simplex(count, own.shape[1]), (math.sqrt(variance) * unit) ** 2
        if not solve_mmae(own, k, variance, l2_ratio, weights[r], work):
            return NOT_CONVERGED
    return OK
