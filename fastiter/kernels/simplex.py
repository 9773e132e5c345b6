"""The quadratic programme behind every Mallows-type weight, by coordinate descent on the simplex.

It minimises ½‖Σ w_m e_m‖² + a Σ linear_m w_m + b Σ diagonal_m w_m² over w ≥ 0, Σw = 1. The vectors
are e_m = vectors[m] + shift · tilt[m], so that the guided interval can slide them without a copy.
A candidate whose `linear` is NaN is barred.

Descent moves weight between two candidates at a time. It looks only at the *members*,
order[:count]; a scan over the rest recruits those that fail the optimality conditions. It stops
when no gradient differs from the lowest by more than its own rounding error.
"""

import math
from typing import NamedTuple

import numpy as np

from .arrays import IndicesOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, inline_routine, routine
from .layout import EPS
from .vectors import add_multiple, dot, fill

# vectors, tilt, shift, linear, a, diagonal, b
Problem = tuple[Matrix, Matrix, float, Vector, float, Vector, float]

# Up to this many candidates, all are members from the start.
_FEW = 32
_MAX_ROUNDS = 200_000


class SimplexWorkspace(NamedTuple):
    """The solver's state and workspace."""

    order: IndicesOut
    support: IndicesOut
    lowest: VectorOut
    sums: MatrixOut  # the weighted sum of the vectors, and of their absolute values
    differences: MatrixOut
    hessian: MatrixOut
    newton: MatrixOut


@driver
def simplex_workspace(candidates: int, length: int) -> SimplexWorkspace:
    """Allocate the workspace of `mmae_weights` and `guided_interval`, to reuse across calls.

    Parameters
    ----------
    candidates, length : int
        The shape of the residuals.

    Returns
    -------
    SimplexWorkspace
    """
    exact = min(candidates, length + 64)
    return SimplexWorkspace(
        np.empty(candidates, np.int64),
        np.empty(candidates, np.int64),
        np.empty(candidates),
        np.empty((2, length)),
        np.empty((exact, length)),
        np.empty((exact, exact)),
        np.empty((3, exact)),
    )


@inline_routine
def _penalty_slope(problem: Problem, m: int, weight: float) -> float:
    _, _, _, linear, a, diagonal, b = problem
    return float(a * linear[m] + 2.0 * b * diagonal[m] * weight)


@inline_routine
def _gradient(problem: Problem, m: int, weight: float, sums: Matrix) -> tuple[float, float]:
    """Return a candidate's gradient, and the size of the terms that it sums."""
    vectors, tilt, shift = problem[0], problem[1], problem[2]
    gradient = _penalty_slope(problem, m, weight)
    size = abs(gradient)
    for i in range(vectors.shape[1]):
        entry = vectors[m, i] + shift * tilt[m, i]
        gradient, size = gradient + entry * sums[0, i], size + abs(entry) * sums[1, i]
    return gradient, size


@inline_routine
def _difference(problem: Problem, m: int, base: int, out: VectorOut) -> None:
    vectors, tilt, shift = problem[0], problem[1], problem[2]
    for i in range(out.size):
        out[i] = (vectors[m, i] + shift * tilt[m, i]) - (vectors[base, i] + shift * tilt[base, i])


@inline_routine
def _rounding(length: int, count: int) -> float:
    return EPS * (32.0 + math.sqrt(length + count))


@routine
def _sum_support(problem: Problem, count: int, weights: Vector, work: SimplexWorkspace) -> int:
    """List the members that have weight, sum their vectors, and return their number."""
    vectors, tilt, shift = problem[0], problem[1], problem[2]
    total, size, support = work.sums[0], work.sums[1], 0
    fill(total, 0.0)
    fill(size, 0.0)
    for slot in range(count):
        m = work.order[slot]
        weight = weights[m]
        if weight > 0.0:
            work.support[support], support = m, support + 1
            for i in range(total.size):
                term = weight * (vectors[m, i] + shift * tilt[m, i])
                total[i], size[i] = total[i] + term, size[i] + abs(term)
    return support


