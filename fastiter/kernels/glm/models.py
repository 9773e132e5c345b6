"""Fitting many models, and the working problem of one."""

import math
from typing import NamedTuple

from ..arrays import BoolMatrix, CubeOut, Indices, IndicesOut, Matrix, MatrixOut, VectorOut
from ..constants import NOT_CONVERGED, OK
from ..jit.compiler import driver, routine
from ..jit.memory import empty, empty_indices
from ..linalg.vectors import add_multiple, clear, fill, set_multiple
from .families import (
    OFFSET,
    PRIOR,
    RESPONSE,
    Responses,
    deviance,
    score_rows,
    starting_mean,
)
from .information import factorise_expected
from .links import apply_link, invert_link
from .newton import Aim, Null, maximise
from .rows import (
    Model,
    Outcomes,
    count_blocks,
    fetch,
    find_means,
    score_penalised,
    sum_deviance,
)
from .shape import maximise_with_shape
from .steps import Workspace, allocate_workspace

# The columns of `figures`. log L is the saturated model's, plus the excess, less half the deviance.
STATUS, DEVIANCE, PENALTY, THETA, EXCESS, FIGURES = range(6)


class Entries(NamedTuple):
    """Some models. A coefficient that is not `free` stays at its value in `beta`."""

    owners: Indices  # each one's replication
    free: BoolMatrix  # (entries, 1 + p)
    beta: MatrixOut  # (entries, 1 + p)
    figures: MatrixOut  # (entries, FIGURES); θ is also an input


@routine
def gather(entries: Entries, e: int, used: IndicesOut, beta: VectorOut) -> tuple[int, int]:
    """List a model's free coefficients and then the others that are not 0; count both lists."""
    free = k = 0
    for is_free in True, False:
        free = k
        for j in range(used.size):
            if entries.free[e, j] == is_free and (is_free or entries.beta[e, j] != 0.0):
                used[k], beta[k], k = j, entries.beta[e, j], k + 1
    return free, k


@routine
def find_null(outcomes: Outcomes, r: int, has_intercept: bool, work: Workspace) -> Null:
    """Describe a replication's model with no slopes, near enough to start from."""
    weight = responses = offsets = sizes = 0.0
    for i in range(outcomes.Y.shape[1]):
        prior, y = outcomes.prior[r, i], outcomes.Y[r, i]
        weight, responses, sizes = weight + prior, responses + prior * y, sizes + prior * abs(y)
        offsets += prior * outcomes.offset[r, i]
    mean = starting_mean(outcomes.family, responses / weight, weight)
    work.step[0] = apply_link(outcomes.link, mean) - offsets / weight if has_intercept else 0.0
    model = Model(r, work.blocks.numbers[:1], work.step[:1], math.inf)
    highest = sum_deviance(outcomes, model, work.blocks)
    noise, mean_weight = 1e-14 * (weight + sizes), weight / outcomes.Y.shape[1]
    return Null(work.step[0], highest if highest < 1e299 else 1e299, noise, mean_weight)


@routine
def _fit_entry(
    outcomes: Outcomes,
    model: Model,
    free: int,
    aim: Aim,
    null: Null,
    work: Workspace,
    out: VectorOut,
) -> None:
    """Fit a model, and set its figures."""
    if aim.finds_theta:
        found = maximise_with_shape(outcomes, model, free, aim, null, work)
        out[STATUS], out[DEVIANCE], out[PENALTY], out[THETA], out[EXCESS] = found
    else:
        out[STATUS], out[DEVIANCE], out[PENALTY] = maximise(outcomes, model, free, aim, null, work)


@routine
def _fit_replication(
    outcomes: Outcomes, aim: Aim, out: Entries, used: IndicesOut, spare: MatrixOut, work: Workspace
) -> None:
    """Fit some models of one replication.

    Given rows of `spare` for each coefficient, they are a chain in which neighbours differ by a
    term. Each start is then moved as far as the last one had to be, and as much more as it took
    when that term last came or went.
    """
    (owners, free, starts, figures), beta, moved = out, spare[0], spare[1]
    null = find_null(outcomes, owners[0], free[0, 0] or starts[0, 0] != 0.0, work)
    clear(spare)
    for e in range(owners.size):
        (count, k), changed = gather(out, e, used, beta), 0
        for j in range(used.size if e and len(spare) > 3 else 0):
            changed = j if free[e, j] != free[e - 1, j] else changed
        change, sign = spare[2 + changed], 1.0 if free[e, changed] else -1.0
        for j in range(count if changed else 0):
            beta[j] += moved[used[j]] + sign * change[used[j]]
        if changed and figures[e - 1, STATUS] == OK:
            figures[e, THETA] = figures[e - 1, THETA]
        model = Model(owners[e], used[:k], beta[:k], figures[e, THETA])
        _fit_entry(outcomes, model, count, aim, null, work, figures[e])
        set_multiple(-sign, moved, change)
        fill(moved, 0.0)
        for j in range(count):
            moved[used[j]] = beta[j] - starts[e, used[j]] if figures[e, STATUS] == OK else 0.0
            starts[e, used[j]] = math.nan if figures[e, STATUS] == NOT_CONVERGED else beta[j]
        add_multiple(sign, moved, change)


