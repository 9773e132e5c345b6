"""Choosing m, for the iteration estimator and for ridge."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..data.absorbing import hold_out
from ..data.compressed import Compressed
from ..data.rows import Rows
from ..data.sources import Source, compress_rows, need_rows
from ..kernels.arrays import Bools, Floats
from ..kernels.compression.layout import Facts
from ..kernels.shrinkage import rules
from ..kernels.shrinkage.coefficients import EDF, FIT_RSS, TUNING, apply_filters
from ..kernels.shrinkage.filters import Filters, grid_length
from ..kernels.shrinkage.validation import score_held_out, score_leave_one_out
from ..support.names import RidgeRule, values_of
from ..support.workers import in_blocks
from .spectrum import Spectrum, spectrum_of

MINIMISING = values_of(RidgeRule)
THRESHOLDS = {
    "discrepancy": rules.DISCREPANCY,
    "trace": rules.TRACE,
    "mcdonald-galarneau": rules.MCDONALD_GALARNEAU,
}
FOLDS = 5


class Family(NamedTuple):
    """The filters of one method on some data, to be told apart by m; see `Filters`."""

    spectrum: Spectrum
    filters: Filters
    scale: bool
    always: Bools | None  # the columns that are never shrunk
    workers: int

    @property
    def data(self) -> Compressed:
        """The compression."""
        return self.spectrum.basis.data

    def grid_length(self) -> int:
        """Return the length of the longest grid that any design searches."""
        _, steps, ridge = self.filters
        step = steps.item() if steps.size == 1 else np.fmin.reduce(steps)
        return grid_length(min(step * self.spectrum.smallest, 2 - step), ridge)

    def on(self, data: Compressed, same_units: bool = False) -> Family:
        """Return the same method on other data, scaled as these are if `same_units`."""
        scale, units = self.scale, None
        if scale and same_units:
            stretch = self.spectrum.stretch
            units = self.data.columns.scale[:, : data.schema.p] * (
                1 if stretch is None else stretch
            )
        spectrum = spectrum_of(data, scale and not same_units, self.workers, self.always, units)
        return self._replace(
            spectrum=spectrum, filters=self.filters._replace(ratios=spectrum.ratios)
        )

    def compress(self, rows: Rows) -> Compressed:
        """Compress other rows as this method needs them."""
        return compress_rows(rows, self.workers, self.scale or self.always is not None)


class Tuned(NamedTuple):
    """Each replication's filter and what follows from it."""

    params: Floats
    fitted: Floats  # (1 or R, h): the share that it keeps of each coordinate
    totals: Floats
    scores: Floats | None

    @property
    def m(self) -> Floats:
        """The tuning."""
        return self.totals[TUNING, :]

    @property
    def rss(self) -> Floats:
        """The RSS of the unit response."""
        return self.totals[FIT_RSS, :]

    @property
    def edf(self) -> Floats:
        """The effective degrees of freedom."""
        return self.totals[EDF, :]


def fit_at(
    family: Family, m: Floats | float | None, scores: Floats | None = None, guarded: bool = False
) -> Tuned:
    """Fit at the given m or, if it is None, at the lowest score."""
    data, coordinates = family.spectrum.basis
    (designs, responses, h), p = coordinates.z.shape, data.schema.p
    count = designs * responses
    params, totals = np.empty((count, p + data.schema.intercept)), np.empty((3, count))
    fitted = np.empty((1 if isinstance(m, float) and designs == 1 else count, h))
    if m is not None:
        totals[TUNING] = m
    in_blocks(
        apply_filters, count, 100 + h * (20 + p / (16 if responses > 16 else 1)), family.workers,
        family.filters, coordinates, scores if m is None else None, guarded, totals, fitted, params,
    )  # fmt: skip
    return Tuned(params, fitted, totals, scores)


def check_enough_for_folds(count: int) -> None:
    """Refuse to cross-validate on fewer rows than folds."""
    if count < FOLDS:
        raise ValueError(f'the rule "cv" needs at least {FOLDS} rows, not {count}')


