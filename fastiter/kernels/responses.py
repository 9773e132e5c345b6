"""The compression of a short design that has many responses, with a lane for each response."""

import math

from .arrays import AnyCube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .blocks import load_columns, load_roots
from .compiler import driver, inline_routine
from .compression import allocate_scratch, compress_design, keeps_rss, weighted_trace
from .lanes import WIDTH, everywhere, from_lane, load, load_first, spread, store_first, where
from .layout import (
    ACCURACY,
    COLUMN_ROWS,
    GRAM_LIMIT,
    NORM,
    NOT_FINITE,
    OK,
    RANK_UNKNOWN,
    RSS,
)
from .memory import empty
from .products import multiply
from .standardise import standardise
from .survey import find_heaviest
from .vectors import aligned_empty, clear, padded, set_multiple, transpose

_CHUNK = 96


@inline_routine
def _store_rss(
    coordinates: Matrix, growth: Vector, trace: float, norms: Vector, rss: VectorOut
) -> bool:
    """Store each response's RSS, and return whether the design's trace vouches for them all."""
    sound = True
    for k in range(0, rss.size, WIDTH):
        left, squares = rss.size - k, spread(0.0)
        for i in range(len(coordinates)):
            squares += load(coordinates[i], k) * load(coordinates[i], k)
        store_first(rss, k, left, where(load_first(norms, k, left) > 0.0, 1.0 - squares, 0.0))
        sound &= everywhere(
            (load(growth, k) + trace < GRAM_LIMIT * (1.0 - squares)) | from_lane(left)
        )
    return sound


@driver
def compress_responses(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    intercept: bool,
    levels: Matrix,
    factor: CubeOut,
    inverse: CubeOut,
    z: CubeOut,
    columns: CubeOut,
    facts: MatrixOut,
) -> int:
    """Do as `compress_designs` does, by forming the basis and projecting the responses on it."""
    rows, p, responses = X.shape[1], X.shape[2], Y.shape[2]
    scratch, design = allocate_scratch(rows, p, 0), empty(COLUMN_ROWS, p)
    unit_columns, basis = aligned_empty(p, rows), aligned_empty(p, rows)
    weights, tile = empty(padded(rows)), empty(padded(rows), _CHUNK)
    coordinates, spare, worst = empty(p, _CHUNK), empty(2, _CHUNK), OK
    clear(tile[rows:])
    for d in range(first, last):
        root, level, own = roots[d % len(roots)], levels[d % len(levels)], columns[d]
        status = compress_design(
            X[d], Y[d, :, :0], root, intercept, level,
            factor[d], inverse[d], z[d, :0], design, facts[d], scratch,
        )  # fmt: skip
        if status == NOT_FINITE:
            return status
        for row in range(COLUMN_ROWS):
            set_multiple(1.0, design[row], own[row])
        load_roots(root, 0, rows, weights)
        heaviest, trace = find_heaviest(root, rows)[0], 0.0
        if status == OK:
            load_columns(X[d], 0, weights, design, 0, unit_columns)
            multiply(inverse[d], unit_columns, basis)
            trace = weighted_trace(inverse[d], scratch.squares)
        for start in range(0, responses, _CHUNK):
            data, at = Y[d, :, start : start + _CHUNK], p + start
            count = data.shape[1]
            if not standardise(
                data, weights[:rows], heaviest, intercept, True, level, p, facts[d],
                at, own, spare, tile,
            ):  # fmt: skip
                return NOT_FINITE
            if status != OK:
                continue
            multiply(basis, tile, coordinates)
            transpose(coordinates[:, :count], z[d, start:])
            norms, rss, growth = own[NORM, at:], own[RSS, at : at + count], spare[1]
            sound = _store_rss(coordinates, growth, trace, norms, rss)
            for k in range(0 if sound else count):
                response = z[d, start + k]
                if norms[k] and not keeps_rss(response, rss[k], growth[k], inverse[d], scratch):
                    status, facts[d, ACCURACY] = RANK_UNKNOWN, math.inf
        worst = max(worst, status)
    return worst
