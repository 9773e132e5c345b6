"""The error of a filter, at every point of the grid, on rows that it was not fitted to."""

import math

from .arrays import AnyCube, Cube, Matrix, MatrixOut, Vector
from .blocks import block_length, load_columns, load_roots
from .coefficients import searched_grid
from .compiler import driver
from .filters import unfitted_on_grid
from .lanes import WIDTH, load, load_first, spread, store_first, total
from .memory import empty
from .products import multiply
from .replications import designs_in, replications_of
from .vectors import aligned_empty, fill, set_multiple


@driver
def score_held_out(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    whole_ratios: Matrix,
    whole_facts: Matrix,
    ratios: Matrix,
    steps: Vector,
    ridge: bool,
    directions: Cube,
    z: Cube,
    columns: Cube,
    scores: MatrixOut,
) -> None:
    """Sum the squared errors, in the training data's units, over the grid of the whole data."""
    responses, h, p, points = z.shape[1], z.shape[2], X.shape[2], scores.shape[1]
    n = block_length(X.shape[1])
    weights = empty(n)
    unit = aligned_empty(p, n)
    basis = aligned_empty(h, n)
    y = empty(1, n)
    fitted, parts, fits = empty(points, h), aligned_empty(h, n), aligned_empty(points, n)
    for d in designs_in(first, last, responses):
        step = steps[d % steps.size]
        length, to_limit = searched_grid(whole_ratios[d], step, whole_facts[d], ridge)
        unfitted_on_grid(ratios[d], step, ridge, to_limit, fitted[:length])
        for i in range(0, length * h, WIDTH):
            store_first(fitted, i, length * h - i, 1.0 - load_first(fitted, i, length * h - i))
        replications = replications_of(d, first, last, responses)
        for r in replications:
            fill(scores[r], math.nan)
            fill(scores[r, :length], 0.0)
        for start in range(0, X.shape[1], n):
            load_roots(roots[d % len(roots)], start, X.shape[1], weights)
            load_columns(X[d], start, weights, columns[d], 0, unit)
            multiply(directions[d], unit, basis)
            for r in replications:
                k = r - d * responses
                load_columns(Y[d, :, k : k + 1], start, weights, columns[d], p + k, y)
                for i in range(h):
                    set_multiple(z[d, k, i], basis[i], parts[i])
                multiply(fitted[:length], parts, fits)
                for g in range(length):
                    sums = spread(0.0)
                    for t in range(0, n, WIDTH):
                        error = load(fits[g], t) - load(y, t)
                        sums += error * error
                    scores[r, g] += total(sums)
