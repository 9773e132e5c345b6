"""Applying parameters to rows."""

from typing import Any

import numpy as np

from ..kernels.arrays import Floats


def apply_params(params: Floats, rows: Any) -> Floats:
    """Apply parameters to rows; if there is one more of them than columns, it is the intercept."""
    p = rows.shape[-1]
    coef, has_intercept = params[:, -p:], params.shape[1] > p
    if not isinstance(rows, np.ndarray):
        values: Floats = (rows @ coef.T).T
    elif len(rows) > 1:
        values = np.einsum("rnp,rp->rn", rows, coef)
    elif has_intercept and len(params) > 4 * p:  # a copy of the rows saves a pass over the values
        design: Floats = np.vstack([np.ones(rows.shape[1]), rows[0].T])
        return params @ design
    else:
        values = coef @ rows[0].T
    if has_intercept:
        values += params[:, :1]
    return values
