"""Fits that keep their compression."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.effects import Effects
from ..data.new_rows import read_new_rows
from ..data.predictors import Predictor, from_moments
from ..inference.covariances.classical import Covariance
from ..inference.estimability import moves_constants, outside_row_space
from ..inference.exact import blind_parameters
from ..kernels.arrays import Bools, Floats
from ..kernels.constants import EPS
from ..support.tables import Table
from .effect import Grid, effect_grid
from .fit import Fit
from .summary import Units


def without_errors(
    unknown: Bools | None, se: Floats, cov: Floats | None
) -> tuple[Floats, Floats | None]:
    """Set to NaN the standard errors and covariances of any `unknown` parameters."""
    if unknown is not None:
        se[unknown] = np.nan
        if cov is not None:
            cov[unknown[:, :, None] | unknown[:, None, :]] = np.nan
    return se, cov


@dataclass(frozen=True, eq=False, repr=False)
class CompressedFit(Fit):
    """A fit that works from a compression."""

    _data: Compressed
    _given_sigma2: float | Floats | None
    _workers: int

    @property
    def cov_type(self) -> str:
        """The name of the covariance that the fit assumes."""
        return self._covariance.name

    def effect(
        self,
        name: str,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        points: int = 50,
        **keywords: Any,
    ) -> Table:
        """Compute the mean along one predictor, with its confidence band, the others held still.

        Parameters
        ----------
        name : str
            A formula's variable, or else one of `feature_names`. It runs over its levels or its
            range. Without a formula, that is its mean ± √3 standard deviations.
        by : str, optional
            A second predictor, to give a curve for each of its levels, or for its mean and a
            standard deviation to each side.
        at : mapping, optional
            The values of `name` and `by`, and one value for any other predictor. By default a
            number is held at its mean, a category at its commonest level, and absorbed effects at
            their mean.
        points : int, default 50
            How many values cover a range.
        **keywords
            For `mean_interval`: `level`, `method`, `scale` and so on.

        Returns
        -------
        Table
            The columns `name`, any `by`, estimate, lower and upper. Ridge has no limits.
        """
        grid = effect_grid(self._schema, self._predictors, name, by, at, points)
        results, notes = self._effect_at(grid, keywords)
        if (encoding := self._schema.encoding) and encoding.rows < self._most_rows:
            notes.append(f"Ranges and typical values are those of the first {encoding.rows:,} rows")
        return grid.table(results, self._subject(keywords.get("scale")), notes)

    def _subject(self, scale: object) -> str:
        """Name what `predict` gives on some scale."""
        return f"mean of {self._schema.responses[0]}"

    @property
    def _predictors(self) -> Mapping[str, Predictor]:
        if self._schema.encoding:
            return self._schema.encoding.predictors
        means, spreads = (a[0, : self._schema.p].tolist() for a in self._means_and_spreads())
        found = map(from_moments, means, spreads, strict=True)
        pairs = zip(self._schema.names, found, strict=True)
        # The compression keeps nothing of a column that is in no candidate.
        return dict(pairs if self._outside is None else itertools.compress(pairs, ~self._outside))

    def _effect_at(self, grid: Grid, keywords: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Return an effect's columns, and notes on them."""
        if self._at_mean_effects(grid, keywords):
            return {"estimate": self._predict(self._columns_at(grid)[None], **keywords)[0]}, []
        return {"estimate": self.predict(grid.rows, **keywords)}, []

    def _at_mean_effects(self, grid: Grid, keywords: dict[str, Any]) -> bool:
        """Return whether there are absorbed effects, and the user chose no levels of them."""
        names = {factor.name for factor in self._schema.absorbed}
        return bool(names) and "absorb" not in keywords and names.isdisjoint(grid.held)

    def _columns_at(self, grid: Grid) -> Floats:
        """Return the design's rows. A column that the absorbed effects explain stays with them."""
        columns: Floats = read_new_rows(grid.rows, None, self._schema, None, 1).values[0]
        if self._constants is None:
            return columns
        constant, means = self._constants
        return np.where(constant & (np.ptp(columns, axis=0) == 0), means, columns)

    def _means_and_spreads(self) -> tuple[Floats, Floats]:
        """Return the weighted means and standard deviations of X and Y, each (D, p + K)."""
        columns = self._data.columns
        sizes = columns.norm / np.sqrt(self._data.facts.weight[:, None])
        if self._schema.intercept:
            return columns.origin + columns.offset, sizes
        left = 1 - columns.lean**2
        return sizes * columns.lean, sizes * np.sqrt(np.where(left > 16 * EPS, left, 0.0))

    def _standard_units(self) -> Units:
        p, spreads = self._schema.p, self._means_and_spreads()[1]
        own = spreads[:, p:].reshape(-1, 1)
        within = ", both within the absorbed effects" if self._schema.absorbed else ""
        note = f"Standardised: in sds of the response for one sd of each column{within}"
        return Units(self._data.spread(spreads[:, :p]) / np.where(own > 0, own, np.nan), note)

    @property
    def _covariance(self) -> Covariance:
        raise NotImplementedError

    @property
    def _effects(self) -> Effects | None:
        return self._data.effects

    @cached_property
    def _blind(self) -> Bools | None:
        return blind_parameters(self._covariance, self._workers)

    def _errors_notes(self, subject: str) -> list[str]:
        """Name the covariance, for a summary."""
        if self._blind is None or not self._blind.any():
            return [f"{subject}{self._covariance}"]
        reason = "nan marks what rests on one cluster or row, or on effects that lie within them"
        return [f"{subject}{self._covariance}", reason]

    def _columns(self, level: Any) -> tuple[dict[str, Any], list[str]]:
        return {"se": self.se}, self._errors_notes("Covariance: ")

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def _statistic(self, name: str) -> Floats:
        data = self._data
        if name == "nobs":
            return data.spread(data.facts.rows)
        if name == "sigma2":
            return data.user_variance(self._given_sigma2)
        rss, edf = self._unit_rss_and_edf()
        if name == "r2":
            return np.where(data.responses.norm > 0, 1 - rss, np.nan)
        return edf if name == "edf" else data.to_user_squares(rss)

    def _centre(self) -> tuple[Floats, Floats] | None:
        if not self._data.is_far_from_zero:
            return None
        (origin, offset, *_), own, p = self._data.columns, self._data.responses, self._schema.p
        moved = (offset[:, :p] * self._params[:, -p:]).sum(axis=1)
        return origin[:, :p], own.origin + (own.offset - moved)

    @property
    def _outside(self) -> Bools | None:
        """A mask of any columns that the full model leaves out."""
        return None

    @cached_property
    def _constants(self) -> tuple[Bools, Floats] | None:
        """A mask of the full model's constant columns, (D, p), and their values, if it has any."""
        columns, p = self._data.columns, self._schema.p
        constant = columns.norm[:, :p] == 0
        if self._outside is not None:
            constant &= ~self._outside
        return (constant, (columns.origin + columns.offset)[:, :p]) if constant.any() else None

    def _unseen(self, rows: Any) -> Bools | None:
        data, marks = self._data, []
        if self._constants is not None:
            marks.append(moves_constants(rows, *self._constants))
        if np.count_nonzero(data.deficient) and self._covariance.has_df:
            marks.append(outside_row_space(data, rows))
        return np.logical_or.reduce(marks) if marks else None
