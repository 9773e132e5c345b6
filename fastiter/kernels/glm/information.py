"""The inverse factor of a model's information, which keeps its digits however collinear X is.

Cross products square the condition number. Where that matters, the pass is made again on columns
that the first factor has made nearly orthonormal.
"""

import math
from typing import NamedTuple

from ..arrays import MatrixOut, VectorOut
from ..jit.compiler import allocating_routine, routine
from ..jit.memory import empty
from ..jit.tiles import CROSS
from ..linalg.cholesky import allocate_table, cholesky
from ..linalg.products import multiply
from ..linalg.vectors import copy, dot, padded
from .rows import EXPECTED, Blocks, Model, Outcomes, Pass, Sums, sum_rows

# Past this entry in the inverse factor of the correlations, cross products keep under ten digits.
_ILL = 1e3


class Factor(NamedTuple):
    """Flat room for matrices whose size is the model's, and what `factorise` leaves."""

    turn: VectorOut  # k × k and lower triangular; turn′ turn is the inverse of the information
    whitened: VectorOut  # turn · score
    cross: VectorOut
    spare: MatrixOut
    table: VectorOut
    pivots: MatrixOut


@allocating_routine
def allocate_factor(n: int) -> Factor:
    """Allocate for models of up to n coefficients."""
    cross, table = empty((n + 1) * (n + CROSS)), empty(allocate_table(n).size)
    return Factor(empty(n * n), empty(n), cross, empty(2, n * n), table, empty(2, n))


@routine
def _invert(cross: MatrixOut, is_turned: bool, out: Factor) -> float:
    """Bring out.turn and out.whitened up to date; return how much this magnified errors."""
    k = len(cross) - 1
    if not k:
        return 0.0
    factor, inverse = out.spare[0, : k * k].reshape(k, k), out.spare[1, : k * k].reshape(k, k)
    height, scales = min(k, out.table.size // padded(2 * k)), out.pivots[1]
    table = out.table[: height * padded(2 * k)].reshape(height, padded(2 * k))
    for i in range(k):
        scales[i] = 1.0 / math.sqrt(cross[i, i])
        for j in range(i):
            cross[i, j] *= scales[i] * scales[j]
    shrinking, largest = 1e-14, 0.0
    while not cholesky(cross, factor, inverse, table, out.pivots[0]):
        shrinking *= 100.0
        if shrinking > 1e-3:
            return math.nan
        for i in range(k):
            for j in range(i):
                cross[i, j] *= 1.0 - shrinking
    for i in range(k):
        for j in range(i + 1):
            largest = max(largest, abs(inverse[i, j]))
            inverse[i, j] *= scales[j]
        out.whitened[i] = dot(inverse[i], cross[k])
    if is_turned:
        multiply(inverse, out.turn[: k * k].reshape(k, k), factor)
    copy(out.spare[0 if is_turned else 1, : k * k], out.turn)
    return largest if shrinking == 1e-14 else math.inf


@routine
def factorise(
    outcomes: Outcomes,
    model: Model,
    wanted: Pass,
    is_turned: bool,
    highest: float,
    blocks: Blocks,
    out: Factor,
) -> tuple[Sums, bool]:
    """Make a pass, as `sum_rows` does, and factorise the information.

    If `is_turned`, the pass starts from the factor of the last one. Returns its sums, with a
    deviance of NaN if that passes `highest` or there is no factor, and whether the next should.
    """
    k = model.used.size
    width = (k + CROSS - 1) & -CROSS
    turn, cross = (
        out.turn[: k * k].reshape(k, k),
        out.cross[: (k + 1) * width].reshape(k + 1, width),
    )
    for _ in range(4):
        if is_turned:
            sums = sum_rows(outcomes, model, wanted, turn, cross, blocks)
        else:
            sums = sum_rows(outcomes, model, wanted, None, cross, blocks)
        loss = _invert(cross, is_turned, out) if sums.deviance <= highest else math.nan
        if loss <= _ILL:
            return sums, is_turned
        if math.isnan(loss):
            break
        is_turned = True
    return Sums(math.nan, math.nan, math.nan), False


@routine
def factorise_expected(outcomes: Outcomes, model: Model, blocks: Blocks, out: Factor) -> Sums:
    """Factorise the expected information afresh."""
    return factorise(outcomes, model, Pass(EXPECTED, True, False), False, 1e300, blocks, out)[0]
