"""Iterative refinement of least squares, with the residual and X′r in twice the precision.

The solution is kept as a high and a low part: the value at the origin, then the coefficients.
"""

import math

from .arrays import AnyCube, AnyMatrix, Cube, CubeOut, Cubes, Matrix, MatrixOut, Vector, VectorOut
from .blocks import load_roots
from .compiler import driver, inline_routine, routine
from .lanes import WIDTH, Lanes, absolute, fused, load, pick, spread, store, where
from .layout import NORM, OFFSET, ORIGIN, SCALE, WEIGHT
from .memory import empty
from .vectors import clear, combine_rows, dot, fill, set_multiple, transpose

# A block of rows is read once for a group of responses.
_BLOCK, _GROUP = 80, 32

Sum = tuple[Lanes, Lanes, Lanes]


@inline_routine
def _add(high: Lanes, low: Lanes, value: Lanes) -> tuple[Lanes, Lanes]:
    """Add to high + low, keeping the rounding error. Lanes are never reassociated."""
    total = high + value
    part = total - high
    return total, low + ((high - (total - part)) + (value - part))


@inline_routine
def _start_sum(bound: Lanes) -> Sum:
    """Begin at a number so large that terms within `bound` in all cannot halve or double it."""
    anchor = fused(3.0, where(bound < 1e307, bound, 1e307), 0.0)
    return anchor, anchor, spread(0.0)


@inline_routine
def _add_product(running: Sum, highs: Matrix, lows: Matrix, at: int, b: Lanes, b_low: Lanes) -> Sum:
    """Add to a sum. The change in its high part is exact, so one more step finds what was lost."""
    (anchor, high, low), a = running, load(highs, at)
    total = fused(a, b, high)
    error = fused(a, b_low, fused(load(lows, at), b, fused(a, b, high - total)))
    return anchor, total, low + error


