"""Ridge regression."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.sources import compressed, read
from ..data.terms import columns_of, read_terms
from ..inference.covariances.choice import read_cov_type
from ..kernels.shrinkage.filters import RIDGE_STEP, Filters
from ..support import options
from ..support.names import CovType, Missing, RidgeRule
from ..support.workers import check_workers
from .fit import EagerFit, Filter
from .path import RidgePath, ridge_trace
from .spectrum import spectrum_of
from .tuning import MINIMISING, Family, fit_at, fit_by_rule, resolve

_STEPS = np.array([RIDGE_STEP])


@dataclass(frozen=True, eq=False, repr=False)
class RidgeFit(EagerFit):
    """The result of `ridge`."""

    _title = "Ridge regression"
    _options = ("rule",)
    _tuned = ("penalty",)

    _rule: str | None
    _family: Family
    _given_penalty: float | None

    @property
    def rule(self) -> str | None:
        """The rule that chose the penalty, or None if it was given."""
        return self._rule

    @property
    def penalty(self) -> Any:
        """The penalty on the squared length of the working coefficients."""
        if self._given_penalty is not None:
            return self._schema.present(np.full(len(self._params), self._given_penalty))
        m = self._filter.tuned.m
        return self._schema.present(self._data.spread(self._family.spectrum.top) / (RIDGE_STEP * m))

    def path(self, penalty: Any = None) -> RidgePath:
        """Compute the ridge trace.

        Parameters
        ----------
        penalty : float or array_like, optional
            Where to compute it. By default, the falling geometric grid that the rules search.

        Returns
        -------
        RidgePath
        """
        return ridge_trace(self._family, self._filter.tuned.scores, penalty)


def ridge(
    X: Any,
    y: Any = None,
    *,
    penalty: float | RidgeRule = "auto",
    scale: bool = True,
    always: Any = (),
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: Missing = "raise",
    cluster: Any = None,
    absorb: Any = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> RidgeFit:
    """Fit by ridge regression: minimise RSS + penalty · ‖β‖² in the working columns.

    Parameters
    ----------
    X, y, data, intercept, sample_weight, missing, cluster, absorb, cov_type, lags, workers
        As for `ols`. The intercept is not penalised.
    penalty : float or {"auto", "loo", "gcv", "cp", "cv"}, default "auto"
        A number, 0 or more, or a rule that searches a geometric grid as for `iterate`.
    scale : bool, default True
        Whether the working columns are scaled to unit mean square.
    always : term or sequence of terms, default ()
        Terms, by name or position, that are never shrunk. As with the intercept, they are taken
        out of the other columns before those are scaled.

    Returns
    -------
    RidgeFit
    """
    workers = check_workers(workers)
    choice = read_cov_type(cov_type, lags, "classical", workers)
    scale = options.flag("scale", scale)
    rule = given = None
    if isinstance(penalty, str):
        rule = options.choice("penalty", penalty, MINIMISING, "a number or ")
    else:
        given = options.positive("penalty", penalty, or_zero=True)
    source = choice.check(read(X, y, data, intercept, sample_weight, missing, cluster, absorb))
    unshrunk = columns_of(read_terms(always, "always"), source.schema, "always")
    prepared = compressed(source, workers, scale or unshrunk is not None)
    found, rows, _ = prepared
    spectrum = spectrum_of(found, scale, workers, unshrunk)
    family = Family(spectrum, Filters(spectrum.ratios, _STEPS, True), scale, unshrunk, workers)
    if rule:
        tuned, rule = fit_by_rule(family, prepared, rule, None), resolve(rule, rows)
    else:
        with np.errstate(over="ignore"):
            top = spectrum.top.item() if len(found.z) == 1 else found.spread(spectrum.top)
            m = top / RIDGE_STEP / given if given else math.inf
        tuned = fit_at(family, m)
    known = Filter.checked(tuned, choice.estimate(spectrum.basis, rows))
    return RidgeFit(found.schema, tuned.params, found, None, workers, known, rule, family, given)
