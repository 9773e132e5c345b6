"""A quadratic programme on the simplex, and the state of its solver."""

from typing import NamedTuple

from ..arrays import IndicesOut, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import allocating_routine, inline_routine
from ..jit.lanes import LINE, WIDTH, Lanes, load, load_first, prefetch, spread, store, total
from ..jit.memory import empty, empty_indices
from .vectors import aligned_empty, dot

# A generous length for a row of `tilt`, used only to bound rounding error. Under equal variances
# it is a projected unit vector.
_TILT_LENGTH = 8.0
_AHEAD = 64 * LINE


class Problem(NamedTuple):
    """Minimise ½‖Σ w_m e_m‖² + a Σ linear_m w_m + b Σ diagonal_m w_m² over w ≥ 0, Σw = 1.

    e_m = vectors[m] + shift · tilt[m], so that the guided interval can slide them without a copy.
    A candidate whose `linear` is NaN is barred.
    """

    vectors: Matrix
    tilt: Matrix
    shift: float
    linear: Vector
    a: float
    diagonal: Vector
    b: float


class SimplexWorkspace(NamedTuple):
    """The solver's state. It works on a growing set of candidates, the *members*."""

    order: IndicesOut  # all the candidates, with the members first
    support: IndicesOut  # the members that have weight
    lengths: VectorOut  # of each e_m
    spare: MatrixOut  # three rows as long as `order`
    sums: VectorOut  # Σ w e
    differences: MatrixOut  # each e_m of the support, less the heaviest's
    hessian: MatrixOut
    newton: MatrixOut  # the gradient, the step, and two rows for the factorisation


@allocating_routine
def allocate_simplex(candidates: int, length: int) -> SimplexWorkspace:
    """Allocate for so many vectors of one length."""
    exact, indices = min(candidates, length + 64), empty_indices(2, candidates)
    per_candidate, vectors = empty(4, candidates), aligned_empty(1 + exact, length)
    square = empty(exact + 4, exact)
    return SimplexWorkspace(
        indices[0], indices[1], per_candidate[0], per_candidate[1:],
        vectors[0], vectors[1:], square[4:], square[:4],
    )  # fmt: skip


@inline_routine
def penalty_slope(problem: Problem, m: int, weight: float) -> float:
    """Return the derivative of one candidate's penalty."""
    return float(problem.a * problem.linear[m] + 2.0 * problem.b * problem.diagonal[m] * weight)


@inline_routine
def stiffness(problem: Problem, m: int) -> float:
    """Return the second derivative of one candidate's penalty."""
    return float(2.0 * problem.b * problem.diagonal[m])


@inline_routine
def _entries(problem: Problem, m: int, i: int) -> Lanes:
    """Return a candidate's vector from entry i on, with zeros past its end."""
    vectors, tilt, shift = problem.vectors, problem.tilt, problem.shift
    length = vectors.shape[1]
    entries = load_first(vectors, m * length + i, length - i)
    return entries + shift * load_first(tilt, m * length + i, length - i) if shift else entries


@inline_routine
def product(problem: Problem, m: int, sums: Vector) -> float:
    """Return the product of a candidate's vector with the weighted sum."""
    if sums.size > 4 * WIDTH and problem.shift == 0.0:
        return dot(problem.vectors[m], sums)
    products = spread(0.0)
    for i in range(0, sums.size, WIDTH):
        products += _entries(problem, m, i) * load(sums, i)
    return float(total(products))


@inline_routine
def look_ahead(problem: Problem, m: int) -> None:
    """In a scan, start fetching the vectors that come a little after this one."""
    length = problem.vectors.shape[1]
    for i in range(m * length + _AHEAD, (m + 1) * length + _AHEAD, LINE):
        prefetch(problem.vectors, i)


@inline_routine
def squared_length(problem: Problem, m: int) -> float:
    """Return the squared length of a candidate's vector."""
    squares = spread(0.0)
    for i in range(0, problem.vectors.shape[1], WIDTH):
        entries = _entries(problem, m, i)
        squares += entries * entries
    return float(total(squares))


@inline_routine
def length_bound(problem: Problem, length: float) -> float:
    """Return about the most that a vector of this length measures once tilted."""
    return length + _TILT_LENGTH * abs(problem.shift)


@inline_routine
def difference(
    problem: Problem, m: int, base: int, weights: Vector, sums: Vector, out: VectorOut
) -> float:
    """Store one candidate's vector less another's, and return the difference of their gradients."""
    products = spread(0.0)
    for i in range(0, out.size, WIDTH):
        entries = _entries(problem, m, i) - _entries(problem, base, i)
        store(out, i, entries)
        products += entries * load(sums, i)
    slopes = penalty_slope(problem, m, weights[m]) - penalty_slope(problem, base, weights[base])
    return float(total(products)) + slopes


@inline_routine
def sum_support(
    problem: Problem, count: int, weights: Vector, work: SimplexWorkspace
) -> tuple[int, float]:
    """List and sum the members that have weight; return their number and their mean length."""
    size, length, sums = 0, 0.0, work.sums
    for slot in range(count):
        work.support[size] = m = work.order[slot]
        size, length = size + (weights[m] > 0.0), length + weights[m] * work.lengths[m]
    for i in range(0, sums.size, WIDTH):
        entries = spread(0.0)
        for slot in range(size):
            entries += weights[work.support[slot]] * _entries(problem, work.support[slot], i)
        store(sums, i, entries)
    return size, length_bound(problem, length)
