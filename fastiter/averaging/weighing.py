"""Applying a criterion to every replication."""

import math
from typing import NamedTuple

import numpy as np

from ..inference.weights import NOT_CONVERGED_MESSAGE
from ..kernels.arrays import Bools, Floats
from ..support.workers import in_blocks, run
from .criteria import MALLOWS, Criterion, Scored
from .linear import CACHED_ENTRIES
from .protocol import Averages, CandidateFits, Fitted
from .support import Support


class Weighing(NamedTuple):
    """Weights and how they came about. A single fit keeps its `values`, and `fitted` in brief."""

    support: Support
    criterion: str
    l2_ratio: float | None = None
    values: Floats | None = None
    fitted: Fitted | None = None
    notes: tuple[str, ...] = ()  # for the summary
    importance_error: Floats | None = None  # (R, terms): from sampling the candidates


def _competing(scored: Scored, fitted: Fitted) -> Bools:
    return (fitted.penalty_df if scored.values is None else scored.values) < np.inf


def _prefer_exact(scored: Scored, fitted: Fitted) -> None:
    """Where some candidates fit exactly, give all the weight to the smallest of them."""
    sizes = np.where((fitted.rss == 0) & _competing(scored, fitted), fitted.penalty_df, np.inf)
    exact = np.flatnonzero(sizes.min(axis=1) < np.inf)
    scored.weights[exact] = 0.0
    scored.weights[exact, sizes[exact].argmin(axis=1)] = 1.0


def _failure(criterion: Criterion, scored: Scored, fitted: Fitted) -> Exception:
    if _competing(scored, fitted).any():
        return RuntimeError(NOT_CONVERGED_MESSAGE)
    spare = "three more rows" if criterion.name == "aicc" else "more rows"
    return ValueError(
        f'criterion="{criterion.name}" needs a candidate with {spare} than coefficients, '
        f"but there are only {criterion.candidates.data.facts.rows[0]:.0f} rows"
    )


def empty_averages(candidates: CandidateFits) -> Averages:
    """Make room for every replication's average."""
    count, schema = candidates.data.replications, candidates.data.schema
    return Averages(
        np.empty((count, schema.p + schema.intercept)), np.empty(count), np.empty(count)
    )


def average_with(candidates: CandidateFits, support: Support, known: Fitted | None) -> Averages:
    """Average every replication with weights that are at hand."""
    out = empty_averages(candidates)

    def task(first: int, last: int) -> None:
        fitted = None if known is None else known.span(first, last)
        candidates.average(first, support.span(first, last), fitted, out)

    cost = 100 + support.weights.size / len(out.params) * 5 * candidates.data.schema.p
    in_blocks(task, len(out.params), cost, candidates.workers)
    return out


def weigh(
    criterion: Criterion, known: Fitted | None, out: Averages | None, only: int | None = None
) -> Weighing:
    """Weigh the candidates of every replication or `only` one, from their `known` fits if any.

    Any averages are put in `out` on the way, while each span's residuals are in the cache.
    """
    candidates, name, data = criterion.candidates, criterion.name, criterion.candidates.data
    single = data.schema.layout == "single"
    # With a known variance, a criterion tells exact fits apart by itself.
    if candidates.sigma2 is not None and (name in MALLOWS or not candidates.is_linear):
        some_exact = False
    else:
        some_exact = bool(np.count_nonzero(data.rss) < data.replications)
    # Residuals that fit in the cache cost less than a second walk for the parameters would.
    residuals = (
        criterion.uses_residuals or len(candidates.space) * data.z.shape[2] <= CACHED_ENTRIES
    )
    rss = criterion.uses_rss or some_exact or single
    ratio = criterion.l2_ratio if name == "mmae" else None

    def task(span: tuple[int, int]) -> Weighing:
        fitted = candidates.fit(*span, residuals, rss) if known is None else known.span(*span)
        scored = criterion.weigh(fitted, *span)
        if some_exact:
            _prefer_exact(scored, fitted)
        if not single:
            candidates.covariance.blank_failures(scored.weights, slice(*span))
        elif math.isnan(scored.weights[0, 0]):
            raise _failure(criterion, scored, fitted)
        support = Support.of(scored.weights)
        if out is not None:
            candidates.average(span[0], support, fitted, out)
        if not single:
            return Weighing(support, name)
        return Weighing(support, name, ratio, scored.values, Fitted(*fitted[:3], None))

    spans = candidates.spans(criterion.length) if only is None else [(only, only + 1)]
    parts = run(task, spans, candidates.workers)
    return parts[0] if single else Weighing(Support.join([a.support for a in parts]), name, ratio)
