"""The doubling iterates m = 1, 2, 4, … as candidates, to average or to guide an interval."""

import numpy as np

from ..inference.exact import Smoothers
from ..inference.weights import NOT_CONVERGED_MESSAGE
from ..kernels.arrays import Floats
from ..kernels.coefficients import EDF, FIT_RSS, TUNING, assemble_filters
from ..kernels.filters import doubling_count, doubling_iterates
from ..kernels.layout import COUNT, FIXED
from ..kernels.mallows import weigh_rows
from ..support.workers import in_blocks
from .tuning import Family, Tuned

# The tuned iterate's residual variance runs low, having been chosen on the same data.
_VARIANCE_MARGIN = 1.25


def _count(family: Family) -> int:
    return doubling_count(float(np.fmin.reduce(family.steps)) * family.spectrum.smallest)


def _iterates(family: Family, count: int, first: int, last: int) -> tuple[Floats, Floats]:
    """Return f and q, (2, D, count, h), and df, (D, count), which is NaN once converged."""
    data, spectrum, steps = family.data, family.spectrum, family.steps
    designs = data.designs(first, last)
    ratios = spectrum.ratios[designs]
    shares = np.empty((2, len(ratios), count, ratios.shape[1]))
    df = np.empty((len(ratios), count))
    doubling_iterates(
        ratios, steps[designs] if steps.size > 1 else steps, data.facts[designs], shares, df
    )
    return shares, df


def iterate_smoothers(family: Family) -> Smoothers:
    """Return the iterates as the guided interval's candidates."""
    count = _count(family)

    def leave(first: int, last: int, vectors: Floats) -> tuple[Floats, Floats]:
        shares, df = _iterates(family, count, first, last)
        return shares[1][:, None] * vectors[:, :, None], df

    return Smoothers(count, leave)


def average_iterates(family: Family, pilot: Tuned) -> Tuned:
    """Average the iterates by Mallows' criterion, with σ² from a tuned `pilot`."""
    data, spectrum, workers = family.data, family.spectrum, family.workers
    count = _count(family)
    z = spectrum.z.reshape(data.replications, -1)
    spare = data.spread(data.facts[:, COUNT]) - pilot.outcome[:, EDF]
    variance = _VARIANCE_MARGIN * pilot.outcome[:, FIT_RSS] / np.where(spare > 0, spare, np.inf)
    params, fitted, outcome = (np.empty_like(array) for array in pilot[:3])

    def task(first: int, last: int) -> None:
        own = slice(first, last)
        (f, q), df = _iterates(family, count, first, last)
        residuals = q * z[own, None]
        weights = np.empty((last - first, count))
        weigh_rows(residuals, df, variance[own], df, np.zeros(last - first), weights)
        fitted[own] = (weights[:, None] @ f)[:, 0]
        outcome[own, FIT_RSS] = ((weights[:, None] @ residuals) ** 2).sum(axis=(1, 2))
        assemble_filters(
            first,
            last,
            fitted,
            spectrum.rotation,
            spectrum.loadings,
            spectrum.z,
            data.columns,
            params,
        )

    in_blocks(task, len(z), 2000 + 50 * count * z.shape[1], workers)
    if data.schema.layout == "single" and np.isnan(fitted[0, 0]):
        raise RuntimeError(NOT_CONVERGED_MESSAGE)
    outcome[:, TUNING] = np.nan
    outcome[:, FIT_RSS] += data.rss
    outcome[:, EDF] = data.spread(data.facts[:, FIXED]) + fitted.sum(axis=1)
    return Tuned(params, fitted, outcome, pilot.scores)
