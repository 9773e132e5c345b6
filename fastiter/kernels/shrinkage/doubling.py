"""Doubling: Y ← (2I − YX)Y takes the iteration matrix from m steps to 2m."""

import math

import numpy as np

from ..arrays import CubeOut, Matrix, MatrixOut, Vector
from ..compression.layout import RANK, Compression, to_user_units
from ..jit.compiler import driver, kernel, routine
from ..jit.memory import empty
from ..linalg.products import multiply
from ..linalg.vectors import dot, fill, set_multiple, set_product, transpose


@routine
def _scale(factor: float, a: Matrix, out: MatrixOut) -> None:
    for i in range(len(a)):
        set_multiple(factor, a[i], out[i])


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

    From Y₀ = αX′, Y_{k+1} = (2I − Y_k X) Y_k is X_{n,α} at n = 2ᵏ⁺¹ − 1 (Neblik 2008, "Schnellere
    Folge"). It stops by itself at X⁺, beyond which rounding error would double with every step.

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
    transpose(X, product)
    _scale(alpha, product, start)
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
            for i in range(len(Y)):
                for j in range(Y.shape[1]):
                    Y[i, j] += (start[i, j] if turn else Y[i, j]) - product[i, j]


@driver
def double_replications(
    first: int,
    last: int,
    steps: Vector,
    tunings: Vector,
    data: Compression,
    widths: Matrix,
    params: MatrixOut,
) -> None:
    """Compute each replication's parameters by doubling on its working factor."""
    factor, _, z, columns, facts = data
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
