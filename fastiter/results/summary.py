"""Laying out a fit's summary."""

from typing import Any, NamedTuple

from ..data.schema import Schema
from ..kernels.arrays import Floats
from ..support.tables import format_cell

_IN_UNITS = ("estimate", "full model", "se", "lower", "upper")


class Units(NamedTuple):
    """What standardises each replication's coefficients, (R, p), and a note that says so."""

    factors: Floats
    note: str


def single_columns(schema: Schema, columns: dict[str, Any], units: Units | None) -> dict[str, Any]:
    """Name a single fit's rows. In standard `units`, the intercept has none."""
    if units is None:
        return {"parameter": schema.param_names, **columns}
    return {"parameter": schema.names} | {
        name: values[-schema.p :] * (units.factors[0] if name in _IN_UNITS else 1)
        for name, values in columns.items()
    }


def batch_columns(schema: Schema, params: Floats, good: Any, units: Units | None) -> dict[str, Any]:
    """Return the mean and spread of the `good` replications' parameters."""
    names = schema.param_names
    if units is not None:
        names, params = schema.names, params[:, -schema.p :] * units.factors
    params = params[good] if good.any() else params
    spread = params.std(axis=0, ddof=1 if len(params) > 1 else 0)
    return {"parameter": names, "mean": params.mean(axis=0), "sd": spread}


def heading(facts: dict[str, Any]) -> str:
    """Write named facts on one line."""
    return "   ".join(f"{name}: {format_cell(value)}" for name, value in facts.items())
