"""The passes that go back to the rows for least squares' residuals and leverages."""

import math
from typing import NamedTuple

from .arrays import AnyCube, AnyMatrix, Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .blocks import block_length, load_columns, load_roots
from .coefficients import searched_grid
from .compiler import counting_routine, driver, routine
from .filters import unfitted_on_grid
from .lanes import WIDTH, load, spread, store, total, where
from .layout import ACCURACY, COUNT, FIXED, RANK, RSS, WEIGHT
from .memory import empty
from .products import add_cross_products, mirror, multiply
from .replications import designs_in, replications_of
from .vectors import add_multiple, aligned_empty, clear, fill, set_multiple, set_product


class RowBlock(NamedTuple):
    """A block of rows in the orthonormal basis, whose first vector is the intercept's."""

    roots: VectorOut
    unit: MatrixOut
    basis: MatrixOut
    slack: VectorOut
    residual: MatrixOut


@counting_routine
def allocate_rows(rows: int, h: int, p: int, known: Cube) -> RowBlock:
    """Allocate a block for designs of one shape."""
    n = block_length(rows)
    unit, basis = aligned_empty(0 if known.size else p, n), aligned_empty(1 + h, n)
    return RowBlock(empty(n), unit, basis, empty(n), empty(1, n))


@routine
def leverage_tolerance(facts: Vector) -> float:
    """Return how near to 1 a computed leverage must be to count as 1."""
    return float(1e-12 + 16.0 * facts[ACCURACY])


@routine
def load_basis(
    X: AnyMatrix,
    root: Vector,
    start: int,
    directions: Matrix,
    known: Matrix,
    columns: Matrix,
    facts: Vector,
    block: RowBlock,
) -> None:
    """Load the basis and 1 − leverage, which is 0 for rows of leverage 1 or of no weight.

    The basis of wide data is `known` from their compression.
    """
    roots, unit, basis, slack, _ = block
    load_roots(root, start, X.shape[0], roots)
    set_multiple(facts[FIXED] / math.sqrt(facts[WEIGHT]), roots, basis[0])
    if known.size:
        clear(basis[1:])
        for i in range(known.shape[0]):
            set_multiple(1.0, known[i, start : start + roots.size], basis[1 + i])
    else:
        load_columns(X, start, roots, columns, 0, unit)
        multiply(directions, unit, basis[1:])
    fill(slack, 1.0 if facts[COUNT] > facts[RANK] + facts[FIXED] else 0.0)
    for i in range(basis.shape[0]):
        for t in range(0, slack.size, WIDTH):
            store(slack, t, load(slack, t) - load(basis[i], t) * load(basis[i], t))
    tolerance = leverage_tolerance(facts)
    for t in range(0, slack.size, WIDTH):
        free = (load(slack, t) > tolerance) & (load(roots, t) > 0.0)
        store(slack, t, where(free, load(slack, t), 0.0))


@routine
def load_residual(
    Y: AnyMatrix, response: int, start: int, z: Vector, columns: Matrix, block: RowBlock
) -> None:
    """Load one response's least-squares residual, after `load_basis`."""
    j, residual = columns.shape[1] - Y.shape[1] + response, block.residual[0]
    load_columns(Y[:, response : response + 1], start, block.roots, columns, j, block.residual)
    for i in range(z.size):
        add_multiple(-z[i], block.basis[1 + i], residual)
    bar = 0.0 if columns[RSS, j] else math.inf
    for t in range(0, residual.size, WIDTH):
        store(residual, t, where(load(block.slack, t) > bar, load(residual, t), 0.0))


