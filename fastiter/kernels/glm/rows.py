"""A pass over one replication's rows, in blocks, at some coefficients.

Coefficient 0 is the intercept's, and coefficient 1 + j belongs to column j of X, shifted and scaled
as a compression's `columns` say.
"""

import math
from typing import NamedTuple

from ..arrays import (
    AnyCube,
    AnyMatrix,
    Cube,
    CubeOut,
    Indices,
    IndicesOut,
    Matrix,
    MatrixOut,
    Vector,
    VectorOut,
)
from ..compression.blocks import block_length, load_columns
from ..jit.compiler import allocating_routine, inline_routine, routine
from ..jit.elementary import log
from ..jit.lanes import WIDTH, load, load_first, pick, spread, store, total, where
from ..jit.memory import empty, empty_indices
from ..jit.tiles import CROSS
from ..linalg.products import add_cross_products, multiply_lower
from ..linalg.vectors import aligned_empty, clear, copy, dot, fill, set_product
from .families import (
    COUNTS,
    GAMMA,
    LOG_RESPONSE,
    OFFSET,
    PRIOR,
    RESPONSE,
    Responses,
    Scores,
    deviance,
    least_on_boundary,
    plain_scores,
    score_rows,
)
from .links import Means, invert_link

# Up to so many entries, a replication's rows are loaded once, and not in every pass.
_CACHED_ENTRIES = 2**20
# How a pass weighs the rows: by their information, observed or expected, or for Firth's step.
OBSERVED, EXPECTED, PENALISED = range(3)


class Outcomes(NamedTuple):
    """The rows of R replications; what they share is broadcast."""

    X: AnyCube  # (R, T, p)
    Y: AnyMatrix  # (R, T)
    prior: AnyMatrix  # the weights, times any trials
    offset: AnyMatrix
    columns: Cube  # (1 or R, COLUMN_ROWS, p or more)
    family: int
    link: int


class Model(NamedTuple):
    """A model of replication r."""

    r: int
    used: Indices  # the numbers of its k coefficients
    beta: VectorOut  # (k,)
    theta: float


class Blocks(NamedTuple):
    """The workspace of a pass."""

    loaded: CubeOut  # (1 or blocks, 1 + p + 4, n): ones, the columns, and four rows more
    held: IndicesOut  # the replication of each, if they are all the blocks
    numbers: IndicesOut  # of all the coefficients
    means: Means
    scores: Scores
    leverage: VectorOut
    scaled: MatrixOut  # the model's columns, times the roots
    turned: MatrixOut


class Pass(NamedTuple):
    """What a pass is to find."""

    weighing: int
    deviance: bool
    bounds: bool  # whether to look at the residuals on the boundary


class Sums(NamedTuple):
    """What a pass finds beside the cross products."""

    deviance: float
    squares: float  # of the residuals, which is Pearson's X² if they are `EXPECTED`
    least: float  # as in `least_on_boundary`, if it was asked for


