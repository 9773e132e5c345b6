"""An average's leading candidates."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints
from ..support.tables import Table
from .criteria import INFORMATION, MALLOWS, error_variance, penalty_variance
from .listed import model_names
from .protocol import CandidateFits, Fitted
from .weighing import Weighing


def _values(candidates: CandidateFits, weighing: Weighing, fitted: Fitted) -> Floats:
    """Return each candidate's own criterion value, NaN or infinite if it is barred.

    Sums of squares are those of the unit responses.
    """
    assert fitted.rss is not None
    if weighing.criterion not in MALLOWS:
        return fitted.rss if weighing.values is None else weighing.values
    values: Floats = 2 * penalty_variance(candidates)[:, None] * fitted.penalty_df
    values += fitted.rss
    return values


def _leaders(weighted: Ints, weights: Floats, values: Floats, count: int) -> Ints:
    """Return the heaviest of the `weighted` candidates, and then those of the lowest values."""
    if weighted.size >= count:
        best = weighted[np.argpartition(-weights[weighted], count - 1)[:count]]
    else:
        best = np.argpartition(np.where(weights, -np.inf, values), count - 1)[:count]
    return best.take(np.lexsort((best, values[best], -weights[best])))


class Ranked(NamedTuple):
    """The leading candidates in order, with their weights."""

    best: Ints
    weights: Floats
    values: Floats  # theirs from `_values`, and then the lowest of all


def rank(
    candidates: CandidateFits, weighing: Weighing, fitted: Fitted | None, count: int
) -> Ranked:
    """Order candidates by mean weight and, given a single fit's `fitted`, by their own values."""
    starts, weighted, shares = weighing.support
    succeeded = int(np.count_nonzero(starts[1:] - starts[:-1]))
    weights = np.bincount(weighted, shares / max(succeeded, 1), len(candidates.space))
    values = _values(candidates, weighing, fitted)[0] if fitted else np.zeros(weights.size)
    best = _leaders(weighted if fitted else np.unique(weighted), weights, values, count)
    return Ranked(best, weights[best], np.append(values[best], np.fmin.reduce(values)))


def with_deltas(values: Floats) -> tuple[Floats, Floats]:
    """Split `Ranked.values` into the candidates' own, and their distances from the lowest."""
    own, lowest = np.where(np.isnan(values[:-1]), np.inf, values[:-1]), values[-1]
    with np.errstate(invalid="ignore"):
        return own, np.where(own == lowest, 0.0, own - lowest)


def leading_candidates(
    candidates: CandidateFits, weighing: Weighing, fitted: Fitted | None, count: int
) -> Table:
    """List the candidates in the order of `rank`."""
    data, space = candidates.data, candidates.space
    best, weights, values = rank(candidates, weighing, fitted, count)
    empty = "(intercept only)" if data.schema.intercept else "(empty)"
    terms = (itertools.compress(data.schema.terms, held) for held in space.models(best).tolist())
    columns: dict[str, Any] = {"model": names} if (names := model_names(space, best)) else {}
    columns["terms"] = [" + ".join(own) or empty for own in terms]
    if fitted:
        if weighing.criterion not in INFORMATION:
            values = data.to_user_squares(values[None])[0]
        own, delta = with_deltas(values)
        columns |= {"k": fitted.k[0, best].astype(np.int64), "value": own, "delta": delta}
    return Table(columns | {"weight": weights}, f"Leading candidates ({weighing.criterion})")


def heaviest(weights: Floats, total: float) -> Bools:
    """Mark, in each row of weights, the fewest that add up to `total`."""
    order = np.argsort(-weights, axis=1, kind="stable")
    ranked = np.take_along_axis(weights, order, axis=1)
    needed = (ranked.cumsum(axis=1) - ranked < total) & (ranked > 0)
    marks = np.empty(weights.shape, bool)
    np.put_along_axis(marks, order, needed, axis=1)
    return marks


def near_the_best(
    candidates: CandidateFits, weighing: Weighing, fitted: Fitted, delta: float
) -> Bools:
    """Mark each replication's candidates within `delta` of the lowest value.

    Sums of squares are measured in σ², which puts them on the scale of AIC.
    """
    name, batch = weighing.criterion, candidates.data.schema.layout != "single"
    if name in INFORMATION and batch:  # it keeps no values, but the weights tell them
        weights = weighing.support.dense(len(candidates.space))
        least = weights.max(axis=1, keepdims=True) * np.exp(-delta / 2)
        return np.asarray((weights >= least) & (weights > 0))
    if name == "given" or (batch and name not in MALLOWS):
        kept = "given weights have" if name == "given" else f'a batch under "{name}" keeps'
        raise ValueError(f"{kept} no criterion values to measure delta by; use weight=")
    values = _values(candidates, weighing, fitted)
    unit = 1.0 if name in INFORMATION else np.nan_to_num(error_variance(candidates))[:, None]
    near: Bools = values <= np.fmin.reduce(values, axis=1, keepdims=True) + delta * unit
    return near
