"""The ways in to the simplex solver."""

import math

from .arrays import AnyCube, AnyMatrix, AnyVector, Cube, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, kernel, routine
from .layout import NOT_CONVERGED, NOT_FINITE, OK
from .memory import empty
from .reduction import shorten
from .simplex import minimise
from .simplex_problem import SimplexWorkspace, allocate_simplex
from .vectors import aligned_empty, dot, fill, padded, set_multiple, transpose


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
    problem = (residuals, residuals, 0.0, k, (1.0 - l2_ratio) * sigma2, k, l2_ratio * sigma2)
    return OK if minimise(problem, weights, work) else NOT_CONVERGED


@driver
def weigh_rows(
    vectors: Cube, linear: Matrix, a: Vector, diagonal: Matrix, b: Vector, weights: MatrixOut
) -> None:
    """Solve each replication's problem; its weights are NaN if that fails."""
    work = allocate_simplex(vectors.shape[1], vectors.shape[2])
    for r in range(len(vectors)):
        own_linear, own_diagonal = linear[r % len(linear)], diagonal[r % len(diagonal)]
        problem = (vectors[r], vectors[r], 0.0, own_linear, a[r], own_diagonal, b[r])
        if not minimise(problem, weights[r], work):
            fill(weights[r], math.nan)


@routine
def _magnitude(residuals: AnyMatrix, linear: Vector, a: float, diagonal: Vector, b: float) -> float:
    largest = 1e-154
    for m in range(linear.size):
        largest = max(largest, math.sqrt(max(abs(a * linear[m]), b * diagonal[m])))
        for t in range(residuals.shape[0]):
            largest = max(largest, abs(residuals[t, m]))
    return largest


@routine
def _load(residuals: AnyMatrix, unit: float, vectors: MatrixOut) -> float:
    """Load the columns, times `unit`, as rows; return their sum of squares."""
    transpose(residuals, vectors)
    total = 0.0
    for m in range(len(vectors)):
        fill(vectors[m, len(residuals) :], 0.0)
        if unit != 1.0:
            set_multiple(unit, vectors[m], vectors[m])
        total += dot(vectors[m], vectors[m])
    return total


@driver
def weigh_columns(
    first: int,
    last: int,
    residuals: AnyCube,
    linear: AnyVector,
    diagonal: AnyVector,
    scales: AnyVector,
    a: float,
    b: float,
    weights: VectorOut,
) -> int:
    """Check and solve problems that the user holds with a column for each candidate.

    The penalties, for all problems or for each in turn, are multiplied by a or b, and by `scales`
    unless that is empty.
    """
    rows, count = residuals.shape[1], residuals.shape[2]
    most = min(rows // 32 * 8, 16 if count <= 256 else 32)  # dimensions worth shortening to
    most = min(most, padded(count))
    vectors, penalties = aligned_empty(count + most + 1, rows), empty(2, count)
    vectors, basis, short = vectors[:count], vectors[count:], aligned_empty(count, most)
    own_linear, own_diagonal = penalties[0], penalties[1]
    for r in range(first, last):
        scale = scales[r] if scales.size else 1.0
        linear_start = r * count if linear.size > count else 0
        diagonal_start = r * count if diagonal.size > count else 0
        for m in range(count):
            own_linear[m], own_diagonal[m] = linear[linear_start + m], diagonal[diagonal_start + m]
            if not (abs(own_linear[m]) < 1e305 and 0.0 <= own_diagonal[m] < 1e305):
                return NOT_FINITE
        unit = 1.0
        if not 1e-100 < _load(residuals[r], unit, vectors) < 1e100:
            # Far from 1, sums of squares would overflow or lose their digits.
            unit = 1.0 / _magnitude(residuals[r], own_linear, a * scale, own_diagonal, b * scale)
            if not _load(residuals[r], unit, vectors) < math.inf:
                return NOT_FINITE
        scale = (math.sqrt(scale) * unit) ** 2 if a or b else 0.0
        rank = shorten(vectors, basis, short) if most else 0
        own = short if rank else vectors
        problem = (own, own, 0.0, own_linear, a * scale, own_diagonal, b * scale)
        if not minimise(
            problem, weights[r * count : (r + 1) * count], allocate_simplex(count, own.shape[1])
        ):
            return NOT_CONVERGED
    return OK
