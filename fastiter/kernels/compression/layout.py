"""The rows that kernels read, and the compression that they make of them.

A batch has D designs of T rows and p columns, each with K responses. Replication r is response
r % K of design r // K. An array whose first axis has length 1 is shared by all.

Kernels work on *unit columns*: each column of X and y is centred (if there is an intercept),
multiplied by the root weights and divided by its length. They are held in an orthonormal basis of
h = min(T, p) vectors. Those past the rank, and those of constant columns, are zero.
"""

import math
from typing import NamedTuple

from ..arrays import AnyCube, Cube, CubeOut, Floats, Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import inline_routine, strict_routine


class Columns(NamedTuple):
    """The rows of `columns` by name, each (D, p + K): for the columns of X, and then of Y."""

    origin: Floats  # a value from the data: subtracting it first keeps the digits far from zero
    offset: Floats  # the mean less the origin
    scale: Floats  # 1 / norm, or 0 for a constant column
    norm: Floats  # the length after centring and weighting
    noise: Floats  # the rounding error of the unit column; for a response, of its residual
    rss: Floats  # of least squares on the unit response
    lean: Floats  # without an intercept, the cosine between the column and the root weights

    @classmethod
    def of(cls, columns: Floats) -> Columns:
        """Name the rows, as views."""
        return cls(*columns.swapaxes(0, 1))


class Facts(NamedTuple):
    """The entries of `facts` by name, each (D,)."""

    rows: Floats  # of positive weight
    weight: Floats  # their total weight
    rank: Floats  # of the unit columns, or UNKNOWN until their singular values settle it
    fixed: Floats  # the df of the mean (by an intercept or the user's centring) or absorbed effects
    accuracy: Floats  # how far the computed basis may be from orthonormal
    triangular: Floats  # 1 if the factor is triangular, 0 if the basis is the singular vectors

    @classmethod
    def of(cls, facts: Floats) -> Facts:
        """Name the entries, as views."""
        return cls(*facts.T)


# Kernels take both packed, since every array adds to the cost of a call.
ORIGIN, OFFSET, SCALE, NORM, NOISE, RSS, LEAN, COLUMN_ROWS = range(8)
COUNT, WEIGHT, RANK, FIXED, ACCURACY, TRIANGULAR, FACTS = range(7)
UNKNOWN = -1.0


class RowBatch(NamedTuple):
    """The user's rows, in the layout that they came in."""

    X: AnyCube  # (D, T, p)
    Y: AnyCube  # (D, T, K)
    roots: Matrix | None  # (1 or D, T): the square roots of any weights
    leverage: Vector | None = None  # (T,): that of any absorbed effects, which the rows are free of


class Compression(NamedTuple):
    """All that estimators need of the rows."""

    factor: Cube  # (D, h, p): the unit columns in the basis
    inverse: Cube  # (D, h, p): row i makes basis vector i from the unit columns
    z: Cube  # (D, K, h): the unit responses in the basis
    columns: Cube  # (D, COLUMN_ROWS, p + K)
    facts: Matrix  # (D, FACTS)


class CompressionOut(NamedTuple):
    """A `Compression` that is being written."""

    factor: CubeOut
    inverse: CubeOut
    z: CubeOut
    columns: CubeOut
    facts: MatrixOut


class Coordinates(NamedTuple):
    """A compression in any one orthonormal basis, without its factor.

    Wide data keep their inverse as rotation · loadings, since forming it would cost more than the
    fit, and they keep the basis vectors themselves. For tall data the loadings are the inverse.
    """

    loadings: Cube  # (D, h, p)
    z: Cube
    columns: Cube
    facts: Matrix
    rotation: Cube | None  # (D, h, h)
    vectors: Cube | None  # (D, h, T)


@inline_routine
def designs_in(first: int, last: int, responses: int) -> range:
    """Return the designs of replications `first` to `last`."""
    return range(first // responses, (last - 1) // responses + 1)


@inline_routine
def replications_of(d: int, first: int, last: int, responses: int) -> range:
    """Return those of the replications that belong to design d."""
    return range(max(first, d * responses), min(last, (d + 1) * responses))


@strict_routine
def to_user_units(beta: Vector, columns: Matrix, response: int, params: VectorOut) -> None:
    """Convert unit coefficients; `params` has room for the intercept first if there is one."""
    p, at_origin, at_mean = beta.size, 0.0, 0.0
    slopes, norm = params[params.size - p :], columns[NORM, p + response]
    for j in range(p):
        slopes[j] = coef = beta[j] * norm * columns[SCALE, j]
        at_origin += coef * columns[ORIGIN, j]
        at_mean += coef * columns[OFFSET, j]
    if params.size > p:
        origin, offset = columns[ORIGIN, p + response], columns[OFFSET, p + response]
        params[0] = (origin - at_origin) + (offset - at_mean)


@strict_routine
def to_unit_columns(
    lead: float, slopes: Vector, columns: Matrix, facts: Vector, unit: VectorOut
) -> float:
    """Express a contrast in the unit columns, intercept first; return the unit that it is in."""
    unit[0] = lead / math.sqrt(facts[WEIGHT])
    size = abs(unit[0])
    for j in range(slopes.size):
        centred = (slopes[j] - lead * columns[ORIGIN, j]) - lead * columns[OFFSET, j]
        unit[1 + j] = centred * columns[SCALE, j]
        size = max(size, abs(unit[1 + j]))
    if 1e-30 < size < 1e30:
        return 1.0
    for j in range(unit.size if size else 0):
        unit[j] /= size
    return float(size)
