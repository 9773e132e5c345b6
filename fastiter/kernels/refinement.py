"""Iterative refinement of least squares, with the residual and X′r in twice the precision.

The solution is kept as a high and a low part: the value at the origin, then the coefficients.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from .arrays import AnyCube, AnyMatrix, Cube, CubeOut, Cubes, Matrix, MatrixOut, Vector
from .compiler import driver, strict_routine, vectorised_routine
from .layout import NORM, OFFSET, ORIGIN, SCALE, WEIGHT
from .vectors import add_multiple, clear, dot, fill


def _type_fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda context, builder, signature, values: builder.fma(*values)


_fma = intrinsic(_type_fma)


@strict_routine
def _add(high: float, low: float, value: float) -> tuple[float, float]:
    """Add a number to high + low, keeping the rounding error."""
    total = high + value
    part = total - high
    return total, low + ((high - (total - part)) + (value - part))


@strict_routine
def _add_product(
    high: float, low: float, a: float, a_low: float, b: float, b_low: float
) -> tuple[float, float]:
    product = a * b
    return _add(high, low + (_fma(a, b, -product) + (a * b_low + a_low * b)), product)


@vectorised_routine
def _gradient(
    X: AnyMatrix,
    Y: AnyMatrix,
    response: int,
    root: Vector,
    columns: Matrix,
    solution: Matrix,
    gradient: MatrixOut,
    block: MatrixOut,
    lanes: CubeOut,
) -> None:
    """Set gradient to [1, X − origin]′ W r, over the response's length so that it stays in range.

    Rows go through in blocks, one to a SIMD lane, and each lane keeps its own sums.
    """
    p, n = X.shape[1], block.shape[1]
    unit = math.ldexp(1.0, -math.frexp(columns[NORM, p + response])[1])
    high, low = block[p], block[p + 1]
    clear(lanes[0])
    clear(lanes[1])
    for start in range(0, X.shape[0], n):
        rows, values = X[start : start + n], Y[start : start + n]
        count = rows.shape[0]
        for i in range(count):
            a, b = _add(values[i, response], -solution[1, 0], -columns[ORIGIN, p + response])
            high[i], low[i] = _add(a, b, -solution[0, 0])
        for j in range(p):
            origin, beta, beta_low = columns[ORIGIN, j], -solution[0, 1 + j], -solution[1, 1 + j]
            for i in range(count):
                block[j, i] = rows[i, j]
            for i in range(count):
                a, b = _add(block[j, i], 0.0, -origin)
                high[i], low[i] = _add_product(high[i], low[i], a, b, beta, beta_low)
        for i in range(count):
            weight = unit * root[start + i] ** 2 if root.size else unit
            a, b = _add(high[i], 0.0, low[i])
            high[i], low[i] = _add_product(0.0, 0.0, a, b, weight, 0.0)
            lanes[0, 0, i], lanes[1, 0, i] = _add(lanes[0, 0, i], lanes[1, 0, i] + low[i], high[i])
        for j in range(p):
            origin, sums, errors = columns[ORIGIN, j], lanes[0, 1 + j], lanes[1, 1 + j]
            for i in range(count):
                a, b = _add(block[j, i], 0.0, -origin)
                sums[i], errors[i] = _add_product(sums[i], errors[i], a, b, high[i], low[i])
    for j in range(p + 1):
        a, b = 0.0, 0.0
        for i in range(n):
            a, b = _add(a, b + lanes[1, j, i], lanes[0, j, i])
        gradient[0, j], gradient[1, j] = a, b


@driver
def measure_gradients(
    first: int,
    last: int,
    X: AnyCube,
    Y: AnyCube,
    roots: Matrix,
    columns: Cube,
    solution: Cube,
    gradient: CubeOut,
) -> None:
    """Compute these rows' share of each replication's gradient."""
    p, n = X.shape[2], min(X.shape[1], 32)
    block, lanes = np.empty((p + 2, n)), np.empty((2, p + 1, n))
    for r in range(first, last):
        d, k = divmod(r, Y.shape[2])
        root = roots[d % len(roots)]
        _gradient(X[d], Y[d], k, root, columns[d], solution[r], gradient[r], block, lanes)


@strict_routine
def _correct(
    gradients: Cubes,
    r: int,
    inverse: Matrix,
    columns: Matrix,
    response: int,
    weight: float,
    solution: MatrixOut,
    work: MatrixOut,
) -> None:
    """Solve the normal equations for the gradient, and add the result to the solution."""
    p, slope, step = inverse.shape[1], work[0], work[1]
    total = 0.0
    for j in range(p + 1):
        high, low = 0.0, 0.0
        for slab in range(gradients.shape[0]):
            high, low = _add(high, low + gradients[slab, r, 1, j], gradients[slab, r, 0, j])
        if j == 0:
            total = high + low
        else:
            slope[j - 1] = (high + low - columns[OFFSET, j - 1] * total) * columns[SCALE, j - 1]
    fill(step, 0.0)
    for i in range(inverse.shape[0]):
        add_multiple(dot(inverse[i], slope), inverse[i], step)
    size = math.ldexp(1.0, math.frexp(columns[NORM, p + response])[1])
    level = total / weight * size
    for j in range(p):
        change = step[j] * size * columns[SCALE, j]
        level -= change * columns[OFFSET, j]
        solution[0, 1 + j], solution[1, 1 + j] = _add(
            solution[0, 1 + j], solution[1, 1 + j], change
        )
    solution[0, 0], solution[1, 0] = _add(solution[0, 0], solution[1, 0], level)


@strict_routine
def _round(solution: Matrix, columns: Matrix, response: int, params: MatrixOut, r: int) -> None:
    p = solution.shape[1] - 1
    lead = params.shape[1] - p
    high, low = _add(solution[0, 0], solution[1, 0], columns[ORIGIN, p + response])
    for j in range(p):
        beta, beta_low = solution[0, 1 + j], solution[1, 1 + j]
        params[r, lead + j] = beta + beta_low
        high, low = _add_product(high, low, -columns[ORIGIN, j], 0.0, beta, beta_low)
    if lead:
        params[r, 0] = high + low


@driver
def start_solutions(params: Matrix, columns: Cube, solution: CubeOut) -> None:
    """Put each replication's parameters in the form that is refined."""
    p = solution.shape[2] - 1
    for r in range(len(params)):
        d, k = divmod(r, columns.shape[2] - p)
        clear(solution[r])
        add_multiple(1.0, params[r, params.shape[1] - p :], solution[r, 0, 1:])
        solution[r, 0, 0] = columns[d, OFFSET, p + k] - dot(solution[r, 0, 1:], columns[d, OFFSET])


@driver
def correct_solutions(
    first: int,
    last: int,
    gradients: Cubes,
    inverse: Cube,
    columns: Cube,
    facts: Matrix,
    solution: CubeOut,
    params: MatrixOut,
) -> None:
    """Take one step from the gradients of all the slabs of rows, and round it into `params`."""
    p = inverse.shape[2]
    work = np.empty((2, p))
    for r in range(first, last):
        d, k = divmod(r, columns.shape[2] - p)
        weight = facts[d, WEIGHT] if params.shape[1] > p else math.inf
        _correct(gradients, r, inverse[d], columns[d], k, weight, solution[r], work)
        _round(solution[r], columns[d], k, params, r)
