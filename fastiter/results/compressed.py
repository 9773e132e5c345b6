"""Fits that keep their compression, and the intervals that it gives them."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.new_rows import read_new_rows
from ..data.numbers import as_finite, library
from ..inference.contrasts import Basis, Contrasts, estimable_parameters, parameter_contrasts
from ..inference.exact import Smoothers, full_limits, guided
from ..inference.interval import Interval
from ..kernels.arrays import Floats
from ..kernels.layout import COUNT, OFFSET, ORIGIN, SCALE, WEIGHT
from ..support import options
from ..support.records import cached, record
from ..support.tables import Table
from .fit import Fit

# Maps contrasts and a level to lower and upper limits, (2, R, n).
Limits = Callable[[Contrasts, float], Floats]


@record
class CompressedFit(Fit):
    """A fit that works from a compression."""

    _data: Compressed
    _given_sigma2: float | None
    _workers: int

    @property
    def cov_type(self) -> str:
        """The kind of standard errors: "classical" or "hc3"."""
        return "classical" if self._basis.omega is None else "hc3"

    @property
    def _basis(self) -> Basis:
        raise NotImplementedError

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def _statistic(self, name: str) -> Floats:
        data = self._data
        if name == "nobs":
            return data.spread(data.facts[:, COUNT])  # type: ignore[no-any-return]
        if name == "sigma2":
            return data.user_variance(self._given_sigma2)
        rss, edf = self._unit_rss_and_edf()
        return edf if name == "edf" else data.to_user_squares(rss)

    @cached
    def _far_from_zero(self) -> bool:
        columns, p = self._data.columns, self._schema.p
        ratios = np.abs(columns[:, ORIGIN, :p] * columns[:, SCALE, :p])
        return bool((ratios.max(axis=1) * np.sqrt(self._data.facts[:, WEIGHT])).max() > 1e4)

    def _centre(self) -> tuple[Floats, Floats] | None:
        if not self._far_from_zero:
            return None
        data, p = self._data, self._schema.p
        moved = (data.columns[:, OFFSET, :p] * self._params[:, -p:]).sum(axis=1)
        return data.columns[:, ORIGIN, :p], data.response(ORIGIN) + (data.response(OFFSET) - moved)


@record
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

    def mean_interval(self, X: Any, *, level: float = 0.95) -> Interval:
        """Compute confidence intervals for the mean at new rows.

        Parameters
        ----------
        X : array_like, frame or mapping
            As for `predict`.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        Interval
            Laid out as `predict` is.
        """
        return self._row_interval(X, level, *self._default_method())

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

    def prediction_interval(self, X: Any, *, level: float = 0.95) -> Interval:
        """Compute the full least-squares model's interval for a new response of weight 1.

        Parameters
        ----------
        X : array_like, frame or mapping
            As for `predict`.
        level : float, default 0.95
            The probability of covering the new response.

        Returns
        -------
        Interval
            Laid out as `predict` is.
        """
        return self._row_interval(
            X, level, "prediction", functools.partial(self._full, new_row=True)
        )

    @property
    def pvalues(self) -> Any:
        """The p-value for each of `params` being 0, by the test that the default interval inverts."""
        return self._schema.present(self._pvalues)

    def summary(self, *, level: float = 0.95) -> Table:
        """Describe the fit, with standard errors, intervals and p-values.

        For a batch, give the parameters' mean and spread over the replications instead.

        Parameters
        ----------
        level : float, default 0.95
            The intervals' confidence level.

        Returns
        -------
        Table
        """
        return self._summary(options.confidence_level(level))

    def _smoothers(self) -> Smoothers:
        raise NotImplementedError

    def _default_method(self) -> tuple[str, Limits]:
        return "guided", self._guided

    def _require_df(self, need: str) -> None:
        if not self._data.df.any():
            raise self._data.lacks_df(need)

    def _guided(self, contrasts: Contrasts, level: float) -> Floats:
        self._require_df("the guided interval")
        return guided(self._basis, self._smoothers(), contrasts, level, False, self._workers)[:2]

    def _full(self, contrasts: Contrasts, level: float, new_row: bool = False) -> Floats:
        self._require_df("an interval")
        return full_limits(self._basis, contrasts, level, self._workers, new_row)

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
        """Return the parameters' lower and upper limits, if there is a level, and p-values."""
        if not self._data.df.any():
            return np.full((3, *self._params.shape), np.nan)
        smoothers = self._smoothers()
        return self._for_parameters(
            lambda c: guided(self._basis, smoothers, c, level, True, self._workers), True
        )

    @cached
    def _pvalues(self) -> Floats:
        return self._only_succeeded(self._tests(None)[2])

    def _only_succeeded(self, values: Floats) -> Floats:
        if self._schema.layout != "single":
            values[..., ~self._succeeded, :] = np.nan
        return values

    def _parameter_limits(self, level: float, method: str, limits: Limits) -> Floats:
        return self._for_parameters(lambda c: limits(c, level), method in ("guided", "full"))

    def _parameter_interval(self, level: float, method: str, limits: Limits) -> Interval:
        level, present = options.confidence_level(level), self._schema.present
        lower, upper = self._only_succeeded(self._parameter_limits(level, method, limits))
        return Interval(
            present(lower), present(upper), self.params, level, method, self.param_names
        )

    def _row_interval(self, X: Any, level: float, method: str, limits: Limits) -> Interval:
        level, like_y = options.confidence_level(level), self._schema.like_y
        rows = read_new_rows(X, self._schema, len(self._params))
        estimate = self._predict(rows)
        slopes = rows if isinstance(rows, np.ndarray) else rows.toarray()[None]
        leads = np.full((1, slopes.shape[1]), float(self._schema.intercept))
        lower, upper = self._only_succeeded(limits(Contrasts(slopes, leads), level))
        return Interval(like_y(lower), like_y(upper), like_y(estimate), level, method)

    def _contrast_interval(self, c: Any, level: float, method: str, limits: Limits) -> Interval:
        level = options.confidence_level(level)
        contrasts, one = read_contrasts(c, self._data)
        values = (*self._only_succeeded(limits(contrasts, level)), contrasts.of(self._params))
        lower, upper, estimate = (self._schema.present(v[:, 0] if one else v) for v in values)
        return Interval(lower, upper, estimate, level, method)

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        lower, upper, pvalues = self._tests(level)[:, 0]
        columns = {"se": self.se, "lower": lower, "upper": upper, "p-value": pvalues}
        notes = [
            f"{100 * level:.10g}% intervals and p-values: {self._default_method()[0]}, {self.cov_type} errors"
        ]
        if not self._data.df.any():
            notes = ["The full model has no residual degrees of freedom, so there are no intervals"]
        elif np.isnan(lower).any():
            notes.append("nan marks a constant column, or one that the others determine")
        return columns, notes


def read_contrasts(c: Any, data: Compressed) -> tuple[Contrasts, bool]:
    """Return the user's contrasts, and whether there was just one."""
    schema = data.schema
    if library(c) == "pandas" and c.ndim == 1 and c.index.dtype.kind not in "iu":
        c = c.to_dict()
    if isinstance(c, Mapping):
        for name in c:
            options.choice("each key of the contrast", name, schema.param_names)
        c = [c.get(name, 0.0) for name in schema.param_names]
    matrix, size = as_finite(c, "the contrast"), schema.p + schema.intercept
    stacked = schema.layout == "separate" and matrix.shape[:-2] == (data.replications,)
    if matrix.shape[-1:] != (size,) or (matrix.ndim > 2 and not stacked):
        raise ValueError(
            f"the contrast has shape {matrix.shape}, but needs one weight for each of the {size} "
            f"parameters: {options.listing(schema.param_names)}"
        )
    cube = matrix if stacked else matrix.reshape(1, -1, size)
    leads = cube[:, :, 0] * 1.0 if schema.intercept else np.zeros(cube.shape[:2])
    return Contrasts(cube[:, :, -schema.p :], leads), matrix.ndim == 1
