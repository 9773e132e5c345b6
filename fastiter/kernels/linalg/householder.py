"""Householder's QR, a block of rows at a time. Columns are held as rows throughout."""

import math

from ..arrays import MatrixOut, VectorOut
from ..jit.compiler import inline_routine, routine
from ..jit.tiles import CROSS, CROSS_ROWS, reflect_tile
from .vectors import add_multiple, dot, fill, rescale

# So many columns of a block stay in the cache while all the reflections before them pass.
_CACHED = 96


@inline_routine
def mixtures_length(columns: int) -> int:
    """Return the room that `fold_block` needs to make so many columns triangular."""
    return CROSS * (columns + CROSS)


@routine
def _reflect_strip(
    j: int, count: int, block: MatrixOut, top: MatrixOut, mixture: VectorOut
) -> None:
    """Reflect the CROSS columns from j on until `count` are triangular; set their `mixture`."""
    fill(mixture[: CROSS * CROSS], 0.0)
    for k in range(count):
        at, v = j + k, block[j + k]
        head, square = top[at, at], dot(v, v)
        if square < 1e-280:  # nothing, beside a unit column
            continue
        top[at, at] = length = -math.copysign(math.sqrt(head * head + square), head)
        mixture[k * CROSS + k] = weight = (head - length) / length
        rescale(v, 1.0 / (head - length))
        for other in range(k):
            amount = weight * dot(v, block[j + other])
            for i in range(other + 1):
                mixture[i * CROSS + k] += amount * mixture[i * CROSS + other]
        for other in range(at + 1, j + CROSS):
            amount = weight * (top[other, at] + dot(v, block[other]))
            top[other, at] += amount
            add_multiple(amount, v, block[other])


@routine
def fold_block(
    columns: int, block: MatrixOut, mixtures: VectorOut, top: MatrixOut, rss: VectorOut
) -> None:
    """Fold the first `columns` of a block, using it up, into the transposed triangle `top`.

    One response follows for each entry of `rss`, which gains what is left of it.
    """
    height = columns + rss.size
    for first in range(0, height, _CACHED):
        end = min(first + _CACHED, height)
        for j in range(0, min(end, columns), CROSS):
            mixture = mixtures[j * CROSS :]
            if j >= first:
                _reflect_strip(j, min(CROSS, columns - j), block, top, mixture)
            for i in range(max(first, j + CROSS), end, CROSS_ROWS):
                reflect_tile(block, top, mixture, i, end, j)
    for k in range(rss.size):
        rss[k] += dot(block[columns + k], block[columns + k])
