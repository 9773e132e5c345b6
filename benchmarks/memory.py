"""Peak memory against its limits, and how cost grows with size: `python -m benchmarks.memory`.

Each figure comes from a new process, as the rise in peak resident size over the size with the input
in place and the kernels loaded. It needs Linux with glibc, where that peak can be reset.
"""

import ctypes
import multiprocessing
import re
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import fastiter as fi

from . import problems
from .cases.covariances import cr2, grouped
from .cases.generalized import responses
from .markdown import duration, megabytes, ratio, table

DOUBLE = 8


class Limit(NamedTuple):
    """`call(*data(size))` may use at most `limit` bytes, beyond what any `baseline` size uses.

    The `warm_up` size loads its kernels.
    """

    name: str
    call: Callable
    data: Callable
    size: int
    warm_up: int
    limit: float
    meaning: str
    baseline: int | None = None

    def peak(self):
        at = partial(measure, self.call, self.data, warm_up=self.warm_up)
        return max(at(self.size)[0] - (at(self.baseline)[0] if self.baseline else 0), 0)


class Growth(NamedTuple):
    name: str
    call: Callable
    data: Callable
    sizes: tuple[int, int]
    work: int


def fit(function, X, y, **options):
    return getattr(fi, function)(X, y, workers=1, **options).params


def paper_interval(X, y, new):
    fitted = fi.average(X, y, models=fi.nested(problems.PAPER_ALWAYS), workers=1)
    return fitted.mean_interval(new).lower


def paper_batch(replications):
    return problems.paper(replications)


def coverage_study(replications):
    design = fi.studies.li_zou()
    return fi.studies.coverage(design, "mata", replications=replications, rng=0, workers=1)


def count_batch(replications):
    return responses("poisson", 100, 6, batch=(replications,))


def equal_clusters(count):
    return grouped(25 * count, 10, count)


def alone(size):
    return (size,)


def listed_average(X, y, models):
    return fit("average", X, y, models=models)


def listed_problem(count, terms=20):
    codes = np.random.default_rng(0).choice(2**terms, count, replace=False)
    return *problems.dense(200, terms), (codes[:, None] >> np.arange(terms) & 1).astype(bool)


# A name, a call, the family that it fits, and the one that its responses come from.
GLMS = [
    ("glm, logistic", partial(fit, "glm"), "binomial", "binomial"),
    ("glm, negative binomial", partial(fit, "glm"), "negative_binomial", "poisson"),
    (
        "average, Poisson, 100 listed",
        partial(fit, "average", models=np.tri(100, dtype=bool)),
        "poisson",
        "poisson",
    ),
]

# fmt: off
LIMITS = [
    *(
        Limit(
            f"{function}, 200,000 × 100, {order} order", partial(fit, function),
            partial(problems.dense, p=100, order=order), 200_000, 20_000,
            200_000 * 100 * DOUBLE / 4, "a quarter of X",
        )
        for function in ("ols", "ridge", "iterate")
        for order in "CF"
    ),
    *(
        Limit(
            f"average, 100 listed, 200,000 × 100, {order} order",
            partial(fit, "average", models=np.tri(100, dtype=bool)),
            partial(problems.dense, p=100, order=order), 200_000, 20_000,
            200_000 * 100 * DOUBLE / 4, "a quarter of X",
        )
        for order in "CF"
    ),
    *(
        Limit(
            f"{name}, 200,000 × 100, {order} order", partial(call, family=family),
            partial(responses, drawn, p=100, order=order), 200_000, 20_000,
            200_000 * 100 * DOUBLE / 4, "a quarter of X",
        )
        for name, call, family, drawn in GLMS
        for order in "CF"
    ),
    Limit(
        "iterate, sparse, 50,000 × 10,000", partial(fit, "iterate"),
        partial(problems.sparse, 50_000), 10_000, 1000, 50_000 * 10_000 * DOUBLE, "a dense X",
    ),
    Limit(
        "iterate, 200 × 100,000", partial(fit, "iterate"),
        partial(problems.dense, 200), 100_000, 1000, 100_000**2 * DOUBLE, "a p × p matrix",
    ),
    Limit(
        "average, 2²² subsets", partial(fit, "average"),
        partial(problems.dense, 200), 22, 12, 2e9, "the stated limit",
    ),
    Limit(
        "average, logistic, 2²² subsets", partial(fit, "average", family="binomial"),
        partial(responses, "binomial", 500), 22, 12, 2e9, "the stated limit",
    ),
    Limit(
        "average, 2¹⁴ subsets, 1,000 responses", partial(fit, "average"),
        partial(problems.responses, 200, 14), 1000, 10, 1000 * 2**14 * DOUBLE, "R × M weights",
    ),
    Limit(
        "coverage study, growth from 10,000 to 1,000,000 replications", coverage_study,
        alone, 1_000_000, 1000, 1_000_000, "one byte a replication", baseline=10_000,
    ),
]

