"""Maximising a model's likelihood, by Newton's method with step halving, for every family."""

import math
from typing import NamedTuple

from ..arrays import VectorOut
from ..constants import NOT_CONVERGED, OK, UNPROVEN
from ..jit.compiler import allocating_routine, routine
from ..jit.memory import empty
from ..linalg.vectors import add_multiple, combine_rows, dot, rescale
from .information import Factor, allocate_factor, factorise
from .rows import EXPECTED, OBSERVED, PENALISED, Blocks, Model, Outcomes, Sums, allocate_blocks

# The error that is left in the coefficients, in their standard errors.
_TOLERANCE = 1e-8
# Rounding could hide a step of this size, along a direction that only separated rows span.
_DOUBT = 1e-6
_MOST_PASSES, _MOST_PENALISED_PASSES, _MOST_HALVINGS = 300, 2000, 60


class Aim(NamedTuple):
    """What to maximise, and how far."""

    firth: bool  # whether to add ½ log det(information)
    has_dispersion: bool  # whether the standard errors are those of an estimated dispersion
    proves: bool  # whether to prove that the maximum exists


class Null(NamedTuple):
    """A replication's intercept alone, which is always a safe start."""

    intercept: float
    deviance: float  # at most that of any θ
    noise: float  # the rounding error of a deviance


class Workspace(NamedTuple):
    """All that a fit needs."""

    blocks: Blocks
    factor: Factor
    step: VectorOut


@allocating_routine
def allocate_workspace(rows: int, p: int) -> Workspace:
    """Allocate for replications of one shape."""
    return Workspace(allocate_blocks(rows, p), allocate_factor(p + 1), empty(p + 1))


@routine
def _evaluate(
    outcomes: Outcomes, model: Model, aim: Aim, is_turned: bool, highest: float, work: Workspace
) -> tuple[Sums, float, bool]:
    """Prepare a step. Return the sums, any penalty, and whether the next pass `is_turned`."""
    blocks, factor, k = work.blocks, work.factor, model.used.size
    if not aim.firth:
        sums, is_turned = factorise(
            outcomes, model, OBSERVED, is_turned, aim.proves, highest, blocks, factor
        )
        return sums, 0.0, is_turned
    sums, is_turned = factorise(outcomes, model, EXPECTED, False, False, 1e300, blocks, factor)
    penalty = 0.0
    for j in range(k):
        penalty += 2.0 * math.log(factor.turn[j * k + j])
    if not sums.deviance + penalty <= highest:
        return Sums(math.nan, math.nan, math.nan), 0.0, False
    sums, _ = factorise(outcomes, model, PENALISED, True, False, math.inf, blocks, factor)
    return sums, penalty, False


@routine
def _is_stalled(model: Model, step: VectorOut, size: float, last: float) -> bool:
    """Return whether a step of this size, in standard errors, is only rounding error."""
    is_tiny = dot(step, step) <= 1e-20 * (1.0 + dot(model.beta, model.beta))
    return size >= 0.99 * last and (size < 1e-3 or is_tiny)


@routine
def maximise(
    outcomes: Outcomes, model: Model, free: int, aim: Aim, null: Null, work: Workspace
) -> tuple[int, float, float]:
    """Move the first `free` of model.beta to the maximum; return a status, deviance and penalty.

    The maximum exists if some positive multiples of the boundary rows' scores, with any of the
    others', sum to zero. Newton's step leaves such scores if its size is under each boundary row's
    residual. Where that was to be proved and is not, the status is `UNPROVEN`.
    """
    beta, k, step, whitened = model.beta, model.used.size, work.step[:free], work.factor.whitened
    turn, rows = work.factor.turn[: k * k].reshape(k, k), outcomes.Y.shape[1]
    for j in range(free):  # a start far worse than the null model is halved toward that
        step[j] = beta[j] - (0.0 if model.used[j] else null.intercept)
    highest = 1e300 if aim.firth or free < k else 2.0 * null.deviance + null.noise
    is_turned, halvings, last = False, 0, math.nan
    for _ in range(_MOST_PENALISED_PASSES if aim.firth else _MOST_PASSES):
        sums, penalty, is_turned = _evaluate(outcomes, model, aim, is_turned, highest, work)
        if math.isnan(sums.deviance):
            if halvings == _MOST_HALVINGS:
                break
            rescale(step, 0.5)
            add_multiple(-1.0, step, beta)
            halvings += 1
            continue
        combine_rows(whitened[:free], turn, work.step)
        add_multiple(1.0, step, beta)
        gain = dot(whitened[:free], whitened)
        size = math.sqrt(gain * (rows / abs(sums.deviance) if aim.has_dispersion and gain else 1.0))
        is_proven = math.sqrt(gain) + _DOUBT < 0.5 * sums.least
        # Newton's error is squared in each step, so this one's may be within the tolerance already.
        is_last = size < 1e-4 and size**3 < _TOLERANCE * last * last and is_proven and not aim.firth
        if is_last or size < 0.1 * _TOLERANCE or _is_stalled(model, step, size, last):
            return OK if is_proven else UNPROVEN, max(sums.deviance - gain, 0.0), penalty
        value, halvings, last = sums.deviance + penalty, 0, size
        highest = value + 1e-10 * abs(value) + null.noise
    return NOT_CONVERGED, math.nan, math.nan