@driver
def fit_models(
    first: int, last: int, outcomes: Outcomes, aim: Aim, chained: bool, out: Entries
) -> None:
    """Fit models `first` to `last`, from the starts in out.beta; `_fit_replication` has more."""
    (_, rows, p), (owners, free, beta, figures) = outcomes.X.shape, out
    work, used = allocate_workspace(rows, p), empty_indices(p + 1)
    spare = empty(p + 3 if chained else 3, p + 1)
    for e in range(first + 1, last + 1):
        if e == last or owners[e] != owners[first]:
            own = Entries(owners[first:e], free[first:e], beta[first:e], figures[first:e])
            _fit_replication(outcomes, aim, own, used, spare, work)
            first = e


@driver
def invert_information(
    first: int, last: int, outcomes: Outcomes, entries: Entries, roots: CubeOut, pearson: VectorOut
) -> None:
    """Find some fitted models' Pearson X², and a square root of their inverse information.

    roots[e]′ roots[e] is the inverse of the expected information, with 0 for what is left out.
    """
    _, rows, p = outcomes.X.shape
    work, used, beta = allocate_workspace(rows, p), empty_indices(p + 1), empty(p + 1)
    for e in range(first, last):
        _, k = gather(entries, e, used, beta)
        model = Model(entries.owners[e], used[:k], beta[:k], entries.figures[e, THETA])
        sums = factorise_expected(outcomes, model, work.blocks, work.factor)
        pearson[e] = sums.squares
        clear(roots[e])
        for i in range(k):
            for j in range(i + 1):
                roots[e, i, used[j]] = work.factor.turn[i * k + j] + 0.0 * sums.squares


@routine
def _start_means(outcomes: Outcomes, block: Matrix, work: Workspace) -> None:
    """Set the means near the responses, which needs no coefficients."""
    eta, y, prior, mean = work.blocks.means.eta, block[RESPONSE], block[PRIOR], math.nan
    for i in range(eta.size):
        previous, mean = mean, starting_mean(outcomes.family, y[i], prior[i])
        eta[i] = eta[i - 1] if mean == previous else apply_link(outcomes.link, mean)
    invert_link(outcomes.link, work.blocks.means)


@driver
def linearise(
    first: int,
    last: int,
    outcomes: Outcomes,
    fitted: Entries | None,
    firth: bool,
    responses: MatrixOut,
    roots: MatrixOut,
    deviances: VectorOut,
) -> None:
    """Set the working responses and root weights of some `fitted` models, and their deviances.

    Least squares on those is a step of iteratively reweighted least squares. With no models, it is
    the first step of each replication.
    """
    _, rows, p = outcomes.X.shape
    work, used, beta = allocate_workspace(rows, p), empty_indices(p + 1), empty(p + 1)
    blocks, (root, residual) = work.blocks, work.blocks.scores
    for e in range(first, last):
        model = Model(e, used[:0], beta[:0], math.inf)
        if fitted is not None:
            _, k = gather(fitted, e, used, beta)
            model = Model(fitted.owners[e], used[:k], beta[:k], fitted.figures[e, THETA])
        k, deviances[e] = model.used.size, 0.0
        if firth:
            factorise_expected(outcomes, model, blocks, work.factor)
        for b in range(count_blocks(outcomes, blocks)):
            block, start = blocks.loaded[fetch(outcomes, model, b, blocks)], b * root.size
            own = Responses(outcomes.family, outcomes.link, model.theta, block)
            if fitted is None:
                _start_means(outcomes, block, work)
            else:
                find_means(outcomes.link, model, block, blocks)
            if firth:
                turn = work.factor.turn[: k * k].reshape(k, k)
                score_penalised(own, model.used, turn, False, blocks)
            else:
                score_rows(own, blocks.means, False, None, blocks.scores)
            deviances[e] += deviance(own, blocks.means)
            for i in range(min(root.size, rows - start)):
                working = blocks.means.eta[i] - block[OFFSET, i] + residual[i] / root[i]
                responses[e, start + i], roots[e, start + i] = working if root[i] else 0.0, root[i]
