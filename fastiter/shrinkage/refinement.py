"""Iterative refinement of least squares, against the rows themselves."""

import numpy as np

from ..data.compressed import Compressed
from ..data.rows import Rows
from ..kernels.arrays import Floats
from ..kernels.refinement import correct_solutions, measure_gradients, start_solutions
from ..support.workers import in_blocks, run


def refine(rows: Rows, data: Compressed, params: Floats, rounds: int, workers: int) -> None:
    """Improve `params` in place, with residuals summed in twice the working precision."""
    count, p = len(params), data.schema.p
    slabs = None if rows.is_one_slab else rows.slabs()
    solution = np.empty((count, 2, 1 + p))
    gradients = np.empty((len(slabs) if slabs else 1, count, 2, 1 + p))
    start_solutions(params, data.columns, solution)

    def measure(slab: int) -> None:
        X, Y, roots = rows.slab(*slabs[slab]) if slabs else rows.whole()
        in_blocks(
            measure_gradients, count, X.size / len(X) / data.together(4), 1 if slabs else workers,
            X, Y, roots, data.columns, data.facts, solution, gradients[slab],
        )  # fmt: skip

    for _ in range(rounds):
        if slabs:
            run(measure, range(len(slabs)), workers)
        else:
            measure(0)
        in_blocks(
            correct_solutions, count, 100 + p * p / 4, workers,
            gradients, data.inverse, data.columns, data.facts, solution, params,
        )  # fmt: skip
