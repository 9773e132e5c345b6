"""Fitting many models, and the working problem of one."""

import math
from typing import NamedTuple

from ..arrays import BoolMatrix, CubeOut, Indices, IndicesOut, Matrix, MatrixOut, VectorOut
from ..constants import NOT_CONVERGED, OK
from ..jit.compiler import driver, routine
from ..jit.memory import empty, empty_indices
from ..linalg.vectors import clear, fill
from .families import Responses, deviance, score_rows, starting_mean
from .information import factorise
from .links import apply_link, invert_link
from .newton import Aim, Null, Workspace, allocate_workspace, maximise
from .rows import (
    EXPECTED,
    OFFSET,
    PRIOR,
    RESPONSE,
    Model,
    Outcomes,
    count_blocks,
    fetch,
    find_means,
    score_penalised,
    sum_deviance,
)
from .shape import maximise_with_shape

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
    model = Model(r, work.blocks.first, work.step[:1], math.inf)
    highest = sum_deviance(outcomes, model, work.blocks)
    return Null(work.step[0], highest if highest < 1e299 else 1e299, 1e-14 * (weight + sizes))


@driver
def fit_models(
    first: int, last: int, outcomes: Outcomes, aim: Aim, shapes: bool, chained: bool, out: Entries
) -> None:
    """Fit models `first` to `last`, from the starts in out.beta, and their θ too if `shapes`.

    If `chained`, a model's start is moved as far as the last one of its replication was.
    """
    _, rows, p = outcomes.X.shape
    work, used, beta, moved = (
        allocate_workspace(rows, p),
        empty_indices(p + 1),
        empty(p + 1),
        empty(p + 1),
    )
    null = Null(0.0, 0.0, 0.0)
    for e in range(first, last):
        r, figures, start = out.owners[e], out.figures[e], out.beta[e]
        if e == first or r != out.owners[e - 1]:
            null = find_null(outcomes, r, out.free[e, 0] or start[0] != 0.0, work)
            fill(moved, 0.0)
        free, k = gather(out, e, used, beta)
        for j in range(free if chained else 0):
            beta[j] += moved[used[j]]
        model, excess = Model(r, used[:k], beta[:k], figures[THETA]), 0.0
        if shapes:
            status, found, penalty, figures[THETA], excess = maximise_with_shape(
                outcomes, model, free, aim, null, work
            )
        else:
            status, found, penalty = maximise(outcomes, model, free, aim, null, work)
        figures[STATUS], figures[DEVIANCE] = status, found
        figures[PENALTY], figures[EXCESS] = penalty, excess
        fill(moved, 0.0)
        for j in range(free):
            moved[used[j]] = beta[j] - start[used[j]] if status == OK else 0.0
            start[used[j]] = math.nan if status == NOT_CONVERGED else beta[j]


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
        sums, _ = factorise(
            outcomes, model, EXPECTED, False, False, 1e300, work.blocks, work.factor
        )
        pearson[e] = sums.squares
        clear(roots[e])
        for i in range(k):
            for j in range(i + 1):
                roots[e, i, used[j]] = work.factor.turn[i * k + j] + 0.0 * sums.squares


@routine
def _start_means(outcomes: Outcomes, block: Matrix, work: Workspace) -> None:
    """Set the means near the responses, which needs no coefficients."""
    eta, y, prior, mean = work.blocks.eta, block[RESPONSE], block[PRIOR], math.nan
    for i in range(eta.size):
        previous, mean = mean, starting_mean(outcomes.family, y[i], prior[i])
        eta[i] = eta[i - 1] if mean == previous else apply_link(outcomes.link, mean)
    invert_link(outcomes.link, eta, work.blocks.means)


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
            factorise(outcomes, model, EXPECTED, False, False, 1e300, blocks, work.factor)
        for b in range(count_blocks(outcomes, blocks)):
            block, start = blocks.loaded[fetch(outcomes, model.r, b, blocks)], b * root.size
            own = Responses(outcomes.family, model.theta, block[RESPONSE], block[PRIOR])
            if fitted is None:
                _start_means(outcomes, block, work)
            else:
                find_means(outcomes.link, model, block, blocks)
            if firth:
                turn = work.factor.turn[: k * k].reshape(k, k)
                score_penalised(own, block, model.used, turn, False, blocks)
            else:
                score_rows(own, blocks.means, False, None, blocks.scores)
            deviances[e] += deviance(own, blocks.means)
            for i in range(min(root.size, rows - start)):
                working = blocks.eta[i] - block[OFFSET, i] + residual[i] / root[i]
                responses[e, start + i], roots[e, start + i] = working if root[i] else 0.0, root[i]
