"""The covariance of z, from each row's own residual."""

import math

from ..arrays import CubeOut, MatrixOut
from ..compression.layout import Coordinates, RowBatch, designs_in, replications_of
from ..compression.rows import RowBlock, allocate_rows, load_basis, load_residual
from ..jit.compiler import driver, routine
from ..jit.memory import empty
from ..linalg.products import add_cross_products
from ..linalg.vectors import aligned_empty, clear, set_product


@routine
def _add_block(block: RowBlock, scaled: MatrixOut, cross: MatrixOut, omega: MatrixOut) -> None:
    """Add Σ e² u u′ to omega."""
    size = len(omega)
    clear(cross)
    for i in range(size):
        set_product(block.basis[i], block.residual[0], scaled[i])
    add_cross_products(scaled, cross[:size])
    for i in range(size):
        for j in range(i + 1):
            omega[i, j] = omega[j, i] = omega[i, j] + cross[i, j]


@driver
def sum_sandwich(
    first: int, last: int, rows: RowBatch, data: Coordinates, power: int, omega: CubeOut
) -> int:
    """Set omega to these rows' Σ e² u u′ / (1 − h)^power, where u is a row of the basis.

    The `power` is 0, 1 or 2. Returns the first row that this divides by 0, or −1.
    """
    responses, block = data.z.shape[1], allocate_rows(rows.X.shape[1], data)
    n, stopper, side = block.roots.size, -1, (len(block.basis) + 3) // 4 * 4
    cross, scaled, factors = empty(side, side), aligned_empty(side, n), empty(n)
    clear(scaled)
    for r in range(first, last):
        clear(omega[r])
    for d in designs_in(first, last, responses):
        for start in range(0, rows.X.shape[1], n):
            load_basis(rows, data, d, start, block)
            for t in range(n):
                slack = block.slack[t] if block.roots[t] > 0.0 and power else 1.0
                factors[t] = 1.0 / (slack if power == 2 else math.sqrt(slack))
                stopper = start + t if stopper < 0 and slack == 0.0 else stopper
            for r in replications_of(d, first, last, responses):
                load_residual(rows, data, d, r - d * responses, start, block)
                set_product(factors, block.residual[0], block.residual[0])
                _add_block(block, scaled, cross, omega[r])
    return stopper
