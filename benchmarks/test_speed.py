"""Check that the sides of each case agree, then time them next to each other."""

import time
from functools import partial

import pytest
from threadpoolctl import threadpool_limits

from .cases import CASES

SECONDS_A_SIDE = 0.5
SECONDS_A_ROUND = 1e-3
# Anything quicker than this is timed three times at least.
SLOW_SECONDS = 1.0


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


class CheckedCase:
    """A case's calls on its data, each of which has run once and agreed with ours."""

    def __init__(self, case):
        data = case.data()
        self.calls = {"ours": partial(case.ours, *data)}
        self.seconds = {}
        ours = self.calls["ours"]()
        for side, rival in case.rivals.items():
            self.calls[side] = partial(rival.run, *data)
            theirs, self.seconds[side] = timed(self.calls[side])
            rival.agree(ours, theirs, *data)

    def schedule(self, side):
        """Return rounds and calls a round. Our first call may have compiled, so is no guide."""
        seconds = self.seconds.get(side, 0)
        if seconds < SLOW_SECONDS / 10:
            seconds = timed(self.calls[side])[1]
        iterations = max(1, int(SECONDS_A_ROUND / seconds))
        fewest = 3 if seconds < SLOW_SECONDS else 1
        return max(fewest, int(SECONDS_A_SIDE / (seconds * iterations))), iterations


@pytest.fixture(scope="module")
def checked():
    """Return a function that prepares a case, and holds the data of only one at a time."""
    latest = {}

    def prepare(case):
        if case.id not in latest:
            latest.clear()
            latest[case.id] = CheckedCase(case)
        return latest[case.id]

    return prepare


@pytest.mark.parametrize(
    ("name", "side"),
    [(name, side) for name, case in CASES.items() for side in ("ours", *case.rivals)],
)
def test_speed(benchmark, checked, name, side):
    case = CASES[name]
    benchmark.group = name
    with threadpool_limits(case.blas_threads):
        ready = checked(case)
        if benchmark.disabled:
            benchmark(lambda: None)  # the check was the one run; an unused fixture would warn
            return
        rounds, iterations = (case.rounds, 1) if case.rounds else ready.schedule(side)
        benchmark.pedantic(ready.calls[side], rounds=rounds, iterations=iterations)
