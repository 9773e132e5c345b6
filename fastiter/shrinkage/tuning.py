"""Choosing m, for the iteration estimator and for ridge."""

from typing import NamedTuple

import numpy as np

from ..data.compressed import Compressed, compress_rows
from ..data.rows import Rows
from ..data.sources import need_rows
from ..kernels import rules
from ..kernels.arrays import Floats
from ..kernels.coefficients import TUNING, apply_filters
from ..kernels.filters import grid_length
from ..kernels.holdout import score_held_out
from ..kernels.layout import COUNT, NORM, SCALE
from ..kernels.leverage import score_leave_one_out
from ..support.workers import in_blocks
from .spectrum import Spectrum, spectrum_of

MINIMISING = ("auto", "loo", "gcv", "cp", "cv")
THRESHOLDS = {
    "discrepancy": rules.DISCREPANCY,
    "trace": rules.TRACE,
    "mcdonald-galarneau": rules.MCDONALD_GALARNEAU,
}
FOLDS = 5

NO_SCORES = np.empty((0, 0))


class Family(NamedTuple):
    """The filters of one method on some data, to be told apart by m; see `kernels.filters`."""

    data: Compressed
    spectrum: Spectrum
    steps: Floats
    ridge: bool
    scale: bool
    workers: int

    def grid_length(self) -> int:
        """Return the length of the longest grid that any design searches."""
        step = self.steps.item() if self.steps.size == 1 else np.fmin.reduce(self.steps)
        return grid_length(min(step * self.spectrum.smallest, 2 - step), self.ridge)


class Tuned(NamedTuple):
    """Each replication's filter and what follows from it."""

    params: Floats
    fitted: Floats
    outcome: Floats
    scores: Floats


def fit_at(family: Family, m: Floats | float | None, scores: Floats = NO_SCORES) -> Tuned:
    """Fit at the given m or, if it is None, at the lowest score."""
    data, spectrum, steps, ridge, _, workers = family
    count, (h, p) = data.replications, spectrum.loadings.shape[1:]
    params = np.empty((count, p + data.schema.intercept))
    fitted = np.empty((1 if isinstance(m, float) and len(data.z) == 1 else count, h))
    outcome = np.empty((count, 3))
    if m is not None:
        outcome[:, TUNING] = m
    in_blocks(
        apply_filters, count, 100 + h * (20 + p / data.together(16)), workers,
        scores if m is None else NO_SCORES, spectrum.ratios, steps, ridge, spectrum.rotation,
        spectrum.loadings, spectrum.z, data.columns, data.facts, outcome, fitted, params,
    )  # fmt: skip
    return Tuned(params, fitted, outcome, scores)


def check_enough_for_folds(count: int) -> None:
    """Refuse to cross-validate on fewer rows than folds."""
    if count < FOLDS:
        raise ValueError(f'the rule "cv" needs at least {FOLDS} rows, not {count}')


def _together(family: Family) -> int:
    """Return how many responses should share one pass that puts the rows in the basis."""
    responses = family.data.z.shape[1]
    if responses == 1:
        return 1
    # The pass costs about as much as scoring one response for every eight columns.
    return max(family.data.together(16), min(responses, family.data.schema.p // 8))


def _cross_validate(family: Family, rows: Rows, shape: tuple[int, int]) -> Floats:
    data, whole, steps, ridge, scale, workers = family
    check_enough_for_folds(int(data.facts[:, COUNT].min()))
    folds, total = rows.folds(FOLDS), np.zeros(shape)
    h, p = whole.loadings.shape[1:]
    wide = folds.shape[1] * (FOLDS - 1) <= p * FOLDS
    for fold in range(FOLDS):
        # Rows of no weight save a copy of tall data, but would enlarge the Gram matrix of wide.
        others = rows.subset(folds != fold) if wide else rows.only(folds != fold)
        train = compress_rows(others, workers, scale)
        own = spectrum_of(train, scale, workers)
        test = rows.subset(folds == fold)
        errors, _ = test.sum_kernel(
            score_held_out, shape, shape[1] + h * (p + shape[1]) / 10, workers,
            whole.ratios, data.facts, own.ratios, steps, ridge, own.directions, own.z,
            train.columns, together=_together(family),
        )  # fmt: skip
        total += errors * (train.response(NORM) * data.response(SCALE))[:, None] ** 2
    total /= data.spread(data.facts[:, COUNT, None])
    return total


def tune(family: Family, rows: Rows | None, rule: str, sigma2: float | None) -> Tuned:
    """Fit with m chosen by a rule other than "auto" and "average"."""
    data, spectrum, steps, ridge, _, workers = family
    shape = (data.replications, family.grid_length())
    h, p = spectrum.loadings.shape[1:]
    if rule == "loo" and rows is not None:
        scores, _ = rows.sum_kernel(
            score_leave_one_out, shape, shape[1] + h * (p + 2 * shape[1]) / 10, workers,
            spectrum.ratios, steps, ridge, spectrum.loadings, spectrum.basis, spectrum.z,
            data.columns, data.facts, together=_together(family),
        )  # fmt: skip
        return fit_at(family, None, scores)
    if rule in ("loo", "cv"):
        rows = need_rows(rows, f'the rule "{rule}"', '; use "gcv"')
        return fit_at(family, None, _cross_validate(family, rows, shape))

    if rule != "gcv" and sigma2 is None and data.schema.layout == "single" and not data.df[0]:
        remedy = '; use the rule "loo" or "gcv"' + ("" if ridge else ", or pass sigma2")
        raise data.lacks_df(f'the rule "{rule}"', remedy)
    scores, cost = np.empty(shape), 30 * h * shape[1]
    rest = spectrum.z, data.facts, data.rss, data.unit_variance(sigma2), scores
    if rule not in THRESHOLDS:
        code = rules.CP if rule == "cp" else rules.GCV
        in_blocks(
            rules.score_grid, shape[0], cost, workers, code, spectrum.ratios, steps, ridge, *rest
        )
        return fit_at(family, None, scores)
    m = np.empty(shape[0])
    in_blocks(
        rules.pass_threshold, shape[0], 3 * cost, workers,
        THRESHOLDS[rule], spectrum.ratios, steps, *rest, m,
    )  # fmt: skip
    return fit_at(family, m, scores)


def resolve(rule: str, rows: Rows | None) -> str:
    """Return the rule that "auto" stands for."""
    if rule != "auto":
        return rule
    return "gcv" if rows is None else "loo"