@driver
def score_leave_one_out(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    ratios: Matrix,
    steps: Vector,
    ridge: bool,
    directions: Cube,
    known: Cube,
    z: Cube,
    columns: Cube,
    facts: Matrix,
    scores: MatrixOut,
) -> None:
    """Set each score to these rows' share of the mean of (e / (1 − h))².

    Both e and 1 − h are built up from their least-squares parts, so that their ratio stays
    accurate where both tend to zero. In tall data 1 − h has a floor, or a row that the others
    cannot predict, such as the only one in its group, would swamp the score.
    """
    responses, h, points = z.shape[1], z.shape[2], scores.shape[1]
    block = allocate_rows(X.shape[1], h, X.shape[2], known)
    n, basis = block.roots.size, block.basis[1:]
    unfitted, missed, squared = empty(points, h), empty(points, h), aligned_empty(h, n)
    errors, inflation = aligned_empty(points, n), aligned_empty(points, n)
    for d in designs_in(first, last, responses):
        step, root = steps[d % steps.size], roots[d % len(roots)]
        length, to_limit = searched_grid(ratios[d], step, facts[d], ridge)
        unfitted_on_grid(ratios[d], step, ridge, to_limit, unfitted[:length])
        floor = 0.2 * (1.0 - (facts[d, RANK] + facts[d, FIXED]) / facts[d, COUNT]) ** 3
        replications = replications_of(d, first, last, responses)
        for r in replications:
            fill(scores[r], math.nan)
            fill(scores[r, :length], 0.0)
        for start in range(0, X.shape[1], n):
            load_basis(X[d], root, start, directions[d], known[d], columns[d], facts[d], block)
            for i in range(h):
                set_product(basis[i], basis[i], squared[i])
            multiply(unfitted[:length], squared, inflation)
            for g in range(length):
                for t in range(0, n, WIDTH):
                    slack = load(inflation[g], t) + load(block.slack, t)
                    slack = where(slack < floor, floor, slack)
                    counted = (slack > 0.0) & (load(block.roots, t) > 0.0)
                    store(inflation[g], t, where(counted, 1.0 / slack, 0.0))
            for r in replications:
                k = r - d * responses
                load_residual(Y[d], k, start, z[d, k], columns[d], block)
                for g in range(length):
                    set_product(unfitted[g], z[d, k], missed[g])
                multiply(missed[:length], basis, errors)
                for g in range(length):
                    sums = spread(0.0)
                    for t in range(0, n, WIDTH):
                        error = (load(errors[g], t) + load(block.residual, t)) * load(
                            inflation[g], t
                        )
                        sums += error * error
                    scores[r, g] += total(sums) / facts[d, COUNT]


@driver
def sum_sandwich(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    hc3: bool,
    directions: Cube,
    known: Cube,
    z: Cube,
    columns: Cube,
    facts: Matrix,
    omega: CubeOut,
) -> int:
    """Set omega to these rows' Σ e² u u′, with e / (1 − h) for e if `hc3`.

    Returns the first row of leverage 1, whose replication is then NaN under `hc3`, or −1.
    """
    responses, m = z.shape[1], z.shape[2] + 1
    block = allocate_rows(X.shape[1], m - 1, X.shape[2], known)
    n, stopper, side = block.roots.size, -1, (m + 3) // 4 * 4
    cross = empty(side, side)
    scaled, residual = aligned_empty(side, n), block.residual[0]
    clear(scaled)
    for d in designs_in(first, last, responses):
        root = roots[d % len(roots)]
        for start in range(0, X.shape[1], n):
            load_basis(X[d], root, start, directions[d], known[d], columns[d], facts[d], block)
            for r in replications_of(d, first, last, responses):
                k = r - d * responses
                load_residual(Y[d], k, start, z[d, k], columns[d], block)
                for t in range(n):
                    if hc3 and block.roots[t] > 0.0:
                        residual[t] /= block.slack[t]
                        stopper = start + t if stopper < 0 and block.slack[t] == 0.0 else stopper
                for i in range(m):
                    set_product(block.basis[i], residual, scaled[i])
                    fill(cross[i], 0.0)
                    set_multiple(1.0, omega[r, i, : i + 1 if start else 0], cross[i])
                add_cross_products(scaled, cross[:m])
                for i in range(m):
                    set_multiple(1.0, cross[i, : i + 1], omega[r, i])
                if start + n >= X.shape[1]:
                    mirror(omega[r])
    return stopper
