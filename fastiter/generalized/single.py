"""One generalized linear model."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..inference.contrasts import Contrasts, Tile, express, parameter_contrasts
from ..inference.covariances.choice import read_cov_type
from ..inference.covariances.classical import Covariance
from ..inference.estimability import estimable_parameters, warn_of_rank
from ..inference.exact import full_errors, t_limits
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from ..kernels.inference.student import two_sided_pvalues
from ..results.compressed import without_errors
from ..results.fit import warn_of_failures
from ..results.inferential import Limits
from ..support import options
from ..support.names import CovType, Family, Link, Missing, Scale
from ..support.workers import check_workers
from .families import read_family
from .fit import GeneralizedFit
from .full_model import FAILURES, FullModel, Request, fit_full_model
from .profile import profile_limits
from .responses import Given, read_responses


@dataclass(frozen=True, eq=False, repr=False)
class GLMFit(GeneralizedFit):
    """The result of `glm`.

    Wald intervals and p-values use the normal distribution where the dispersion is known, and
    otherwise Student's t.
    """

    _title = "Generalized linear model"

    _model: FullModel
    _firth: bool
    _parameters: Tile

    @property
    def aic(self) -> Any:
        """Akaike's criterion, as R's `AIC` gives it; NaN for a quasi family."""
        count = self.edf + self._family.further_parameters
        return (2 * count - 2 * self.loglik) * (np.nan if self._family.is_quasi else 1.0)

    def conf_int(
        self, *, level: float = 0.95, method: Literal["wald", "profile"] = "wald"
    ) -> Interval:
        """Compute confidence intervals for `params`.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        method : {"wald", "profile"}, default "wald"
            "profile" inverts the likelihood ratio test, as R's `confint` does, with any θ held
            fixed and any penalty of Firth's included. It needs ``cov_type="classical"``.

        Returns
        -------
        Interval
        """
        if options.choice("method", method, ("wald", "profile")) == "wald":
            return super().conf_int(level=level)
        if self.cov_type != "classical":
            raise ValueError(
                f'method="profile" takes the likelihood at its word, so it cannot allow for '
                f'cov_type="{self.cov_type}"; use method="wald"'
            )
        return self._parameter_interval(level, "profile", self._profile)

    def mean_interval(
        self,
        X: Any,
        *,
        level: float = 0.95,
        scale: Scale = "response",
        offset: Any = None,
        absorb: Any = None,
    ) -> Interval:
        """Compute Wald intervals for the mean at new rows, made on the scale of the link.

        Parameters
        ----------
        X, scale, offset, absorb
            As for `predict`.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        Interval
            Laid out as `predict` is.
        """
        return self._mean_interval(X, absorb, offset, scale, level, self._default_method())

    @property
    def _full_model(self) -> FullModel:
        return self._model

    @property
    def _covariance(self) -> Covariance:
        return self._model.covariance

    def _default_method(self) -> tuple[str, Limits]:
        return "wald", self._full

    def _profile(self, contrasts: Contrasts, level: float) -> Floats:
        self._require_df("an interval")
        return profile_limits(self._model, self._firth, np.isfinite(self._se), level)

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        return self._data.rss, self._data.facts.rank + self._data.shared_df

    def _errors(self, whole: bool) -> tuple[Floats, Floats | None]:
        tile, covariance = self._parameters, self._model.covariance
        loadings = tile.coordinates * tile.size[:, :, None]
        if covariance.omega is None:
            spread = loadings * covariance.classical_variance[:, None, None]
        else:
            spread = loadings @ covariance.omega
        unknown = np.isnan(self._params)
        if np.count_nonzero(self._data.deficient):
            unknown |= ~estimable_parameters(self._data)
        errors = (
            np.sqrt(np.abs(np.vecdot(spread, loadings))),
            spread @ loadings.mT if whole else None,
        )
        return without_errors(unknown if self._blind is None else unknown | self._blind, *errors)

    def _tests(self, level: float | None) -> Floats:
        errors = functools.partial(full_errors, self._covariance, workers=self._workers)
        (se, df), out = self._for_parameters(errors, True), np.empty((3, *self._params.shape))
        if level:
            out[:2] = t_limits(self._params, se, df, level)
        two_sided_pvalues(self._params, se, df, out[2])
        return out

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | ({"firth": True} if self._firth else {})

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        lower, upper, pvalues = self._tests(level)[:, 0]
        columns = {"se": self.se, "lower": lower, "upper": upper, "p-value": pvalues}
        return columns, self._notes(f"{100 * level:.10g}% intervals and p-values: Wald", lower)


def glm(
    X: Any,
    y: Any = None,
    *,
    family: Family,
    link: Link | None = None,
    offset: Any = None,
    trials: Any = None,
    firth: bool = False,
    data: Any = None,
    intercept: bool = True,
    sample_weight: Any = None,
    missing: Missing = "raise",
    cluster: Any = None,
    cov_type: CovType | None = None,
    lags: int | None = None,
    workers: int = -1,
) -> GLMFit:
    """Fit one generalized linear model by maximum likelihood, as R's `glm` and `glm.nb` do.

    Separated data, for which no estimate exists, are an error that names the terms.

    Parameters
    ----------
    X, y, data, intercept, missing, cluster, cov_type, lags, workers
        As for `ols`, but for a compression. A formula may have offset() terms. A binomial y is 0
        or 1, a boolean, or one of two labels, of which the later counts as 1.
    family : str
        "binomial", "poisson", "negative_binomial", "gamma", "quasibinomial", "quasipoisson" or
        "gaussian".
    link : str, optional
        For the binomial families "logit" (the default), "probit" or "cloglog"; for "gamma", "log"
        (the default) or "inverse". Counts have "log", and "gaussian" has "identity".
    offset : float, array_like of shape (T,) or str, optional
        A known part of the linear predictor, such as the log of an exposure, or its column's name.
    trials : int, array_like of shape (T,) or str, optional
        For the binomial families, each row's number of trials; y then counts the successes.
    firth : bool, default False
        Whether to add half the log-determinant of the information to the log-likelihood, which
        keeps the estimates finite. For the logit and Poisson's log, that is Firth's correction.
    sample_weight : array_like of shape (T,) or (R, T), optional
        Prior weights, as in R: each multiplies its row's log-likelihood.

    Returns
    -------
    GLMFit
    """
    kind, firth = read_family(family, link), options.flag("firth", firth)
    if firth and not kind.can_separate:
        raise ValueError(f'firth=True is for counts and proportions, not for "{kind.name}"')
    choice = read_cov_type(cov_type, lags, "classical", check_workers(workers))
    given = Given(X, y, data, intercept, sample_weight, missing, cluster, offset, trials)
    full, _ = fit_full_model(read_responses(given, kind), Request(kind, choice, firth))
    schema, count = full.data.schema, full.data.replications
    contrasts = parameter_contrasts(schema.p, schema.intercept)
    tile = express(full.covariance.basis, contrasts, 0, count, slice(None))
    params = tile.base + np.fmax(tile.size, 0.0) * tile.offsets  # a constant column has no size
    if np.count_nonzero(full.data.deficient):
        warn_of_rank(full.data)
    if schema.layout != "single":
        params[full.failed] = np.nan
        full.covariance.blank_failures(params)
        warn_of_failures(params, FAILURES)
    return GLMFit(schema, params, full.data, None, choice.settings.workers, full, firth, tile)
