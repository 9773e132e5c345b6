"""The criteria that weigh the candidates."""

from typing import NamedTuple

import numpy as np

from ..data.rows import Rows
from ..data.sources import need_rows
from ..inference.covariances.classical import Settings
from ..inference.covariances.row_sums import leverage_error
from ..inference.covariances.unequal import HC1
from ..kernels.arrays import Floats
from ..kernels.averaging.robust import jackknife_residuals, robust_penalties
from ..kernels.inference.information import AIC, AICC, BIC, akaike_weights, information_values
from ..shrinkage.likelihood import likeliest_variance
from ..support import options
from .linear import check_residuals, uncounted_columns
from .protocol import CandidateFits, Fitted, MallowsProblem

INFORMATION = {"aic": AIC, "aicc": AICC, "bic": BIC}
MALLOWS = ("mmae", "mma")
# These work on the rows, and allow the errors' variances to differ.
ROW_CRITERIA = ("jma", "hrcp")
CRITERIA = (*MALLOWS, *ROW_CRITERIA, *INFORMATION)

MAX_JACKKNIFE_ENTRIES = 2**28
# On no more degrees of freedom, RSS / df is too often near 0 to serve as a penalty by itself.
_FEW_DF = 4
_WIDE_REMEDY = '. Use criterion="aicc" with subsets(max_terms=...), or use iterate'


def check_criterion(criterion: object, l2_ratio: object) -> tuple[str, float]:
    """Return a criterion's name, and the share of its penalty that is quadratic."""
    name = options.choice("criterion", criterion, CRITERIA)
    ratio = options.share("l2_ratio", l2_ratio)
    return name, ratio if name == "mmae" else 0.0


def needs_rows(candidates: CandidateFits, name: str) -> bool:
    """Return whether a criterion goes back to the rows; "hrcp" can use the fit's covariance."""
    return name == "jma" or (name == "hrcp" and candidates.covariance.omega is None)


def penalty_variance(candidates: CandidateFits) -> Floats:
    """Return what stands for σ² in the Mallows penalties: `penalty` times `error_variance`."""
    variance, penalty = error_variance(candidates), candidates.space.penalty
    return variance if penalty == 1 else penalty * variance


def error_variance(candidates: CandidateFits) -> Floats:
    """Return the σ² of the Mallows criteria, for each unit response.

    Copies of rows add no degrees of freedom to it.
    """
    data = candidates.data
    if candidates.sigma2 is not None or (data.distinct is None and data.df.min() > _FEW_DF):
        return data.unit_variance(candidates.sigma2)
    rows = data.spread(data.facts.rows)
    distinct = rows if data.distinct is None else data.distinct
    df = np.where(data.df > 0, data.df - (rows - distinct), np.nan)
    variance: Floats = data.rss / df
    if (few := df <= _FEW_DF).any():
        variance[few] = np.maximum(
            variance, likeliest_variance(data, distinct, candidates.workers)
        )[few]
    return variance


class Scored(NamedTuple):
    """Weights, and each candidate's own value of the criterion, unless that is left for later."""

    weights: Floats
    values: Floats | None


def _solve(residuals: Floats | None, linear: Floats, variance: Floats) -> Floats:
    assert residuals is not None
    return MallowsProblem(residuals, linear, linear, variance, 0.0).solve()


def _unless_barred(values: Floats, fitted: Fitted) -> Floats:
    """Return the values, with NaN for the candidates that cannot have weight."""
    return np.where(np.isnan(fitted.penalty_df), np.nan, values)


class Criterion:
    """One criterion, checked against the data, that weighs a span of replications at a time."""

    uses_residuals = uses_rss = True
    length: int | None = None  # of a candidate's residuals, if they are not those of z
    has_mended = False  # whether the candidates have corrected any of its weights

    def __init__(self, candidates: CandidateFits, name: str, l2_ratio: float) -> None:
        self.candidates, self.name, self.l2_ratio = candidates, name, l2_ratio

    def weigh(self, fitted: Fitted, first: int, last: int) -> Scored:
        """Weigh the candidates of some replications."""
        raise NotImplementedError


class _Mallows(Criterion):
    uses_rss = False

    def __init__(self, candidates: CandidateFits, name: str, l2_ratio: float) -> None:
        super().__init__(candidates, name, l2_ratio)
        self._variance = penalty_variance(candidates)
        self._uncounted = uncounted_columns(candidates.space, candidates.data) if l2_ratio else None

    def weigh(self, fitted: Fitted, first: int, last: int) -> Scored:
        assert fitted.residuals is not None
        linear = quadratic = fitted.penalty_df
        if self._uncounted is not None:
            quadratic = linear - self._uncounted[self.candidates.data.designs(first, last)]
        variance = self._variance[first:last]
        problem = MallowsProblem(fitted.residuals, linear, quadratic, variance, self.l2_ratio)
        weights = problem.solve()
        self.has_mended |= self.candidates.mend(first, problem, weights)
        return Scored(weights, None)


