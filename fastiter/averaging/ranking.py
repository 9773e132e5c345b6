"""The table of an average's leading candidates."""

import itertools
from typing import Any

import numpy as np

from ..kernels.arrays import Floats, Ints
from ..support.tables import Table
from .criteria import INFORMATION, Weighing, likelihood_constant
from .forest import Forest
from .support import Projection


def _values(forest: Forest, weighing: Weighing, fits: Projection, sigma2: float | None) -> Floats:
    """Return each candidate's own criterion value, infinite if it is barred."""
    data = forest.data
    values = fits.rss if weighing.values is None else weighing.values
    if weighing.criterion in INFORMATION:
        exact = (fits.rss == 0) & (values < np.inf)
        with np.errstate(invalid="ignore"):
            values = values + likelihood_constant(forest)
        values[exact] = -np.inf
    else:
        if weighing.criterion in ("mmae", "mma"):
            values = values + 2 * data.unit_variance(sigma2) * fits.priced
        values = data.to_user_squares(values)
    values[np.isnan(values)] = np.inf
    return values.ravel()


def _leaders(weights: Floats, values: Floats, count: int) -> Ints:
    """Return the heaviest candidates, and then those of the lowest values."""
    keys = -weights if np.count_nonzero(weights) >= count else np.where(weights, -np.inf, values)
    best = np.argpartition(keys, count - 1)[:count]
    return best.take(np.lexsort((best, values[best], -weights[best])))


def leading_candidates(
    forest: Forest, weighing: Weighing, fits: Projection | None, sigma2: float | None, count: int
) -> Table:
    """List candidates by mean weight and, given a single fit's `fits`, by their own values."""
    schema, (starts, candidates, shares) = forest.data.schema, weighing.support
    succeeded = int(np.count_nonzero(starts[1:] - starts[:-1]))
    weights = np.bincount(candidates, shares, forest.count) / max(succeeded, 1)
    values = _values(forest, weighing, fits, sigma2) if fits else np.zeros(weights.size)
    best = _leaders(weights, values, count)
    empty = "(intercept only)" if schema.intercept else "(empty)"
    models = forest.tree.models(best).tolist()
    columns: dict[str, Any] = {
        "terms": [" + ".join(itertools.compress(schema.terms, held)) or empty for held in models]
    }
    if fits:
        lowest, own = values.min(), values[best]
        with np.errstate(invalid="ignore"):
            delta = np.where(own == lowest, 0.0, own - lowest)
        columns |= {"k": fits.k[0, best].astype(np.int64), "value": own, "delta": delta}
    return Table(columns | {"weight": weights[best]}, f"Leading candidates ({weighing.criterion})")
