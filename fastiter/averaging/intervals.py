"""The intervals of an average, which take a choice of method."""

from dataclasses import dataclass
from typing import Any

from ..inference.interval import Interval
from ..results.inferential import InferentialFit, Limits
from ..support.names import IntervalMethod


@dataclass(frozen=True, eq=False, repr=False)
class FitWithMethods(InferentialFit):
    """A fit whose intervals can be made in several ways."""

    def conf_int(
        self,
        *,
        level: float = 0.95,
        method: IntervalMethod = "guided",
        draws: int = 1000,
        rng: Any = None,
    ) -> Interval:
        """Compute confidence intervals for `params`.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        method : str, default "guided"
            "guided" and "full" keep their level; under normal errors of equal variance, exactly so
            with ``cov_type="classical"``. The published "wald", "mata", "mata-z", "bootstrap" and
            "bootstrap-t" can cover far less often than their level.
        draws : int, default 1000
            The bootstrap's draws for each weighted candidate.
        rng : int or numpy.random.Generator, optional
            The bootstrap's seed or generator.

        Returns
        -------
        Interval
        """
        return self._parameter_interval(level, *self._method(method, draws, rng))

    def mean_interval(
        self,
        X: Any,
        *,
        level: float = 0.95,
        method: IntervalMethod = "guided",
        draws: int = 1000,
        rng: Any = None,
        absorb: Any = None,
    ) -> Interval:
        """Compute confidence intervals for the mean at new rows.

        Parameters
        ----------
        X, absorb
            As for `predict`.
        level, method, draws, rng
            As for `conf_int`.

        Returns
        -------
        Interval
            Laid out as `predict` is.
        """
        return self._row_interval(X, absorb, level, *self._method(method, draws, rng))

    def interval(
        self,
        c: Any,
        *,
        level: float = 0.95,
        method: IntervalMethod = "guided",
        draws: int = 1000,
        rng: Any = None,
    ) -> Interval:
        """Compute a confidence interval for c′`params`.

        Parameters
        ----------
        c : array_like of shape (parameters,) or (n, parameters), or mapping
            One contrast or several. A mapping gives weights by name, 0 for the rest. Separate
            problems also take (R, n, parameters).
        level, method, draws, rng
            As for `conf_int`.

        Returns
        -------
        Interval
        """
        return self._contrast_interval(c, level, *self._method(method, draws, rng))

    def _method(self, method: str, draws: int, rng: Any) -> tuple[str, Limits]:
        """Check the options, and return the method's name and its limits."""
        raise NotImplementedError
