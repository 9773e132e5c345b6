"""Maximising a model's likelihood, by Newton's method with step halving, for every family."""

import math
from typing import NamedTuple

from ..arrays import VectorOut
from ..constants import DOUBTFUL, NOT_CONVERGED, OK, UNPROVEN
from ..jit.compiler import allocating_routine, routine
from ..jit.memory import empty
from ..linalg.vectors import add_multiple, combine_rows, copy, dot
from .information import Factor, allocate_factor, factorise, factorise_expected
from .rows import (
    OBSERVED,
    PENALISED,
    Blocks,
    Model,
    Outcomes,
    Pass,
    Sums,
    allocate_blocks,
    sum_deviance,
    sum_scores,
)

# The error that is left in the coefficients, in their standard errors.
TOLERANCE = 1e-8
# Rounding could hide a step of this size, along a direction that only separated rows span.
_DOUBT = 1e-6
# The information is used again until the fit has moved by so many standard errors times √T, as long
# as each step is at most this share of the last.
_NEAR, _SLOWEST = 0.01, 0.05
# Over a shorter step than this, the trapezoid rule gives the deviance to ten decimals.
_SHORT = 5e-4
_MOST_PASSES, _MOST_PENALISED_PASSES, _STALLS = 300, 2000, 4


class Aim(NamedTuple):
    """What to maximise, and how far."""

    firth: bool  # whether to add ½ log det(information)
    has_dispersion: bool  # whether the standard errors are those of an estimated dispersion
    proves: bool  # whether to prove that the maximum exists
    finds_theta: bool  # or else it is held where it starts
    tolerance: float = TOLERANCE


class Null(NamedTuple):
    """A replication's intercept alone, which is always a safe start."""

    intercept: float
    deviance: float  # at most that of any θ
    noise: float  # the rounding error of a deviance
    weight: float  # the mean prior weight


class Workspace(NamedTuple):
    """All that a fit needs."""

    blocks: Blocks
    factor: Factor
    origin: VectorOut  # of the step
    step: VectorOut
    kept: VectorOut  # for the caller, who may try another start


@allocating_routine
def allocate_workspace(rows: int, p: int) -> Workspace:
    """Allocate for replications of one shape."""
    vectors = empty(3, p + 1)
    blocks, factor = allocate_blocks(rows, p), allocate_factor(p + 1)
    return Workspace(blocks, factor, vectors[0], vectors[1], vectors[2])


@routine
def _prepare_penalised(
    outcomes: Outcomes, model: Model, highest: float, work: Workspace
) -> tuple[Sums, float]:
    """Prepare a step of Firth's fit; return the sums and the penalty."""
    blocks, factor, k, penalty = work.blocks, work.factor, model.used.size, 0.0
    sums = factorise_expected(outcomes, model, blocks, factor)
    for j in range(k):
        penalty += 2.0 * math.log(factor.turn[j * k + j])
    if not sums.deviance + penalty <= highest:
        return Sums(math.nan, math.nan, math.nan), 0.0
    wanted = Pass(PENALISED, True, False)
    return factorise(outcomes, model, wanted, True, math.inf, blocks, factor)[0], penalty


@routine
def _prepare_first(
    outcomes: Outcomes, model: Model, highest: float, variance: float, work: Workspace
) -> tuple[Sums, bool]:
    """Prepare a first step. A short one is safe and not the last, so it needs no deviance."""
    blocks, factor, wanted = work.blocks, work.factor, Pass(OBSERVED, False, False)
    sums, is_turned = factorise(outcomes, model, wanted, False, highest, blocks, factor)
    gain = dot(factor.whitened[: model.used.size], factor.whitened)
    is_short = _DOUBT**2 < gain / variance < _NEAR**2 * outcomes.Y.shape[1]
    deviance = sums.deviance + (highest if is_short else sum_deviance(outcomes, model, blocks))
    return Sums(deviance if deviance <= highest else math.nan, 0.0, sums.least), is_turned


@routine
def _prepare_again(
    outcomes: Outcomes, model: Model, bounds: bool, known: float, highest: float, work: Workspace
) -> Sums:
    """Prepare a step with the last information.

    After a very short step, the deviance that it was `known` to promise needs only a correction
    from the new score. It is NaN otherwise.
    """
    blocks, factor, step, k = work.blocks, work.factor, work.step, model.used.size
    scores, is_unknown = factor.cross[:k], math.isnan(known)
    sums = sum_scores(outcomes, model, Pass(OBSERVED, is_unknown, bounds), scores, blocks)
    for i in range(k):
        factor.whitened[i] = dot(scores[: i + 1], factor.turn[i * k :])
    deviance = sums.deviance if is_unknown else known - dot(scores, step)
    return Sums(deviance if deviance <= highest else math.nan, 0.0, sums.least)


