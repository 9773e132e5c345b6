"""The criteria that weigh the candidates."""

import math
from typing import NamedTuple

import numpy as np

from ..data.rows import Rows
from ..data.sources import need_rows
from ..inference.sandwich import fail_without_hc3, leverage_error, sandwich
from ..inference.weights import NOT_CONVERGED_MESSAGE
from ..kernels.arrays import Floats
from ..kernels.candidates import jackknife_residuals, robust_penalties
from ..kernels.layout import COUNT, NORM, RANK
from ..kernels.mallows import weigh_rows
from ..kernels.weights import AIC, AICC, BIC, akaike_weights, information_values
from ..support import options
from ..support.workers import run
from .forest import Forest
from .parameters import Averages
from .support import NO_FITS, Projection, Support

INFORMATION = {"aic": AIC, "aicc": AICC, "bic": BIC}
# These work on the rows, and allow the errors' variances to differ.
ROW_CRITERIA = ("jma", "hrcp")
CRITERIA = ("mmae", "mma", *ROW_CRITERIA, *INFORMATION)

MAX_JACKKNIFE_ENTRIES = 2**28
_WIDE_REMEDY = '. Use criterion="aicc" with subsets(max_terms=...), or use iterate'


class Weighing(NamedTuple):
    """Weights and how they came about.

    Except under mmae and mma, a single fit keeps its candidates' `values`, and their `fits` without
    the residuals.
    """

    support: Support
    criterion: str
    l2_ratio: float | None = None
    values: Floats | None = None
    fits: Projection | None = None


def check_criterion(criterion: object, l2_ratio: object) -> tuple[str, float]:
    """Return a criterion's name, and the share of its penalty that is quadratic."""
    name = options.choice("criterion", criterion, CRITERIA)
    ratio = options.share("l2_ratio", l2_ratio)
    return name, ratio if name == "mmae" else 0.0


def likelihood_constant(forest: Forest) -> Floats:
    """Return each replication's −2 log L less T log RSS, for the RSS of its unit response."""
    data = forest.data
    count = data.spread(data.facts[:, COUNT])
    log_weight = data.spread(np.full(len(data.facts), data.log_weight))
    with np.errstate(divide="ignore"):
        per_row = 2 * np.log(data.response(NORM)) + np.log(2 * math.pi / count) + 1
    constant: Floats = count * per_row - log_weight
    return constant[:, None]


class _Scored(NamedTuple):
    """Weights, and `values` that are finite for the candidates that could have had some."""

    weights: Floats
    values: Floats


def _solve(residuals: Floats, linear: Floats, a: Floats, diagonal: Floats, b: Floats) -> Floats:
    weights = np.empty(residuals.shape[:2])
    weigh_rows(residuals, linear, a, diagonal, b, weights)
    return weights


def _unless_barred(values: Floats, fits: Projection) -> Floats:
    """Return the values, with NaN for the candidates that cannot have weight."""
    return np.where(np.isnan(fits.priced), np.nan, values)


class _Criterion:
    """One criterion, checked against the data, that weighs a span of replications at a time."""

    uses_residuals = True
    length: int | None = None  # of a candidate's residuals, if they are not those of z

    def weigh(self, fits: Projection, first: int, last: int) -> _Scored:
        raise NotImplementedError


class _Mallows(_Criterion):
    def __init__(self, variance: Floats, ratio: float) -> None:
        self._linear = (1 - ratio) * variance
        self._quadratic = ratio * variance

    def weigh(self, fits: Projection, first: int, last: int) -> _Scored:
        a, b = self._linear[first:last], self._quadratic[first:last]
        return _Scored(_solve(fits.residuals, fits.priced, a, fits.priced, b), fits.priced)


class _Information(_Criterion):
    """Its values leave out the `likelihood_constant`."""

    uses_residuals = False

    def __init__(self, forest: Forest, name: str) -> None:
        self._forest, self._name = forest, name

    def weigh(self, fits: Projection, first: int, last: int) -> _Scored:
        data = self._forest.data
        counts = data.facts[data.designs(first, last), COUNT].copy()
        values, weights = np.empty(fits.rss.shape), np.empty(fits.rss.shape)
        information_values(INFORMATION[self._name], fits.rss, fits.priced, counts, values)
        akaike_weights(values.ravel(), fits.rss.shape[1], weights.ravel())
        return _Scored(weights, values)


class _Robust(_Criterion):
    def __init__(self, forest: Forest, rows: Rows | None) -> None:
        data, self._forest = forest.data, forest
        self._omega = sandwich(data, rows, data.inverse, data.basis, data.z, False, forest.workers)
        rank = data.spread(data.facts[:, RANK]) + data.schema.intercept
        self._correction = (data.df + rank) / np.where(data.df > 0, data.df, np.nan)

    def weigh(self, fits: Projection, first: int, last: int) -> _Scored:
        forest = self._forest
        a = self._correction[first:last]
        linear = np.empty(fits.rss.shape)
        robust_penalties(*forest.walk(forest.tree.nodes), first, self._omega[first:last], linear)
        linear = _unless_barred(linear, fits)
        weights = _solve(fits.residuals, linear, a, fits.priced, np.zeros(len(a)))
        return _Scored(weights, fits.rss + 2 * a[:, None] * linear)