@routine
def _exchange(problem: Problem, i: int, j: int, weights: VectorOut, work: SimplexWorkspace) -> None:
    """Move the best amount of weight between two candidates."""
    diagonal, b, difference = problem[5], problem[6], work.differences[0]
    _difference(problem, i, j, difference)
    slope = _penalty_slope(problem, i, weights[i]) - _penalty_slope(problem, j, weights[j])
    slope += dot(difference, work.sums[0])
    if abs(slope) > 0.0:
        curvature = dot(difference, difference) + 2.0 * b * (diagonal[i] + diagonal[j])
        amount = min(max(-slope / curvature, -weights[i]), weights[j])
        weights[i], weights[j] = weights[i] + amount, weights[j] - amount
        add_multiple(amount, difference, work.sums[0])


@routine
def _newton_step(n: int, hessian: MatrixOut, newton: MatrixOut) -> None:
    """Set newton[1] = −H⁻¹ newton[0], for H on and above the diagonal; its factor goes below.

    Damping the step at rounding level turns a singular direction into a long stride to the
    boundary. It leaves the problem, and so the solution, unchanged.
    """
    slope, step, inverse = newton[0], newton[1], newton[2]
    for i in range(n):
        pivot, forward = hessian[i, i], -slope[i]
        floor = 4.0 * EPS * n * pivot + 1e-150
        for j in range(i):
            entry = hessian[j, i]
            for k in range(j):
                entry -= hessian[i, k] * hessian[j, k]
            hessian[i, j] = entry = entry * inverse[j]
            pivot, forward = pivot - entry * entry, forward - entry * step[j]
        inverse[i] = 1.0 / math.sqrt(max(pivot, 0.0) + floor)
        step[i] = forward * inverse[i]
    for i in range(n - 1, -1, -1):
        step[i] *= inverse[i]
        for j in range(i):
            step[j] -= hessian[i, j] * step[i]


@routine
def _finish_on_support(
    problem: Problem, size: int, weights: VectorOut, work: SimplexWorkspace
) -> None:
    """Minimise exactly over the support, dropping candidates whose weight reaches zero."""
    diagonal, b = problem[5], problem[6]
    _, free, _, sums, differences, hessian, newton = work
    slope, step, n = newton[0], newton[1], size - 1
    for i in range(n):  # the heaviest goes last, to balance the others
        if weights[free[i]] > weights[free[n]]:
            free[i], free[n] = free[n], free[i]
    base = free[n]
    base_slope = _penalty_slope(problem, base, weights[base])
    for i in range(n):
        m = free[i]
        _difference(problem, m, base, differences[i])
        slope[i] = dot(differences[i], sums[0]) + (
            _penalty_slope(problem, m, weights[m]) - base_slope
        )
        for j in range(i + 1):
            hessian[j, i] = dot(differences[i], differences[j]) + 2.0 * b * diagonal[base]
        hessian[i, i] += 2.0 * b * diagonal[m]
    while n:
        _newton_step(n, hessian, newton)
        length, blocker, gain = 1.0, -1, 0.0
        for i in range(n):
            gain += step[i]
            if weights[free[i]] + length * step[i] < 0.0:
                length, blocker = -weights[free[i]] / step[i], i
        if not abs(gain) < math.inf:
            return
        if length * gain > weights[base]:
            length, blocker = weights[base] / gain, n
        for i in range(n):
            weights[free[i]] = (
                0.0 if i == blocker else max(weights[free[i]] + length * step[i], 0.0)
            )
            slope[i] *= 1.0 - length
        weights[base] = 0.0 if blocker == n else max(weights[base] - length * gain, 0.0)
        if not 0 <= blocker < n:
            return
        n -= 1
        free[blocker], slope[blocker] = free[n], slope[n]
        for i in range(n):
            hessian[min(i, blocker), max(i, blocker)] = hessian[n if i == blocker else i, n]