@allocating_routine
def allocate_blocks(rows: int, p: int) -> Blocks:
    """Allocate for replications of one shape."""
    n = block_length(rows)
    slots = -(-rows // n) if rows * p <= _CACHED_ENTRIES else 1
    held, own, both = empty_indices(slots), empty(8, n), aligned_empty(2 * (p + CROSS + 1), n)
    for slot in range(slots):
        held[slot] = -1
    numbers = empty_indices(p + 1)
    for j in range(p + 1):
        numbers[j] = j
    clear(both)
    means, scores = Means(own[0], own[1], own[2], own[3], own[4]), Scores(own[5], own[6])
    scaled, turned = both[: p + CROSS + 1], both[p + CROSS + 1 :]
    loaded = empty(slots, p + 5, n)
    return Blocks(loaded, held, numbers, means, scores, own[7], scaled, turned)


@inline_routine
def count_blocks(outcomes: Outcomes, work: Blocks) -> int:
    """Return the number of blocks in a pass."""
    return int(-(-outcomes.Y.shape[1] // work.means.eta.size))


@routine
def _load(outcomes: Outcomes, r: int, start: int, used: Indices, out: MatrixOut) -> None:
    """Load some columns of the rows from `start` on, and pad them with rows of no weight."""
    count, columns = (
        min(out.shape[1], outcomes.Y.shape[1] - start),
        outcomes.columns[r % len(outcomes.columns)],
    )
    fill(out[0], 1.0)
    X, first = outcomes.X[r], 0
    for j in range(used.size):  # each run of neighbours is read together
        if j + 1 == used.size or used[j + 1] != used[j] + 1:
            left, first = max(used[first], 1) - 1, j + 1
            load_columns(X[:, left : used[j]], start, out[0], columns, left, out[1 + left :])
    for i in range(count):
        out[RESPONSE, i], out[PRIOR, i] = outcomes.Y[r, start + i], outcomes.prior[r, start + i]
        out[OFFSET, i] = outcomes.offset[r, start + i]
    for row in RESPONSE, PRIOR, OFFSET:
        fill(out[row, count:], 0.0)
    for i in range(0, out.shape[1] if outcomes.family in (COUNTS, GAMMA) else 0, WIDTH):
        y = load(out[RESPONSE], i)
        store(out[LOG_RESPONSE], i, log(where(y > 1e-300, y, 1.0)))


@inline_routine
def fetch(outcomes: Outcomes, model: Model, b: int, work: Blocks) -> int:
    """Return the slot of work.loaded that holds a model's block b, loading it if need be."""
    start = b * work.means.eta.size
    if work.held.size < count_blocks(outcomes, work):
        _load(outcomes, model.r, start, model.used, work.loaded[0])
        return 0
    if work.held[b] != model.r:
        work.held[b] = model.r
        _load(outcomes, model.r, start, work.numbers, work.loaded[b])
    return b


@inline_routine
def _four_columns(used: Indices, j: int, n: int) -> tuple[int, int, int, int]:
    """Return where a model's columns j to j + 3 start in a block. The last fills any gap."""
    last = used.size - 1
    second, third, fourth = min(j + 1, last), min(j + 2, last), min(j + 3, last)
    return used[j] * n, used[second] * n, used[third] * n, used[fourth] * n


@routine
def _add_scores(block: Matrix, used: Indices, own: Vector, scores: VectorOut) -> None:
    """Add the products of the rows' `own` scores with the columns; four sums hide the latency."""
    for j in range(0, scores.size, 4):
        a, b, c, d = _four_columns(used, j, own.size)
        p = q = r = s = spread(0.0)
        for i in range(0, own.size, WIDTH):
            p, q = p + load(own, i) * load(block, a + i), q + load(own, i) * load(block, b + i)
            r, s = r + load(own, i) * load(block, c + i), s + load(own, i) * load(block, d + i)
        sums = total(p), total(q), total(r), total(s)
        for m in range(min(4, scores.size - j)):
            scores[j + m] += sums[m]


@routine
def find_means(link: int, model: Model, block: Matrix, work: Blocks) -> None:
    """Set work.means for a loaded block."""
    (_, used, beta, _), eta = model, work.means.eta
    if not used.size:
        copy(block[OFFSET], eta)
    for j in range(0, used.size, 4):  # four columns at a time share the loads and stores of η
        (a, b, c, d), own = _four_columns(used, j, eta.size), load_first(beta, j, used.size - j)
        p, q, r, s = pick(own, 0), pick(own, 1), pick(own, 2), pick(own, 3)
        before = eta if j else block[OFFSET]
        for i in range(0, eta.size, WIDTH):
            sums = load(before, i) + p * load(block, a + i) + q * load(block, b + i)
            store(eta, i, sums + r * load(block, c + i) + s * load(block, d + i))
    invert_link(link, work.means)


@routine
def _scale(block: Matrix, used: Indices, turn: Matrix | None, work: Blocks) -> None:
    """Set work.scaled to the model's columns times the roots, and work.turned to turn · that."""
    for j in range(used.size):
        set_product(work.scores.root, block[used[j]], work.scaled[j])
    if turn is not None:
        multiply_lower(turn, work.scaled, work.turned)


@routine
def score_penalised(
    rows: Responses, used: Indices, turn: Matrix, observed: bool, work: Blocks
) -> None:
    """Set work.scores with Firth's correction; `turn` whitens the expected information."""
    score_rows(rows, work.means, False, None, work.scores)
    _scale(rows.block, used, turn, work)
    fill(work.leverage, 0.0)
    for j in range(used.size):
        for i in range(work.leverage.size):
            work.leverage[i] += work.turned[j, i] ** 2
    score_rows(rows, work.means, observed, work.leverage, work.scores)


@routine
def sum_deviance(outcomes: Outcomes, model: Model, work: Blocks) -> float:
    """Return a model's deviance."""
    summed = 0.0
    for b in range(count_blocks(outcomes, work)):
        block = work.loaded[fetch(outcomes, model, b, work)]
        find_means(outcomes.link, model, block, work)
        rows = Responses(outcomes.family, outcomes.link, model.theta, block)
        summed += deviance(rows, work.means)
    return summed


@routine
def sum_scores(
    outcomes: Outcomes, model: Model, wanted: Pass, scores: VectorOut, work: Blocks
) -> Sums:
    """Find the score without the information, in half the time of `sum_rows`."""
    summed, least, own = 0.0, math.inf, work.scores.residual
    fill(scores, 0.0)
    for b in range(count_blocks(outcomes, work)):
        block = work.loaded[fetch(outcomes, model, b, work)]
        find_means(outcomes.link, model, block, work)
        rows = Responses(outcomes.family, outcomes.link, model.theta, block)
        summed += deviance(rows, work.means) if wanted.deviance else 0.0
        if wanted.bounds:
            score_rows(rows, work.means, True, None, work.scores)
            least = min(least, least_on_boundary(rows, own))
        plain_scores(rows, work.means, own)
        _add_scores(block, model.used, own, scores)
    return Sums(summed, 0.0, least)


@routine
def sum_rows(
    outcomes: Outcomes,
    model: Model,
    wanted: Pass,
    turn: Matrix | None,
    cross: MatrixOut,
    work: Blocks,
) -> Sums:
    """Set the first k rows of `cross` to the information, and the next to the score.

    Both are for the columns that any `turn` makes of the model's.
    """
    k, summed, squares, least = model.used.size, 0.0, 0.0, math.inf
    columns, residual = work.scaled if turn is None else work.turned, work.scores.residual
    weighing, has_deviance, bounds = wanted
    clear(cross)
    for b in range(count_blocks(outcomes, work)):
        block = work.loaded[fetch(outcomes, model, b, work)]
        find_means(outcomes.link, model, block, work)
        rows = Responses(outcomes.family, outcomes.link, model.theta, block)
        summed += deviance(rows, work.means) if has_deviance else 0.0
        if weighing == PENALISED and turn is not None:
            score_penalised(rows, model.used, turn, True, work)
        else:
            score_rows(rows, work.means, weighing == OBSERVED, None, work.scores)
        _scale(block, model.used, turn, work)
        copy(residual, columns[k])
        add_cross_products(columns, cross)
        squares += dot(residual, residual) if weighing == EXPECTED else 0.0
        least = min(least, least_on_boundary(rows, residual)) if bounds else least
    return Sums(summed, squares, least)