class _Jackknife(_Criterion):
    uses_residuals = False

    def __init__(self, forest: Forest, rows: Rows | None) -> None:
        self._forest = forest
        self._rows = need_rows(rows, 'criterion="jma"')
        self.length = self._rows.Y.shape[1]
        held = min(self.length, max(3 * forest.count, self._rows.slabs()[0][1]))
        if forest.count * held > MAX_JACKKNIFE_ENTRIES:
            raise ValueError(
                f'criterion="jma" holds a residual for each of {self.length:,} rows and '
                f"{forest.count:,} candidates, past its limit of {MAX_JACKKNIFE_ENTRIES:,}; "
                'use fewer candidates, or "hrcp"'
            )

    def weigh(self, fits: Projection, first: int, last: int) -> _Scored:
        residuals = self._residuals(fits.priced, first, last)
        zeros = np.zeros(last - first)
        press = np.einsum("rmt,rmt->rm", residuals, residuals)
        weights = _solve(residuals, fits.priced, zeros, fits.priced, zeros)
        weights[np.isnan(press).any(axis=1)] = np.nan
        return _Scored(weights, _unless_barred(press, fits))

    def _residuals(self, priced: Floats, first: int, last: int) -> Floats:
        """Return the leave-one-out residuals, (replications, M, T), or a shorter factor of them."""
        forest, data, rows = self._forest, self._forest.data, self._rows
        slabs, parts = rows.slabs(), []
        for start, stop in slabs:
            residuals = np.empty((last - first, forest.count, stop - start))
            stopper = jackknife_residuals(
                *forest.walk(forest.tree.nodes), first, *rows.slab(start, stop),
                data.inverse, data.basis, data.z, priced, residuals,
            )  # fmt: skip
            if stopper >= 0 and data.schema.layout == "single":
                raise leverage_error('criterion="jma"', rows.position(start + stopper))
            if len(slabs) == 1:
                return residuals
            parts.append(residuals)
            if sum(part.shape[2] for part in parts) > 2 * forest.count:
                stacked = np.concatenate(parts, axis=2) if len(parts) > 1 else residuals
                triangle = np.linalg.qr(stacked.swapaxes(1, 2), mode="r")
                parts = [np.asarray(triangle).swapaxes(1, 2)]
        return np.ascontiguousarray(np.concatenate(parts, axis=2))


def _prepare(
    forest: Forest, rows: Rows | None, name: str, ratio: float, sigma2: float | None
) -> _Criterion:
    data = forest.data
    if name in INFORMATION:
        return _Information(forest, name)
    if name == "jma":
        return _Jackknife(forest, rows)
    if data.schema.layout == "single" and not data.df[0] and (name == "hrcp" or sigma2 is None):
        raise data.lacks_df(f'criterion="{name}"', _WIDE_REMEDY)
    forest.check_residuals(f'criterion="{name}"')
    return _Robust(forest, rows) if name == "hrcp" else _Mallows(data.unit_variance(sigma2), ratio)


def _prefer_exact(scored: _Scored, fits: Projection) -> None:
    """Where some candidates fit exactly, give all the weight to the smallest of them."""
    sizes = np.where((fits.rss == 0) & (scored.values < np.inf), fits.priced, np.inf)
    exact = np.flatnonzero(sizes.min(axis=1) < np.inf)
    scored.weights[exact] = 0.0
    scored.weights[exact, sizes[exact].argmin(axis=1)] = 1.0


def _failure(forest: Forest, name: str, scored: _Scored) -> Exception:
    if (scored.values < np.inf).any():
        return RuntimeError(NOT_CONVERGED_MESSAGE)
    spare = "three more rows" if name == "aicc" else "more rows"
    return ValueError(
        f'criterion="{name}" needs a candidate with {spare} than coefficients, '
        f"but there are only {forest.data.facts[0, COUNT]:.0f} rows"
    )


def weigh(
    forest: Forest,
    rows: Rows | None,
    name: str,
    ratio: float,
    sigma2: float | None,
    known: Projection | None = None,
    averages: Averages | None = None,
) -> Weighing:
    """Weigh the candidates of every replication, from their `known` fits if there are any.

    Any `averages` are filled in on the way, while each span's residuals are in the cache.
    """
    data = forest.data
    criterion = _prepare(forest, rows, name, ratio, sigma2)
    single = data.schema.layout == "single"
    mallows = isinstance(criterion, _Mallows)
    if mallows and sigma2:  # the penalty is above 0, so it tells exact fits apart by itself
        some_exact = False
    else:
        some_exact = bool(np.count_nonzero(data.rss) < data.replications)
    # Residuals that fit in the cache cost less than a second walk for the parameters would.
    residuals = criterion.uses_residuals or forest.is_small

    def task(span: tuple[int, int]) -> Weighing:
        if known is None:
            fits = forest.project(*span, residuals, some_exact or not mallows)
        else:
            fits = known.span(*span)
        scored = criterion.weigh(fits, *span)
        if some_exact:
            _prefer_exact(scored, fits)
        if single and math.isnan(scored.weights[0, 0]):
            raise _failure(forest, name, scored)
        fail_without_hc3(forest.basis, scored.weights, slice(*span))
        support = Support.of(scored.weights)
        if averages:
            averages.fill(*span, support, fits)
        if mallows or not single:
            return Weighing(support, name)
        return Weighing(
            support, name, None, scored.values, fits._replace(residuals=NO_FITS.residuals)
        )

    parts = run(task, forest.spans(criterion.length), forest.workers)
    support = Support.join([part.support for part in parts])
    return Weighing(support, name, ratio if name == "mmae" else None, *parts[0][3:])
