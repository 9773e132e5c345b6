"""Richardson's recursion β ← β + α(X′y − X′Xβ), step by step."""

import math

from ..arrays import CubeOut, Matrix, MatrixOut, Vector, VectorOut
from ..compression.layout import Compression, to_user_units
from ..jit.compiler import driver, kernel
from ..jit.lanes import WIDTH, load_first, pick, spread, store_first
from ..jit.memory import empty
from ..linalg.eigen import eigen
from ..linalg.products import multiply, multiply_columns, multiply_rows
from ..linalg.vectors import clear, combine_rows, copy, fill, rescale, set_product
from .spectrum import working_factor


@kernel
def richardson(
    gram: Matrix, moment: Vector, alpha: float, steps: int, beta: VectorOut, work: VectorOut
) -> None:
    """Take steps of β ← β + α(X′y − X′Xβ) in place. From zero, n + 1 steps give β_n.

    This is the recursion of Neblik (2008, "Iterative Folge").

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
    p = beta.size
    if p <= WIDTH:  # each step waits on the last, which is three times as quick in a register
        state, push = load_first(beta, 0, p), alpha * load_first(moment, 0, p)
        for _ in range(steps):
            sums, other = state + push, spread(0.0)
            for i in range(p):  # two sums in turn hide the adder's latency
                sums, other = other, sums - (alpha * load_first(gram, i * p, p)) * pick(state, i)
            state = sums + other
        store_first(beta, 0, p, state)
        return
    for _ in range(steps):
        combine_rows(beta, gram, work)
        for j in range(p):
            beta[j] += alpha * (moment[j] - work[j])


@driver
def form_normal_equations(
    first: int,
    last: int,
    data: Compression,
    scale: bool,
    top: VectorOut,
    widths: MatrixOut,
    systems: CubeOut,
) -> None:
    """Form X′X and X′y of the working columns or, for wide data, XX′ and y.

    `top` receives λ₁; the columns, and their lengths in `widths`, are divided by its root. The
    rows of a system are those of the Gram matrix, then the responses' moments, then their starts.
    """
    (_, h, p), z, responses = data.factor.shape, data.z, data.z.shape[1]
    working, values, vectors = empty(h, p), empty(h), empty(h, h)
    for d in range(first, last):
        widest, system = working_factor(data, d, scale, widths[d], working), systems[d]
        if h < p:
            multiply_rows(working, working, system[:h])
        else:
            multiply_columns(working, working, system[:h])
            multiply(z[d], working, system[h:])
        largest = values[0] if eigen(system[:h], values, vectors) else math.nan
        top[d], unit = widest * widest * largest, 1.0 / math.sqrt(largest) if widest else 0.0
        rescale(widths[d], unit)
        for i in range(h):
            rescale(system[i], unit * unit)
        for k in range(responses):
            if h < p:
                copy(z[d, k], system[h + k])
            else:
                rescale(system[h + k], unit)
        clear(system[h + responses :])


@driver
def advance_recursions(
    first: int,
    last: int,
    done: float,
    budget: float,
    systems: CubeOut,
    steps: Vector,
    m: Vector,
    data: Compression,
    widths: Matrix,
    params: MatrixOut,
) -> None:
    """Take each replication from `done` steps toward its m, by at most `budget` steps."""
    (_, h, p), responses = data.factor.shape, data.z.shape[1]
    work, beta = empty(h), empty(p)
    for r in range(first, last):
        d, k = divmod(r, responses)
        remaining = min(m[r % m.size] - done, budget)
        if math.isnan(m[r % m.size] + steps[d % steps.size]):
            fill(params[r], math.nan)
        elif remaining > 0.0:
            gram, moment, state = systems[d, :h], systems[d, h + k], systems[d, h + responses + k]
            richardson(gram, moment, steps[d % steps.size], int(remaining), state, work)
            if h < p:
                combine_rows(state, data.factor[d], beta)
                set_product(widths[d], beta, beta)
            set_product(widths[d], beta if h < p else state, beta)
            to_user_units(beta, data.columns[d], k, params[r])
