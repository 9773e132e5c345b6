"""Richardson's recursion β ← β + α(X′y − X′Xβ), step by step."""

import math

from .arrays import Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .coefficients import to_user_units
from .compiler import driver, kernel
from .lanes import WIDTH, load_first, store_first
from .memory import empty
from .products import multiply, multiply_columns, multiply_rows
from .spectrum import working_factor
from .top_eigenvalue import largest_eigenvalue
from .unrolled import FEW, richardson_in_registers
from .vectors import add_multiple, clear, combine_rows, fill, set_multiple, set_product


@kernel
def richardson(
    gram: Matrix, moment: Vector, alpha: float, steps: int, beta: VectorOut, work: VectorOut
) -> None:
    """Take steps of β ← β + α(X′y − X′Xβ) in place. From zero, n + 1 steps give β_n.

    Parameters
    ----------
    gram : ndarray of shape (p, p)
        X′X.
    moment : ndarray of shape (p,)
        X′y.
    alpha : float
        The step, in (0, 2 / λ₁).
    steps : int
        How many steps to take.
    beta : ndarray of shape (p,)
        The start, overwritten by the result.
    work : ndarray of shape (p,)
        Overwritten.
    """
    if beta.size <= FEW:
        richardson_in_registers(gram, moment, alpha, steps, beta)
        return
    for _ in range(steps):
        combine_rows(beta, gram, work)
        for j in range(0, beta.size, WIDTH):
            left = beta.size - j
            gradient = load_first(moment, j, left) - load_first(work, j, left)
            store_first(beta, j, left, load_first(beta, j, left) + alpha * gradient)


@driver
def form_normal_equations(
    first: int,
    last: int,
    factor: Cube,
    z: Cube,
    columns: Cube,
    facts: Matrix,
    scale: bool,
    top: VectorOut,
    widths: MatrixOut,
    systems: CubeOut,
) -> None:
    """Form X′X and X′y of the working columns or, for wide data, XX′ and y.

    `top` receives λ₁; the columns, and their lengths in `widths`, are divided by its root. The
    rows of a system are those of the Gram matrix, then the responses' moments, then their starts.
    """
    h, p, responses = factor.shape[1], factor.shape[2], z.shape[1]
    working, squares = empty(h, p), empty(2, h, h)
    for d in range(first, last):
        widest = working_factor(factor[d], columns[d], facts[d], scale, widths[d], working)
        gram = systems[d, :h]
        if h < p:
            multiply_rows(working, working, gram)
        else:
            multiply_columns(working, working, gram)
            multiply(z[d], working, systems[d, h:])
        largest = largest_eigenvalue(gram, squares)
        top[d], unit = widest * widest * largest, 1.0 / math.sqrt(largest) if widest else 0.0
        set_multiple(unit, widths[d], widths[d])
        for i in range(h):
            set_multiple(unit * unit, gram[i], gram[i])
        for k in range(responses):
            moment = systems[d, h + k]
            set_multiple(1.0 if h < p else unit, z[d, k] if h < p else moment, moment)
        clear(systems[d, h + responses :])


@driver
def advance_recursions(
    first: int,
    last: int,
    done: float,
    budget: float,
    systems: CubeOut,
    steps: Vector,
    m: Vector,
    factor: Cube,
    widths: Matrix,
    columns: Cube,
    params: MatrixOut,
) -> None:
    """Take each replication from `done` steps toward its m, by at most `budget` steps."""
    h, p = factor.shape[1], factor.shape[2]
    work, beta, responses = empty(h), empty(p), columns.shape[2] - p
    for r in range(first, last):
        d, k = divmod(r, responses)
        remaining = min(m[r % m.size] - done, budget)
        if math.isnan(m[r % m.size] + steps[d % steps.size]):
            fill(params[r], math.nan)
        elif remaining > 0.0:
            gram, moment, state = systems[d, :h], systems[d, h + k], systems[d, h + responses + k]
            richardson(gram, moment, steps[d % steps.size], int(remaining), state, work)
            if h < p:
                fill(beta, 0.0)
                for i in range(h):
                    add_multiple(state[i], factor[d, i], beta)
                set_product(beta, widths[d], beta)
            else:
                set_multiple(1.0, state, beta)
            set_product(beta, widths[d], beta)
            to_user_units(beta, columns[d], k, params[r])
