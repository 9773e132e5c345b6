"""Showing how far a long job has come."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

from . import options


class Bar(Protocol):
    """A count of the work that is done."""

    def update(self, n: int, /) -> object:
        """Add n to the count."""


class _Hidden:
    def update(self, n: int, /) -> None:
        pass


HIDDEN: Bar = _Hidden()


@contextlib.contextmanager
def progress(total: int | None, unit: str) -> Iterator[Bar]:
    """Yield a bar for `total` of some `unit`, such as "models", which shows after a second.

    Nothing shows without tqdm, under `options.quiet`, or outside a terminal or a notebook.
    """
    bar = None
    if not options.is_quiet():
        with contextlib.suppress(ImportError):
            from tqdm.auto import tqdm

            bar = tqdm(total=total, unit=f" {unit}", delay=1, leave=False, disable=None)
    if bar is None:
        yield HIDDEN
    else:
        with bar:
            yield bar