def _together(data: Compressed) -> int:
    """Return how many responses should share one pass that puts the rows in the basis."""
    responses = data.z.shape[1]
    if responses == 1:
        return 1
    # The pass costs about as much as scoring one response for every eight columns.
    return max(data.together(16), min(responses, data.schema.p // 8))


def _cross_validate(family: Family, rows: Rows, shape: tuple[int, int]) -> Floats:
    """Score by folds that keep the whole data's scaling: their own would blow up a rare column."""
    data, workers = family.data, family.workers
    check_enough_for_folds(int(data.facts.rows.min()))
    folds, total = rows.folds(FOLDS), np.zeros(shape)
    h, p = data.z.shape[2], data.schema.p
    wide = folds.shape[1] * (FOLDS - 1) <= p * FOLDS
    for fold in range(folds.max() + 1):
        others, held = hold_out(rows, folds == fold)
        # Rows of no weight save a copy of tall data, but would enlarge the Gram matrix of wide.
        train = family.compress(others.subset(folds != fold) if wide else others)
        own = family.on(train, same_units=True)
        errors, _ = held.sum_kernel(
            score_held_out, shape, shape[1] + h * (p + shape[1]) / 10, workers,
            family.filters, data.coordinates.facts, own.filters,
            own.spectrum.basis.formed._replace(vectors=None), together=_together(data),
        )  # fmt: skip
        total += errors * (train.responses.norm * data.responses.scale)[:, None] ** 2
    total /= data.spread(data.facts.rows[:, None])
    return total


def resolve(rule: str, rows: Rows | None) -> str:
    """Return the rule that "auto" stands for."""
    if rule != "auto":
        return rule
    if rows is None:
        return "gcv"
    return "cv" if rows.grouping.is_dependent else "loo"


def tune(family: Family, rows: Rows | None, rule: str, sigma2: float | None) -> Tuned:
    """Fit with m chosen by a rule other than "average". Only "auto" is guarded."""
    (data, coordinates), filters, workers = family.spectrum.basis, family.filters, family.workers
    shape, guarded, rule = (
        (data.replications, family.grid_length()),
        rule == "auto",
        resolve(rule, rows),
    )
    h, p = coordinates.loadings.shape[1:]
    if rule == "loo" and rows is not None:
        scores, _ = rows.sum_kernel(
            score_leave_one_out, shape, shape[1] + h * (p + 2 * shape[1]) / 10, workers,
            filters, coordinates, together=_together(data),
        )  # fmt: skip
        return fit_at(family, None, scores, guarded)
    if rule in ("loo", "cv"):
        rows = need_rows(rows, f'the rule "{rule}"', '; use "gcv"')
        return fit_at(family, None, _cross_validate(family, rows, shape), guarded)

    if rule != "gcv" and sigma2 is None and data.schema.layout == "single" and not data.df[0]:
        remedy = '; use the rule "loo" or "gcv"' + ("" if filters.ridge else ", or pass sigma2")
        raise data.lacks_df(f'the rule "{rule}"', remedy)
    scores, cost = np.empty(shape), 30 * h * shape[1]
    inputs = filters, coordinates, data.unit_variance(sigma2), scores
    if rule not in THRESHOLDS:
        code = rules.CP if rule == "cp" else rules.GCV
        in_blocks(rules.score_grid, shape[0], cost, workers, code, *inputs)
        return fit_at(family, None, scores, guarded)
    m = np.empty(shape[0])
    in_blocks(rules.pass_threshold, shape[0], 3 * cost, workers, THRESHOLDS[rule], *inputs, m)
    return fit_at(family, m, scores)


def on_distinct_rows(family: Family, source: Source) -> tuple[Family, Rows | None]:
    """Return the family and the rows to tune on, in which no row is a copy of another."""
    data, rows, distinct = source
    if data.distinct is None:
        return family, rows
    if distinct is not None:
        return family.on(family.compress(distinct)), distinct
    # A compression knows only how many there were, which is all that its rules need.
    facts = data.coordinates.facts.copy()
    counts = data.distinct.reshape(len(facts), -1).max(axis=1)
    Facts.of(facts).rows[:] = np.maximum(counts, data.facts.rank + data.facts.fixed)
    factors = data.factors._replace(coordinates=data.coordinates._replace(facts=facts))
    own = replace(data, factors=factors, distinct=None)
    return family.on(own), None


def fit_by_rule(family: Family, source: Source, rule: str, sigma2: float | None) -> Tuned:
    """Tune on the distinct rows, and fit all the rows at that m."""
    own, rows = on_distinct_rows(family, source)
    tuned = tune(own, rows, rule, sigma2)
    return tuned if own is family else fit_at(family, tuned.m, tuned.scores)