@routine
def descend(problem: Problem, count: int, weights: VectorOut, work: SimplexWorkspace) -> bool:
    """Minimise over the members, leaving the sum in work.sums[0]; return whether it converged."""
    rounding, exchanges, state = _rounding(work.sums.shape[1], count), 0, 1
    for _ in range(_MAX_ROUNDS):
        size = _sum_support(problem, count, weights, work)
        lowest, highest, receiver, donor = math.inf, -math.inf, 0, 0
        for slot in range(count):
            m = work.order[slot]
            gradient, terms = _gradient(problem, m, weights[m], work.sums)
            if gradient + rounding * terms < lowest:
                lowest, receiver = gradient + rounding * terms, m
            if weights[m] > 0.0 and gradient - rounding * terms > highest:
                highest, donor = gradient - rounding * terms, m
        if highest <= lowest:
            return bool(highest > -math.inf)
        entering = weights[receiver] == 0.0
        _exchange(problem, receiver, donor, weights, work)
        exchanges += 1
        if size >= len(work.hessian) and len(work.hessian) < weights.size:
            # Only a strong diagonal spreads weight this widely, and then random pairs are quick.
            for slot in range(count):
                state = (state * 48271) % 2147483647
                partner = work.support[state % size]
                if partner != work.order[slot]:
                    _exchange(problem, work.order[slot], partner, weights, work)
        elif not entering or exchanges > size:
            if entering:
                work.support[size], size = receiver, size + 1
            _finish_on_support(problem, size, weights, work)
            exchanges = 0
    return False


@routine
def recruit(problem: Problem, count: int, weights: Vector, work: SimplexWorkspace) -> int:
    """After `descend`, admit outsiders that would lower the objective; return the new count."""
    order, picks = work.order, work.support
    rounding, bar, size = _rounding(work.sums.shape[1], count), -math.inf, 0
    if count == order.size:
        return count
    for slot in range(count):
        if weights[order[slot]] > 0.0:
            gradient, terms = _gradient(problem, order[slot], weights[order[slot]], work.sums)
            bar, size = max(bar, gradient - rounding * terms), size + 1
    # Taking the best of each residue class finds good and varied recruits with no sorting.
    classes = min(13 + 2 * size, order.size - count)
    best = work.lowest[:classes]
    fill(best, bar)
    residue = 0
    for slot in range(count, order.size):
        gradient, terms = _gradient(problem, order[slot], 0.0, work.sums)
        if gradient + rounding * terms < best[residue]:
            best[residue], picks[residue] = gradient + rounding * terms, slot
        residue = residue + 1 if residue + 1 < classes else 0
    for residue in range(classes):
        if best[residue] < bar:
            slot = picks[residue]
            order[count], order[slot], count = order[slot], order[count], count + 1
    return count


@routine
def start_at_vertex(problem: Problem, weights: VectorOut, work: SimplexWorkspace) -> int:
    """Put all the weight on the best single candidate, and return the number of members."""
    vectors, _, _, linear, a, diagonal, b = problem
    lowest, best = math.inf, 0
    for m in range(weights.size):
        weights[m], work.order[m] = 0.0, m
        value = 0.5 * dot(vectors[m], vectors[m]) + a * linear[m] + b * diagonal[m]
        if value < lowest:
            lowest, best = value, m
    weights[best], work.order[0], work.order[best] = 1.0, best, 0
    return int(weights.size) if weights.size <= _FEW else 1


@routine
def minimise(problem: Problem, weights: VectorOut, work: SimplexWorkspace) -> int:
    """Solve the problem, and return the number of members, or 0 if it did not converge."""
    count, before = start_at_vertex(problem, weights, work), 0
    while count > before:
        if not descend(problem, count, weights, work):
            return 0
        count, before = recruit(problem, count, weights, work), count
    return count
