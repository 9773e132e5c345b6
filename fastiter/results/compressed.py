"""Fits that keep their compression."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.effects import Effects
from ..inference.covariances.classical import Covariance
from ..inference.estimability import moves_constants, outside_row_space
from ..inference.exact import blind_parameters
from ..kernels.arrays import Bools, Floats
from .fit import Fit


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
