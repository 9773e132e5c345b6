"""Coordinate descent on the simplex, with an exact finish on the support.

Descent moves weight between two members at a time. A scan over the other candidates recruits those
that fail the optimality conditions. It stops when no gradient differs from the lowest by more than
its own rounding error, so the scale of the problem does not matter.
"""

import math

from ..arrays import Vector, VectorOut
from ..constants import EPS
from ..jit.compiler import inline_routine, routine
from .simplex_newton import WIDE_DAMPING, finish, finish_widely
from .simplex_problem import (
    Problem,
    SimplexWorkspace,
    difference,
    length_bound,
    look_ahead,
    penalty_slope,
    product,
    squared_length,
    stiffness,
    sum_support,
)
from .vectors import add_multiple, dot, fill

# Up to this many candidates, all are members from the start.
FEW = 16
_MAX_ROUNDS = 20_000


@inline_routine
def _rounding(count: int, work: SimplexWorkspace) -> float:
    return EPS * (16.0 + math.sqrt(work.sums.size + count))


@inline_routine
def _gradient(
    problem: Problem,
    m: int,
    weight: float,
    rounding: float,
    mean_length: float,
    work: SimplexWorkspace,
) -> tuple[float, float]:
    """Return the least and the most that a candidate's gradient can be, given rounding error."""
    slope = penalty_slope(problem, m, weight)
    error = rounding * (abs(slope) + length_bound(problem, work.lengths[m]) * mean_length)
    gradient = slope + product(problem, m, work.sums)
    return gradient - error, gradient + error


@inline_routine
def _exchange(
    problem: Problem, receiver: int, donor: int, weights: VectorOut, work: SimplexWorkspace
) -> None:
    """Move the best amount of weight from one candidate to another."""
    change = work.differences[0]
    slope = difference(problem, receiver, donor, weights, work.sums, change)
    if slope < 0.0:
        curvature = dot(change, change) + stiffness(problem, receiver) + stiffness(problem, donor)
        amount = min(-slope / curvature, weights[donor])
        weights[receiver], weights[donor] = weights[receiver] + amount, weights[donor] - amount
        add_multiple(amount, change, work.sums)


@routine
def descend(problem: Problem, count: int, weights: VectorOut, work: SimplexWorkspace) -> bool:
    """Minimise over the members, leaving Σ w e in work.sums; return whether it converged."""
    rounding, wide_rounds, room, entry = _rounding(count, work), 0, len(work.hessian), work.spare[0]
    for turn in range(_MAX_ROUNDS):
        size, mean_length = sum_support(problem, count, weights, work)
        lowest, highest, receiver, donor = math.inf, -math.inf, 0, 0
        for slot in range(count):
            m = work.order[slot]
            least, most = _gradient(problem, m, weights[m], rounding, mean_length, work)
            entry[slot], least = (math.inf, least) if weights[m] > 0.0 else (most, -math.inf)
            lowest, receiver = (most, m) if most < lowest else (lowest, receiver)
            highest, donor = (least, m) if least > highest else (highest, donor)
        if highest <= lowest:
            return bool(highest > -math.inf)
        if turn:  # the exact step alone is often enough
            _exchange(problem, receiver, donor, weights, work)
        # The exact step takes in all the members that are keen on weight.
        bar, wide = highest - 0.25 * (highest - lowest), size >= room
        for slot in range(count):
            if entry[slot] < bar and (wide or size < room or work.order[slot] == receiver):
                work.support[size], size = work.order[slot], size + 1
        if size <= room:
            finish(problem, size, weights, work)
        else:
            finish_widely(problem, count, bar, mean_length**2, weights, work)
            wide_rounds += 1
            if wide_rounds > 50:  # that system's own rounding error now sets the floor
                rounding = max(rounding, WIDE_DAMPING * size)
    return False


@routine
def recruit(problem: Problem, count: int, weights: Vector, work: SimplexWorkspace) -> int:
    """After `descend`, admit outsiders that would lower the objective; return the new count."""
    order, picks, rounding, bar = work.order, work.support, _rounding(count, work), -math.inf
    if count == order.size:
        return count
    size, mean_length = sum_support(problem, count, weights, work)
    for slot in range(size):
        m = work.support[slot]
        bar = max(bar, _gradient(problem, m, weights[m], rounding, mean_length, work)[0])
    # Taking the best of each residue class finds good and varied recruits with no sorting.
    classes = min((4 + size // 2 + int(math.sqrt(order.size)) // 2) | 1, order.size - count)
    best, residue, square = work.spare[0, :classes], 0, dot(work.sums, work.sums)
    fill(best, 0.0)
    for slot in range(count, order.size):
        m = order[slot]
        look_ahead(problem, m)
        _, most = _gradient(problem, m, 0.0, rounding, mean_length, work)
        if most < bar:  # rank it by about the root of what a step toward it would gain
            distance = work.lengths[m] ** 2 - 2.0 * (most - penalty_slope(problem, m, 0.0)) + square
            gain = (bar - most) / math.sqrt(abs(distance) + stiffness(problem, m))
            if gain > best[residue]:
                best[residue], picks[residue] = gain, slot
        residue = residue + 1 if residue + 1 < classes else 0
    for residue in range(classes):
        if best[residue]:
            slot = picks[residue]
            order[count], order[slot], count = order[slot], order[count], count + 1
    return count


@routine
def start_at_vertex(problem: Problem, weights: VectorOut, work: SimplexWorkspace) -> int:
    """Put all the weight on the best single candidate, and return the number of members."""
    lowest, best = math.inf, 0
    for m in range(weights.size):
        look_ahead(problem, m)
        square = squared_length(problem, m)
        weights[m], work.order[m], work.lengths[m] = 0.0, m, math.sqrt(square)
        value = 0.5 * square + penalty_slope(problem, m, 0.5)
        lowest, best = (value, m) if value < lowest else (lowest, best)
    weights[best], work.order[0], work.order[best] = 1.0, best, 0
    return int(weights.size) if weights.size <= FEW else 1


@routine
def start_at_weights(problem: Problem, weights: Vector, work: SimplexWorkspace) -> int:
    """Make members of the candidates that have weight, and return their number."""
    count = 0
    for m in range(weights.size):
        work.order[m], work.lengths[m] = m, math.sqrt(squared_length(problem, m))
        if weights[m] > 0.0:
            work.order[m], work.order[count], count = work.order[count], m, count + 1
    return count


@routine
def minimise(problem: Problem, weights: VectorOut, work: SimplexWorkspace) -> int:
    """Solve the problem; return the number of members, or 0 if it did not converge."""
    return minimise_from(problem, start_at_vertex(problem, weights, work), weights, work)


@inline_routine
def minimise_from(problem: Problem, count: int, weights: VectorOut, work: SimplexWorkspace) -> int:
    """Do as `minimise` does, from a start that has so many members."""
    before = 0
    while count > before:
        if not descend(problem, count, weights, work):
            return 0
        count, before = recruit(problem, count, weights, work), count
    return count
