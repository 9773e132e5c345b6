"""What a single generalized linear model and an average of them share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Never

import numpy as np

from ..data.new_rows import NewRows
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from ..kernels.glm.models import DEVIANCE
from ..results.inferential import InferentialFit, Limits
from ..results.summary import Units
from ..support import options
from ..support.names import Scale, values_of
from ..support.tables import format_cell
from .families import Family
from .full_model import FullModel


def explained(deviance: Floats, null: Floats) -> Floats:
    """Return the share of the null deviance that is explained; NaN if that is rounding error."""
    return 1 - deviance / np.where(null > 1e-11 * np.minimum(deviance, 1), null, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class GeneralizedFit(InferentialFit):
    """A fit with a family. `params` and their intervals are on the scale of the link."""

    @property
    def family(self) -> str:
        """The family's name."""
        return self._family.name

    @property
    def link(self) -> str:
        """The link's name."""
        return self._family.link

    @property
    def classes(self) -> tuple[Any, Any] | None:
        """If the response had two labels, those that stand for 0 and for 1."""
        return self._full_model.coding.classes

    @property
    def deviance(self) -> Any:
        """The deviance of the fitted means, which `rss` also gives."""
        return self._schema.present(self._figures[:, DEVIANCE])

    @property
    def null_deviance(self) -> Any:
        """The deviance of the intercept and any offset alone."""
        return self._schema.present(self._null_deviance)

    @property
    def r2(self) -> Any:
        """The share of the null deviance that the fit explains."""
        return self._schema.present(explained(self._figures[:, DEVIANCE], self._null_deviance))

    @property
    def loglik(self) -> Any:
        """The log-likelihood, as R's `logLik` gives it; for a quasi family, its parent's."""
        owners = np.arange(len(self._params))
        return self._schema.present(self._full_model.likelihood.loglik(owners, self._figures))

    @property
    def dispersion(self) -> Any:
        """The full model's Pearson X² over its df, which `sigma2` also gives.

        In the binomial, Poisson and negative binomial families it is at least 1, and exactly 1 for
        a 0/1 response or under ``cov_type="classical"``.
        """
        return self._schema.present(self._statistic("sigma2"))

    @property
    def theta(self) -> Any:
        """The full model's θ if it is negative binomial, infinite at the Poisson limit; or None."""
        return self._schema.present(self._full_model.theta) if self._family.has_theta else None

    def predict(
        self, X: Any, *, scale: Scale = "response", offset: Any = None, absorb: Any = None
    ) -> Floats:
        """Predict the mean at new rows, which for the binomial families is a probability.

        Parameters
        ----------
        X : array_like of shape (rows, p), frame or mapping
            As for a linear fit.
        scale : {"response", "link"}, default "response"
            Whether to give the mean or the linear predictor. An average gives the average of its
            candidates' values on that scale.
        offset : float, array_like of shape (rows,) or str, optional
            The new rows' offsets, if the fit was given any as `offset`. By default, X's column of
            the same name. A formula's offset() is always computed from X.
        absorb : None
            Only a linear fit absorbs factors.

        Returns
        -------
        ndarray
            Laid out as y was.
        """
        is_link = options.choice("scale", scale, values_of(Scale)) == "link"
        new = self._read_new_rows(X, absorb)
        predictors = self._predict_at(new)
        shifts = self._full_model.coding.new_offset(X, offset, self._schema, predictors.shape)
        values = predictors + shifts if is_link else self._means_at(new, predictors, shifts)
        return self._schema.like_y(values)

    def prediction_interval(self, X: Any, **_: Any) -> Never:
        """Refuse: only a linear fit has an interval for a new response."""
        raise ValueError(
            f'prediction_interval is for linear fits; under "{self.family}", use mean_interval'
        )

    @property
    def _full_model(self) -> FullModel:
        raise NotImplementedError

    @property
    def _figures(self) -> Floats:
        """The kernels' figures for each replication's fitted means."""
        return self._full_model.figures

    def _means_at(self, new: NewRows, predictors: Floats, shifts: Floats) -> Floats:
        """Return the means at new rows, given their linear predictors and offsets, (R, rows)."""
        return self._family.means(predictors + shifts, self._workers)

    @property
    def _family(self) -> Family:
        return self._full_model.likelihood.family

    @cached_property
    def _null_deviance(self) -> Floats:
        full, owners = self._full_model, np.arange(len(self._params))
        return full.likelihood.null_deviance(owners, full.theta, self._schema.intercept)

    def _by_replication(self, values: Floats) -> Floats:
        """Undo `like_y`."""
        return np.atleast_2d(values.T if self._schema.layout == "shared" else values)

    def _mean_interval(
        self, X: Any, absorb: Any, offset: Any, scale: object, level: float, how: tuple[str, Limits]
    ) -> Interval:
        is_link = options.choice("scale", scale, values_of(Scale)) == "link"
        level, new = options.confidence_level(level), self._read_new_rows(X, absorb)
        found, schema = self._interval_at(X, new, level, *how), self._schema
        lower, upper, estimate = map(self._by_replication, (*found, found.estimate))
        shifts = self._full_model.coding.new_offset(X, offset, schema, estimate.shape)
        lower, upper = lower + shifts, upper + shifts
        if is_link:
            estimate = estimate + shifts
        else:
            if self.link == "inverse":  # it falls, and has no mean past 0
                lower, upper = upper, np.maximum(lower, 5e-324)
            lower, upper = (self._family.means(ends, self._workers) for ends in (lower, upper))
            estimate = self._means_at(new, estimate, shifts)
        lower, upper, estimate = map(schema.like_y, (lower, upper, estimate))
        return replace(found, lower=lower, upper=upper, estimate=estimate)

    def _centre(self) -> None:
        return None

    def _statistic(self, name: str) -> Floats:
        if name == "sigma2":
            return np.where(self._succeeded, self._full_model.covariance.dispersion, np.nan)
        return self._figures[:, DEVIANCE] if name == "rss" else super()._statistic(name)

    def _quality(self) -> dict[str, Any]:
        theta = {} if self.theta is None else {"theta": self.theta}
        return {"edf": self.edf, "deviance": self.deviance, "deviance explained": self.r2} | theta

    def _means_and_spreads(self) -> tuple[Floats, Floats]:
        """Weigh X by the prior weights, and not by those of the working problem."""
        rows = self._full_model.checked_likelihood().arrays
        X, shares = rows.X, rows.prior / rows.prior.sum(axis=1, keepdims=True)
        means = np.vecmat(shares, X)
        return means, np.sqrt(np.vecmat(shares, (X - means[:, None]) ** 2))

    def _standard_units(self) -> Units:
        note = "Standardised: on the link's scale, for one sd of each column"
        return Units(self._means_and_spreads()[1], note)

    def _subject(self, scale: object) -> str:
        subject = super()._subject(scale)
        if self.family in ("binomial", "quasibinomial"):
            event = f" = {self.classes[1]}" if self.classes else ""
            subject = f"probability of {self._schema.responses[0]}{event}"
        return f"{subject} ({self.link} scale)" if str(scale).lower() == "link" else subject

    def _settings(self) -> dict[str, Any]:
        return {"family": self.family, "link": self.link} | super()._settings()

    def _notes(self, method: str, lower: Floats) -> list[str]:
        notes, covariance = super()._notes(method, lower), self._full_model.covariance
        if self.classes:
            notes.insert(0, f"The mean is the probability of {format_cell(self.classes[1])!r}")
        if covariance.is_known and not covariance.is_binary and self._data.has_df:
            ratio, trusting = covariance.pearson[0], self.cov_type == "classical"
            use = "the family's 1 is assumed" if trusting else "the limits allow for any over 1"
            notes.insert(0, f"Dispersion (Pearson's X² over its df): {ratio:.3g}; {use}")
        return notes
