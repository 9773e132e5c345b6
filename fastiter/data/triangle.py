"""The compression of a triangle R from X = QR, for callers that keep Q themselves."""

import math

import numpy as np
import scipy

from ..kernels import layout
from ..kernels.arrays import Floats
from .compressed import Compressed
from .factorisation import factorise
from .reading import read_design


def compress_triangle(triangle: Floats, count: int) -> Compressed:
    """Compress the R of `count` rows, with a zero response, keeping its square basis."""
    p, rows = len(triangle), read_design(triangle, False)
    peaks = np.maximum(np.abs(triangle).max(axis=0), 1e-300)
    norms = peaks * np.linalg.norm(triangle / peaks, axis=0)
    # R is not exact: in long columns of like values, the reflections' rounding errors add up.
    noise = 2 * math.sqrt(p * count)
    unit = np.ascontiguousarray(triangle / np.maximum(norms, 1e-300))
    inverse, zero_pivot = scipy.linalg.lapack.dtrtri(unit)
    magnification = p * float(np.abs(inverse).max())
    if zero_pivot or norms.min() < 1e-300 or not magnification * noise < 1e13:
        levels = np.append(noise * norms, 0.0)[None]
        return Compressed(rows.schema, *factorise(*rows.whole(), False, levels, 1))

    # The rank is plainly full, so R is its own factor.
    columns, facts = np.zeros((1, layout.COLUMN_ROWS, p + 1)), np.zeros((1, layout.FACTS))
    columns[0, layout.NORM, :p], columns[0, layout.SCALE, :p] = norms, 1 / norms
    facts[0, [layout.COUNT, layout.WEIGHT, layout.RANK]] = p
    facts[0, layout.TRIANGULAR], facts[0, layout.ACCURACY] = 1.0, layout.EPS * magnification
    return Compressed(
        rows.schema,
        triangle=unit[None],
        rotation=np.empty((1, 0, 0)),
        loadings=inverse.T[None],
        z=np.zeros((1, 1, p)),
        columns=columns,
        facts=facts,
        basis=np.eye(p)[None],
        singular=None,
        unscaled=False,
        log_weight=0.0,
    )
