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
from .compiler import driver, inline_routine, routine, strict_routine
from .lanes import WIDTH, Lanes, absolute, load, load_first, spread, store, total
from .layout import EPS
from .vectors import add_multiple, aligned_empty, dot, fill

# vectors, tilt, shift, linear, a, diagonal, b
Problem = tuple[Matrix, Matrix, float, Vector, float, Vector, float]

# Up to this many candidates, all are members from the start.
_FEW = 32
_MAX_ROUNDS = 20_000


class SimplexWorkspace(NamedTuple):
    """The solver's state and workspace."""

    order: IndicesOut
    support: IndicesOut
    lowest: VectorOut
    sums: MatrixOut  # the weighted sum of the vectors, and of their absolute values
    differences: MatrixOut
    hessian: MatrixOut
    newton: MatrixOut
    wide: MatrixOut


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
        aligned_empty(2, length),
        aligned_empty(exact, length),
        np.empty((exact, exact)),
        np.empty((3, exact)),
        np.empty((3, candidates if exact < candidates else 0)),
    )


@inline_routine
def _penalty_slope(problem: Problem, m: int, weight: float) -> float:
    _, _, _, linear, a, diagonal, b = problem
    return float(a * linear[m] + 2.0 * b * diagonal[m] * weight)


@inline_routine
def _entries(problem: Problem, m: int, i: int) -> Lanes:
    """Return a candidate's vector from entry i on, with zeros past its end."""
    vectors, tilt, shift = problem[0], problem[1], problem[2]
    length = vectors.shape[1]
    entries = load_first(vectors, m * length + i, length - i)
    return entries + shift * load_first(tilt, m * length + i, length - i) if shift else entries


@inline_routine
def _gradient(
    problem: Problem, m: int, weight: float, sums: Matrix, rounding: float
) -> tuple[float, float]:
    """Return bounds on a candidate's gradient, from the size of the terms that it sums."""
    gradient = size = spread(0.0)
    for i in range(0, sums.shape[1], WIDTH):
        entries = _entries(problem, m, i)
        gradient += entries * load(sums, i)
        size += absolute(entries) * load(sums, sums.shape[1] + i)
    slope = _penalty_slope(problem, m, weight)
    error = rounding * abs(slope)
    return total(gradient - rounding * size) + (slope - error), total(
        gradient + rounding * size
    ) + (slope + error)


@inline_routine
def _difference(problem: Problem, m: int, base: int, sums: Matrix, out: VectorOut) -> float:
    """Store one candidate's vector less another's, and return its product with the weighted sum."""
    product = spread(0.0)
    for i in range(0, out.size, WIDTH):
        entries = _entries(problem, m, i) - _entries(problem, base, i)
        store(out, i, entries)
        product += entries * load(sums, i)
    return float(total(product))


@inline_routine
def _rounding(length: int, count: int) -> float:
    return EPS * (32.0 + math.sqrt(length + count))


@inline_routine
def _sum_support(problem: Problem, count: int, weights: Vector, work: SimplexWorkspace) -> int:
    """List the members that have weight, sum their vectors, and return their number."""
    support, length = 0, work.sums.shape[1]
    for slot in range(count):
        work.support[support] = m = work.order[slot]
        support += weights[m] > 0.0
    for i in range(0, length, WIDTH):
        sums = sizes = spread(0.0)
        for slot in range(support):
            terms = weights[work.support[slot]] * _entries(problem, work.support[slot], i)
            sums, sizes = sums + terms, sizes + absolute(terms)
        store(work.sums, i, sums)
        store(work.sums, length + i, sizes)
    return support


@inline_routine
def _exchange(problem: Problem, i: int, j: int, weights: VectorOut, work: SimplexWorkspace) -> None:
    """Move the best amount of weight between two candidates."""
    diagonal, b, difference = problem[5], problem[6], work.differences[0]
    slope = _penalty_slope(problem, i, weights[i]) - _penalty_slope(problem, j, weights[j])
    slope += _difference(problem, i, j, work.sums, difference)
    if abs(slope) > 0.0:
        curvature = dot(difference, difference) + 2.0 * b * (diagonal[i] + diagonal[j])
        amount = min(max(-slope / curvature, -weights[i]), weights[j])
        weights[i], weights[j] = weights[i] + amount, weights[j] - amount
        add_multiple(amount, difference, work.sums[0])


@strict_routine  # reordering these short loops only slows them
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


