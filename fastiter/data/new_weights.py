"""Reading the weights of the rows whose responses are to be predicted."""

from typing import Any

import numpy as np

from ..kernels.arrays import Floats
from .frames import check_aligned, is_table, named_column, pandas_indexes
from .new_rows import NewRows
from .numbers import as_floats
from .schema import Schema


def read_new_weights(
    sample_weight: Any, X: Any, new: NewRows, schema: Schema, replications: int
) -> Floats:
    """Return the weights of the complete rows, (1 or R, rows); NaN if one may be missing."""
    if isinstance(sample_weight, str):
        sample_weight = named_column(X, sample_weight, "sample_weight")
    if is_table(X) and (own := pandas_indexes(sample_weight, "sample_weight")):
        check_aligned(pandas_indexes(X, "X") + own)
    weights = as_floats(sample_weight, "sample_weight")
    count = new.values.shape[-2] if new.incomplete is None else new.incomplete.size
    shapes = [(count,), (replications, count)] if schema.layout == "separate" else [(count,)]
    if weights.ndim and weights.shape not in shapes:
        allowed = " or ".join(map(str, shapes))
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but must be a number or have shape {allowed}"
        )
    weights = np.atleast_2d(weights) if weights.ndim else np.full((1, count), weights)
    valid = ((weights > 0) & (weights < np.inf)) | (schema.drops_missing & np.isnan(weights))
    if not valid.all():
        design, row = np.argwhere(~valid)[0]
        raise ValueError(
            f"sample_weight is {weights[design, row]} in row {row}; "
            "a new row's weight must be finite and above 0"
        )
    return weights if new.incomplete is None else weights[:, ~new.incomplete]
