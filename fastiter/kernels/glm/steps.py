"""The passes that prepare a step of Newton's method, in work.factor.

Each gives a deviance of NaN if it is over `highest`, so that the last step must be shortened.
"""

import math
from typing import NamedTuple

from ..arrays import VectorOut
from ..jit.compiler import allocating_routine, routine
from ..jit.memory import empty
from ..linalg.vectors import dot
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

# Rounding could hide a step of this size, along a direction that only separated rows span.
DOUBT = 1e-6
# The information is used again until the fit has moved by so many standard errors times √T.
NEAR = 0.01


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
def prepare_penalised(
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
def prepare_first(
    outcomes: Outcomes, model: Model, highest: float, variance: float, work: Workspace
) -> tuple[Sums, bool]:
    """Prepare a first step. A short one is safe and not the last, so it needs no deviance."""
    blocks, factor, wanted = work.blocks, work.factor, Pass(OBSERVED, False, False)
    sums, is_turned = factorise(outcomes, model, wanted, False, highest, blocks, factor)
    gain = dot(factor.whitened[: model.used.size], factor.whitened)
    is_short = DOUBT**2 < gain / variance < NEAR**2 * outcomes.Y.shape[1]
    deviance = sums.deviance + (highest if is_short else sum_deviance(outcomes, model, blocks))
    return Sums(deviance if deviance <= highest else math.nan, 0.0, sums.least), is_turned


@routine
def prepare_again(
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
