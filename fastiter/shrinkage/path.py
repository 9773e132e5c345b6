"""The traces of the iteration estimator and of ridge."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.numbers import as_floats
from ..data.schema import Schema
from ..kernels.arrays import Floats
from ..kernels.shrinkage.filters import GRID, RIDGE_STEP, grid_length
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
        n = self.n.astype(np.int64) if self.n.max() < 2**53 else self.n
        return _tabulate(self, "n", n, "Iteration trace")


@dataclass(frozen=True, eq=False, repr=False)
class RidgePath(Tabular):
    """Ridge regression at many penalties. In a batch, the arrays gain a leading axis.

    Attributes
    ----------
    penalty : ndarray of shape (G,)
        The penalties.
    coef, length2, rss, edf, score, feature_names
        As in `Path`.
    """

    penalty: Floats
    coef: Floats
    length2: Floats
    rss: Floats
    edf: Floats
    score: Floats
    feature_names: tuple[str, ...]

    def _table(self) -> Table:
        return _tabulate(self, "penalty", self.penalty, "Ridge trace")


def _tabulate(path: Path | RidgePath, tuning: str, values: Any, title: str) -> Table:
    columns: dict[str, Any] = {}
    if path.rss.ndim > 1:
        columns["replication"] = np.repeat(np.arange(len(path.rss)), path.rss.shape[1])
    columns[tuning] = np.broadcast_to(values, path.rss.shape).ravel()
    columns |= {name: getattr(path, name).ravel() for name in ("length2", "rss", "edf", "score")}
    for name, coef in zip(path.feature_names, path.coef.reshape(path.rss.size, -1).T, strict=True):
        columns[free_name(name, columns)] = coef
    return Table(columns, title)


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


def _filtered(family: Family, f: Floats, q: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return coef, length2, rss and edf for the fitted and unfitted shares, each (D, G, h)."""
    data, spectrum, p = family.data, family.spectrum, family.data.schema.p
    loadings, z, _, _, rotation, _ = spectrum.basis.coordinates
    z = z.reshape(data.replications, 1, -1)
    norm = data.responses.norm[:, None]
    amounts = f * z
    ratios = np.where(spectrum.ratios > 0, spectrum.ratios, 1.0)[:, None]
    coef = (amounts if rotation is None else amounts @ rotation) @ loadings
    coef *= (norm * data.columns.scale[:, :p])[:, None]
    length2 = (amounts**2 / ratios).sum(axis=2) * _squared_length_unit(family)
    rss = (((q * z) ** 2).sum(axis=2) + data.rss[:, None]) * norm**2
    return coef, length2, rss, data.spread(f.sum(axis=2) + data.facts.fixed[:, None])


def _squared_length_unit(family: Family) -> Floats:
    top = family.spectrum.top
    unit: Floats = family.data.responses.norm / np.sqrt(np.where(top > 0, top, 1.0))
    return unit[:, None] ** 2


def trace(family: Family, scores: Floats | None, lengths: bool, n: Any) -> Path:
    """Compute the path. The `scores` are of coefficients' `lengths`, or else of residuals."""
    data = family.data
    m = GRID[: family.grid_length()] if n is None else read_iterations(n).ravel() + 1
    f, q = iteration_shares(family.filters.steps[:, None] * family.spectrum.ratios, m)
    searched = np.empty((data.replications, 0)) if scores is None else scores
    unit = _squared_length_unit(family) if lengths else data.responses.norm[:, None] ** 2
    return present_path(data.schema, m, *_filtered(family, f, q), scores_at(m, searched) * unit)


def _searched_penalties(family: Family, length: int) -> Floats:
    """Return each design's grid, (D, length). It ends at 0 if least squares has residual df."""
    spectrum, facts = family.spectrum, family.data.facts
    least = spectrum.ratios.min(axis=1, where=spectrum.ratios > 0, initial=1.0)
    ends = np.array([grid_length(RIDGE_STEP * ratio, True) - 1 for ratio in least])
    at_limit = (np.arange(length) >= ends[:, None]) & (facts.rows > facts.rank + facts.fixed)[
        :, None
    ]
    return np.where(at_limit, 0.0, spectrum.top[:, None] / (RIDGE_STEP * GRID[:length]))


def ridge_trace(family: Family, scores: Floats | None, penalty: Any) -> RidgePath:
    """Compute ridge's path, at some penalties or else on the grid that the rules search."""
    data, spectrum = family.data, family.spectrum
    penalties = grid = _searched_penalties(family, family.grid_length())
    if penalty is not None:
        given = as_floats(penalty, "penalty").ravel()
        if not (given.size and ((given >= 0) & (given < np.inf)).all()):
            raise options.refuse("penalty", penalty, "finite numbers, 0 or more")
        penalties = np.tile(given, (len(grid), 1))
    ratios = spectrum.ratios[:, None]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        odds = penalties[:, :, None] / spectrum.top[:, None, None] / ratios
        odds = np.where(ratios == 0, np.inf, np.where(ratios == np.inf, 0.0, odds))
        f, q = 1 / (1 + odds), 1 / (1 + 1 / odds)
    score = np.full((data.replications, penalties.shape[1]), np.nan)
    if scores is not None:
        alike = np.isclose(penalties[:, :, None], grid[:, None, : scores.shape[1]], 1e-12, 0)
        found = np.take_along_axis(scores, data.spread(alike.argmax(axis=2)), axis=1)
        np.copyto(
            score, found * data.responses.norm[:, None] ** 2, where=data.spread(alike.any(axis=2))
        )
    columns = data.spread(penalties), *_filtered(family, f, q), score
    penalties, coef, length2, rss, edf, score = map(data.schema.present, columns)
    return RidgePath(penalties, coef, length2, rss, edf, score, data.schema.names)
