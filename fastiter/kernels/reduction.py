"""Shortening long residual vectors that span few dimensions, as those of one regression do."""

import math

from .arrays import Matrix, MatrixOut
from .compiler import routine
from .lanes import WIDTH, load, spread, store, total
from .vectors import clear, dot, set_multiple


@routine
def shorten(vectors: Matrix, basis: MatrixOut, short: MatrixOut) -> int:
    """Give each vector's coordinates in an orthonormal basis of them all, by Gram–Schmidt.

    Returns the rank, or 0 if it passes the width of `short`. `basis` has two rows more than that.
    """
    rank, n = 0, vectors.shape[1]
    clear(short)
    for m in range(len(vectors)):
        rest, source, whole = basis[rank], vectors[m], dot(vectors[m], vectors[m])
        set_multiple(1.0, source, rest)
        for _ in range(2):  # a new direction is orthogonalised twice
            amounts, squares = basis[len(basis) - 1], spread(0.0)
            for i in range(rank):
                amounts[i] = dot(basis[i], rest)
                short[m, i] += amounts[i]
            for at in range(0, n, WIDTH):
                values = load(rest, at)
                for i in range(rank):
                    values -= amounts[i] * load(basis, i * n + at)
                store(rest, at, values)
                squares += values * values
            square = total(squares)
            if square <= 1e-27 * whole:
                break
        else:
            if rank == short.shape[1]:
                return 0
            short[m, rank] = math.sqrt(square)
            set_multiple(1.0 / short[m, rank], rest, rest)
            rank += 1
    return rank
