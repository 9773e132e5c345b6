"""The iteration trace."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.numbers import as_floats
from ..data.schema import Schema
from ..kernels.arrays import Floats
from ..kernels.shrinkage.filters import GRID
from ..support import options
from ..support.tables import Table, Tabular, free_name
from .spectrum import iteration_shares
from .tuning import Family


@dataclass(frozen=True, eq=False, repr=False)
class Path(Tabular):
    """The iteration estimator at many n. In a batch all but `n` gain a leading axis.

    Attributes
    ----------
    n : ndarray of shape (G,)
        The numbers of iterations, as floats.
    coef : ndarray of shape (G, p)
        The coefficients, in the user's units.
    length2 : ndarray of shape (G,)
        Their squared length in the working columns.
    rss, edf : ndarray of shape (G,)
        The residual sum of squares, and the effective degrees of freedom.
    score : ndarray of shape (G,)
        The rule's score where it was computed, and NaN elsewhere. For a threshold rule it is the
        excess over the threshold, which passes at or below zero.
    feature_names : tuple of str
        The names that go with `coef`.
    """

    n: Floats
    coef: Floats
    length2: Floats
    rss: Floats
    edf: Floats
    score: Floats
    feature_names: tuple[str, ...]

    def _table(self) -> Table:
        count = self.rss.size // self.n.size
        columns: dict[str, Any] = {}
        if self.rss.ndim > 1:
            columns["replication"] = np.repeat(np.arange(count), self.n.size)
        columns["n"] = np.tile(self.n.astype(np.int64) if self.n.max() < 2**53 else self.n, count)
        columns |= {
            name: getattr(self, name).ravel() for name in ("length2", "rss", "edf", "score")
        }
        coef = self.coef.reshape(self.rss.size, -1)
        for name, values in zip(self.feature_names, coef.T, strict=True):
            columns[free_name(name, columns)] = values
        return Table(columns, "Iteration trace")


def read_iterations(n: Any, limit_allowed: bool = False) -> Floats:
    """Return a whole number n, or an array of them, as floats."""
    values = as_floats(n, "n")
    whole = (values >= 0) & (values == np.floor(values)) & (limit_allowed | (values < np.inf))
    if not (values.size and whole.all()):
        limit = ", or infinity" if limit_allowed else ""
        raise options.refuse("n", n, f"whole numbers, 0 or more{limit}")
    return values


def present_iterations(schema: Schema, m: Floats, given: int | None) -> Any:
    """Return n as a Python int on a single fit, where it can pass 2⁶³, and as floats otherwise."""
    if schema.layout != "single":
        return schema.present(m - 1)
    return int(m[0]) - 1 if given is None else given


def present_path(schema: Schema, m: Floats, *columns: Floats) -> Path:
    """Return the path at m, from columns that have a leading axis of replications."""
    coef, length2, rss, edf, score = map(schema.present, columns)
    return Path(m - 1, coef, length2, rss, edf, score, schema.names)


def scores_at(m: Floats, scores: Floats) -> Floats:
    """Return the scores of a searched grid at m, with NaN off the grid."""
    found = np.full((len(scores), m.size), np.nan)
    position = np.searchsorted(GRID[: scores.shape[1]], m)
    searched = (position < scores.shape[1]) & (GRID[np.minimum(position, GRID.size - 1)] == m)
    found[:, searched] = scores[:, position[searched]]
    return found


def trace(family: Family, scores: Floats | None, lengths: bool, n: Any) -> Path:
    """Compute the path. The `scores` are of coefficients' `lengths`, or else of residuals."""
    data, spectrum, p = family.data, family.spectrum, family.data.schema.p
    m = GRID[: family.grid_length()] if n is None else read_iterations(n).ravel() + 1
    f, q = iteration_shares(family.filters.steps[:, None] * spectrum.ratios, m)
    loadings, z, _, _, rotation, _ = spectrum.basis.coordinates
    z = z.reshape(data.replications, 1, -1)
    norm = data.responses.norm[:, None]
    amounts = f * z
    ratios = np.where(spectrum.ratios > 0, spectrum.ratios, 1.0)[:, None]
    working = (norm / np.sqrt(np.where(spectrum.top > 0, spectrum.top, 1.0))[:, None]) ** 2
    coef = (amounts if rotation is None else amounts @ rotation) @ loadings
    coef *= (norm * data.columns.scale[:, :p])[:, None]
    searched = np.empty((data.replications, 0)) if scores is None else scores
    length2 = (amounts**2 / ratios).sum(axis=2) * working
    rss = (((q * z) ** 2).sum(axis=2) + data.rss[:, None]) * norm**2
    edf = data.spread(f.sum(axis=2) + data.facts.fixed[:, None])
    score = scores_at(m, searched) * (working if lengths else norm**2)
    return present_path(data.schema, m, coef, length2, rss, edf, score)
