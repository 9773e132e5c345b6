"""Sums within groups of rows, and taking each group's mean out of its rows.

A group's origin is one of its rows. Subtracting it first keeps the digits of data far from zero,
and leaves exact zeros of a column that is constant within groups.
"""

from ..arrays import AnyMatrix, Indices, Matrix, MatrixOut, Vector
from ..jit.compiler import kernel, strict_routine


@strict_routine
def _sum_groups(
    values: AnyMatrix, codes: Indices, weights: Vector | None, origins: Matrix, sums: MatrixOut
) -> None:
    for t in range(codes.size):
        g, weight = codes[t], 1.0 if weights is None else weights[t]
        for j in range(sums.shape[1]):
            sums[g, j] += weight * (values[t, j] - origins[g, j])


@kernel
def sum_groups(
    values: AnyMatrix, codes: Indices, weights: Vector | None, origins: Matrix, sums: MatrixOut
) -> None:
    """Add to each group's `sums` its rows' weighted distances from its origin."""
    _sum_groups(values, codes, weights, origins, sums)


@strict_routine
def _move_groups(
    values: AnyMatrix, codes: Indices, ends: tuple[Matrix, Matrix, Vector], out: MatrixOut
) -> None:
    origins, offsets, target = ends
    for t in range(codes.size):
        g = codes[t]
        for j in range(target.size):
            out[t, j] = ((values[t, j] - origins[g, j]) - offsets[g, j]) + target[j]


@kernel
def move_groups(
    values: AnyMatrix,
    codes: Indices,
    origins: Matrix,
    offsets: Matrix,
    target: Vector,
    out: MatrixOut,
) -> None:
    """Move each group's rows so that its origin plus its offset lands on the target."""
    _move_groups(values, codes, (origins, offsets, target), out)
