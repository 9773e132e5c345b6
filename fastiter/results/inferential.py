"""Fits that have intervals and p-values."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.bad_values import with_nan_rows
from ..data.effects import Placed
from ..data.new_rows import NewRows, row_labels
from ..data.new_weights import read_new_weights
from ..inference.contrasts import (
    Contrasts,
    parameter_contrasts,
    read_contrasts,
)
from ..inference.estimability import estimable_parameters
from ..inference.exact import Smoothers, full_limits, guided
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from ..support import options
from ..support.tables import Table
from .compressed import CompressedFit
from .effect import Grid

# Maps contrasts and a level to lower and upper limits, (2, R, n).
type Limits = Callable[[Contrasts, float], Floats]


@dataclass(frozen=True, eq=False, repr=False)
class InferentialFit(CompressedFit):
    """A fit that has intervals and p-values."""

    def conf_int(self, *, level: float = 0.95) -> Interval:
        """Compute confidence intervals for `params`.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        Interval
        """
        return self._parameter_interval(level, *self._default_method())

    def mean_interval(self, X: Any, *, level: float = 0.95, absorb: Any = None) -> Interval:
        """Compute confidence intervals for the mean at new rows.

        Parameters
        ----------
        X, absorb
            As for `predict`.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        Interval
            Laid out as `predict` is.
        """
        return self._row_interval(X, absorb, level, *self._default_method())

    def interval(self, c: Any, *, level: float = 0.95) -> Interval:
        """Compute a confidence interval for c′`params`.

        Parameters
        ----------
        c : array_like of shape (parameters,) or (n, parameters), or mapping
            One contrast or several. A mapping gives weights by name, 0 for the rest. Separate
            problems also take (R, n, parameters).
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        Interval
        """
        return self._contrast_interval(c, level, *self._default_method())

    def prediction_interval(
        self, X: Any, *, level: float = 0.95, sample_weight: Any = 1.0, absorb: Any = None
    ) -> Interval:
        """Compute the full least-squares model's interval for a new response.

        Parameters
        ----------
        X, absorb
            As for `predict`.
        level : float, default 0.95
            The probability of covering the new response.
        sample_weight : float, array_like of shape (rows,), or str, default 1
            The new rows' weights, or the name of their column in X: a row has variance σ² / w.
            Separate problems also take (R, rows).

        Returns
        -------
        Interval
            Laid out as `predict` is.
        """
        level, new = options.confidence_level(level), self._read_new_rows(X, absorb)
        weights = read_new_weights(sample_weight, X, new, self._schema, len(self._params))
        limits = functools.partial(self._full, new_weights=weights)
        return self._interval_at(X, new, level, "prediction", limits)

    @property
    def pvalues(self) -> Any:
        """The p-value for each of `params` being 0, by the test behind the default interval."""
        return self._schema.present(self._pvalues)

    def summary(self, *, level: float = 0.95, standardize: bool = False) -> Table:
        """Describe the fit, with intervals and p-values.

        For a batch, give the parameters' mean and spread over the replications instead.

        Parameters
        ----------
        level : float, default 0.95
            The intervals' confidence level.
        standardize : bool, default False
            Whether to give each coefficient for one standard deviation of its column, in standard
            deviations of the response or, in a GLM, on the link's scale. The intercept is left out.

        Returns
        -------
        Table
        """
        return self._summary(options.confidence_level(level), standardize)

    def _effect_at(self, grid: Grid, keywords: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        level, notes = 0.0, []
        if not self._at_mean_effects(grid, keywords):
            band = self.mean_interval(grid.rows, **keywords)
        else:
            contrasts = np.insert(self._columns_at(grid), 0, 1.0, axis=1)
            centre = np.r_[1.0, self._means_and_spreads()[0][0, : self._schema.p]]
            notes.append("Absorbed effects are held at their mean")
            # Under clusters the overall level has no interval, but a difference from it has.
            if self._covariance.can_be_blind and np.isnan(self.interval(centre).lower):
                level, contrasts = centre @ self.params, contrasts - centre
                notes.append("The band is for the change from the columns' means")
            band = self.interval(contrasts, **keywords)
        notes.insert(0, f"{100 * band.level:.10g}% band at each point, method: {band.method}")
        return {key: level + getattr(band, key) for key in ("estimate", "lower", "upper")}, notes

    def _smoothers(self) -> Smoothers:
        raise NotImplementedError

    def _default_method(self) -> tuple[str, Limits]:
        return "guided", self._guided

    def _require_df(self, need: str) -> None:
        if not self._covariance.has_df:
            raise self._data.lacks_df(need)

    def _guided(self, contrasts: Contrasts, level: float) -> Floats:
        self._require_df("the guided interval")
        return guided(self._covariance, self._smoothers(), contrasts, level, False, self._workers)[
            :2
        ]

    def _full(
        self, contrasts: Contrasts, level: float, new_weights: Floats | None = None
    ) -> Floats:
        self._require_df("an interval")
        return full_limits(self._covariance, contrasts, level, self._workers, new_weights)

    def _for_parameters(
        self, compute: Callable[[Contrasts], Floats], estimable_only: bool
    ) -> Floats:
        """Apply a method to the parameters, sparing wide data a contrast for every column."""
        schema = self._schema
        if not (estimable_only and self._data.deficient.all()):
            return compute(parameter_contrasts(schema.p, schema.intercept))
        which = np.flatnonzero(estimable_parameters(self._data).any(axis=0))
        known = compute(parameter_contrasts(schema.p, schema.intercept, which))
        values = np.full((len(known), *self._params.shape), np.nan)
        values[:, :, which] = known
        return values

    def _tests(self, level: float | None) -> Floats:
        """Return the parameters' limits at any level, p-values, and the full model's estimates."""
        if not self._covariance.has_df:
            return np.full((4, *self._params.shape), np.nan)
        smoothers = self._smoothers()
        return self._for_parameters(
            lambda c: guided(self._covariance, smoothers, c, level, True, self._workers),
            estimable_only=True,
        )

    @cached_property
    def _pvalues(self) -> Floats:
        return self._only_succeeded(self._tests(None)[2])

    def _only_succeeded(self, values: Floats) -> Floats:
        if self._schema.layout != "single":
            values[..., ~self._succeeded, :] = np.nan
        return values

    def _parameter_limits(self, level: float, method: str, limits: Limits) -> Floats:
        return self._for_parameters(lambda c: limits(c, level), method in ("guided", "full"))

    def _parameter_interval(self, level: float, method: str, limits: Limits) -> Interval:
        level = options.confidence_level(level)
        present = self._schema.present
        lower, upper = self._only_succeeded(self._parameter_limits(level, method, limits))
        return Interval(
            present(lower), present(upper), self.params, level, method, self.param_names
        )

    def _row_interval(
        self, X: Any, absorb: Any, level: float, method: str, limits: Limits
    ) -> Interval:
        level = options.confidence_level(level)
        return self._interval_at(X, self._read_new_rows(X, absorb), level, method, limits)

    def _interval_at(
        self, X: Any, new: NewRows, level: float, method: str, limits: Limits
    ) -> Interval:
        schema, (rows, incomplete, placed) = self._schema, new
        values = self._row_limits(rows, placed, level, limits)
        if incomplete is not None:
            values = tuple(with_nan_rows(part, incomplete) for part in values)
        lower, upper, estimate = map(schema.like_y, values)
        index = row_labels(X, schema)
        if index is not None and len(index) != values[0].shape[1]:  # a series that was one row
            index = None
        row_axis = int(schema.layout == "separate")
        return Interval(lower, upper, estimate, level, method, None, index, row_axis)

    def _row_limits(
        self, rows: Any, placed: Placed | None, level: float, limits: Limits
    ) -> tuple[Floats, ...]:
        """Return the lower and upper limits and the estimates at new rows, each (R, rows)."""
        estimate = self._predict(rows, placed)
        slopes = rows if isinstance(rows, np.ndarray) else rows.toarray()[None]
        leads = np.full((1, slopes.shape[1]), float(self._schema.intercept))
        found = self._only_succeeded(limits(Contrasts(slopes, leads, placed), level))
        if (unseen := self._unseen(slopes)) is not None:
            np.copyto(found, np.nan, where=unseen)
        return *found, estimate

    def _contrast_interval(self, c: Any, level: float, method: str, limits: Limits) -> Interval:
        level = options.confidence_level(level)
        contrasts, one = read_contrasts(c, self._data)
        found = self._only_succeeded(limits(contrasts, level))
        if self._constants is not None:  # it may leave out a constant column, or take it as it was
            (constant, always), slopes = self._constants, contrasts.slopes
            usual = np.isclose(slopes, contrasts.leads[:, :, None] * always[:, None], 1e-12, 0)
            np.copyto(found, np.nan, where=(constant[:, None] & (slopes != 0) & ~usual).any(axis=2))
        values = *found, contrasts.of(self._params)
        lower, upper, estimate = (self._schema.present(v[:, 0] if one else v) for v in values)
        return Interval(lower, upper, estimate, level, method)

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        lower, upper, pvalues, full = self._tests(level)[:, 0]
        columns = {"full model": full, "lower": lower, "upper": upper, "p-value": pvalues}
        subject = "limits and p-values are for each coefficient of the full model: guided"
        return columns, self._notes(f"{100 * level:.10g}% {subject}", lower)

    def _notes(self, method: str, lower: Floats) -> list[str]:
        """Say what the limits in a summary are, or why they are missing."""
        if not self._covariance.has_df:
            return ["The full model has no residual degrees of freedom, so there are no intervals"]
        notes = self._errors_notes(f"{method}, ")
        if np.any(np.isnan(lower) & (self._blind is None or ~self._blind[0])):
            outside = "" if self._outside is None else " one that is in no candidate,"
            notes.append(f"nan marks a constant column,{outside} or one that the others determine")
        return notes
