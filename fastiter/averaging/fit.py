"""The result of averaging."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..inference.contrasts import Contrasts
from ..inference.covariances.classical import Covariance
from ..inference.exact import Smoothers
from ..inference.interval import Interval
from ..kernels.arrays import Bools, Floats
from ..kernels.averaging.model_space import sum_importance
from ..results.compressed import without_errors
from ..results.inferential import Limits
from ..support import options
from ..support.names import IntervalMethod, values_of
from ..support.tables import Table
from .candidates import Candidates
from .conditional import Conditional, conditional_limits
from .criteria import MALLOWS
from .intervals import FitWithMethods
from .linear import MAX_RESIDUAL_ENTRIES
from .protocol import Averages, CandidateFits, Moments
from .published import MAX_DRAWS, PUBLISHED, published_limits
from .ranking import leading_candidates
from .selection import best_of
from .support import Support
from .table import count_rows, importance_table, selection_table
from .weighing import Weighing

_METHODS = values_of(IntervalMethod)


@dataclass(frozen=True, eq=False, repr=False)
class AverageFit(FitWithMethods):
    """The result of `average`.

    `params` counts a coefficient that a candidate leaves out as 0, and `se` and `cov` include the
    spread between the candidates.
    """

    _title = "Model average"

    _candidates: Candidates[AverageFit]
    _weighing: Weighing
    _averages: Averages

    @classmethod
    def _of(
        cls, candidates: Candidates[AverageFit], weighing: Weighing, averages: Averages
    ) -> AverageFit:
        fits = candidates._fits
        shared = fits.data.schema, averages.params, fits.data, fits.sigma2, fits.workers
        return cls(*shared, candidates, weighing, averages)

    @property
    def candidates(self) -> Candidates[AverageFit]:
        """The candidates' own fits."""
        return self._candidates

    @property
    def criterion(self) -> str:
        """The criterion that gave the weights, or "given"."""
        return self._weighing.criterion

    @property
    def weights(self) -> Any:
        """The candidates' weights, of shape (M,)."""
        return self._schema.present(self._weighing.support.dense(len(self._candidates)))

    @property
    def models(self) -> Bools:
        """Which terms each candidate holds, of shape (M, terms)."""
        return self.candidates.models

    @property
    def model_names(self) -> tuple[str, ...] | None:
        """The names that go with `weights` and the rows of `models`, if a dict gave any."""
        return self.candidates.model_names

    @property
    def term_names(self) -> tuple[str, ...]:
        """The names that go with the columns of `models`, and with `importance`."""
        return self._schema.terms

    @property
    def importance(self) -> Any:
        """For each term, the total weight of the candidates that hold it."""
        importance = np.zeros((len(self._params), len(self.term_names)))
        sum_importance(self._fits.space.arrays, self._weighing.support, importance)
        return self._schema.present(self._only_succeeded(importance))

    @property
    def importance_error(self) -> Any:
        """The Monte Carlo error of each `importance` if the candidates were sampled, else None."""
        errors = self._weighing.importance_error
        return None if errors is None else self._schema.present(errors)

    @property
    def conditional(self) -> Conditional:
        """The `params`, `se` and `conf_int` over only the candidates that hold each parameter."""
        _, _, params, se = self._moments
        without_errors(self._blind, se, None)
        params, se = map(self._schema.present, (params, se))
        return Conditional(params, se, self.param_names, self._conditional_limits)

    def top(self, k: int = 10) -> Table:
        """List the leading candidates, by weight and then by their own criterion value.

        For a batch, list them by their mean weight.

        Parameters
        ----------
        k : int, default 10
            How many to list.

        Returns
        -------
        Table
            With any names, and the columns terms, k, value, delta and weight. Under "mmae" and
            "mma" the value is RSS + 2σ²k; under "hrcp" its robust form; under "jma" the
            leave-one-out RSS; and for given weights the RSS. For a GLM, the RSS is that of the
            full model's last weighted least-squares step.
        """
        count = min(options.whole("k", k, 1), len(self._candidates))
        single = self._schema.layout == "single"
        fitted = (self._weighing.fitted or self.candidates._fitted) if single else None
        return leading_candidates(self._fits, self._weighing, fitted, count)

    def table(self, k: int | None = None, *, expand: bool = False) -> Table:
        """Build the model-selection table of a single fit, in the order of `top`.

        Parameters
        ----------
        k : int, optional
            How many candidates to list. By default all, up to 1,024.
        expand : bool, default False
            Whether a term of several columns shows each coefficient, or only a "+".

        Returns
        -------
        Table
            For each model: its name, or else its position in `models`; its coefficients; `df`, as
            R counts them; `loglik`; `R2` or `deviance explained`; the criterion, which is Mallows'
            Cp under "mmae" and "mma"; `delta`; `weight`; and the `cumulative` weight.
        """
        count, fitted = count_rows(self._fits, k), self._weighing.fitted or self.candidates._fitted
        return selection_table(self._fits, self._weighing, fitted, count, expand)

    def importance_table(self) -> Table:
        """List the terms by `importance`; for a batch, by its mean.

        Returns
        -------
        Table
            With the columns term, importance, `models`, the number of candidates that hold the
            term, and any Monte Carlo `error`.
        """
        return importance_table(self._fits.space, self.importance, self.importance_error)

    def within(self, *, delta: float | None = None, weight: float | None = None) -> AverageFit:
        """Average only the best models.

        The guided and full intervals stay as they were, and so keep their level.

        Parameters
        ----------
        delta : float, optional
            Keep the candidates whose criterion is within this of the lowest. A sum of squares, as
            in `top`, is measured in σ².
        weight : float, optional
            Or keep the fewest candidates that hold this share of the weight.

        Returns
        -------
        AverageFit
            A new fit. Under "mmae" and "mma" the weights are found again, and otherwise they are
            scaled to sum to 1. In a batch, `models` are those that some replication keeps.
        """
        fits, weighing, averages = best_of(self.candidates, self._weighing, delta, weight)
        return self._of(Candidates(fits, self._of), weighing, averages)

    def _method(self, method: str, draws: int, rng: Any) -> tuple[str, Limits]:
        method = options.choice("method", method, _METHODS)
        draws = options.whole("draws", draws, 2, MAX_DRAWS)
        if method in PUBLISHED:
            arguments = self._fits, self._weighing.support, method, draws, rng
            return method, functools.partial(published_limits, *arguments)
        return method, self._guided if method == "guided" else self._full

    def _conditional_limits(self, level: float, method: str, draws: int, rng: Any) -> Interval:
        method, limits = self._method(method, draws, rng)
        if method not in PUBLISHED:  # these do not depend on the weights
            return self._parameter_interval(level, method, limits)
        level, source = options.confidence_level(level), options.generator(rng)

        def limits_under(support: Support, contrasts: Contrasts) -> Floats:
            fit = replace(self, _weighing=self._weighing._replace(support=support))
            return fit._method(method, draws, source)[1](contrasts, level)

        found = conditional_limits(self._fits.space, self._weighing.support, limits_under)
        return self._parameter_interval(level, method, lambda *_: found)

    def _for_parameters(
        self, compute: Callable[[Contrasts], Floats], estimable_only: bool
    ) -> Floats:
        values = super()._for_parameters(compute, estimable_only)
        if self._outside is not None:  # no model speaks for these
            values[:, :, -self._schema.p :][:, :, self._outside] = np.nan
        return values

    @property
    def _fits(self) -> CandidateFits:
        return self._candidates._fits

    @property
    def _covariance(self) -> Covariance:
        return self._fits.covariance

    @property
    def _outside(self) -> Bools | None:
        return self._fits.space.unused

    def _smoothers(self) -> Smoothers:
        return self._fits.smoothers()

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        return self._averages.rss, self._averages.edf

    @cached_property
    def _moments(self) -> Moments:
        return self._fits.moments(self._weighing.support, False)

    def _errors(self, whole: bool) -> tuple[Floats, Floats | None]:
        moments = self._fits.moments(self._weighing.support, True) if whole else self._moments
        return without_errors(self._blind, moments.se, moments.cov)

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            "candidates": len(self._candidates),
            "criterion": self.criterion,
        }
        if self._weighing.l2_ratio is not None:
            settings["l2_ratio"] = self._weighing.l2_ratio
        if self._fits.space.penalty != 1 and self.criterion in MALLOWS:
            settings["penalty"] = self._fits.space.penalty
        return settings

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        columns: dict[str, Any] = {}
        notes = ["There are too many listed candidates for guided intervals"]
        if len(self._fits.space.guide) * self._data.z.shape[2] <= MAX_RESIDUAL_ENTRIES:
            columns, notes = super()._columns(level)
        importance = np.repeat(self.importance, np.diff(self._schema.term_starts))
        if self._schema.intercept:
            importance = np.r_[1.0, importance]
        return columns | {"importance": importance}, [*self._weighing.notes, *notes]

    def _details(self) -> tuple[Table, ...]:
        return (self.top(min(5, self._weighing.support.weights.size)),)
