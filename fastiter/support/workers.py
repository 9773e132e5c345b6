"""Running serial kernels on blocks of work in threads.

Blocks depend on the size of the job alone, so the number of threads never changes a result. Between
blocks Python sees Ctrl-C.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from numba import config
from threadpoolctl import ThreadpoolController

from .options import refuse, whole

# Costs are rough times in nanoseconds. A job of one block starts no threads.
BLOCK_COST = 1e6
# Below the first cost, BLAS starts no threads. Above the second, they repay any wait.
_BLAS_STALLS = 4e4, 6e7

_BLAS_SETTING = threading.Lock()


@functools.cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(threading.local):
    """Holds BLAS to one thread. The setting is the process's, so one job at a time owns it.

    OpenBLAS obeys only the thread that first set its limit, until that thread leaves its last
    `with` block of threadpoolctl's. Setting the limit in any other way would never release it.
    """

    def __init__(self) -> None:
        self._limits: list[Any] = []

    def __enter__(self) -> None:
        libraries = _blas_libraries()
        is_owner = _BLAS_SETTING.acquire(blocking=False)
        self._limits.append(libraries.limit(limits=1).__enter__() if is_owner else None)

    def __exit__(self, *exception: object) -> None:
        if (limit := self._limits.pop()) is not None:
            limit.__exit__(*exception)
            _BLAS_SETTING.release()


serial_blas, _AS_SET = _SerialBlas(), contextlib.nullcontext()


def blas_for(cost: float) -> contextlib.AbstractContextManager[None]:
    """Hold BLAS to one thread for a job of middling cost.

    NumPy and SciPy each bring their own BLAS, whose idle threads spin for a while. Until they stop,
    each threaded call to the other stalls for milliseconds.
    """
    return serial_blas if _BLAS_STALLS[0] < cost < _BLAS_STALLS[1] else _AS_SET


def check_workers(workers: object) -> int:
    """Return a valid `workers` option."""
    if type(workers) is int and (workers == -1 or workers > 0):
        return workers
    try:
        return -1 if whole("workers", workers, -1) == -1 else whole("workers", workers, 1)
    except ValueError:
        raise refuse("workers", workers, "a number of threads, or -1 for all cores") from None


def thread_count(workers: int) -> int:
    """Return the number of threads that `workers` stands for."""
    return int(config.NUMBA_NUM_THREADS) if workers == -1 else min(workers, 256)


def spans(count: int, size: float) -> list[tuple[int, int]]:
    """Cut range(count) into equal blocks of at most about `size`."""
    if count <= size:
        return [(0, count)]
    blocks = -(-count // max(int(size), 1))
    blocks = min(blocks + blocks % 2, count)  # an odd block out would leave a core idle
    return [(count * i // blocks, count * (i + 1) // blocks) for i in range(blocks)]


def run[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], workers: int
) -> list[Result]:
    """Apply a task to every item, and return the results in order."""
    if len(items) == 1:
        return [task(items[0])]
    results: dict[int, Result] = {}
    waiting, turn, stop = enumerate(items), threading.Lock(), threading.Event()

    def take() -> tuple[int, Item] | None:
        with turn:  # with no GIL, threads that share an iterator can get the same item
            return next(waiting, None)

    def work() -> None:
        try:
            for number, item in iter(take, None):
                if stop.is_set():
                    return
                results[number] = task(item)
        except BaseException:  # an error or Ctrl-C stops the others too
            stop.set()
            raise

    helpers = min(thread_count(workers), len(items)) - 1
    with serial_blas, ThreadPoolExecutor(max(helpers, 1)) as pool:
        started = [pool.submit(work) for _ in range(helpers)]
        pool.shutdown(wait=False)  # so that a helper ends with its work, and needs no waking
        work()
        for future in started:
            future.result()
    return [results[number] for number in range(len(items))]


def in_blocks(
    kernel: Callable[..., Any],
    count: int,
    cost: float,
    workers: int,
    *arguments: object,
    together: int = 1,
) -> Any:
    """Call kernel(first, last, *arguments) over range(count), where each item takes `cost`.

    Blocks hold about `together` items or more. If the kernel returns something, such as a status,
    this returns the largest.
    """
    if count > together and count * cost > BLOCK_COST:
        blocks = spans(count, max(BLOCK_COST / cost, together))
        found = run(lambda span: kernel(*span, *arguments), blocks, workers)
        return None if found[0] is None else max(found)
    if cost <= _BLAS_STALLS[0]:
        return kernel(0, count, *arguments)
    with blas_for(count * cost):
        return kernel(0, count, *arguments)
