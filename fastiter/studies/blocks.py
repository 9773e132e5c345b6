"""Running a study in blocks.

A block's seed depends only on the study's seed and the block's place, and the blocks' sums are
added in order. So neither the workers nor the order in which they finish can change a result.
"""

import collections
import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ..support import options
from ..support.progress import HIDDEN, progress
from ..support.tables import free_name
from ..support.workers import check_workers, serial_blas, thread_count
from .choices import labelled
from .designs import hansen, li_zou, neblik
from .error_designs import autocorrelated, clustered, heteroskedastic
from .glm_designs import generalized
from .sample import Design, Sample, checked

# An executor does not say how many workers it has; this many blocks keep a large one busy.
MOST_IN_FLIGHT = 256

_MAKERS = hansen, li_zou, neblik, heteroskedastic, clustered, autocorrelated, generalized
_OURS = dict.fromkeys(["design", "target"])


class Summable(Protocol):
    """What a study keeps of a block."""

    def __add__(self, other: Self) -> Self: ...


class Block(NamedTuple):
    """Some replications of one design; `place` numbers the design, and then the block."""

    design: Design
    size: int
    entropy: list[int]
    place: tuple[int, int]


def read_designs(designs: Any) -> tuple[list[Design], list[dict[str, Any]]]:
    """Return the designs, and for each its label and the plain keywords of a partial."""
    pairs = labelled(designs, "designs")
    described = []
    for label, design in pairs:
        if not callable(design):
            raise options.refuse("designs", design, "functions (rng, count) -> Sample")
        if design in _MAKERS:
            raise TypeError(f"{label} makes a design: call it, as in {design.__name__}()")
        keywords = design.keywords if isinstance(design, functools.partial) else {}
        plain = {k: v for k, v in keywords.items() if isinstance(v, str | int | float | np.number)}
        described.append({"design": label} | {free_name(k, _OURS): v for k, v in plain.items()})
    return [design for _, design in pairs], described


def simulate[Sums: Summable](
    measure: Callable[[Sample], Sums],
    designs: Sequence[Design],
    replications: int,
    block_size: int,
    rng: Any,
    workers: int | Executor,
) -> list[Sums]:
    """Return, for each design, the total of what `measure` makes of its blocks."""
    workers = workers if isinstance(workers, Executor) else check_workers(workers)
    block_size = options.whole("block_size", block_size, 1)
    entropy = np.random.default_rng(rng).integers(2**63, size=2).tolist()
    blocks = (
        Block(design, min(block_size, replications - first), entropy, (number, first // block_size))
        for number, design in enumerate(designs)
        for first in range(0, replications, block_size)
    )
    alone = len(designs) == 1 and replications <= block_size
    totals: dict[int, Sums] = {}
    with contextlib.ExitStack() as stack:
        task = functools.partial(_run_block, measure)
        results = _results(task, blocks, 1 if alone and isinstance(workers, int) else workers)
        stack.callback(results.close)
        total = replications * len(designs)
        bar = HIDDEN if alone else stack.enter_context(progress(total, "replications"))
        for number, size, sums in results:
            with np.errstate(all="ignore"):
                totals[number] = totals[number] + sums if number in totals else sums
            bar.update(size)
    return list(totals.values())


def _run_block[Sums: Summable](
    measure: Callable[[Sample], Sums], block: Block
) -> tuple[int, int, Sums]:
    # SFC64 is the quickest of NumPy's generators.
    rng = np.random.Generator(
        np.random.SFC64(np.random.SeedSequence(block.entropy, spawn_key=block.place))
    )
    seed = int(rng.integers(2**63))
    with serial_blas, options.quiet():  # the table counts the failures
        sums = measure(checked(block.design(rng, block.size), block.size, seed))
    return block.place[0], block.size, sums


def _results(
    task: Callable[[Block], Any], blocks: Iterable[Block], workers: int | Executor
) -> Generator[Any]:
    if isinstance(workers, Executor):
        yield from _in_order(task, blocks, workers, MOST_IN_FLIGHT)
    elif (threads := thread_count(workers)) == 1:
        yield from map(task, blocks)
    else:
        pool = ThreadPoolExecutor(threads)
        try:
            yield from _in_order(task, blocks, pool, 4 * threads)
        finally:
            pool.shutdown(wait=False)  # Ctrl-C must not wait for the blocks under way


def _in_order(
    task: Callable[[Block], Any], blocks: Iterable[Block], executor: Executor, most: int
) -> Iterator[Any]:
    """Act as `Executor.map`, which would submit every block at once."""
    pending: collections.deque[tuple[Block, Future[Any]]] = collections.deque()

    def oldest() -> Any:
        block, future = pending.popleft()
        try:
            return future.result()
        except AttributeError as error:
            # If a worker stops while a result is on its way, dask takes that result for an error.
            if error.name != "with_traceback":
                raise
        return executor.submit(task, block).result()

    try:
        for block in blocks:
            pending.append((block, executor.submit(task, block)))
            if len(pending) >= most:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for _, future in pending:
            future.cancel()
