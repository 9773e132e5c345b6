"""Refusing weights that float64 cannot hold apart."""

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.compression.layout import Columns, Facts
from .factorisation import Factors, factorise
from .rows import Rows

# Weights within this ratio cost at most six digits.
_SAFE_SPAN = 1e12


def _losses(factors: Factors, p: int) -> tuple[Floats, Floats, Floats]:
    """Return each design's rank, and the rounding error in its basis and in its worst RSS."""
    columns, facts = Columns.of(factors.coordinates.columns), Facts.of(factors.coordinates.facts)
    residual = np.maximum(np.sqrt(columns.rss[:, p:]), columns.noise[:, p:])
    return facts.rank, facts.accuracy, (columns.noise[:, p:] / residual).max(axis=1)


def check_weights(rows: Rows, roots: Floats, factors: Factors, workers: int) -> None:
    """Refuse weights under which rows that the fit depends on are lost in rounding error.

    Negligible weights, as from a kernel or from forgetting, are harmless while the heavy rows
    determine the fit by themselves.
    """
    span = roots.max() / roots.min(where=roots > 0, initial=np.inf)
    if span <= np.sqrt(_SAFE_SPAN):
        return
    rank, *errors = _losses(factors, rows.schema.p)
    even = factorise(rows._replace(roots=np.sign(roots)), workers)
    even_rank, *even_errors = _losses(even, rows.schema.p)
    if (rank < even_rank).any() or (np.array(errors) > 1e-5 + 1e3 * np.array(even_errors)).any():
        raise ValueError(
            f"sample_weight spans a factor of 1e{2 * np.log10(span):.0f}, and the fit depends on "
            "rows that are lost in the rounding error of the heaviest. Keep the weights within a "
            f"factor of {_SAFE_SPAN:g}, or set the negligible ones to 0"
        )
