"""The steps of a tall design's compression, for rows that come in slabs.

All the slabs share one `columns`, so their cross products add up and their triangles fold together.
"""

from .arrays import AnyMatrix, Matrix, MatrixOut, Vector, VectorOut
from .blocks import allocate_block
from .compiler import driver
from .compression import Scratch, allocate_scratch, factor_products, spare_length
from .householder import fold_block, fold_rows, settle_triangle
from .layout import ORIGIN
from .memory import empty
from .survey import HUGE, TINY, finish_survey, safe_scale, sum_products, unit_products


@driver
def sum_slab(
    X: AnyMatrix, Y: AnyMatrix, root: Vector, columns: Matrix, cross: MatrixOut, squares: VectorOut
) -> None:
    """Do as `sum_products` does."""
    block = allocate_block(X.shape[0], X.shape[1], Y.shape[1])
    sum_products(X, Y, root, columns, block, cross, squares)


@driver
def scale_slab(
    X: AnyMatrix, Y: AnyMatrix, root: Vector, columns: Matrix, squares: Vector, scales: VectorOut
) -> None:
    """Find this slab's `safe_scale` for the columns whose total `squares` call for one, else 1."""
    p = X.shape[1]
    for j in range(squares.size):
        values, safe = X[:, j] if j < p else Y[:, j - p], TINY < squares[j] < HUGE
        scales[j] = 1.0 if safe else safe_scale(values, columns[ORIGIN, j], root)


@driver
def factor_sums(
    count: int,
    intercept: bool,
    cross: MatrixOut,
    squares: VectorOut,
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    facts: VectorOut,
) -> int:
    """Finish as `compress_design` does, from the sums over `count` rows that have weight."""
    block, _, _, beta, spare, table = allocate_scratch(1, len(factor), len(z))
    finish_survey(count, intercept, facts[:0], len(factor), cross, squares, columns, facts)
    unit_products(cross, columns)
    scratch = Scratch(block, cross, squares, beta, spare, table)
    return factor_products(factor, inverse, z, columns, facts, scratch)


@driver
def fold_slab(
    X: AnyMatrix,
    Y: AnyMatrix,
    root: Vector,
    intercept: bool,
    columns: Matrix,
    top: MatrixOut,
    rss: VectorOut,
) -> None:
    """Do as `fold_rows` does."""
    block = allocate_block(X.shape[0], X.shape[1], Y.shape[1])
    spare = empty(spare_length(X.shape[1], len(block)))
    fold_rows(X, Y, root, intercept, columns, block, spare, top, rss)


@driver
def fold_triangle(p: int, other: MatrixOut, top: MatrixOut, rss: VectorOut) -> None:
    """Do as `fold_block` does, with another slab's triangle, whose rows are whole lanes."""
    fold_block(p, other, empty(spare_length(p, len(other))), top, rss)


@driver
def settle_folded(
    top: Matrix,
    intercept: bool,
    factor: MatrixOut,
    inverse: MatrixOut,
    z: MatrixOut,
    columns: MatrixOut,
    facts: VectorOut,
) -> int:
    """Do as `settle_triangle` does."""
    return settle_triangle(top, intercept, factor, inverse, z, columns, facts, empty(len(factor)))