@routine
def _is_stalled(model: Model, step: VectorOut, size: float, last: float) -> bool:
    """Return whether a step of this size, in standard errors, may be only rounding error."""
    is_tiny = dot(step, step) <= 1e-20 * (1.0 + dot(model.beta, model.beta))
    return size >= 0.99 * last and (size < 1e-3 or is_tiny)


@routine
def maximise(
    outcomes: Outcomes, model: Model, free: int, aim: Aim, null: Null, work: Workspace
) -> tuple[int, float, float]:
    """Move the first `free` of model.beta to the maximum; return a status, deviance and penalty.

    The maximum exists if some positive multiples of the boundary rows' scores, with any of the
    others', sum to zero. Newton's step leaves such scores if its size is under each boundary row's
    residual. Where that was to be proved and is not, the status says so.
    """
    beta, k, whitened = model.beta, model.used.size, work.factor.whitened
    origin, step, rows = work.origin[:free], work.step[:free], outcomes.Y.shape[1]
    for j in range(free):  # a start far worse than the null model counts as too long a step from it
        origin[j] = 0.0 if model.used[j] else null.intercept
        step[j] = beta[j] - origin[j]
    ceiling = 1e300 if aim.firth or free < k else 2.0 * null.deviance + null.noise
    is_plain = not (aim.firth or aim.has_dispersion or aim.proves) and free == k
    is_turned, is_stale, stalls, variance = False, False, 0, min(null.weight, 1.0)
    share, gain, last, moved, penalty, reach = 1.0, 0.0, math.nan, 0.0, 0.0, _NEAR * math.sqrt(rows)
    deviance = math.nan
    for number in range(_MOST_PENALISED_PASSES if aim.firth else _MOST_PASSES):
        highest = ceiling - 0.25 * share * gain  # Armijo's rule: a step that gains less overshoots
        if aim.firth:
            sums, penalty = _prepare_penalised(outcomes, model, highest, work)
        elif is_stale:
            known = deviance - gain if last < _SHORT and number > 1 and free == k else math.nan
            sums = _prepare_again(outcomes, model, aim.proves, known, highest, work)
        elif is_plain and number == 0:
            sums, is_turned = _prepare_first(outcomes, model, highest, variance, work)
        else:
            wanted, blocks, factor = Pass(OBSERVED, True, aim.proves), work.blocks, work.factor
            sums, is_turned = factorise(outcomes, model, wanted, is_turned, highest, blocks, factor)
        if math.isnan(sums.deviance):
            share, is_stale, last = share * (0.5 if share > 0.05 else 0.03), False, math.nan
            if share < 1e-130:
                break
            copy(origin, beta)
            add_multiple(share, step, beta)
            continue
        combine_rows(whitened[:free], work.factor.turn[: k * k].reshape(k, k), work.step)
        gain, deviance = dot(whitened[:free], whitened), sums.deviance
        variance = abs(deviance) / rows if aim.has_dispersion else variance
        size = math.sqrt(gain / variance) if gain else 0.0
        stalls += not is_stale and _is_stalled(model, step, size, last)
        # What this step leaves: stale information shrinks the error, and fresh squares it.
        left = math.inf if aim.firth else size * (size / last) * (2.0 if is_stale else size / last)
        is_proven = math.sqrt(gain) + _DOUBT * math.sqrt(null.weight) < 0.1 * sums.least
        if not is_proven:  # a last step could be rounding error, and bring the fit back from afar
            if stalls >= _STALLS or 0.1 * last < size < _DOUBT:
                return DOUBTFUL, deviance, penalty
            if size < 0.1 * TOLERANCE:
                return UNPROVEN, deviance, penalty
        copy(beta[:free], origin)
        add_multiple(1.0, step, beta)
        is_near = left < aim.tolerance and size * size < aim.tolerance
        if is_proven and (is_near or size < 0.1 * TOLERANCE or stalls >= _STALLS):
            return OK, max(deviance - gain, 0.0), penalty
        ceiling = deviance + penalty + 1e-10 * abs(deviance + penalty) + null.noise
        if is_stale and size > _SLOWEST * last:
            reach, size = 0.0, math.nan
        moved, share, last = size + (moved if is_stale else 0.0), 1.0, size
        is_stale = moved < reach and not (is_turned or aim.firth)
    return NOT_CONVERGED, math.nan, math.nan
