"""How often intervals cover, and how long they are."""

import functools
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support import options
from .blocks import read_designs, simulate
from .choices import IntervalChoice, interval, read_methods
from .fits import Fits
from .sample import Sample, targets_of
from .study import Study, assemble, with_errors
from .sums import Estimate, PairSums

_FIGURES = ("coverage", "left", "right", "length")


@dataclass(frozen=True)
class _Sums:
    """The sums of each figure for each target: their leading axes are (targets, figures)."""

    targets: tuple[str, ...]
    pairs: PairSums

    def __add__(self, other: _Sums) -> _Sums:
        if other.targets != self.targets:
            raise ValueError("a design must give the same targets every time it is called")
        return _Sums(self.targets, self.pairs + other.pairs)


def _measure(methods: Mapping[str, Any], level: float, sample: Sample) -> _Sums:
    fits = Fits(sample, own_contrasts=sample.contrasts.ndim == 3)
    limits = [fits.limits(label, method, level) for label, method in methods.items()]
    lower, upper = np.ascontiguousarray(np.transpose(limits, (1, 3, 0, 2)))
    truth = np.atleast_2d(np.vecdot(sample.contrasts, sample.params[..., None, :])).T[:, None]
    with np.errstate(all="ignore"):  # a limit may be infinite
        left, right = truth < lower, truth > upper
        figures = np.stack([~(left | right), left, right, upper - lower], axis=1)
        np.copyto(figures, np.nan, where=~(figures[:, -1:] >= 0))
        return _Sums(tuple(targets_of(sample)), PairSums.of(figures))


def coverage(
    designs: Any,
    methods: Any = ("guided", "full"),
    *,
    replications: int = 1000,
    level: float = 0.95,
    rng: Any = None,
    workers: int | Executor = -1,
    block_size: int = 500,
) -> Study:
    """Estimate intervals' coverage, their errors on each side, and their mean length.

    Parameters
    ----------
    designs : callable, or sequence or mapping of them
        Functions ``(rng, count) -> Sample``, such as ``li_zou()``. A mapping labels them, and the
        keywords of a `functools.partial` become columns of the table.
    methods : str, choice or callable, or sequence or mapping of them, default ("guided", "full")
        Names such as "mata"; results of `interval` or `intervals`; or functions of a `Sample` that
        return an `Interval` or (lower, upper), of shape (R, targets). A replication has failed
        where its limits are NaN or out of order.
    replications : int, default 1000
        The number for each design. Every method sees the same ones.
    level : float, default 0.95
        The nominal confidence level.
    rng : int or numpy.random.Generator, optional
        The seed or generator.
    workers : int or concurrent.futures.Executor, default -1
        The number of threads, -1 for all cores, or an executor. It never changes a result.
    block_size : int, default 500
        The replications that a worker draws and fits at once. Lower it for large problems. It is
        part of the seed: another size gives other draws.

    Returns
    -------
    Study
        With the figures coverage; left and right, the shares with the truth below and above the
        interval; and length.
    """
    functions, described = read_designs(designs)
    methods = read_methods(methods, "methods", IntervalChoice, interval)
    level = options.confidence_level(level)
    replications = options.whole("replications", replications, 2)
    measure = functools.partial(_measure, methods, level)
    totals = simulate(measure, functions, replications, block_size, rng, workers)

    def columns(estimate: Estimate, counts: Any, target: int) -> dict[str, Any]:
        parts = zip(_FIGURES, estimate.value[target], estimate.se[target], strict=True)
        failed = replications - counts[target, 0].astype(np.int64)
        return with_errors({name: Estimate(*pair) for name, *pair in parts}) | {"failed": failed}

    settings, figures, paired = [], [], []
    for setting, sums in zip(described, totals, strict=True):
        with np.errstate(all="ignore"):
            means, differences = sums.pairs.means(), sums.pairs.differences()
        for j, target in enumerate(sums.targets):
            settings.append(setting | {"target": target})
            nominal = {"level": np.full(len(methods), level)}
            figures.append(nominal | columns(means, sums.pairs.successes(), j))
            paired.append(columns(differences, sums.pairs.count, j))
    notes = [f"{replications:,} replications of each design"]
    return assemble("Coverage study", notes, settings, list(methods), figures, paired)
