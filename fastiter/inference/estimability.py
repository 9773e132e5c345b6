"""Which parameters, contrasts and new rows the data can speak for."""

from typing import Any

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Bools, Floats
from ..support import options
from ..support.workers import spans
from .contrasts import Basis, Contrasts, express, parameter_contrasts

_DENSE_ENTRIES = 2**20


def _row_space(data: Compressed, designs: slice) -> tuple[Floats, Floats]:
    """Return the right singular vectors of deficient designs, and a tolerance for lying in them."""
    inverse, noise = data.inverse[designs], data.columns.noise[designs, : data.schema.p]
    lengths = np.sqrt(np.einsum("dip,dip->di", inverse, inverse))[:, :, None]
    tolerance = 1e-13 + 16 * (data.facts.accuracy[designs] + (noise**2).sum(axis=1))
    return inverse / np.where(lengths > 0, lengths, 1.0), tolerance[:, None]


def estimable(data: Compressed, designs: slice, unit: Floats) -> Bools:
    """Return whether the data determine each contrast in unit form."""
    right, tolerance = _row_space(data, designs)
    slopes = unit[:, :, 1:]
    outside = slopes - (slopes @ right.swapaxes(1, 2)) @ right
    within: Bools = (outside**2).sum(axis=2) <= tolerance * (unit**2).sum(axis=2)
    return within | ~data.deficient[designs, None]


def _estimable_contrasts(data: Compressed, contrasts: Contrasts) -> Bools:
    tile = express(Basis(data, data.coordinates), contrasts, 0, data.replications, slice(None))
    return estimable(data, slice(None), tile.unit)


def estimable_parameters(data: Compressed) -> Bools:
    """Return whether the data determine each parameter, (D, parameters), with no p × p matrix."""
    schema = data.schema
    right, tolerance = _row_space(data, slice(None))
    exempt = (data.columns.norm[:, : schema.p] == 0) | ~data.deficient[:, None]
    slopes: Bools = exempt | (1 - np.einsum("dip,dip->dp", right, right) <= tolerance)
    if not schema.intercept:
        return slopes
    first = _estimable_contrasts(data, parameter_contrasts(schema.p, True, np.zeros(1, int)))
    return np.concatenate([first, slopes], axis=1)


def warn_of_rank(data: Compressed) -> None:
    """Name the parameters that the data do not determine."""
    unknown = ~estimable_parameters(data)
    names = [data.schema.param_names[j] for j in np.flatnonzero(unknown.any(axis=0))]
    where = f" in {data.deficient.sum():,} of the designs" if len(unknown) > 1 else ""
    options.warn(
        f"X lacks full rank{where}, so the data do not determine {options.listing(names)}. They "
        "have the minimum-norm solution, with NaN for their standard errors and intervals"
    )


def _dense(rows: Any, span: tuple[int, int], columns: Any = slice(None)) -> Floats:
    own = slice(*span)
    is_array = isinstance(rows, np.ndarray)
    part: Floats = rows[:, own, columns] if is_array else rows[own][:, columns].toarray()[None]
    return part


def moves_constants(rows: Any, constant: Bools, values: Floats) -> Bools:
    """Return, for each design and new row, whether it differs in a column that never varied.

    `constant` (D, p) marks those columns, and `values` holds what they always were.
    """
    columns, moved = np.flatnonzero(constant.any(axis=0)), []
    marked, always = constant[:, None, columns], values[:, None, columns]
    for span in spans(rows.shape[-2], _DENSE_ENTRIES / max(marked.size, 1)):
        differs = np.abs(_dense(rows, span, columns) - always) > 1e-12 * np.abs(always)
        moved.append((differs & marked).any(axis=2))
    return np.concatenate(moved, axis=1)


def outside_row_space(data: Compressed, rows: Any) -> Bools:
    """Return, for each design and new row, whether it breaks a relation that the data's rows obey.

    Such is an empty cell of two crossed factors. With no residual degrees of freedom every new row
    would, and none is marked.
    """
    parts = []
    for span in spans(rows.shape[-2], _DENSE_ENTRIES / data.inverse[:, 0].size):
        slopes = _dense(rows, span)
        leads = np.full((1, slopes.shape[1]), float(data.schema.intercept))
        parts.append(~_estimable_contrasts(data, Contrasts(slopes, leads)))
    has_df = data.df.reshape(len(data.z), -1).any(axis=1)
    outside: Bools = np.concatenate(parts, axis=1) & has_df[:, None]
    return outside
