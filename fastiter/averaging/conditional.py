"""The conditional average."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..inference.contrasts import Contrasts, parameter_contrasts
from ..inference.interval import Interval
from ..kernels.arrays import Bools, Floats
from ..support.names import IntervalMethod
from ..support.tables import Table, Tabular, read_only
from .model_space import ModelSpace
from .support import Support


@dataclass(frozen=True, eq=False, repr=False)
class Conditional(Tabular):
    """Each parameter averaged over only the candidates that hold it; NaN if those have no weight.

    Attributes
    ----------
    params, se : ndarray
        The averages and their standard errors.
    param_names : tuple of str
        Their names.
    """

    params: Floats
    se: Floats
    param_names: tuple[str, ...]
    _limits: Callable[[float, str, int, Any], Interval]

    def conf_int(
        self,
        *,
        level: float = 0.95,
        method: IntervalMethod = "guided",
        draws: int = 1000,
        rng: Any = None,
    ) -> Interval:
        """Compute confidence intervals beside the conditional averages.

        Parameters
        ----------
        level, draws, rng
            As for `AverageFit.conf_int`.
        method : str, default "guided"
            "guided" and "full" are about the full model's coefficients, so their limits are the
            fit's own. The published methods mix only the candidates that hold each parameter, and
            need not keep their level. "wald" is MuMIn's interval.

        Returns
        -------
        Interval
        """
        interval = self._limits(level, method, draws, rng)
        lower, upper = (read_only(np.where(np.isnan(self.params), np.nan, a)) for a in interval)
        return replace(interval, lower=lower, upper=upper, estimate=self.params)

    def _table(self) -> Table:
        count = self.params.size // len(self.param_names)
        size = len(self.param_names)
        single = self.params.ndim == 1
        columns: dict[str, Any] = {} if single else {"replication": np.arange(count).repeat(size)}
        columns |= {
            "parameter": self.param_names * count,
            "estimate": self.params.ravel(),
            "se": self.se.ravel(),
        }
        return Table(columns, "Conditional average", index="parameter" if single else None)


def _among(support: Support, chosen: Bools) -> Support:
    """Return some of the entries, scaled to sum to 1 in each replication that has any."""
    starts = np.r_[0, chosen.cumsum()][support.starts]
    owners, weights = np.arange(starts.size - 1).repeat(np.diff(starts)), support.weights[chosen]
    totals = np.bincount(owners, weights)
    return Support(starts, support.candidates[chosen], weights / totals[owners])


def conditional_limits(
    space: ModelSpace, support: Support, limits: Callable[[Support, Contrasts], Floats]
) -> Floats:
    """Return each parameter's `limits` from the candidates that hold it, (2, R, parameters)."""
    schema, (weighted, entries) = space.schema, np.unique_inverse(support.candidates)
    lead, models = int(schema.intercept), space.models(weighted)
    found = np.full((2, support.starts.size - 1, lead + schema.p), np.nan)
    terms = np.split(np.arange(lead + schema.p), lead + schema.term_starts[:-1])
    for which, holders in zip(terms, [np.ones(len(models), bool), *models.T], strict=True):
        if which.size and holders.any():
            contrasts = parameter_contrasts(schema.p, schema.intercept, which)
            found[:, :, which] = limits(_among(support, holders[entries]), contrasts)
    return found
