"""Shortening long residual vectors that span few dimensions, as those of one regression do.

From a thousand rows on, that makes the simplex problem about twice as quick to solve.
"""

import math

from ..arrays import MatrixOut, Vector, VectorOut
from ..jit.compiler import inline_routine, routine
from ..jit.lanes import WIDTH, load, spread, store, total
from .vectors import clear, dot, set_multiple


@inline_routine
def _subtract_and_multiply(
    vector: Vector, amount: float, direction: Vector, following: Vector, rest: VectorOut
) -> float:
    """Set rest = vector − amount · direction, and return its product with `following`."""
    a = b = c = spread(0.0)
    for i in range(0, rest.size, WIDTH):  # three sums in turn hide the adder's latency
        values = load(vector, i) - amount * load(direction, i)
        store(rest, i, values)
        a, b, c = b, c, a + values * load(following, i)
    return float(total(a + b + c))


@routine
def shorten(vectors: MatrixOut, basis: MatrixOut, short: MatrixOut) -> int:
    """Give short vectors the same products with one another, by modified Gram–Schmidt.

    Those products keep their digits even where the basis loses its orthogonality. Returns the rank,
    or 0 if it passes the width of `short`. `basis` has one row more than that.
    """
    rank = 0
    clear(short)
    for m in range(len(vectors)):
        rest, taken = vectors[m], 0.0
        product = dot(rest, basis[0] if rank else rest)
        for i in range(rank):  # the rest stands after the basis, so the last product is its square
            short[m, i], taken = product, taken + product * product
            product = _subtract_and_multiply(rest, product, basis[i], basis[i + 1], basis[rank])
            rest = basis[rank]
        if product > 1e-27 * taken:
            if rank == short.shape[1]:
                return 0
            short[m, rank] = math.sqrt(product)
            set_multiple(1.0 / short[m, rank], rest, basis[rank])
            rank += 1
    return rank
