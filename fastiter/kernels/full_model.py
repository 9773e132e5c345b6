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
    """Compute base + size · (offset ∓ t √variance) or, given no offsets, base ∓ t · size.

    Any `noise` is the standard deviation of a new response, to which constant columns add nothing.
    """
    n, critical = base.shape[1], empty(df.size)
    critical_values(level, df, critical)
    for r in range(df.size):
        for i in range(0, n, WIDTH):
            centre, se = load_first(base[r], i, n - i), load_first(size[r], i, n - i)
            se = where(se > 0.0, se, 0.0) if noise.size else se
            if offsets.size:
                centre += se * load_first(offsets[r], i, n - i)
                se *= sqrt(absolute(load_first(variances[r], i, n - i)))
            if noise.size and noise[r] != 0.0:
                se = noise[r] * sqrt((se / noise[r]) * (se / noise[r]) + 1.0)
            store_first(limits[0, r], i, n - i, centre - critical[r] * se)
            store_first(limits[1, r], i, n - i, centre + critical[r] * se)
