"""The covariance of z when the errors' variances may differ."""

import numpy as np

from ..data.compressed import Compressed
from ..data.rows import Rows
from ..data.sources import need_rows
from ..kernels.arrays import Floats
from ..kernels.leverage import sum_sandwich
from ..support import options
from .contrasts import Basis

COV_TYPES = ("classical", "hc3")


def is_robust(cov_type: object) -> bool:
    """Check `cov_type`, and return whether it asks for HC3."""
    return options.choice("cov_type", cov_type, COV_TYPES) == "hc3"


def leverage_error(need: str, row: int) -> ValueError:
    """Return the error for a row that the others cannot predict."""
    return ValueError(
        f"{need} divides by 1 − leverage, but row {row} has leverage 1: it alone determines a "
        "coefficient. Leave out that row or that column"
    )


def sandwich(
    data: Compressed,
    rows: Rows | None,
    directions: Floats,
    known: Floats,
    z: Floats,
    hc3: bool,
    workers: int,
) -> Floats:
    """Return Σ e² u u′ over the rows u of a basis, with e / (1 − h) for e if `hc3`."""
    need = 'cov_type="hc3"' if hc3 else 'criterion="hrcp"'
    size, p = 1 + z.shape[2], data.schema.p
    arguments = hc3, directions, known, z, data.columns, data.facts
    omega, stopper = need_rows(rows, need).sum_kernel(
        sum_sandwich, (data.replications, size, size), 10 + p * (2 + size / 10), workers,
        *arguments, together=data.together(16),
    )  # fmt: skip
    if stopper is not None and data.schema.layout == "single" and data.df[0] > 0:
        raise leverage_error(need, stopper)
    return omega


def with_hc3(basis: Basis, rows: Rows | None, known: Floats, workers: int) -> Basis:
    """Return the basis with the HC3 covariance of its z."""
    omega = sandwich(basis.data, rows, basis.directions, known, basis.z, True, workers)
    return basis._replace(omega=omega)


def fail_without_hc3(basis: Basis, results: Floats, own: slice = slice(None)) -> None:
    """Set to NaN the results of those of a batch's `own` replications with a row of leverage 1."""
    if basis.omega is not None:
        results[np.isnan(basis.omega[own, 0, 0]) & (basis.data.df[own] > 0)] = np.nan
