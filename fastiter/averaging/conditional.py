"""The conditional average."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.arrays import Floats
from ..support.tables import Table, Tabular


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
