"""Least squares' t intervals, for contrasts as `express_contrasts` gives them."""

from .arrays import Cube, CubeOut, Matrix, MatrixOut, Vector
from .compiler import driver, kernel
from .lanes import WIDTH, absolute, load_first, sqrt, store_first, where
from .memory import empty
from .student import critical_values
from .vectors import dot


@kernel
def estimate_contrasts(coordinates: Cube, z: Matrix, offsets: MatrixOut) -> None:
    """Compute each replication's offsets, from one design for all or from one for each."""
    for r in range(len(z)):
        own = coordinates[r if len(coordinates) > 1 else 0]
        for i in range(len(own)):
            offsets[r, i] = dot(z[r], own[i, 1:])


@driver
def t_intervals(
    offsets: Matrix,
    variances: Matrix,
    base: Matrix,
    size: Matrix,
    df: Vector,
    level: float,
    noise: Vector,
    limits: CubeOut,
) -> None:
    """Compute limits in the user's units, widened by each replication's `noise` if there is any.

    That is the standard deviation of a new response, to which constant columns add nothing.
    """
    n, critical = offsets.shape[1], empty(df.size)
    critical_values(level, df, critical)
    for r in range(df.size):
        for i in range(0, n, WIDTH):
            unit = load_first(size[r], i, n - i)
            unit = where(unit > 0.0, unit, 0.0) if noise.size else unit
            se = unit * sqrt(absolute(load_first(variances[r], i, n - i)))
            if noise.size and noise[r] != 0.0:
                se = noise[r] * sqrt((se / noise[r]) * (se / noise[r]) + 1.0)
            centre = load_first(base[r], i, n - i) + unit * load_first(offsets[r], i, n - i)
            store_first(limits[0, r], i, n - i, centre - critical[r] * se)
            store_first(limits[1, r], i, n - i, centre + critical[r] * se)
