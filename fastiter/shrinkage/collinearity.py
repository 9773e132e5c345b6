"""Diagnostics that say whether shrinkage is needed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.reading import read_design
from ..data.sources import compressed
from ..inference.estimability import estimable_parameters
from ..kernels.arrays import Floats
from ..support.tables import Table, Tabular, free_name, read_only
from .spectrum import spectrum_of

# The customary thresholds.
_HIGH_VIF, _HIGH_CONDITION = 10.0, 30.0


@dataclass(frozen=True, eq=False, repr=False)
class Collinearity(Tabular):
    """The result of `collinearity`.

    Attributes
    ----------
    vif : ndarray of shape (p,)
        Variance inflation factors: infinite for a column that the others determine, and NaN for a
        constant one.
    condition_indices : ndarray of shape (rank,)
        √(λ₁ / λ_j) for each positive eigenvalue, smallest first.
    variance_proportions : ndarray of shape (rank, p)
        The share of each coefficient's variance that is due to each eigenvalue.
    feature_names : tuple of str
        The columns' names.
    """

    vif: Floats
    condition_indices: Floats
    variance_proportions: Floats
    feature_names: tuple[str, ...]

    @property
    def rank(self) -> int:
        """The rank of the working columns."""
        return len(self.condition_indices)

    @property
    def condition_number(self) -> float:
        """The largest condition index; infinite if some column is determined by the others."""
        if np.isinf(self.vif).any():
            return np.inf
        return float(self.condition_indices.max(initial=1.0))

    def _table(self) -> Table:
        high = int(np.count_nonzero(self.vif > _HIGH_VIF))
        verdict = (
            "shrinkage is likely to help"
            if high or self.condition_number > _HIGH_CONDITION
            else "the collinearity is mild"
        )
        notes = [
            f"rank: {self.rank} of {len(self.vif)}   condition number: {self.condition_number:.5g}",
            f"Columns with a VIF above {_HIGH_VIF:g}: {high}; {verdict}",
        ]
        shares: dict[str, Any] = {"condition index": self.condition_indices}
        for name, values in zip(self.feature_names, self.variance_proportions.T, strict=True):
            shares[free_name(name, shares)] = values.round(3)
        detail = Table(shares, "Variance proportions")
        columns = {"column": self.feature_names, "vif": self.vif}
        return Table(columns, "Collinearity", notes, "column", (detail,))


def collinearity(X: Any, *, intercept: bool = True) -> Collinearity:
    """Compute variance inflation factors, condition indices and variance proportions.

    Parameters
    ----------
    X : array_like of shape (T, p), frame, mapping or Compressed
        The predictors.
    intercept : bool, default True
        Whether to centre the columns before scaling them to one length, as a fit would.

    Returns
    -------
    Collinearity
    """
    source = X if isinstance(X, Compressed) else read_design(X, intercept)
    data = compressed(source, -1, find_copies=False).data
    if data.schema.layout == "separate":
        raise ValueError("X must be one design, not a batch of them")
    spectrum = spectrum_of(data, True, -1)
    rank = int(data.facts.rank[0])
    p = data.schema.p
    parts = spectrum.basis.formed.loadings[0, :rank] ** 2
    vif = np.where(data.columns.norm[0, :p] > 0, parts.sum(axis=0), np.nan)
    parts /= vif
    if data.deficient[0]:
        vif[~estimable_parameters(data)[0, -p:]] = np.inf
    indices = spectrum.ratios[0, :rank] ** -0.5
    return Collinearity(read_only(vif), read_only(indices), read_only(parts), data.schema.names)
