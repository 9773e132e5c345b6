"""Finishing the simplex problem exactly, by Newton's method on the candidates that have weight."""

import math

from ..arrays import IndicesOut, Matrix, MatrixOut, Vector, VectorOut
from ..constants import EPS
from ..jit.compiler import inline_routine, routine
from .simplex_problem import (
    Problem,
    SimplexWorkspace,
    difference,
    penalty_slope,
    stiffness,
    sum_support,
)
from .vectors import add_multiple, copy, dot, fill

# The share of a wide support's curvature, for each candidate in it, that rounding error blurs.
WIDE_DAMPING = 2e-15


@routine
def _factorise(n: int, damping: float, hessian: MatrixOut, newton: MatrixOut) -> None:
    """Factor H, given on and above the diagonal, as L D L′: L goes below it, and 1/D in newton[2].

    A `damping` at rounding level turns a singular direction into a long stride to the boundary; it
    changes the step, but not the problem or its solution.
    """
    inverse, scaled = newton[2], newton[3]
    for i in range(n):
        row = hessian[i]
        for j in range(i):
            scaled[j] = hessian[j, i] - dot(scaled[:j], hessian[j])
            row[j] = scaled[j] * inverse[j]
        inverse[i] = 1.0 / (max(row[i] - dot(row[:i], scaled), 0.0) + damping * row[i] + 1e-150)


@routine
def _solve(n: int, factor: Matrix, newton: MatrixOut) -> None:
    """After `_factorise`, set newton[1] = −H⁻¹ newton[0]."""
    slope, step, inverse = newton[0], newton[1], newton[2]
    for i in range(n):
        step[i] = -(slope[i] + dot(factor[i, :i], step))
    for i in range(n - 1, -1, -1):
        value = step[i] * inverse[i]
        for j in range(n - 1, i, -1):
            value -= factor[j, i] * step[j]
        step[i] = value


@routine
def _remove(gone: int, n: int, factor: MatrixOut, newton: MatrixOut) -> None:
    """Take a row and column out of a factored H of side n, by rotations with no square roots."""
    inverse, rest, weight = newton[2], newton[3], 1.0 / newton[2, gone]
    for i in range(gone + 1, n):
        rest[i] = factor[i, gone]
        copy(factor[i, :gone], factor[i - 1])
    for j in range(gone + 1, n):
        lead, old = rest[j], 1.0 / inverse[j]
        inverse[j - 1] = 1.0 / (old + weight * lead * lead)
        keep, take = old * inverse[j - 1], weight * lead * inverse[j - 1]
        for i in range(j + 1, n):
            factor[i - 1, j - 1] = keep * factor[i, j] + take * rest[i]
            rest[i] -= lead * factor[i, j]
        weight *= keep


@inline_routine
def _put_heaviest_last(size: int, weights: Vector, support: IndicesOut) -> int:
    """Return the candidate that the others are measured from, and that balances their steps."""
    heaviest = 0
    for i in range(size):
        heaviest = i if weights[support[i]] > weights[support[heaviest]] else heaviest
    base = support[heaviest]
    for i in range(heaviest, size - 1):  # newcomers stay at the end, where a drop costs least
        support[i] = support[i + 1]
    support[size - 1] = base
    return int(base)


@inline_routine
def finish(problem: Problem, size: int, weights: VectorOut, work: SimplexWorkspace) -> None:
    """Minimise over the listed support, dropping candidates whose weight reaches zero."""
    free, differences, hessian = work.support, work.differences, work.hessian
    slope, step, n = work.newton[0], work.newton[1], size - 1
    base = _put_heaviest_last(size, weights, free)
    for i in range(n):
        slope[i] = difference(problem, free[i], base, weights, work.sums, differences[i])
        for j in range(i + 1):
            hessian[j, i] = dot(differences[i], differences[j]) + stiffness(problem, base)
        hessian[i, i] += stiffness(problem, free[i])
    _factorise(n, 4.0 * EPS * size, hessian, work.newton)
    while n:
        _solve(n, hessian, work.newton)
        length, gain = 1.0, 0.0
        for i in range(n):
            gain += step[i]
            length = min(length, weights[free[i]] / max(0.0, -step[i]))
        if not abs(gain) < math.inf:
            return
        emptied = length * gain > weights[base]
        length = weights[base] / gain if emptied else length
        weights[base], before = 0.0 if emptied else max(weights[base] - length * gain, 0.0), n
        for i in range(n - 1, -1, -1):
            weight = weights[free[i]] + length * step[i]
            blocked = step[i] < 0.0 and weight <= 4.0 * EPS * weights[free[i]]
            weights[free[i]], slope[i] = 0.0 if blocked else weight, slope[i] * (1.0 - length)
            if blocked:
                _remove(i, n, hessian, work.newton)
                n -= 1
                for j in range(i, n):
                    free[j], slope[j] = free[j + 1], slope[j + 1]
        if emptied or n == before:
            return