class _Information(Criterion):
    uses_residuals = False

    def weigh(self, fitted: Fitted, first: int, last: int) -> Scored:
        data, values = self.candidates.data, self.candidates.loglik(fitted, first, last)
        counts, weights = data.facts.rows[data.designs(first, last)], np.empty(values.shape)
        sizes, further = fitted.penalty_df, self.candidates.further_parameters
        if (overdispersion := self.candidates.overdispersion) is not None:
            # As in MuMIn, a ĉ under 1 counts as 1, and then not as a parameter.
            values /= np.maximum(overdispersion[first:last, None], 1.0)
            sizes = sizes + (overdispersion[first:last, None] >= 1)
        information_values(INFORMATION[self.name], sizes, further, counts, values)
        akaike_weights(values, weights)
        return Scored(weights, values)


class _Robust(Criterion):
    def __init__(self, candidates: CandidateFits, rows: Rows | None) -> None:
        super().__init__(candidates, "hrcp", 0.0)
        basis, omega = candidates.covariance.basis, candidates.covariance.omega
        if omega is None:
            rows = need_rows(rows, 'criterion="hrcp"')
            omega = HC1(basis, rows, Settings(None, candidates.workers)).omega
        self._omega = omega

    def weigh(self, fitted: Fitted, first: int, last: int) -> Scored:
        space, data = self.candidates.space, self.candidates.data
        linear = np.empty((last - first, len(space)))
        robust_penalties(space.arrays, data.arrays, first, self._omega[first:last], linear)
        linear = _unless_barred(linear, fitted)
        weights = _solve(fitted.residuals, linear, np.ones(last - first))
        assert fitted.rss is not None
        return Scored(weights, 2 * linear + fitted.rss)


class _Jackknife(Criterion):
    uses_residuals = False

    def __init__(self, candidates: CandidateFits, rows: Rows | None) -> None:
        super().__init__(candidates, "jma", 0.0)
        self._rows, count = need_rows(rows, 'criterion="jma"'), len(candidates.space)
        self.length = self._rows.Y.shape[1]
        held = min(self.length, max(3 * count, self._rows.chunks()[0][1]))
        if count * held > MAX_JACKKNIFE_ENTRIES:
            raise ValueError(
                f'criterion="jma" holds a residual for each of {self.length:,} rows and '
                f"{count:,} candidates, past its limit of {MAX_JACKKNIFE_ENTRIES:,}; "
                'use fewer candidates, or "hrcp"'
            )

    def weigh(self, fitted: Fitted, first: int, last: int) -> Scored:
        sizes = fitted.penalty_df
        residuals = self._residuals(sizes, first, last)
        press = np.einsum("rmt,rmt->rm", residuals, residuals)
        weights = _solve(residuals, sizes, np.zeros(last - first))
        weights[np.isnan(press).any(axis=1)] = np.nan
        return Scored(weights, _unless_barred(press, fitted))

    def _residuals(self, penalty_df: Floats, first: int, last: int) -> Floats:
        """Return the leave-one-out residuals, (replications, M, T), or a shorter factor of them."""
        space, data, rows = self.candidates.space, self.candidates.data, self._rows
        chunks, parts = rows.chunks(), []
        for start, stop in chunks:
            residuals = np.empty((last - first, len(space), stop - start))
            inputs = space.arrays, data.arrays, first, rows.chunk(start, stop), data.coordinates
            stopper = jackknife_residuals(*inputs, penalty_df, residuals)
            if stopper >= 0 and data.schema.layout == "single":
                raise leverage_error('criterion="jma"', rows.position(start + stopper))
            if len(chunks) == 1:
                return residuals
            parts.append(residuals)
            if sum(part.shape[2] for part in parts) > 2 * len(space):
                stacked = np.concatenate(parts, axis=2) if len(parts) > 1 else residuals
                triangle = np.linalg.qr(stacked.swapaxes(1, 2), mode="r")
                parts = [np.asarray(triangle).swapaxes(1, 2)]
        return np.ascontiguousarray(np.concatenate(parts, axis=2))


def prepare(candidates: CandidateFits, rows: Rows | None, name: str, l2_ratio: float) -> Criterion:
    """Return a criterion, or say why these data cannot have it."""
    data, need = candidates.data, f'criterion="{name}"'
    if name in INFORMATION:
        return _Information(candidates, name, l2_ratio)
    if name in ROW_CRITERIA and not candidates.is_linear:
        raise ValueError(f'{need} is for linear models; with a family, use "mmae" or "aicc"')
    if name == "jma":
        return _Jackknife(candidates, rows)
    has_variance = name != "hrcp" and candidates.sigma2 is not None
    if data.schema.layout == "single" and not (data.df[0] or has_variance):
        raise data.lacks_df(need, _WIDE_REMEDY)
    check_residuals(candidates.space, data, need)
    return _Robust(candidates, rows) if name == "hrcp" else _Mallows(candidates, name, l2_ratio)
