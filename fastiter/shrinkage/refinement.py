"""Iterative refinement of least squares, against the rows themselves."""

import numpy as np

from ..data.rows import Rows
from ..kernels.arrays import Floats
from ..kernels.compression.layout import Coordinates
from ..kernels.shrinkage.refinement import correct_solutions, measure_gradients, start_solutions
from ..support.workers import in_blocks, run


def refine(rows: Rows, data: Coordinates, params: Floats, rounds: int, workers: int) -> None:
    """Improve `params` in place, with residuals summed in twice the working precision."""
    (count, _), p, sharing = params.shape, rows.schema.p, 4 if rows.Y.shape[2] > 4 else 1
    chunks = None if rows.is_one_chunk else rows.chunks()
    solution = np.empty((count, 2, 1 + p))
    gradients = np.empty((len(chunks) if chunks else 1, count, 2, 1 + p))
    start_solutions(params, data.columns, solution)

    def measure(chunk: int) -> None:
        batch = rows.chunk(*chunks[chunk]) if chunks else rows.whole()
        in_blocks(
            measure_gradients, count, batch.X.shape[1] * p / sharing, 1 if chunks else workers,
            batch, data, solution, gradients[chunk],
        )  # fmt: skip

    for _ in range(rounds):
        run(measure, range(len(gradients)), workers)
        in_blocks(
            correct_solutions, count, 100 + p * p / 4, workers, gradients, data, solution, params
        )
