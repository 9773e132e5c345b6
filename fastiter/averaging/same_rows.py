"""Taking the rows again, for a criterion that needs them, and checking that they are the same."""

from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..data.reading import read_rows
from ..data.rows import Rows
from ..data.sources import compress_rows
from ..kernels.arrays import Floats
from .protocol import CandidateFits

_TOLERANCE = 1e-8


def _means(data: Compressed) -> Floats:
    means: Floats = data.columns.origin + data.columns.offset
    return means


def _agree(again: Compressed, data: Compressed) -> bool:
    """Compare lengths and means, which show other columns, and X′y, which shows other pairings."""
    norms, means = data.columns.norm, _means(data)
    comparisons = (
        (again.columns.norm, norms, norms),
        (_means(again), means, norms + np.abs(means)),
        (again.z @ again.arrays.factor, data.z @ data.arrays.factor, 1.0),
    )
    return all((np.abs(a - b) <= _TOLERANCE * size).all() for a, b, size in comparisons)


def read_same_rows(
    fits: CandidateFits, criterion: str, X: Any, y: Any, sample_weight: Any, labels: tuple[Any, Any]
) -> Rows:
    """Return the rows that the candidates' data were compressed from, or refuse others.

    `labels` are the options `cluster` and `absorb`.
    """
    data, unused = fits.data, fits.space.unused
    if X is None:
        raise ValueError(
            f'criterion="{criterion}" needs the rows again: pass X= and y=, and any sample_weight='
        )
    missing = "drop" if data.schema.dropped else "raise"
    beside = data.schema.encoding.beside if data.schema.encoding else None
    rows = read_rows(
        X, y, None, data.schema.intercept, sample_weight, missing, *labels, beside=beside
    )
    again = compress_rows(rows, fits.workers)
    if again.columns.norm.shape == data.columns.norm.shape:
        again = again if unused is None else again.restricted(~unused)
        if _agree(again, data):
            return rows
    given = "X, y, sample_weight and absorb" if data.effects else "X, y and sample_weight"
    raise ValueError(f"{given} are not the data that these candidates were fitted to")