GROWTH = [
    Growth(
        "rows: iterate, 200,000 to 2,000,000 × 50", partial(fit, "iterate"),
        partial(problems.dense, p=50), (200_000, 2_000_000), 10,
    ),
    Growth(
        "replications: average and guided interval, 5,000 to 50,000", paper_interval,
        paper_batch, (5000, 50_000), 10,
    ),
    Growth(
        "candidates: average, 10,000 to 100,000 listed", listed_average,
        listed_problem, (10_000, 100_000), 10,
    ),
    Growth(
        "candidates: average, 2¹⁶ subsets of 16 terms to 2²⁰ of 20", partial(fit, "average"),
        partial(problems.dense, 200), (16, 20), 20,  # a candidate has a residual for each term
    ),
    Growth(
        "rows: logistic average, 100,000 to 1,000,000 × 10",
        partial(fit, "average", family="binomial"),
        partial(responses, "binomial", p=10), (100_000, 1_000_000), 10,
    ),
    Growth(
        "replications: Poisson average, 1,000 to 10,000", partial(fit, "average", family="poisson"),
        count_batch, (1000, 10_000), 10,
    ),
    Growth(
        "clusters: ols with CR2, 2,000 to 20,000 of 25 rows", cr2,
        equal_clusters, (2000, 20_000), 10,
    ),
    Growth(
        "terms: glm, logistic, 20,000 × 30 to 300", partial(fit, "glm", family="binomial"),
        partial(responses, "binomial", 20_000), (30, 300), 100,
    ),
]
# fmt: on


def _status(field):
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s+(\d+) kB", status)[1])


def _measure_here(call, data, size, warm_up):
    with threadpool_limits(1):
        call(*data(warm_up))
        job = partial(call, *data(size))
        # Freed memory that stayed resident would be used again unseen.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _status("VmRSS")
        first = timeit.timeit(job, number=1)
        peak = _status("VmHWM") - before
        return peak, min(first, timeit.timeit(job, number=1))


def measure(call, data, size, warm_up):
    """Return the bytes and seconds of `call(*data(size))` in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure_here, call, data, size, warm_up).result()


def limits_table():
    """Return the table, and whether every limit was kept."""
    peaks = [row.peak() for row in LIMITS]
    kept = [peak < row.limit for peak, row in zip(peaks, LIMITS, strict=True)]
    rows = [
        (
            row.name,
            megabytes(peak),
            f"{megabytes(row.limit)} ({row.meaning})",
            "yes" if ok else "no",
        )
        for row, peak, ok in zip(LIMITS, peaks, kept, strict=True)
    ]
    return table(["Call", "Peak beyond the input", "Limit", "Kept"], rows), all(kept)


def growth_table():
    rows = []
    for row in GROWTH:
        peaks, seconds = zip(
            *(measure(row.call, row.data, size, min(row.sizes)) for size in row.sizes), strict=True
        )
        times, sizes = " to ".join(map(duration, seconds)), " to ".join(map(megabytes, peaks))
        rows.append((row.name, ratio(row.work), ratio(seconds[1] / seconds[0]), times, sizes))
    return table(["More of", "Work", "Time", "Times", "Peak beyond the input"], rows)


if __name__ == "__main__":
    text, all_kept = limits_table()
    print(text, growth_table(), sep="\n\n")
    sys.exit(not all_kept)
