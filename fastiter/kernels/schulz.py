"""Doubling: Y ← (2I − YX)Y takes the iteration matrix from m steps to 2m."""

import math

import numpy as np

from .arrays import Cube, CubeOut, Matrix, MatrixOut, Vector
from .coefficients import to_user_units
from .compiler import driver, kernel, routine
from .lanes import WIDTH, load_first, store_first
from .layout import RANK
from .memory import empty
from .products import multiply
from .vectors import dot, fill, set_multiple, set_product, transpose


@routine
def _scale(factor: float, a: Matrix, out: MatrixOut) -> None:
    for i in range(len(a)):
        set_multiple(factor, a[i], out[i])


@routine
def _add_difference(a: Matrix, b: Matrix, out: MatrixOut) -> None:
    n = out.size
    for i in range(0, n, WIDTH):
        difference = load_first(a, i, n - i) - load_first(b, i, n - i)
        store_first(out, i, n - i, load_first(out, i, n - i) + difference)


@routine
def _is_projection(square: Matrix, rank: int) -> bool:
    """Return whether all of `rank` eigenvalues are near 1, and the others near 0."""
    trace = trace_of_square = 0.0
    for i in range(len(square)):
        trace += square[i, i]
    if not abs(rank - trace) < 1e-3:
        return False
    for i in range(len(square)):
        for j in range(len(square)):
            trace_of_square += square[i, j] * square[j, i]
    return abs(trace - trace_of_square) < 1e-3


@kernel
def doubling(
    X: Matrix, alpha: float, n: float, rank: int, Y: MatrixOut, work: CubeOut, square: MatrixOut
) -> None:
    """Compute the iteration matrix X_{n,α} in about log₂ n steps.

    It stops by itself at X⁺, beyond which rounding error would double with every step.

    Parameters
    ----------
    X : ndarray of shape (T, p)
        The design or, much cheaper if it is tall, its triangular factor.
    alpha : float
        The step, in (0, 2 / λ₁).
    n : float
        The number of iterations; k doubling steps make n = 2**k − 1. Infinity gives X⁺.
    rank : int
        The rank of X, which tells convergence from a pause between singular values.
    Y : ndarray of shape (p, T)
        Receives the result.
    work : ndarray of shape (2, p, T)
        Overwritten.
    square : ndarray of shape (T, T) or (p, p), whichever is smaller
        Overwritten.
    """
    start, product = work[0], work[1]
    m, wide = min(n + 1.0, 2.0**1000), X.shape[0] < X.shape[1]
    transpose(X, start)
    _scale(alpha, start, start)
    _scale(1.0, start, Y)
    settled = 0
    for bit in range(math.frexp(m)[1] - 2, -1, -1):
        # X_{a+b} = X_a + X_b − X_a X X_b: first with itself, then with one more step if due.
        for turn in range(1 + int(np.floor(math.ldexp(m, -bit)) % 2.0)):
            other = start if turn else Y
            if wide:
                multiply(X, other, square)
                multiply(Y, square, product)
            else:
                multiply(Y, X, square)
                multiply(square, other, product)
            if turn == 0:
                if settled or _is_projection(square, rank):
                    settled += 1
                if settled == 4:
                    _scale(1.0, product, Y)
                    return
            _add_difference(other, product, Y)


@driver
def double_replications(
    first: int,
    last: int,
    steps: Vector,
    tunings: Vector,
    factor: Cube,
    widths: Matrix,
    z: Cube,
    columns: Cube,
    facts: Matrix,
    params: MatrixOut,
) -> None:
    """Compute each replication's parameters by doubling on its working factor."""
    h, p = factor.shape[1], factor.shape[2]
    working, Y, beta = empty(h, p), empty(p, h), empty(p)
    work, square = empty(2, p, h), empty(h, h)
    for r in range(first, last):
        d, k = divmod(r, z.shape[1])
        m = tunings[r % tunings.size]
        if math.isnan(m + steps[d % steps.size]):
            fill(params[r], math.nan)
            continue
        if r == first or k == 0 or m != tunings[(r - 1) % tunings.size]:
            for i in range(h):
                set_product(factor[d, i], widths[d], working[i])
            doubling(working, steps[d % steps.size], m - 1.0, int(facts[d, RANK]), Y, work, square)
        for j in range(p):
            beta[j] = dot(Y[j], z[d, k]) * widths[d, j]
        to_user_units(beta, columns[d], k, params[r])
