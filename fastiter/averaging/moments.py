"""The unconditional and conditional moments of an average."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..inference.contrasts import express, parameter_contrasts
from ..kernels.arrays import Floats
from ..kernels.estimates import HELD_MEAN, HELD_SQUARES, HELD_WEIGHT, SQUARES, sum_moments
from ..support.tables import Table, Tabular
from ..support.workers import in_blocks
from .forest import Forest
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


class Moments(NamedTuple):
    """In the user's units, with a leading axis of replications."""

    se: Floats
    cov: Floats
    conditional_params: Floats
    conditional_se: Floats


def moments_of(forest: Forest, support: Support, whole: bool) -> Moments:
    """Sum w (V + δδ′) over the weighted candidates; `cov` is empty unless `whole`."""
    data, schema = forest.data, forest.data.schema
    count = data.replications
    n = schema.p + schema.intercept
    se, held_params, held_se = np.empty((3, count, n))
    cov = np.empty((count, n, n) if whole else (count, 0, 0))
    contrasts = parameter_contrasts(schema.p, schema.intercept)
    omega = forest.omega()

    def task(first: int, last: int) -> None:
        own = slice(first, last)
        tile = express(forest.basis, contrasts, first, last, slice(None))
        starts, candidates, weights = support.span(first, last)
        sums, size = np.empty((last - first, 5, n)), tile.size
        walk = forest.walk(forest.tree.nodes[candidates])
        sum_moments(*walk, data.z, first, starts, weights, tile.unit, omega, sums, cov[own])
        if forest.tree.unused is not None:  # left out, which is not the same as constant
            size[:, -schema.p :][:, forest.tree.unused] = 0.0
        size[starts[1:] == starts[:-1]] = np.nan
        held = np.where(sums[:, HELD_WEIGHT] > 0, sums[:, HELD_WEIGHT], np.nan)
        se[own] = size * np.sqrt(sums[:, SQUARES])
        held_se[own] = size * np.sqrt(sums[:, HELD_SQUARES] / held)
        held_params[own] = np.where(np.isnan(held), np.nan, tile.to_user(sums[:, HELD_MEAN]))
        if whole:
            with np.errstate(over="ignore"):
                cov[own] *= size[:, :, None] * size[:, None, :]

    cost = 1000 + support.weights.size / count * n * (20 + n) / data.together(8)
    in_blocks(task, count, cost, forest.workers)
    return Moments(se, cov, held_params, held_se)
