"""Sampling subsets under an information criterion, by several Markov chains."""

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.averaging.chain import Target, run_chain
from ..kernels.averaging.sweep import Regression, Terms
from ..kernels.inference.information import information_values
from ..support.progress import Bar
from ..support.workers import run, spans
from .criteria import INFORMATION
from .search_problem import LEAST_SQUARES

CHAINS, DRAWS = 32, 512
# The error that the chains aim for, and the most that they may end with.
_AIM, MOST_ERROR = 0.007, 0.01
# The scans between two draws, in each attempt. An attempt that fails is the next one's burn-in.
_SCANS = 1, 3, 9, 27, 81
# A call to the kernel sweeps about so many entries, so that Ctrl-C is soon seen.
_ENTRIES = 1e8


def _partners(terms: Terms, problem: Regression) -> Ints:
    """Return for each term the others that are closest to it, alone and given the rest."""
    inverse = np.linalg.inv(problem.gram + 1e-8 * np.eye(len(problem.gram)))
    scales, starts = np.sqrt(np.abs(inverse.diagonal())), terms.starts[:-1]
    nearest = []
    for correlations in problem.gram, inverse / scales / scales[:, None]:
        ties = np.add.reduceat(np.add.reduceat(correlations**2, starts), starts, axis=1)
        np.fill_diagonal(ties, -1.0)
        nearest.append(np.argsort(-ties, axis=1, kind="stable")[:, : min(2, starts.size - 1)])
    return np.hstack(nearest)


def sampled_subsets(
    terms: Terms, problem: Regression, criterion: str, k: float, workers: int, bar: Bar
) -> tuple[Bools, Floats]:
    """Return draws of equal weight, and the Monte Carlo error of each term's share of them.

    k is the smallest model's number of coefficients. The error comes from the spread of the chains,
    which start from models of all sizes.
    """
    n, rows = terms.starts.size - 1, problem.df + k
    prices = np.zeros((1, max(problem.most_rank, 0) + 1))
    sizes = np.arange(k, k + prices.size, dtype=np.float64)[None]
    information_values(INFORMATION[criterion], sizes, 1, np.array([rows]), prices)
    usable = int(np.isfinite(prices).sum())
    problem = problem._replace(most_rank=max(usable - 1, 0))
    target = Target(rows, prices[0], problem.rss or LEAST_SQUARES, _partners(terms, problem))
    generators = np.random.default_rng(0).spawn(CHAINS)
    shares = np.linspace(0, min(terms.most, usable) / n, CHAINS)[:, None]
    states = (np.array([rng.random(n) for rng in generators]) < shares).astype(np.int64)
    draws = np.empty((CHAINS, DRAWS, n), bool)

    # A scan sweeps the table, and tries each term by eliminating its columns.
    cost = len(problem.gram) ** 3 + np.sum(1000 + 4 * np.diff(terms.starts) ** 3)

    def advance(scans: int, count: int) -> None:
        for first, last in spans(count, _ENTRIES / (scans * cost)):

            def task(c: int, own: slice = slice(first, last)) -> None:
                run_chain(terms, problem, target, generators[c], states[c], scans, draws[c, own])

            run(task, range(CHAINS), workers)
            bar.update(CHAINS * (last - first))

    advance(1, DRAWS // 8)
    for scans in _SCANS:
        advance(scans, DRAWS)
        errors = draws.mean(axis=1).std(axis=0, ddof=1) / CHAINS**0.5
        hopeless = scans == _SCANS[-2] and errors.max() > 3 * MOST_ERROR
        if errors.max() < _AIM or hopeless:
            break
    return draws.reshape(-1, n), errors
