"""The iteration estimator by Richardson's recursion and by doubling, which need only λ₁."""

import numpy as np

from ..data.compressed import Compressed
from ..kernels.arrays import Floats
from ..kernels.shrinkage.doubling import double_replications
from ..kernels.shrinkage.richardson import advance_recursions, form_normal_equations
from ..support.workers import in_blocks

RICHARDSON_LIMIT = 1e13

# Nanoseconds of stepping between chances for Python to see Ctrl-C.
_ROUND = 5e7


# λ₁; then the widths and systems, in units in which it is 1. See `form_normal_equations`.
NormalEquations = tuple[Floats, Floats, Floats]


def normal_equations(data: Compressed, scale: bool, workers: int) -> NormalEquations:
    """Form the normal equations of the working columns."""
    designs, h, p = data.coordinates.loadings.shape
    top, widths = np.empty(designs), np.empty((designs, p))
    systems = np.empty((designs, h + 2 * data.z.shape[1], h))
    in_blocks(
        form_normal_equations, designs, 1000 + 20 * h * p, workers,
        data.arrays, scale, top, widths, systems,
    )  # fmt: skip
    return top, widths, systems


def check_richardson_steps(m: float) -> None:
    """Refuse a recursion that would take years."""
    if m > RICHARDSON_LIMIT + 1:
        raise ValueError(
            f'solver="richardson" takes n steps, and at most {RICHARDSON_LIMIT:g}, but n is '
            f'{m - 1:g}; use solver="spectral", whose cost is free of n'
        )


def solve(
    solver: str,
    data: Compressed,
    equations: NormalEquations,
    steps: Floats,
    m: Floats,
    workers: int,
) -> Floats:
    """Return the parameters after m steps, with one m for all replications or one for each."""
    _, widths, systems = equations
    designs, responses, h = data.z.shape
    count, p = designs * responses, data.schema.p
    params = np.empty((count, p + data.schema.intercept))
    if solver == "doubling":
        in_blocks(
            double_replications, count, 5000 + 4 * h * h * p, workers,
            steps, m, data.arrays, widths, params,
        )  # fmt: skip
        return params
    most = m.item() if m.size == 1 else np.fmax.reduce(m, initial=1.0)
    check_richardson_steps(most)
    step_cost = 5 + h * h / 4
    done, budget = 0.0, most if most * step_cost < _ROUND else _ROUND // step_cost + 1
    while not done or done < most:
        in_blocks(
            advance_recursions, count, budget * step_cost, workers,
            done, budget, systems, steps, m, data.arrays, widths, params,
        )  # fmt: skip
        done += budget
    return params
