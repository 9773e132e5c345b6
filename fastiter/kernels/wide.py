"""Compression of designs with no more rows than columns, in T dimensions."""

from .arrays import AnyCube, CubeOut, Matrix, MatrixOut, VectorOut
from .blocks import load_roots
from .compiler import driver, routine
from .deflation import decompose_rest, worth_keeping
from .lanes import LINE, prefetch
from .layout import (
    ACCURACY,
    COUNT,
    EPS,
    FIXED,
    NORM,
    NOT_CONVERGED,
    NOT_FINITE,
    OK,
    RANK,
    RANK_UNKNOWN,
)
from .memory import empty
from .products import add_cross_products, multiply
from .rank import find_rank, project_responses
from .standardise import standardise
from .survey import find_heaviest, record_rows, set_widths
from .svd import Svd, allocate_svd, decompose_square, drop_directions, gram_accuracy
from .vectors import clear, dot, padded, set_multiple, set_product, transpose

_CHUNK = 240


@routine
def _finish_collinear(
    kept: int, scale: bool, loadings: MatrixOut, columns: Matrix, facts: VectorOut, svd: Svd
) -> bool:
    """Turn the loadings into the inverse itself, and the rotation into the identity."""
    rows, p = loadings.shape
    working, widths, narrowing = empty(rows, p), empty(p), empty(p)
    set_widths(columns[NORM, :p], scale, widths)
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
    tile, gram, spare, weights = empty(side, width), empty(side, side), empty(2, width), empty(rows)
    svd, units, widths = allocate_svd(rows), empty(responses, rows), empty(width)
    clear(tile[rows:])
    for d in range(first, last):
        root, level, own = roots[d % len(roots)], levels[d % len(levels)], columns[d]
        load_roots(root, 0, rows, weights)
        heaviest, live = find_heaviest(root, rows)
        record_rows(live, dot(weights, weights), intercept, facts[d])
        clear(gram)
        start = 0
        while start < p + responses:
            source, at = (X[d], start) if start < p else (Y[d], start - p)
            data = source[:, at : at + width]
            count = data.shape[1]
            if not standardise(
                data, weights, heaviest, intercept, scale or start >= p, level, p, facts[d],
                start, own, spare, tile,
            ):  # fmt: skip
                return NOT_FINITE
            if start < p:
                if not set_widths(own[NORM, start : start + count], scale, widths):
                    return RANK_UNKNOWN
                for i in range(rows):
                    for j in range(0, count, LINE):  # the hardware would not foresee so many rows
                        prefetch(loadings[d, i], 4 * p + start + j)
                    set_product(tile[i, :count], widths, loadings[d, i, start:])
                add_cross_products(tile, gram[:rows])
            else:
                transpose(tile[:rows, :count], units[at:])
            start += count

        rank = live - intercept
        kept = decompose_square(gram, rank, worth_keeping(rank), svd) if rank > 0 else 0
        if 0 < kept == rank:
            drop_directions(rank, svd.square, svd)
            facts[d, RANK], facts[d, ACCURACY] = rank, gram_accuracy(rank, svd)
        elif not _finish_collinear(kept, scale, loadings[d], columns[d], facts[d], svd):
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
