"""Richardson's recursion β ← β + α(X′y − X′Xβ), step by step."""

import math

from .arrays import Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from .coefficients import to_user_units
from .compiler import driver, inline_routine, kernel, routine
from .lanes import WIDTH, Lanes, load_first, pick, spread, store_first
from .memory import empty
from .products import multiply, multiply_columns, multiply_rows
from .spectrum import working_factor
from .svd import largest_eigenvalue
from .vectors import add_multiple, dot, fill, set_multiple, set_product


@inline_routine
def _row(gram: Matrix, i: int, alpha: float) -> Lanes:
    return alpha * load_first(gram, i * len(gram), len(gram)) if i < len(gram) else spread(0.0)


@routine
def _richardson_in_registers(
    gram: Matrix, moment: Vector, alpha: float, steps: int, beta: VectorOut
) -> None:
    """Take the steps for at most eight columns, in four short chains that never touch memory."""
    g0 = _row(gram, 0, alpha)
    g1 = _row(gram, 1, alpha)
    g2 = _row(gram, 2, alpha)
    g3 = _row(gram, 3, alpha)
    g4 = _row(gram, 4, alpha)
    g5 = _row(gram, 5, alpha)
    g6 = _row(gram, 6, alpha)
    g7 = _row(gram, 7, alpha)
    b, push = load_first(beta, 0, beta.size), alpha * load_first(moment, 0, beta.size)
    for _ in range(steps):
        first = (b + push) - g0 * pick(b, 0) - g1 * pick(b, 1)
        second = g2 * pick(b, 2) + g3 * pick(b, 3)
        third, fourth = g4 * pick(b, 4) + g5 * pick(b, 5), g6 * pick(b, 6) + g7 * pick(b, 7)
        b = (first - second) - (third + fourth)
    store_first(beta, 0, beta.size, b)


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
    if beta.size <= WIDTH:
        _richardson_in_registers(gram, moment, alpha, steps, beta)
        return
    old, new = beta, work
    for _ in range(steps):
        for i in range(beta.size):
            new[i] = old[i] + alpha * (moment[i] - dot(gram[i], old))
        old, new = new, old
    if steps % 2:
        set_multiple(1.0, work, beta)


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
    gram: CubeOut,
    moments: CubeOut,
) -> None:
    """Form X′X and X′y of the working columns or, for wide data, XX′ and y.

    `top` receives λ₁; the columns, and their lengths in `widths`, are divided by its root.
    """
    h, p = factor.shape[1], factor.shape[2]
    working, squares, work = empty(h, p), empty(2, h, h), empty(40 * h)
    for d in range(first, last):
        widest, _ = working_factor(factor[d], columns[d], facts[d], scale, widths[d], working)
        if h < p:
            multiply_rows(working, working, gram[d])
        else:
            multiply_columns(working, working, gram[d])
            multiply(z[d], working, moments[d])
        largest = largest_eigenvalue(gram[d], squares, work)
        top[d], unit = widest * widest * largest, 1.0 / math.sqrt(largest) if widest else 0.0
        set_multiple(unit, widths[d], widths[d])
        for i in range(h):
            set_multiple(unit * unit, gram[d, i], gram[d, i])
        for k in range(z.shape[1]):
            set_multiple(1.0 if h < p else unit, z[d, k] if h < p else moments[d, k], moments[d, k])


@driver
def advance_recursions(
    first: int,
    last: int,
    done: float,
    budget: float,
    gram: Cube,
    moments: Cube,
    steps: Vector,
    m: Vector,
    factor: Cube,
    widths: Matrix,
    columns: Cube,
    state: MatrixOut,
    params: MatrixOut,
) -> None:
    """Take each replication from `done` steps toward its m, by at most `budget` steps."""
    h, p = factor.shape[1], factor.shape[2]
    work, beta = empty(h), empty(p)
    for r in range(first, last):
        d, k = divmod(r, moments.shape[1])
        remaining = min(m[r % m.size] - done, budget)
        if math.isnan(m[r % m.size] + steps[d % steps.size]):
            fill(params[r], math.nan)
        elif remaining > 0.0:
            richardson(
                gram[d], moments[d, k], steps[d % steps.size], int(remaining), state[r], work
            )
            if h < p:
                fill(beta, 0.0)
                for i in range(h):
                    add_multiple(state[r, i], factor[d, i], beta)
                set_product(beta, widths[d], beta)
            else:
                set_multiple(1.0, state[r], beta)
            set_product(beta, widths[d], beta)
            to_user_units(beta, columns[d], k, params[r])