@inline_routine
def _finish_on_support(
    problem: Problem, size: int, weights: VectorOut, work: SimplexWorkspace
) -> None:
    """Minimise exactly over the support, dropping candidates whose weight reaches zero."""
    diagonal, b = problem[5], problem[6]
    _, free, _, sums, differences, hessian, newton, _ = work
    slope, step, n = newton[0], newton[1], size - 1
    for i in range(n):  # the heaviest goes last, to balance the others
        if weights[free[i]] > weights[free[n]]:
            free[i], free[n] = free[n], free[i]
    base = free[n]
    base_slope = _penalty_slope(problem, base, weights[base])
    for i in range(n):
        m = free[i]
        slope[i] = _penalty_slope(problem, m, weights[m]) - base_slope
        slope[i] += _difference(problem, m, base, sums, differences[i])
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
def _wide_step(problem: Problem, size: int, weights: Vector, work: SimplexWorkspace) -> None:
    """Set work.wide[0] to Newton's step on the support, by Woodbury's identity."""
    vectors, diagonal, b = problem[0], problem[5], problem[6]
    length, step, give = vectors.shape[1], work.wide[0], work.wide[1]
    centre, centred, hessian, newton = (
        work.differences[0],
        work.differences[1],
        work.hessian,
        work.newton,
    )
    fill(centre, 0.0)
    mean = whole = 0.0
    for slot in range(size):
        m = work.support[slot]
        step[slot] = _gradient(problem, m, weights[m], work.sums, 0.0)[0]
        _difference(problem, m, work.support[0], work.sums, centred)
        give[slot] = 1.0 / (2.0 * b * diagonal[m] + 1e-11 * dot(work.sums[1], work.sums[1]))
        add_multiple(give[slot], centred, centre)
        mean, whole = mean + give[slot] * (step[slot] - step[0]), whole + give[slot]
    mean = step[0] + mean / whole
    for i in range(length):
        fill(hessian[i, :length], 0.0)
        hessian[i, i], newton[0, i] = 1.0, 0.0
    for solving in (True, False):
        for slot in range(size):
            _difference(problem, work.support[slot], work.support[0], work.sums, centred)
            add_multiple(-1.0 / whole, centre, centred)
            if solving:
                add_multiple(give[slot] * (step[slot] - mean), centred[:length], newton[0])
                for i in range(length):
                    add_multiple(give[slot] * centred[i], centred[:length], hessian[i])
            else:
                step[slot] = -give[slot] * (step[slot] - mean + dot(centred[:length], newton[1]))
        if solving:
            _newton_step(length, hessian, newton)


@routine
def _objective(problem: Problem, size: int, weights: Vector, work: SimplexWorkspace) -> float:
    value = 0.5 * dot(work.sums[0], work.sums[0])
    for slot in range(size):
        m = work.support[slot]
        value += weights[m] * _penalty_slope(problem, m, 0.5 * weights[m])
    return value


@routine
def _finish_widely(
    problem: Problem, count: int, bar: float, weights: VectorOut, work: SimplexWorkspace
) -> None:
    """Minimise exactly over a support that is far wider than the vectors are long.

    A bold pass admits every member whose gradient is below `bar`, and drops all negative weights
    at once. If that gains nothing, a cautious pass drops them one by one.
    """
    step, saved = work.wide[0], work.wide[2]
    size = _sum_support(problem, count, weights, work)
    before = _objective(problem, size, weights, work)
    for slot in range(count):
        m = work.order[slot]
        saved[slot] = weights[m]
        if weights[m] == 0.0 and _gradient(problem, m, 0.0, work.sums, 0.0)[0] < bar:
            work.support[size], size = m, size + 1
    for bold in (True, False):
        settled = False
        while not settled:
            _wide_step(problem, size, weights, work)
            length, whole = 1.0, 0.0
            for slot in range(0 if bold else size):
                length = (
                    min(length, -weights[work.support[slot]] / step[slot])
                    if step[slot] < 0.0
                    else length
                )
            for slot in range(size):
                m = work.support[slot]
                moved = weights[m] + length * step[slot]
                weights[m] = moved if moved > 4.0 * EPS * weights[m] else 0.0
                whole += weights[m]
            for slot in range(size):
                weights[work.support[slot]] /= whole
            size, tried = _sum_support(problem, count, weights, work), size
            settled = size == tried or size == 0
        if not bold or (size and _objective(problem, size, weights, work) < before):
            return
        for slot in range(count):
            weights[work.order[slot]] = saved[slot]
        size = _sum_support(problem, count, weights, work)


@routine
def descend(problem: Problem, count: int, weights: VectorOut, work: SimplexWorkspace) -> bool:
    """Minimise over the members, leaving the sum in work.sums[0]; return whether it converged."""
    rounding, exchanges = _rounding(work.sums.shape[1], count), 0
    for turn in range(_MAX_ROUNDS):
        size = _sum_support(problem, count, weights, work)
        lowest, highest, receiver, donor = math.inf, -math.inf, 0, 0
        for slot in range(count):
            m = work.order[slot]
            least, most = _gradient(problem, m, weights[m], work.sums, rounding)
            lowest, receiver = (most, m) if most < lowest else (lowest, receiver)
            highest, donor = (
                (least, m) if (weights[m] > 0.0) & (least > highest) else (highest, donor)
            )
        if highest <= lowest:
            return bool(highest > -math.inf)
        entering = weights[receiver] == 0.0
        if entering or turn:  # a warm start usually needs only the exact step
            _exchange(problem, receiver, donor, weights, work)
            exchanges += 1
        if entering:
            work.support[size], size = receiver, size + 1
        if size > len(work.hessian):
            _finish_widely(problem, count, highest, weights, work)
        elif not entering or (size > 2 and exchanges > size // 8):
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
            least, _ = _gradient(problem, order[slot], weights[order[slot]], work.sums, rounding)
            bar, size = max(bar, least), size + 1
    # Taking the best of each residue class finds good and varied recruits with no sorting.
    classes = min((13 + 2 * size + int(math.sqrt(order.size))) | 1, order.size - count)
    best = work.lowest[:classes]
    fill(best, bar)
    residue = 0
    for slot in range(count, order.size):
        _, most = _gradient(problem, order[slot], 0.0, work.sums, rounding)
        if most < best[residue]:
            best[residue], picks[residue] = most, slot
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
