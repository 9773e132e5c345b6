"""The candidates' least-squares fits to a working problem, from which their exact fits start."""

from ..arrays import BoolMatrixOut, Indices, MatrixOut
from ..averaging.model_space import Space
from ..averaging.walk import (
    COLUMN,
    add_coefficients,
    allocate_trail,
    allocate_walk,
    project,
    reach,
    restart,
    start_trail,
)
from ..compression.layout import NORM, OFFSET, ORIGIN, Compression
from ..jit.compiler import driver
from ..jit.memory import empty
from ..linalg.vectors import set_multiple


@driver
def fit_working_problem(
    space: Space,
    data: Compression,
    owners: Indices,
    candidates: Indices,
    free: BoolMatrixOut,
    beta: MatrixOut,
) -> None:
    """Mark each candidate's independent columns, and add its coefficients to `beta`.

    Both start as zeros. Each replication of `data` has a design of its own.
    """
    walk, p = allocate_walk(space, data), data.factor.shape[2]
    trail = allocate_trail(walk)
    amounts = empty(trail.amounts.size)
    for e in range(owners.size):
        d, columns = owners[e], data.columns[owners[e]]
        if e == 0 or d != owners[e - 1]:
            restart(walk)
            start_trail(data.z[d, 0], trail.rests, trail.squares)
        kept, height = reach(space, data, d, walk, space.nodes[candidates[e]])
        project(walk, kept, height, trail)
        set_multiple(columns[NORM, p], trail.amounts, amounts)
        add_coefficients(walk, height, amounts, beta[e, 1:])
        free[e, 0], beta[e, 0] = space.intercept, columns[ORIGIN, p] + columns[OFFSET, p]
        for i in range(height):
            free[e, 1 + walk.stack[COLUMN, i]] = True
