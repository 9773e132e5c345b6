"""Maximising a model's likelihood, by Newton's method with step halving, for every family."""

import math
from typing import NamedTuple

from ..arrays import VectorOut
from ..constants import DOUBTFUL, NOT_CONVERGED, OK, UNPROVEN
from ..jit.compiler import routine
from ..linalg.vectors import add_multiple, combine_rows, copy, dot
from .information import factorise
from .rows import (
    OBSERVED,
    Model,
    Outcomes,
    Pass,
)
from .steps import DOUBT, NEAR, Workspace, prepare_again, prepare_first, prepare_penalised

# The error that is left in the coefficients, in their standard errors.
TOLERANCE = 1e-8
# Stale information serves as long as each step is at most this share of the last.
_SLOWEST = 0.05
# Over a shorter step than this, the trapezoid rule gives the deviance to ten decimals.
_SHORT = 5e-4
# So many steps that look like rounding error end a fit.
_STALLS = 4
_MOST_PASSES, _MOST_PENALISED_PASSES = 300, 2000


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
    # The first step needs no deviance, unless something depends on it.
    is_plain = not (aim.firth or aim.has_dispersion or aim.proves) and free == k
    # The last step: the share of it taken, its promised gain, its size, and the deviance before it.
    share, gain, last, deviance, penalty = 1.0, 0.0, math.nan, math.nan, 0.0
    # The information: as `factorise` left it, whether it is used again, and how far from its fit.
    is_turned, is_stale, moved, reach = False, False, 0.0, NEAR * math.sqrt(rows)
    stalls, variance = 0, min(null.weight, 1.0)  # sizes are in standard errors of this variance
    for number in range(_MOST_PENALISED_PASSES if aim.firth else _MOST_PASSES):
        highest = ceiling - 0.25 * share * gain  # Armijo's rule: a step that gains less overshoots
        if aim.firth:
            sums, penalty = prepare_penalised(outcomes, model, highest, work)
        elif is_stale:
            known = deviance - gain if last < _SHORT and number > 1 and free == k else math.nan
            sums = prepare_again(outcomes, model, aim.proves, known, highest, work)
        elif is_plain and number == 0:
            sums, is_turned = prepare_first(outcomes, model, highest, variance, work)
        else:
            wanted, blocks, factor = Pass(OBSERVED, True, aim.proves), work.blocks, work.factor
            sums, is_turned = factorise(outcomes, model, wanted, is_turned, highest, blocks, factor)
        if math.isnan(sums.deviance):
            # Halve the step, and then more boldly: from far off it can be 1e100 too long.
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
        is_proven = math.sqrt(gain) + DOUBT * math.sqrt(null.weight) < 0.1 * sums.least
        if not is_proven:  # a last step could be rounding error, and bring the fit back from afar
            if stalls >= _STALLS or 0.1 * last < size < DOUBT:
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
            reach, size = 0.0, math.nan  # never again, and its size is no guide to the next
        moved, share, last = size + (moved if is_stale else 0.0), 1.0, size
        is_stale = moved < reach and not (is_turned or aim.firth)
    return NOT_CONVERGED, math.nan, math.nan
