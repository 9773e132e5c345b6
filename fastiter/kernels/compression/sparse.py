"""Passes over the rows of a sparse X in CSR form."""

import math

from ..arrays import Indices, MatrixOut, ShortIndices, Vector, VectorOut
from ..jit.compiler import kernel
from ..linalg.vectors import fill


@kernel
def gram_product(
    starts: Indices,
    indices: ShortIndices,
    values: Vector,
    roots: Vector,
    shift: float,
    vector: Vector,
    out: VectorOut,
) -> float:
    """Set out = A′u for u = A · vector − shift · roots, with A in CSR form; return roots′u."""
    fill(out, 0.0)
    total = 0.0
    for row in range(roots.size):
        columns, entries = indices[starts[row] : starts[row + 1]], values[starts[row] :]
        u = -shift * roots[row]
        for i in range(columns.size):
            u += entries[i] * vector[columns[i]]
        for i in range(columns.size):
            out[columns[i]] += entries[i] * u
        total += roots[row] * u
    return total


@kernel
def sum_columns(
    starts: Indices,
    indices: ShortIndices,
    values: Vector,
    roots: Vector,
    intercept: bool,
    weighted: VectorOut,
    sums: MatrixOut,
) -> None:
    """Weigh the stored values, and measure the columns. `sums` starts as zeros.

    A column with no zeros can lie far from 0, so its mean is taken out of its values, and goes in
    sums[0]. What is left of each mean goes in sums[1], and each centred length in sums[2].
    """
    taken, implicit, lengths, absent = sums[0], sums[1], sums[2], sums[3]
    total = 0.0
    for row in range(roots.size if intercept else 0):
        total += roots[row] ** 2
        for i in range(starts[row], starts[row + 1]):
            taken[indices[i]] += roots[row] ** 2 * values[i]
            lengths[indices[i]] += 1.0
    for j in range(taken.size):
        taken[j] = taken[j] / total if lengths[j] == roots.size else 0.0
        absent[j], lengths[j] = math.nan if lengths[j] == roots.size else total, 0.0
    for row in range(roots.size):
        for i in range(starts[row], starts[row + 1]):
            j = indices[i]
            weighted[i] = (values[i] - taken[j]) * roots[row]
            implicit[j] += weighted[i] * roots[row] / total if intercept else 0.0
            absent[j] -= roots[row] ** 2
    for row in range(roots.size):
        for i in range(starts[row], starts[row + 1]):
            lengths[indices[i]] += (weighted[i] - implicit[indices[i]] * roots[row]) ** 2
    for j in range(taken.size):
        lengths[j] = math.sqrt(
            lengths[j] + (absent[j] * implicit[j] ** 2 if absent[j] > 0.0 else 0.0)
        )