@routine
def _wide_step(
    problem: Problem, size: int, scale: float, weights: Vector, work: SimplexWorkspace
) -> None:
    """Set work.spare[0] to Newton's step on the support, by Woodbury's identity."""
    length, step, give = problem.vectors.shape[1], work.spare[0], work.spare[1]
    centre = work.differences[0]
    centred = work.differences[1]
    hessian = work.hessian
    newton = work.newton
    base, mean, whole = _put_heaviest_last(size, weights, work.support), 0.0, 0.0
    fill(centre, 0.0)
    for i in range(length):
        fill(hessian[i], 0.0)
        hessian[i, i], newton[0, i] = 1.0, 0.0
    # Three sweeps: for the means, for the small system, and for the steps from its solution.
    for sweep in range(3):
        for slot in range(size):
            slope = difference(problem, work.support[slot], base, weights, work.sums, centred)
            if sweep == 0:
                damping = WIDE_DAMPING * size * (dot(centred, centred) + scale) + 1e-150
                give[slot] = 1.0 / (stiffness(problem, work.support[slot]) + damping)
                add_multiple(give[slot], centred, centre)
                mean, whole = mean + give[slot] * slope, whole + give[slot]
                continue
            add_multiple(-1.0 / whole, centre, centred)
            if sweep == 1:
                add_multiple(give[slot] * (slope - mean / whole), centred[:length], newton[0])
                for i in range(length):
                    add_multiple(give[slot] * centred[i], centred[:length], hessian[i])
            else:
                step[slot] = -give[slot] * (slope - mean / whole + dot(centred[:length], newton[1]))
        if sweep == 1:
            _factorise(length, 0.0, hessian, newton)
            _solve(length, hessian, newton)


@routine
def _objective(
    problem: Problem, count: int, weights: Vector, work: SimplexWorkspace
) -> tuple[float, int]:
    """List and sum the support again; return the objective and the support's size."""
    size, _ = sum_support(problem, count, weights, work)
    value = 0.5 * dot(work.sums, work.sums)
    for slot in range(size):
        m = work.support[slot]
        value += weights[m] * penalty_slope(problem, m, 0.5 * weights[m])
    return value, size


@routine
def finish_widely(
    problem: Problem,
    count: int,
    bar: float,
    scale: float,
    weights: VectorOut,
    work: SimplexWorkspace,
) -> None:
    """Minimise over a support that is far wider than the vectors are long, with no wide matrix.

    A bold pass admits every member whose entry in work.spare[0] is below `bar`, and drops all
    negative weights at once. If that gains nothing, a cautious pass drops them one by one.
    """
    step, saved = work.spare[0], work.spare[2]
    before, size = _objective(problem, count, weights, work)
    for slot in range(count):
        saved[slot] = weights[work.order[slot]]
        if step[slot] < bar and saved[slot] == 0.0:
            work.support[size], size = work.order[slot], size + 1
    for cautious in range(2):
        after, tried = before, 0
        while size and size != tried:
            _wide_step(problem, size, scale, weights, work)
            length, whole, tried = 1.0, 0.0, size
            for slot in range(size * cautious):
                if weights[work.support[slot]] + length * step[slot] < 0.0:
                    length = -weights[work.support[slot]] / step[slot]
            for slot in range(size):
                m = work.support[slot]
                moved = weights[m] + length * step[slot]
                weights[m] = moved if moved > 4.0 * EPS * weights[m] else 0.0
                whole += weights[m]
            for slot in range(size):
                weights[work.support[slot]] /= whole
            after, size = _objective(problem, count, weights, work)
        if cautious or (size and after < before):
            return
        for slot in range(count):
            weights[work.order[slot]] = saved[slot]
        _, size = _objective(problem, count, weights, work)
