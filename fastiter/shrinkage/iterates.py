"""The doubling iterates m = 1, 2, 4, … as candidates, to average or to guide an interval."""

import numpy as np

from ..data.sources import Source
from ..inference.exact import Smoothers
from ..inference.weights import NOT_CONVERGED_MESSAGE, uncounted_in_quadratic
from ..kernels.arrays import Floats
from ..kernels.inference.mmae import weigh_rows
from ..kernels.shrinkage.coefficients import assemble_filters
from ..kernels.shrinkage.filters import Filters, doubling_count, doubling_iterates
from ..support.workers import in_blocks
from .tuning import Family, Tuned, on_distinct_rows, tune

# The tuned iterate's residual variance runs low, having been chosen on the same data.
_VARIANCE_MARGIN = 1.25


def _count(family: Family) -> int:
    return doubling_count(float(np.fmin.reduce(family.filters.steps)) * family.spectrum.smallest)


def _iterates(family: Family, count: int, first: int, last: int) -> tuple[Floats, Floats]:
    """Return f and q, (2, D, count, h), and df, (D, count), which is NaN once converged."""
    (ratios, steps, _), designs = family.filters, family.data.designs(first, last)
    own = Filters(ratios[designs], steps[designs] if steps.size > 1 else steps, False)
    shares = np.empty((2, len(own.ratios), count, ratios.shape[1]))
    df = np.empty((len(own.ratios), count))
    doubling_iterates(own, family.data.coordinates.facts[designs], shares, df)
    return shares, df


def iterate_smoothers(family: Family) -> Smoothers:
    """Return the iterates as the guide of an interval."""
    count, facts, uncounted = _count(family), family.data.facts, None
    if family.always is not None or family.data.effects is not None:
        shared = np.isinf(family.filters.ratios).sum(axis=1) + facts.fixed
        uncounted = uncounted_in_quadratic(shared, facts.rank + facts.fixed)[:, None]

    def leave(first: int, last: int, vectors: Floats) -> tuple[Floats, Floats, Floats]:
        shares, df = _iterates(family, count, first, last)
        quadratic = df if uncounted is None else df - uncounted[family.data.designs(first, last)]
        return shares[1][:, None] * vectors[:, :, None], df, quadratic

    return Smoothers(count, leave)


def _responses(family: Family) -> Floats:
    return family.spectrum.basis.coordinates.z.reshape(family.data.replications, -1)


def average_iterates(family: Family, source: Source, sigma2: float | None) -> Tuned:
    """Average the iterates by Mallows' criterion, with σ² from the one that "auto" chooses."""
    (data, coordinates), (distinct, rows) = family.spectrum.basis, on_distinct_rows(family, source)
    pilot, count = tune(distinct, rows, "auto", sigma2), _count(distinct)
    spare = distinct.data.spread(distinct.data.facts.rows) - pilot.edf
    variance = _VARIANCE_MARGIN * pilot.rss / np.where(spare > 0, spare, np.inf)
    z = _responses(family)
    tuned = Tuned(np.empty_like(pilot.params), np.empty(z.shape), pilot.totals, pilot.scores)

    def task(first: int, last: int) -> None:
        own, weights = slice(first, last), np.empty((last - first, count))
        (f, q), df = _iterates(distinct, count, first, last)
        weigh_rows(q * _responses(distinct)[own, None], df, df, variance[own], 0.0, weights)
        if distinct is not family:
            (f, q), _ = _iterates(family, count, first, last)
        tuned.fitted[own] = (weights[:, None] @ f)[:, 0]
        tuned.rss[own] = data.rss[own] + (((weights[:, None] @ q)[:, 0] * z[own]) ** 2).sum(axis=1)
        assemble_filters(first, last, tuned.fitted, coordinates, tuned.params)

    in_blocks(task, len(z), 2000 + 50 * count * z.shape[1], family.workers)
    if data.schema.layout == "single" and np.isnan(tuned.fitted[0, 0]):
        raise RuntimeError(NOT_CONVERGED_MESSAGE)
    tuned.m[:], tuned.edf[:] = np.nan, data.spread(data.facts.fixed) + tuned.fitted.sum(axis=1)
    return tuned
