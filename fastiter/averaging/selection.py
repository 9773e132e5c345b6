"""Keeping only the best models."""

from typing import Any

import numpy as np

from ..inference.weights import ic_weights
from ..kernels.arrays import Bools, Floats
from ..support import options
from .candidates import Candidates
from .criteria import MALLOWS, prepare
from .protocol import Averages, CandidateFits
from .ranking import heaviest, near_the_best
from .support import Support
from .weighing import Weighing, average_with, empty_averages, weigh

_AFTER_SEARCH = "These are the best of the models that a search of the subsets kept"


def _best_of_sample(
    weighing: Weighing, visits: Floats, best: Bools, share: float | None
) -> tuple[Bools, Floats]:
    """Return the best of some sampled models, and numbers in proportion to their weights.

    Most were visited once or twice, so it is their values that tell which are better.
    """
    if weighing.values is None:
        raise ValueError("a batch that was sampled keeps no criterion values for within to go by")
    if share is None:
        return best, ic_weights(weighing.values)
    order = np.argsort(weighing.values[0], kind="stable")
    best[0, order] = visits[0, order].cumsum() - visits[0, order] < share
    return best, visits


def best_of(
    candidates: Candidates[Any], weighing: Weighing, delta: object, weight: object
) -> tuple[CandidateFits, Weighing, Averages]:
    """Return the best candidates, their weights and their average, as `within` describes."""
    if (delta is None) == (weight is None):
        raise TypeError("within takes one of delta and weight, as in within(delta=2)")
    fits, name = candidates._fits, weighing.criterion
    weights = weighing.support.dense(len(candidates))
    succeeded = ~np.isnan(weights[:, :1])
    if weight is None:
        reach = options.positive("delta", delta, or_zero=True)
        best = near_the_best(fits, weighing, weighing.fitted or candidates._fitted, reach)
    elif 0 < options.real(weight) <= 1:
        best = heaviest(weights, options.real(weight))
    else:
        raise options.refuse("weight", weight, "above 0 and at most 1, such as 0.95")
    if weighing.importance_error is not None:
        share = None if weight is None else options.real(weight)
        best, weights = _best_of_sample(weighing, weights, best, share)
    if name not in MALLOWS:  # the lowest value need not have any weight to scale
        best |= heaviest(weights, 1e-300) & ~(best & (weights > 0)).any(axis=1, keepdims=True)
    best &= succeeded
    kept = np.flatnonzero(best.any(axis=0)) if succeeded.any() else np.zeros(1, int)
    fits, best = fits.keeping(kept), np.ascontiguousarray(best[:, kept])
    notes = (_AFTER_SEARCH,) if fits.space.parent and fits.space.parent.unlisted else ()
    if name in MALLOWS:
        fitted, averages = fits.fit(0, len(weights), True, True), empty_averages(fits)
        fitted = fitted._replace(penalty_df=np.where(best, fitted.penalty_df, np.nan))
        criterion = prepare(fits, None, name, weighing.l2_ratio or 0.0)
        return fits, weigh(criterion, fitted, averages)._replace(notes=notes), averages
    shares = np.where(best, weights[:, kept], 0.0)
    totals = np.where(succeeded, shares.sum(axis=1, keepdims=True), np.nan)
    support = Support.of(np.divide(shares, totals, order="C"))
    values = None if weighing.values is None else weighing.values[:, kept]
    weighing = Weighing(support, name, None, values, notes=notes)
    return fits, weighing, average_with(fits, support, None)