@inline_routine
def _multiply(a: Lanes, a_low: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    product = fused(a, b, 0.0)  # unlike a * b, this cannot merge with a sum that follows
    return product, fused(a_low, b, fused(a, b, -product))


@inline_routine
def _add_number(high: float, low: float, value: float) -> tuple[float, float]:
    total, error = _add(spread(high), spread(low), spread(value))
    return pick(total, 0), pick(error, 0)


@inline_routine
def _response_unit(columns: Matrix, j: int) -> float:
    """Return a power of two near a response's length, which keeps its gradient in range."""
    return math.ldexp(1.0, math.frexp(columns[NORM, j])[1])


@inline_routine
def _absolute_product(a: Vector, b: Vector) -> float:
    total = 0.0
    for j in range(a.size):
        total += abs(a[j]) * b[j]
    return total


@inline_routine
def _load_rows(
    X: AnyMatrix, columns: Matrix, highs: MatrixOut, lows: MatrixOut, reach: VectorOut
) -> None:
    """Set highs + lows to X − origin, exactly, and raise `reach` to each row's unit entries."""
    for j in range(X.shape[1] if len(X) < reach.size else 0):
        fill(highs[j, len(X) :], columns[ORIGIN, j])
    transpose(X, highs)
    for j in range(X.shape[1]):
        origin, scale = spread(-columns[ORIGIN, j]), columns[SCALE, j]
        for i in range(0, highs.shape[1], WIDTH):
            high, low = _add(load(highs[j], i), spread(0.0), origin)
            store(highs[j], i, high)
            store(lows[j], i, low)
            size, largest = absolute(high) * scale, load(reach, i)
            store(reach, i, where(size > largest, size, largest))


@routine
def _fit_rows(
    highs: Matrix, lows: Matrix, reach: Vector, size: float, solution: Matrix, out: MatrixOut
) -> None:
    """Set out[0] + out[1] to the fitted values, where no row's terms pass reach · size in all."""
    n = reach.size
    for i in range(0, n, 4 * WIDTH):  # four sums hide the latency
        s = _start_sum(load(reach, i) * size)
        t = _start_sum(load(reach, i + WIDTH) * size)
        u = _start_sum(load(reach, i + 2 * WIDTH) * size)
        v = _start_sum(load(reach, i + 3 * WIDTH) * size)
        for j in range(solution.shape[1]):
            at, b, b_low = j * n + i, spread(solution[0, j]), spread(solution[1, j])
            s = _add_product(s, highs, lows, at, b, b_low)
            t = _add_product(t, highs, lows, at + WIDTH, b, b_low)
            u = _add_product(u, highs, lows, at + 2 * WIDTH, b, b_low)
            v = _add_product(v, highs, lows, at + 3 * WIDTH, b, b_low)
        _put(s, out, i)
        _put(t, out, i + WIDTH)
        _put(u, out, i + 2 * WIDTH)
        _put(v, out, i + 3 * WIDTH)


@inline_routine
def _put(running: Sum, out: MatrixOut, i: int) -> None:
    store(out[0], i, running[1] - running[0])
    store(out[1], i, running[2])


@inline_routine
def _weigh_residuals(
    y: Vector, origin: float, roots: Vector, unit: float, reach: Vector, fitted: MatrixOut
) -> Lanes:
    """Turn the fitted values into W r · unit, and return Σ reach · |W r · unit| for each lane."""
    bound, zero = spread(0.0), spread(0.0)
    for i in range(0, reach.size, WIDTH):
        high, low = _add(load(y, i), zero, spread(-origin))
        high, low = _add(high, low - load(fitted[1], i), -load(fitted[0], i))
        high, low = _add(high, zero, low)
        high, low = _multiply(high, low, load(roots, i) * load(roots, i) * unit)
        store(fitted[0], i, high)
        store(fitted[1], i, low)
        bound += where(high == 0.0, 0.0, absolute(high) * load(reach, i))
    return bound


@inline_routine
def _deposit(running: Sum, sums: VectorOut) -> None:
    anchor, high, low = running
    total, error = _add(load(sums, 0), load(sums, WIDTH) + low, high - anchor)
    store(sums, 0, total)
    store(sums, WIDTH, error)


@routine
def _add_gradient(
    highs: Matrix, lows: Matrix, norms: Vector, bound: Lanes, residuals: Matrix, sums: MatrixOut
) -> None:
    """Add each column's product with the residuals, whose terms are within norm · bound in all."""
    n = highs.shape[1]
    for j in range(0, len(highs), 4):
        s, t = _start_sum(norms[j] * bound), _start_sum(norms[j + 1] * bound)
        u, v = _start_sum(norms[j + 2] * bound), _start_sum(norms[j + 3] * bound)
        for i in range(0, n, WIDTH):
            at, r, r_low = j * n + i, load(residuals[0], i), load(residuals[1], i)
            s = _add_product(s, highs, lows, at, r, r_low)
            t = _add_product(t, highs, lows, at + n, r, r_low)
            u = _add_product(u, highs, lows, at + 2 * n, r, r_low)
            v = _add_product(v, highs, lows, at + 3 * n, r, r_low)
        _deposit(s, sums[j])
        _deposit(t, sums[j + 1])
        _deposit(u, sums[j + 2])
        _deposit(v, sums[j + 3])


@inline_routine
def _add_lanes(sums: Matrix, gradient: MatrixOut) -> None:
    for j in range(gradient.shape[1]):
        total = error = 0.0
        for lane in range(WIDTH):
            total, error = _add_number(total, error + sums[j, WIDTH + lane], sums[j, lane])
        gradient[0, j], gradient[1, j] = total, error


@driver
def measure_gradients(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    columns: Cube,
    facts: Matrix,
    solution: Cube,
    gradient: CubeOut,
) -> None:
    """Compute these rows' share of each replication's gradient, in its response's unit."""
    rows, p, responses = X.shape[1], X.shape[2], Y.shape[2]
    blocks, height = -(-rows // _BLOCK), (p + 4) & -4
    n = (-(-rows // blocks) + 4 * WIDTH - 1) & -(4 * WIDTH)
    block, group = empty(2 * height + 5, n), min(responses, _GROUP)
    highs, lows, residuals = block[:height], block[height : 2 * height], block[2 * height :]
    y, weights, reach = residuals[2:3], residuals[3], residuals[4]
    sums, sizes, norms = empty(group, height, 2 * WIDTH), empty(group), empty(height)
    clear(block)
    fill(highs[0], 1.0)
    fill(norms, 0.0)
    while first < last:
        d, leader = divmod(first, responses)
        count, own = min(_GROUP, responses - leader, last - first), columns[d]
        norms[0] = math.sqrt(facts[d, WEIGHT])
        set_multiple(1.0, own[NORM, :p], norms[1:])
        for k in range(count):
            clear(sums[k])
            sizes[k] = _absolute_product(solution[first + k, 0], norms)
        for start in range(0, rows, n):
            load_roots(roots[d % len(roots)], start, rows, weights)
            fill(reach, 1.0 / norms[0])
            _load_rows(X[d, start : start + n], own, highs[1:], lows[1:], reach)
            for k in range(count):
                j = p + leader + k
                fill(y[0], own[ORIGIN, j])
                transpose(Y[d, start : start + n, leader + k : leader + k + 1], y)
                _fit_rows(highs, lows, reach, sizes[k], solution[first + k], residuals)
                unit = 1.0 / _response_unit(own, j)
                bound = _weigh_residuals(y[0], own[ORIGIN, j], weights, unit, reach, residuals)
                _add_gradient(highs, lows, norms, bound, residuals, sums[k])
        for k in range(count):
            _add_lanes(sums[k], gradient[first + k])
        first += count


@driver
def start_solutions(params: Matrix, columns: Cube, solution: CubeOut) -> None:
    """Put each replication's parameters in the form that is refined."""
    p = solution.shape[2] - 1
    for r in range(len(params)):
        d, k = divmod(r, columns.shape[2] - p)
        clear(solution[r])
        set_multiple(1.0, params[r, params.shape[1] - p :], solution[r, 0, 1:])
        solution[r, 0, 0] = columns[d, OFFSET, p + k] - dot(solution[r, 0, 1:], columns[d, OFFSET])


@inline_routine
def _round(solution: Matrix, columns: Matrix, j_y: int, params: VectorOut) -> None:
    p = solution.shape[1] - 1
    high, low = _add(spread(solution[0, 0]), spread(solution[1, 0]), spread(columns[ORIGIN, j_y]))
    for j in range(p):
        beta, beta_low = solution[0, 1 + j], solution[1, 1 + j]
        params[params.size - p + j] = beta + beta_low
        product, error = _multiply(spread(beta), spread(beta_low), spread(-columns[ORIGIN, j]))
        high, low = _add(high, low + error, product)
    if params.size > p:
        params[0] = pick(high + low, 0)


@driver
def correct_solutions(
    first: int,
    last: int,
    gradients: Cubes,
    inverse: Cube,
    columns: Cube,
    facts: Matrix,
    solution: CubeOut,
    params: MatrixOut,
) -> None:
    """Solve the normal equations for the slabs' gradients, take that step, and round the result."""
    h, p = inverse.shape[1], inverse.shape[2]
    work = empty(3, p + 1)
    slope, amounts, step = work[0], work[1, :h], work[2, :p]
    for r in range(first, last):
        d, k = divmod(r, columns.shape[2] - p)
        own, stats, unit = solution[r], columns[d], _response_unit(columns[d], p + k)
        for j in range(p + 1):
            high = low = 0.0
            for slab in range(len(gradients)):
                high, low = _add_number(
                    high, low + gradients[slab, r, 1, j], gradients[slab, r, 0, j]
                )
            slope[j] = high + low
        for j in range(p):
            slope[1 + j] = (slope[1 + j] - stats[OFFSET, j] * slope[0]) * stats[SCALE, j]
        for i in range(h):
            amounts[i] = dot(inverse[d, i], slope[1:])
        combine_rows(amounts, inverse[d], step)
        level = slope[0] / facts[d, WEIGHT] * unit if params.shape[1] > p else 0.0
        for j in range(p):
            change = step[j] * (unit * stats[SCALE, j])
            level -= change * stats[OFFSET, j]
            own[0, 1 + j], own[1, 1 + j] = _add_number(own[0, 1 + j], own[1, 1 + j], change)
        own[0, 0], own[1, 0] = _add_number(own[0, 0], own[1, 0], level)
        _round(own, stats, p + k, params[r])
