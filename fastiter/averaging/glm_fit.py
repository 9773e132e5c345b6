"""The average of generalized linear models."""

import functools
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.bad_values import with_nan_rows
from ..data.new_rows import NewRows
from ..generalized.fit import GeneralizedFit
from ..generalized.full_model import FullModel
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from ..kernels.glm.models import DEVIANCE
from ..results.inferential import Limits
from ..support.names import IntervalMethod, Scale
from .fit import AverageFit
from .glm_candidates import GLMCandidates
from .refits import refit_limits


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
