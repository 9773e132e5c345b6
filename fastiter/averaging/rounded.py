"""Finding the columns that the others may explain up to rounding; see the kernel of that name."""

import numpy as np

from ..data.compressed import Compressed
from ..data.rows import Rows
from ..kernels.arrays import Floats
from ..kernels.averaging.model_space import SUBSETS
from ..kernels.averaging.rounded import ROUNDED
from ..kernels.constants import EPS
from .model_space import ModelSpace

# A column that differs from the others in one row alone fits that row's error, however large. So
# it is barred from this variance inflation factor on, whatever it gains.
_LONE = 1e3


def _lone_columns(data: Compressed, rows: Rows) -> Floats:
    """Return the most that one row of leverage 1 adds to each column's variance inflation."""
    p, columns, inverse = data.schema.p, data.columns, data.inverse
    most = np.zeros((len(inverse), p))
    for span in rows.chunks():
        X, _, roots, leverage = rows.chunk(*span)
        weights = np.ones((1, X.shape[1], 1)) if roots is None else roots[:, :, None]
        centred = (X - columns.origin[:, None, :p]) - columns.offset[:, None, :p]
        basis = (centred * weights * columns.scale[:, None, :p]) @ inverse.swapaxes(1, 2)
        mean = weights[:, :, 0] ** 2 * (data.facts.fixed / data.facts.weight)[:, None]
        mean = mean if leverage is None else leverage
        designs, alone = np.nonzero(mean + np.vecdot(basis, basis) > 1 - 1e-9)
        np.maximum.at(most, designs, np.vecmat(basis[designs, alone], inverse[designs]) ** 2)
    return most


def inflation_caps(space: ModelSpace, data: Compressed, rows: Rows | None) -> Floats | None:
    """Return the `caps` of `bar_rounded_columns`, or None if no subset can be barred.

    Terms that need one another are exempt: a year and its square are as close as a rounded copy.
    """
    if space.kind != SUBSETS:
        return None
    facts = data.facts
    if facts.triangular.all() and facts.accuracy.max() < EPS * _LONE**0.5:
        return None
    inflation = np.einsum("dip,dip->dp", data.inverse, data.inverse).max()
    caps = np.full((len(data.z), data.schema.p), np.inf)
    if rows is not None and inflation > _LONE:
        caps[_lone_columns(data, rows) > _LONE] = _LONE
    if inflation <= ROUNDED and caps.min() == np.inf and not data.deficient.any():
        return None
    assert space.choice is not None
    linked = np.isin(np.arange(len(data.schema.terms)), space.choice.needs)
    caps[:, np.repeat(linked, np.diff(data.schema.term_starts))] = np.nan
    return caps
