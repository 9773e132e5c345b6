"""The work on each cluster behind CR1 and CR2.

F holds a cluster's n rows of the k basis vectors, S = F′F, and A = (I − S)^(−½). A *short* cluster
has n < k, and works with the smaller F F′ in place of S.
"""

import math
from typing import NamedTuple

from ..arrays import Cube, CubeOut, CubesOut, Indices, IndicesOut, Matrix, MatrixOut
from ..constants import EPS
from ..jit.compiler import allocating_routine, driver, kernel, routine
from ..jit.memory import empty
from ..linalg.eigen import eigen
from ..linalg.products import multiply, multiply_columns, multiply_rows
from ..linalg.vectors import add_multiple, copy, dot, set_multiple, transpose

# An eigenvalue of a block of the hat matrix within this of 1 is 1.
FITTED_EXACTLY = 1e-7
# While S has no eigenvalue above this, the series for A is quicker than finding them.
_SERIES_BOUND = 0.45


class Clusters(NamedTuple):
    """The rows of G clusters, one cluster after another."""

    basis: Cube  # (D, k, rows)
    residuals: Cube  # (D, K, rows)
    starts: Indices  # (G + 1,)


class Blocks(NamedTuple):
    """Two factors of each cluster's S A: F and F A if it is short, and otherwise S and A."""

    left: CubeOut  # (D, Σ min(n, k), k)
    right: CubeOut
    starts: IndicesOut  # (G + 1,)
    leverage: MatrixOut  # (D, G)


@kernel
def sort_rows(clusters: Indices, places: IndicesOut, order: IndicesOut) -> None:
    """List the rows by cluster. `places` has where each cluster begins, and is used up."""
    for t in range(clusters.size):
        order[places[clusters[t]]] = t
        places[clusters[t]] += 1


@routine
def _squares(matrix: Matrix) -> float:
    total = 0.0
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            total += matrix[i, j] * matrix[i, j]
    return total


@routine
def _copy_matrix(matrix: Matrix, out: MatrixOut) -> None:
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            out[i, j] = matrix[i, j]


@routine
def _root_by_series(
    S: Matrix, square: Matrix, bound: float, later: MatrixOut, A: MatrixOut
) -> None:
    """Sum the binomial series for A by Horner's rule, two terms to a product."""
    pairs, weight = max(math.ceil(math.log(EPS) / math.log(max(bound, EPS))) // 2, 1), 1.0
    for j in range(1, 2 * pairs + 1):
        weight *= 1.0 - 0.5 / j
    for i in range(len(S)):
        set_multiple(weight, square[i], later[i])
    for j in range(2 * pairs, 0, -2):
        odd = weight / (1.0 - 0.5 / j)
        weight = odd / (1.0 - 0.5 / (j - 1))
        for i in range(len(S)):
            for column in range(len(S)):
                A[i, column] = later[i, column] + odd * S[i, column]
            A[i, i] += weight
        if j > 2:
            multiply(square, A, later)


@allocating_routine
def _root_by_eigenvalues(
    S: Matrix, F: Matrix, work: CubeOut, A: MatrixOut, unseen: MatrixOut
) -> None:
    """Find A as a pseudo-inverse, and add the projection on what it leaves out to `unseen`."""
    values, vectors, scaled, lost = empty(len(S)), work[0], work[1], empty(1, F.shape[1])
    eigen(S, values, vectors)
    for i in range(len(S)):
        is_lost = 1.0 - values[i] <= FITTED_EXACTLY
        set_multiple(0.0 if is_lost else 1.0 / math.sqrt(1.0 - values[i]), vectors[i], scaled[i])
        if is_lost:
            if len(S) < F.shape[1]:
                multiply(vectors[i : i + 1], F, lost)
            else:
                copy(vectors[i], lost[0])
            for j in range(len(unseen)):
                add_multiple(lost[0, j], lost[0], unseen[j])
    multiply_columns(vectors, scaled, A)


@allocating_routine
def _examine(F: Matrix, wants_root: bool, work: CubeOut, unseen: MatrixOut) -> None:
    """Set work[2] = S, add to `unseen`, and set work[3] = A if that is wanted."""
    square, S, A = work[0], work[2], work[3]
    if len(S) < F.shape[1]:
        multiply_rows(F, F, S)
    else:
        multiply_columns(F, F, S)
    multiply(S, S, square)
    bound = math.sqrt(math.sqrt(_squares(square)))  # on the eigenvalues
    if bound > (_SERIES_BOUND if wants_root else 1.0 - FITTED_EXACTLY):
        _root_by_eigenvalues(S, F, work, A, unseen)
    elif wants_root:
        _root_by_series(S, square, bound, work[1], A)


@driver
def sum_clusters(clusters: Clusters, blocks: Blocks | None, unseen: CubeOut, m: CubesOut) -> None:
    """Set m, (D, G, K, k), to each cluster's A F′e, or to F′e if no `blocks` are wanted.

    This adds to `unseen`, (D, k, k), the projection on the directions that lie within one cluster.
    """
    (basis, residuals, starts), (_, count, responses, k), longest = clusters, m.shape, 0
    for g in range(count):
        longest = max(longest, starts[g + 1] - starts[g])
    rows, errors, plain = empty(longest, k), empty(longest, responses), empty(responses, k)
    work = empty(4, 0, 0)
    for d in range(len(m)):
        for g in range(count):
            start, n = starts[g], starts[g + 1] - starts[g]
            F, e, side = rows[:n], errors[:n], min(n, k)
            transpose(basis[d, :, start : start + n], F)
            transpose(residuals[d, :, start : start + n], e)
            leverage = _squares(F)
            if blocks is not None or leverage > 1.0 - FITTED_EXACTLY:
                if work.shape[1] != side:
                    work = empty(4, side, side)
                _examine(F, blocks is not None, work, unseen[d])
            if blocks is None:
                multiply_columns(e, F, m[d, g])
                continue
            own, S, A = slice(blocks.starts[g], blocks.starts[g + 1]), work[2], work[3]
            left, right, blocks.leverage[d, g] = blocks.left[d, own], blocks.right[d, own], leverage
            if n < k:
                _copy_matrix(F, left)
                multiply(A, F, right)
                multiply_columns(e, right, m[d, g])
            else:
                _copy_matrix(S, left)
                _copy_matrix(A, right)
                multiply_columns(e, F, plain)
                multiply(plain, A, m[d, g])


@driver
def apply_blocks(
    v: Cube, lefts: Cube, rights: Cube, starts: Indices, place: int, c: CubesOut, diagonal: CubeOut
) -> None:
    """Set c = S A v, (designs, G, n, k), and v′A c − c′c, (designs, G, n), from cluster `place` on.

    The contrasts v are (designs, n, k), and the factors are those of `Blocks`.
    """
    designs, n, k = v.shape
    columns, moved = empty(k, n), empty(k, n)
    for d in range(designs):
        transpose(v[d], columns)
        for g in range(starts.size - 1):
            left, right = lefts[d, starts[g] : starts[g + 1]], rights[d, starts[g] : starts[g + 1]]
            out, whole = c[d, place + g], diagonal[d, place + g]
            multiply(right, columns, moved)
            multiply_columns(moved[: len(left)], left, out)
            for i in range(n):
                whole[i] = -dot(out[i], out[i])
            for j in range(len(left)):
                for i in range(n):
                    whole[i] += moved[j, i] * (moved[j, i] if len(left) < k else out[i, j])
