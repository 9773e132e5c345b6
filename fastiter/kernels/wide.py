"""Compression of designs with no more rows than columns, in T dimensions."""

import math

from .arrays import AnyCube, AnyMatrix, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .compiler import driver, routine
from .deflation import decompose_rest, worth_keeping
from .lanes import LINE, WIDTH, load, prefetch, store
from .layout import (
    ACCURACY,
    COLUMN_ROWS,
    COUNT,
    EPS,
    FIXED,
    NOISE,
    NORM,
    NOT_CONVERGED,
    NOT_FINITE,
    OK,
    RANK,
    RANK_UNKNOWN,
    RSS,
    WEIGHT,
)
from .memory import empty
from .products import add_cross_products, multiply
from .rank import find_rank, project_responses
from .survey import set_widths, survey
from .svd import Svd, allocate_svd, decompose_square, drop_directions, gram_accuracy
from .tiles import CROSS
from .vectors import aligned_empty, clear, fill, padded, set_multiple, set_product, transpose

_CHUNK = 240


@routine
def _standardise(
    X: AnyMatrix,
    root: Vector,
    intercept: bool,
    levels: Vector,
    scale: bool,
    columns: MatrixOut,
    facts: VectorOut,
    block: MatrixOut,
    cross: MatrixOut,
    squares: VectorOut,
    tile: MatrixOut,
) -> bool:
    """Survey some columns, and put them in `tile`, centred; return whether they are finite."""
    count, nothing = X.shape[1], X[:, :0]
    clear(block[1 + count :])
    if not survey(X, nothing, root, intercept, levels, columns, facts, block, cross, squares):
        return False
    roots, n, inverse_root = block[0], block.shape[1], 1.0 / math.sqrt(facts[WEIGHT])
    for j in range(count):  # the block still holds these columns, less their origins
        mean = cross[1 + j, 0] * inverse_root
        unit = columns[RSS, j] * (1.0 if scale else columns[NORM, j])
        for i in range(0, n, WIDTH):
            store(block[1 + j], i, (load(block[1 + j], i) - mean * load(roots, i)) * unit)
    fill(columns[RSS], 0.0)
    transpose(block[1 : 1 + tile.shape[1], : len(X)], tile)
    return True


@routine
def _finish_collinear(
    kept: int, widths: Vector, loadings: MatrixOut, columns: Matrix, facts: VectorOut, svd: Svd
) -> bool:
    """Turn the loadings into the inverse itself, and the rotation into the identity."""
    rows, p = loadings.shape
    working, narrowing = empty(rows, p), empty(p)
    for j in range(p):
        narrowing[j] = 1.0 / widths[j] if widths[j] else 0.0
    for i in range(rows):
        set_product(loadings[i], narrowing, working[i])
    if not decompose_rest(working, kept, False, loadings, svd):
        return False
    multiply(svd.square[:kept], working, loadings)
    clear(svd.square)
    for i in range(rows):
        set_product(loadings[i], widths, loadings[i])
        svd.square[i, i] = 1.0
    find_rank(kept, loadings, columns, facts, svd)
    return True


@driver
def compress_wide_designs(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    intercept: bool,
    levels: Matrix,
    scale: bool,
    singular: MatrixOut,
    basis: CubeOut,
    rotation: CubeOut,
    loadings: CubeOut,
    z: CubeOut,
    columns: CubeOut,
    facts: MatrixOut,
) -> int:
    """Compress each design to its singular vectors. `basis` receives U′, which is square.

    The inverse of `layout` is rotation · loadings: forming it would cost more than all the rest.
    Without `scale`, the vectors are those of the centred columns in the user's units. That serves
    only for rows of full rank that keep ten digits; RANK_UNKNOWN asks for the unit columns instead.
    """
    rows, p, responses = X.shape[1], X.shape[2], Y.shape[2]
    width, side = min(padded(max(p, responses)), _CHUNK), (rows + 3) // 4 * 4
    block = aligned_empty(width + 4, rows)
    tile = aligned_empty(side, width)
    gram = empty(side, side)
    cross, squares, spare = empty(width + 4, CROSS), empty(width), empty(COLUMN_ROWS * width)
    svd, units = allocate_svd(rows), empty(responses, rows)
    widths = empty(p)
    clear(tile)
    for d in range(first, last):
        root, level = roots[d % len(roots)], levels[d % len(levels)]
        clear(gram)
        start = 0
        while start < p + responses:
            data = (
                X[d, :, start : start + width]
                if start < p
                else Y[d, :, start - p : start - p + width]
            )
            count = data.shape[1]
            own = spare[: COLUMN_ROWS * count].reshape(COLUMN_ROWS, count)
            for i in range(rows if start < p else 0):  # the hardware would not foresee so many rows
                for j in range(start, start + count, LINE):
                    prefetch(loadings[d, i], j)
            if not _standardise(
                data, root, intercept, level[start:], scale or start >= p,
                own, facts[d], block, cross, squares, tile,
            ):  # fmt: skip
                return NOT_FINITE
            for row in range(COLUMN_ROWS):
                set_multiple(1.0, own[row], columns[d, row, start:])
            if start < p:
                if not set_widths(own[NORM], scale, widths[start:]):
                    return RANK_UNKNOWN
                add_cross_products(tile, gram[:rows])
                for i in range(rows):
                    set_product(tile[i, :count], widths[start:], loadings[d, i, start:])
            else:
                for k in range(count):
                    set_multiple(1.0, block[1 + k, :rows], units[start - p + k])
            start += count
        for j in range(p + responses):  # each chunk knew only its own width
            columns[d, NOISE, j] += 2.0 * EPS * math.sqrt(p)

        rank = int(facts[d, COUNT]) - intercept
        kept = decompose_square(gram, rank, worth_keeping(rank), svd) if rank > 0 else 0
        if 0 < kept == rank:
            drop_directions(rank, svd.square, svd)
            facts[d, RANK], facts[d, ACCURACY] = rank, gram_accuracy(rank, svd)
        elif not _finish_collinear(kept, widths, loadings[d], columns[d], facts[d], svd):
            return NOT_CONVERGED
        project_responses(units, z[d], columns[d], facts[d], svd)
        full = facts[d, RANK] + facts[d, FIXED] >= facts[d, COUNT]
        if not (scale or (full and facts[d, ACCURACY] < 1e6 * EPS)):
            return RANK_UNKNOWN
        set_multiple(1.0, svd.singular, singular[d])
        for i in range(rows):
            set_multiple(1.0, svd.left[i], basis[d, i])
            set_multiple(1.0, svd.square[i], rotation[d, i])
    return OK
