"""Sums and products in twice the precision, each number as a high and a low part.

A long sum starts at an anchor above all its terms and takes it off at the end, which needs half the
operations of summing from zero.
"""

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import inline_routine, routine
from ..jit.lanes import WIDTH, Lanes, absolute, fused, load, pick, spread, store, where

# A matrix has a multiple of so many rows, and of lanes in each: four sums hide the latency.
TOGETHER = 4

# The anchor, and the high and low parts of the sum so far.
Sum = tuple[Lanes, Lanes, Lanes]


@inline_routine
def add(high: Lanes, low: Lanes, value: Lanes) -> tuple[Lanes, Lanes]:
    """Add to high + low, keeping the rounding error. Lanes are never reassociated."""
    total = high + value
    part = total - high
    return total, low + ((high - (total - part)) + (value - part))


@inline_routine
def add_number(high: float, low: float, value: float) -> tuple[float, float]:
    """Do the same for one number."""
    total, error = add(spread(high), spread(low), spread(value))
    return pick(total, 0), pick(error, 0)


@inline_routine
def multiply(a: Lanes, a_low: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """Return (a + a_low) · b."""
    product = fused(a, b, 0.0)  # unlike a * b, this cannot merge with a sum that follows
    return product, fused(a_low, b, fused(a, b, -product))


@inline_routine
def _start_sum(bound: Lanes) -> Sum:
    """Begin at a number so large that terms within `bound` in all cannot halve or double it.

    Where that number would overflow, the sum has only the working precision.
    """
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
def _put(running: Sum, out: MatrixOut, i: int) -> None:
    store(out[0], i, running[1] - running[0])
    store(out[1], i, running[2])


@inline_routine
def _deposit(running: Sum, sums: VectorOut) -> None:
    anchor, high, low = running
    total, error = add(load(sums, 0), load(sums, WIDTH) + low, high - anchor)
    store(sums, 0, total)
    store(sums, WIDTH, error)


@routine
def combine_columns(highs: Matrix, lows: Matrix, amounts: Matrix, out: MatrixOut) -> None:
    """Set out[0] + out[1] to Σⱼ (highs + lows)[j] · (amounts[0, j] + amounts[1, j])."""
    n = highs.shape[1]
    for i in range(0, n, TOGETHER * WIDTH):
        first = second = third = fourth = spread(0.0)
        for j in range(amounts.shape[1]):
            at, size = j * n + i, abs(amounts[0, j])
            first += absolute(load(highs, at)) * size
            second += absolute(load(highs, at + WIDTH)) * size
            third += absolute(load(highs, at + 2 * WIDTH)) * size
            fourth += absolute(load(highs, at + 3 * WIDTH)) * size
        s, t, u, v = _start_sum(first), _start_sum(second), _start_sum(third), _start_sum(fourth)
        for j in range(amounts.shape[1]):
            at, b, b_low = j * n + i, spread(amounts[0, j]), spread(amounts[1, j])
            s = _add_product(s, highs, lows, at, b, b_low)
            t = _add_product(t, highs, lows, at + WIDTH, b, b_low)
            u = _add_product(u, highs, lows, at + 2 * WIDTH, b, b_low)
            v = _add_product(v, highs, lows, at + 3 * WIDTH, b, b_low)
        _put(s, out, i)
        _put(t, out, i + WIDTH)
        _put(u, out, i + 2 * WIDTH)
        _put(v, out, i + 3 * WIDTH)


@routine
def add_products(
    highs: Matrix, lows: Matrix, norms: Vector, bound: Lanes, vector: Matrix, sums: MatrixOut
) -> None:
    """Add to sums[j] the products of (highs + lows)[j] with vector[0] + vector[1], lane by lane.

    A lane's terms must be within norms[j] · bound in all. sums[j] has the high lanes, then the low.
    """
    n = highs.shape[1]
    for j in range(0, len(highs), TOGETHER):
        s, t = _start_sum(norms[j] * bound), _start_sum(norms[j + 1] * bound)
        u, v = _start_sum(norms[j + 2] * bound), _start_sum(norms[j + 3] * bound)
        for i in range(0, n, WIDTH):
            at, r, r_low = j * n + i, load(vector[0], i), load(vector[1], i)
            s = _add_product(s, highs, lows, at, r, r_low)
            t = _add_product(t, highs, lows, at + n, r, r_low)
            u = _add_product(u, highs, lows, at + 2 * n, r, r_low)
            v = _add_product(v, highs, lows, at + 3 * n, r, r_low)
        _deposit(s, sums[j])
        _deposit(t, sums[j + 1])
        _deposit(u, sums[j + 2])
        _deposit(v, sums[j + 3])


@inline_routine
def add_up_lanes(sums: Matrix, out: MatrixOut) -> None:
    """Set out[0] + out[1] to the totals of what `add_products` left."""
    for j in range(out.shape[1]):
        total = error = 0.0
        for lane in range(WIDTH):
            total, error = add_number(total, error + sums[j, WIDTH + lane], sums[j, lane])
        out[0, j], out[1, j] = total, error
