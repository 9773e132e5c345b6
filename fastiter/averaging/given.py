"""Reading the weights that the user gives to the candidates."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.numbers import as_floats
from ..kernels.arrays import Floats
from ..kernels.inference.mixtures import WEIGHT_SUM_TOLERANCE
from .protocol import CandidateFits, Fitted


def _refuse_unless_failed(invalid: Floats, batch: bool) -> None:
    """Refuse invalid rows of weights, unless they are a batch's failed replications, all NaN."""
    if batch:
        invalid = invalid[~np.isnan(invalid).all(axis=1)]
    if len(invalid):
        least, total = invalid[0].min(), invalid[0].sum()
        fault = f"include {least:.9g}" if least < 0 else f"sum to {total:.9g}"
        raise ValueError(f"weights must be 0 or more and sum to 1; the first that fail {fault}")


def read_weights(weights: Any, fits: CandidateFits, fitted: Callable[[], Fitted]) -> Floats:
    """Return the user's weights as (R, M), scaled to sum to exactly 1."""
    data = fits.data
    shape = data.replications, len(fits.space)
    batch = data.schema.layout != "single"
    values = as_floats(weights, "weights")
    shapes = [shape[1:], shape] if batch else [shape[1:]]
    if values.shape not in shapes:
        allowed = " or ".join(map(str, shapes))
        raise ValueError(f"weights has shape {values.shape}, but must have shape {allowed}")
    values = np.broadcast_to(values, shape)
    totals = values.sum(axis=1, keepdims=True)
    valid = (np.abs(totals[:, 0] - 1) <= WEIGHT_SUM_TOLERANCE) & (values >= 0).all(axis=1)
    if not valid.all():
        _refuse_unless_failed(values[~valid], batch)
    if (data.df <= 0).any():
        saturated = fitted().k >= data.facts.rows[:, None]
        if (saturated & (values > 0)).any():
            raise ValueError(
                "weights must be 0 for a candidate with no residual degrees of freedom"
            )
    shares: Floats = np.divide(values, totals, order="C")
    return shares
