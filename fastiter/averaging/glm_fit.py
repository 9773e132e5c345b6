"""The average of generalized linear models."""

import functools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.bad_values import with_nan_rows
from ..data.compressed import Compressed
from ..data.new_rows import NewRows
from ..data.rows import Rows
from ..data.sources import compress_rows
from ..generalized.families import Family
from ..generalized.fit import GeneralizedFit
from ..generalized.full_model import FullModel, Request, fit_full_model
from ..generalized.responses import Given, Responses, read_responses
from ..generalized.separation import describe
from ..inference.covariances.choice import Choice
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from ..kernels.glm.models import DEVIANCE
from ..results.inferential import Limits
from ..support import options
from ..support.names import IntervalMethod, Scale
from .enumeration import build_space, read_for_candidates
from .exact_fits import ExactFits
from .fit import AverageFit
from .glm_candidates import GLMCandidates
from .linear import LinearCandidates
from .model_space import ModelSpace
from .refits import refit_limits
from .rounded import inflation_caps

# From this mean on, whole weights would inflate the dispersion enough to erase real effects.
_TABULATED = 5
# The least variance inflation factor for which a column can be barred.
_SUSPECT = 1e3


def _refuse_frequencies(checked: Responses, family: Family, choice: Choice) -> None:
    """Refuse, by default, weights that look like the counts of a frequency table."""
    if choice.named or family.has_dispersion or checked.is_binary or checked.rows.roots is None:
        return
    weights = checked.weights[checked.weights > 0]
    if weights.mean() >= _TABULATED and np.allclose(weights, weights.round(), 1e-12, 0):
        raise ValueError(
            "sample_weight holds large whole numbers. If each counts copies of its row, pass "
            'cov_type="classical", or repeat the rows: the default would take the copies for '
            'overdispersion. For survey weights, pass cov_type="adaptive"'
        )


def _inflation_caps(
    space: ModelSpace, data: Compressed, rows: Rows, full: FullModel
) -> Floats | None:
    """Return the working problem's caps, for the columns that are suspect under the prior weights.

    Near separation the working weights lie on a plane, where any columns look like rounded copies.
    """
    if (caps := inflation_caps(space, data, rows)) is None:
        return None
    plain = compress_rows(rows._replace(roots=np.sqrt(full.likelihood.prior)), 1)
    inflation = np.einsum("dip,dip->dp", plain.inverse, plain.inverse)
    caps[(inflation < _SUSPECT) & ~plain.deficient[:, None]] = np.nan
    return caps


def exact_if_possible(fits: GLMCandidates) -> GLMCandidates:
    """Let no working fit stand in, if only the full model is separated and no candidate is."""
    if not fits.full.separating:
        return fits
    fitted = fits.fit(0, 1, False, False)
    if fitted.k.max() >= fits.data.facts.rank[0] + fits.data.shared_df:
        return fits
    exact = replace(fits, exact=ExactFits(fits.space, fits.full, False))
    try:
        exact.loglik(fitted, 0, 1)
    except ValueError, RuntimeError:
        return fits
    return exact


def generalized_candidates(
    given: Given, family: Family, models: Any, choice: Choice, stands_in: bool
) -> GLMCandidates:
    """Fit the full model, and return the candidates; `ExactFits` explains `stands_in`."""
    checked = read_responses(given, family, functools.partial(read_for_candidates, models))
    _refuse_frequencies(checked, family, choice)
    space = build_space(models, checked.rows.schema, checked.Y.shape[1])
    used = None if space.unused is None else ~space.unused
    full, rows = fit_full_model(checked, Request(family, choice, rescues=True, used=used))
    data, covariance = full.data, full.covariance
    if family.is_quasi and data.schema.layout == "single" and not data.df[0]:
        raise data.lacks_df(f'family="{family.name}"')
    sigma2 = covariance.dispersion if covariance.is_known else None
    if covariance.is_known and not data.df.all():
        space = replace(space, may_saturate=True)
    caps = _inflation_caps(space, data, rows, full)
    working = LinearCandidates(space, covariance, sigma2, choice.settings.workers, caps)
    return GLMCandidates(working, full, ExactFits(space, full, stands_in))


def warn_of_separation(fits: GLMCandidates) -> None:
    """Give an average of separated data its one warning."""
    (found,), remedy = fits.full.separated.nonzero(), "Firth's fit stands in for the full model"
    if fits.full.separating:
        options.warn(f"{describe(fits.full.separating)}. {remedy}, and intervals are its Wald's")
    elif found.size:
        options.warn(
            f"{found.size:,} of {fits.data.replications:,} replications, starting with number "
            f"{found[0]}, have separated data. There, {remedy}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class GLMAverageFit(GeneralizedFit, AverageFit):
    """The result of `average` with a family or an offset.

    It has all that an `AverageFit` has but `prediction_interval`. `deviance` and `loglik` are those
    of the averaged means.
    """

    @property
    def separated(self) -> Any:
        """Whether the data are separated, so that Firth's fit stands in for the full model."""
        return self._schema.present(self._full_model.separated)

    def mean_interval(
        self,
        X: Any,
        *,
        level: float = 0.95,
        method: IntervalMethod = "guided",
        draws: int = 1000,
        rng: Any = None,
        scale: Scale = "response",
        offset: Any = None,
        absorb: Any = None,
    ) -> Interval:
        """Compute confidence intervals for the mean at new rows, made on the scale of the link.

        Parameters
        ----------
        X, scale, offset, absorb
            As for `predict`.
        level, method, draws, rng
            As for `conf_int`.

        Returns
        -------
        Interval
            Laid out as `predict` is.
        """
        how = self._method(method, draws, rng)
        return self._mean_interval(X, absorb, offset, scale, level, how)

    @property
    def _fits(self) -> GLMCandidates:
        fits = self._candidates._fits
        assert isinstance(fits, GLMCandidates)
        return fits

    @property
    def _full_model(self) -> FullModel:
        return self._fits.full

    @cached_property
    def _figures(self) -> Floats:
        figures = self._full_model.figures.copy()
        figures[:, DEVIANCE] = self._fits.deviance(0, self._weighing.support)
        return figures

    def _means_at(self, new: NewRows, predictors: Floats, shifts: Floats) -> Floats:
        rows, incomplete, _ = new
        rows = rows if isinstance(rows, np.ndarray) else rows.toarray()[None]
        known = shifts if incomplete is None else shifts[:, ~incomplete]
        means = self._fits.means(0, self._weighing.support, rows, known)
        means = means if incomplete is None else with_nan_rows(means, incomplete)
        if self.link == "inverse":  # past its data, a candidate may have no mean
            means = np.where(np.isnan(means), super()._means_at(new, predictors, shifts), means)
        return means

    def _method(self, method: str, draws: int, rng: Any) -> tuple[str, Limits]:
        method, limits = super()._method(method, draws, rng)
        if method.startswith("bootstrap"):
            arguments = self._fits, self._weighing.support, method, int(draws), rng
            return method, functools.partial(refit_limits, *arguments)
        return "full" if method == "guided" and self._full_model.separating else method, limits

    def _notes(self, method: str, lower: Floats) -> list[str]:
        if not (terms := self._full_model.separating):
            return super()._notes(method, lower)
        notes = super()._notes(method.replace("guided", "Wald"), lower)
        return [f"The data are separated by {terms}, so the full model is Firth's", *notes]
