"""What a fit remembers of each predictor, to draw its effect and to hold it still."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import Floats

_MOST_LEVELS = 100
# Evenly spread values end so many standard deviations from their mean.
_REACH = math.sqrt(3)


class Predictor(NamedTuple):
    """A mean and a range; or the commonest of some `levels`, which are all that it can be."""

    typical: Any
    levels: tuple[Any, ...] = ()
    low: Any = None
    high: Any = None
    spread: Any = None

    def along(self, points: int) -> list[Any]:
        """Return values that cover it."""
        if self.levels:
            return list(self.levels)
        shares = np.linspace(0, 1, points if self.high > self.low else 1)[:-1].tolist()
        return [*(self.low + share * (self.high - self.low) for share in shares), self.high]

    def groups(self) -> list[Any]:
        """Return its levels, or its mean and a standard deviation to each side."""
        if self.levels:
            return list(self.levels)
        sides = (
            max(self.typical - self.spread, self.low),
            min(self.typical + self.spread, self.high),
        )
        return sorted({self.typical, *sides})


def _is_two_valued(mean: float, spread: float, low: float, high: float) -> bool:
    """Of all values with this mean and range, only those at its two ends spread so widely."""
    widest = math.sqrt(max(high - mean, 0)) * math.sqrt(max(mean - low, 0))
    return spread > 0 and math.isclose(spread, widest, rel_tol=1e-10)


def from_moments(mean: float, spread: float) -> Predictor:
    """Describe a column whose range is unknown."""
    if _is_two_valued(mean, spread, 0.0, 1.0):
        return Predictor(mean, (0.0, 1.0))
    return Predictor(mean, (), mean - _REACH * spread, mean + _REACH * spread, spread)


def _from_numbers(values: Floats) -> Predictor:
    values = values if np.isfinite(values).all() else values[np.isfinite(values)]
    if not values.size:
        return Predictor(math.nan, (math.nan,))
    low, high = float(values.min()), float(values.max())
    size = max(high, -low) or 1.0  # squares must not overflow
    unit = values / size
    centre = float(unit.mean())
    unit -= centre
    mean, spread = min(max(size * centre, low), high), size * math.sqrt(unit @ unit / unit.size)
    levels = (low, high) if _is_two_valued(mean, spread, low, high) else ()
    return Predictor(mean, levels, low, high, spread)


def from_series(series: Any, is_label: bool) -> Predictor:
    """Describe a formula's variable. Numbers count as categories if they are labels."""
    kind = series.dtype.kind
    if kind in "fiu" and not is_label:
        return _from_numbers(series.to_numpy(np.float64, na_value=np.nan))
    if kind in "Mm" and not is_label:
        return Predictor(series.mean(), (), series.min(), series.max(), series.std(ddof=0))
    try:
        coded = (series if series.dtype == "category" else series.astype("category")).array
    except TypeError:  # lists, say, which a transform turns into numbers
        return Predictor(series.iloc[0], (series.iloc[0],))
    counts = np.bincount(coded.codes + np.int64(1), minlength=len(coded.categories) + 1)[1:]
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)]
    labels = dict(zip(common.tolist(), coded.categories[common].tolist(), strict=True))
    levels = tuple(labels[code] for code in sorted(labels)) or (None,)
    return Predictor(next(iter(labels.values()), None), levels)
