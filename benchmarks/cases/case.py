"""What a case is."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import fastiter
from tests import reference as twins

from .agreement import close

SAME_NUMBERS = close()


@dataclass(frozen=True)
class Rival:
    """Something to time beside fastiter.

    `run(*data)` is timed, and `agree(ours, theirs, *data)` asserts that the two results match. A
    slow rival of a batch does only a `share` of it, and its time is scaled up.
    """

    label: str
    run: Callable
    agree: Callable = SAME_NUMBERS
    share: float = 1.0


@dataclass(frozen=True)
class Case:
    """One call to time. `data()` makes the arguments of `ours` and of each rival, untimed.

    `reach` (required) and `goal` are speed-ups over the fastest peer. `blas_threads=None` leaves
    BLAS its default. `rounds` fixes the number of timed calls, on every side alike.
    """

    name: str
    size: str
    data: Callable
    ours: Callable
    twin: Rival | None = None
    peers: tuple[Rival, ...] = ()
    job: int | None = None
    reach: float | None = None
    goal: float | None = None
    blas_threads: int | None = 1
    rounds: int | None = None

    @property
    def id(self):
        prefix = f"job{self.job:02}" if self.job else "sweep"
        size = self.size.replace(",", "").replace(" × ", "x")
        return re.sub(r"\W+", "_", f"{prefix} {self.name} {size}", flags=re.ASCII).strip("_")

    @property
    def rivals(self):
        peers = {f"peer{i}": peer for i, peer in enumerate(self.peers, 1)}
        return {"twin": self.twin, **peers} if self.twin else peers


class Fastiter:
    """The package with `workers` filled in, so that one call runs on it and on the twins."""

    def __init__(self, workers):
        self.workers = workers

    def __getattr__(self, name):
        found = getattr(fastiter, name)
        if name in {"ols", "ridge", "iterate", "average", "candidates", "compress", "compare"}:
            found = partial(found, workers=self.workers)
        setattr(self, name, found)
        return found


serial = Fastiter(workers=1)


def twin(run, agree=SAME_NUMBERS):
    return Rival("NumPy twin", run, agree)


def mirrored(name, size, data, call, *peers, agree=SAME_NUMBERS, library=serial, **details):
    """Make a case of `call(library, *data)`, run on fastiter and on the twins."""
    ours = partial(call, library)
    return Case(name, size, data, ours, twin(partial(call, twins), agree), peers, **details)


def limits(interval):
    return interval.lower, interval.upper
