"""The steps of `tall`, for one design whose rows come in chunks.

All chunks share one `columns`, so their cross products add up and their triangles fold together.
"""

from ..arrays import Matrix, MatrixOut, Vector, VectorOut
from ..jit.compiler import driver
from ..jit.memory import empty
from ..linalg.householder import fold_block, mixtures_length
from .blocks import allocate_block
from .cross_products import record_rows, rescale_columns, sum_products
from .layout import CompressionOut, RowBatch
from .tall import Scratch, allocate_scratch, factor_products, fold_rows, settle_triangle


@driver
def sum_chunk(rows: RowBatch, columns: Matrix, cross: MatrixOut, squares: VectorOut) -> None:
    """Do as `sum_products` does."""
    block = allocate_block(rows.X.shape[1], rows.X.shape[2], rows.Y.shape[2])
    sum_products(rows, 0, columns, block, cross, squares)


@driver
def rescale_chunk(rows: RowBatch, squares: Vector, columns: MatrixOut) -> int:
    """Do as `rescale_columns` does, given the squares of all the chunks."""
    return rescale_columns(rows, 0, 0, squares, columns)


@driver
def factor_sums(
    count: int,
    intercept: bool,
    removed: Matrix | None,
    cross: MatrixOut,
    squares: VectorOut,
    out: CompressionOut,
) -> int:
    """Finish as `factor_design` does, from the sums over `count` rows that have weight."""
    block, _, _, beta, spare, table = allocate_scratch(1, out.z.shape[2], 0)
    record_rows(count, cross[0, 0], intercept, out.facts[0])
    return factor_products(removed, out, 0, Scratch(block, cross, squares, beta, spare, table))


@driver
def fold_chunk(
    rows: RowBatch, intercept: bool, columns: Matrix, top: MatrixOut, rss: VectorOut
) -> None:
    """Do as `fold_rows` does."""
    scratch = allocate_scratch(rows.X.shape[1], rows.X.shape[2], rows.Y.shape[2])
    fold_rows(rows, 0, intercept, columns, scratch, top, rss)


@driver
def fold_triangle(p: int, other: MatrixOut, top: MatrixOut, rss: VectorOut) -> None:
    """Fold in another chunk's triangle, whose rows are whole lanes."""
    fold_block(1 + p, other, empty(mixtures_length(1 + p)), top, rss)


@driver
def settle_folded(top: Matrix, intercept: bool, out: CompressionOut) -> int:
    """Do as `settle_triangle` does."""
    return settle_triangle(top, intercept, out, 0, empty(out.z.shape[2]))
