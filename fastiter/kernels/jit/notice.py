"""Telling a waiting user, once, that kernels are being compiled."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_MESSAGE = (
    "fastiter is compiling its kernels, which are then cached for later runs. "
    '"python -m fastiter --compile" does them all at once.'
)


class _Notice:
    def __init__(self) -> None:
        self._patience = 1.0  # the seconds of compiling that may still pass unexplained
        self._waiting = self._told = False

    def _tell(self) -> None:
        self._told = True
        if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
            print(_MESSAGE, file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        """Time a compilation. They nest, but Numba's lock keeps threads out."""
        if self._waiting or self._told:
            yield
            return
        self._waiting, start = True, time.monotonic()
        timer = threading.Timer(self._patience, self._tell)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self._waiting = False
            self._patience -= time.monotonic() - start


compiling = _Notice().compiling
