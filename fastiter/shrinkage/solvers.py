"""The iteration estimator by Richardson's recursion and by doubling, on the compression."""

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.coefficients import TUNING
from ..kernels.recursion import advance_recursions, form_normal_equations
from ..kernels.schulz import double_replications
from ..support.workers import in_blocks
from .tuning import Family

RICHARDSON_LIMIT = 1e13

# Nanoseconds of stepping between chances for Python to see Ctrl-C.
_ROUND = 5e7


def check_richardson_steps(m: float) -> None:
    """Refuse a recursion that would take years."""
    if m > RICHARDSON_LIMIT + 1:
        raise ValueError(
            f'solver="richardson" takes n steps, and at most {RICHARDSON_LIMIT:g}, but n is '
            f'{m - 1:g}; use solver="spectral", whose cost is free of n'
        )


def solve_by_richardson(family: Family, outcome: Floats, params: Floats) -> None:
    """Overwrite `params` with the recursion's result after each replication's m steps."""
    data, spectrum, steps, _, _, workers = family
    factor, count = data.factor, len(params)
    designs, h, p = factor.shape
    most = outcome.item(TUNING) if count == 1 else np.fmax.reduce(outcome[:, TUNING])
    check_richardson_steps(most)
    gram, moments, state = np.empty((designs, h, h)), np.empty(data.z.shape), np.zeros((count, h))
    in_blocks(
        form_normal_equations,
        designs,
        300 + h * h * p / 10,
        workers,
        factor,
        spectrum.widths,
        data.z,
        gram,
        moments,
    )
    step_cost, done = 10 + h * h / 2, 0.0
    budget = min(_ROUND // step_cost + 1, most)
    while done < most:
        in_blocks(
            advance_recursions, count, budget * step_cost, workers,
            done, budget, gram, moments, steps, outcome, factor, spectrum.widths, data.columns, state, params,
        )  # fmt: skip
        done += budget


def solve_by_doubling(family: Family, outcome: Floats, params: Floats) -> None:
    """Overwrite `params` with the result of doubling to each replication's m."""
    data, spectrum, steps, _, _, workers = family
    h, p = data.factor.shape[1:]
    in_blocks(
        double_replications, len(params), 5000 + 4 * h * h * p, workers,
        steps, outcome, data.factor, spectrum.widths, data.z, data.columns, data.facts, params,
    )  # fmt: skip
