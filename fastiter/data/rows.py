"""The user's rows, held only while fitting, and the passes over them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import Floats, Ints
from ..support.workers import in_blocks, run, spans
from .numbers import FLOAT
from .schema import Schema

UNWEIGHTED = np.empty((1, 0))

_SLAB_ENTRIES, _SPARSE_SLAB_ENTRIES = 2**20, 2**18
_SLABS_AT_ONCE = 32


class Rows(NamedTuple):
    """D designs of T rows, each with K responses; replication r is response r % K of design r // K.

    X is (D, T, p) in any real dtype and layout, or one sparse CSR matrix. Y is (D, T, K). `roots`
    holds the square roots of the weights, (1 or D, T), or is UNWEIGHTED. `kept` gives the rows'
    original positions if some were dropped.
    """

    X: Any
    Y: Floats
    roots: Floats
    schema: Schema
    kept: Ints | None = None

    @property
    def sparse(self) -> bool:
        """Whether X is a sparse matrix."""
        return not isinstance(self.X, np.ndarray)

    @property
    def is_one_slab(self) -> bool:
        """Whether the rows are worked on all at once."""
        return self.Y.size * self.schema.p <= _SPARSE_SLAB_ENTRIES or len(self.slabs()) == 1

    def slabs(self) -> list[tuple[int, int]]:
        """Cut tall data into spans of rows that are converted and worked on one at a time."""
        (designs, count, _), p = self.Y.shape, self.schema.p
        if designs > 1 or count * p <= _SPARSE_SLAB_ENTRIES:
            return [(0, count)]
        if self.sparse:
            return spans(count, max(4 * p, _SPARSE_SLAB_ENTRIES // p))
        return spans(count, max(32 * p, _SLAB_ENTRIES // p))

    def whole(self) -> tuple[Floats, Floats, Floats]:
        """Return X, Y and the roots, dense and in float64."""
        X = self.X
        if type(X) is not np.ndarray or X.dtype is not FLOAT:
            X = X.toarray()[None] if self.sparse else X.astype(FLOAT, copy=False)
        return X, self.Y, self.roots

    def slab(self, start: int, stop: int) -> tuple[Floats, Floats, Floats]:
        """Return the same for a span of rows."""
        X = self.X[start:stop] if self.sparse else self.X[:, start:stop]
        roots = np.ascontiguousarray(self.roots[:, start:stop])
        return Rows(X, self.Y[:, start:stop], roots, self.schema).whole()

    def map_slabs[Result](
        self, task: Callable[[tuple[int, int]], Result], workers: int
    ) -> Iterator[list[Result]]:
        """Run a task on every slab, and yield the results in groups, to bound their memory."""
        slabs = self.slabs()
        for first, last in spans(len(slabs), _SLABS_AT_ONCE):
            yield run(task, slabs[first:last], workers)

    def sum_kernel(
        self,
        kernel: Callable[..., int | None],
        shape: tuple[int, ...],
        row_cost: float,
        workers: int,
        *arguments: object,
        together: int,
    ) -> tuple[Floats, int | None]:
        """Add up kernel(first, last, X, Y, roots, *arguments, out) over the slabs.

        Returns the sum, and a row that the kernel reported, if it reports any. Responses share the
        work on X, so a block holds about `together` of them or more.
        """
        if self.is_one_slab:
            total = np.empty(shape)
            cost = row_cost * self.Y.shape[1] + 500
            row = in_blocks(
                kernel, shape[0], cost, workers, *self.whole(), *arguments, total, together=together
            )
            return total, None if row is None or row < 0 else self.position(row)

        def task(span: tuple[int, int]) -> tuple[Floats, int | None]:
            out = np.empty(shape)
            row = kernel(0, shape[0], *self.slab(*span), *arguments, out)
            return out, None if row is None or row < 0 else self.position(span[0] + row)

        total, reported = np.zeros(shape), None
        for group in self.map_slabs(task, workers):
            for part, row in group:
                total += part
                reported = row if reported is None else reported
        return total, reported

    def position(self, row: int) -> int:
        """Return where a row stood in the user's data."""
        return row if self.kept is None else int(self.kept[row])

    def take(self, rows: Ints) -> Rows:
        """Return a copy of some of the rows."""
        X = self.X[rows] if self.sparse else self.X[:, rows]
        roots = np.ascontiguousarray(self.roots[:, rows]) if self.roots.size else self.roots
        kept = rows if self.kept is None else self.kept[rows]
        return Rows(X, self.Y[:, rows], roots, self.schema, kept)

    def folds(self, count: int, rng: np.random.Generator | None = None) -> Ints:
        """Deal the rows that have weight into folds, (1 or D, T); the others get −1."""
        live = self.roots > 0 if self.roots.size else np.ones((1, self.Y.shape[1]), bool)
        sizes = live.sum(axis=1)
        folds = np.full(live.shape, -1)
        for size in np.unique(sizes):
            dealt = (rng or np.random.default_rng(0)).permutation(size) % count
            alike = live & (sizes == size)[:, None]
            folds[alike] = np.tile(dealt, np.count_nonzero(sizes == size))
        return folds

    def only(self, chosen: Any) -> Rows:
        """Give weight only to the rows chosen by a mask of shape (1 or D, T), without a copy."""
        return self._replace(roots=chosen * (self.roots if self.roots.size else 1.0))

    def subset(self, chosen: Any) -> Rows:
        """Do the same with a copy of the rows that some design has chosen."""
        return self.only(chosen).take(np.flatnonzero(chosen.any(axis=0)))
