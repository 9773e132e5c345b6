"""The user's rows, held only while fitting, and the passes over them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.compression.layout import RowBatch
from ..support.workers import in_blocks, run, spans
from .effects import Effects
from .numbers import FLOAT
from .schema import Schema

_CHUNK_ENTRIES, _SPARSE_CHUNK_ENTRIES = 2**20, 2**18
_CHUNKS_AT_ONCE = 32


class Grouping(NamedTuple):
    """How rows belong together. The designs of a batch share it."""

    clusters: Ints | None = None  # (T,)
    in_order: bool = False  # whether neighbouring rows' errors are correlated
    levels: Ints | None = None  # (factors, T): of the absorbed factors
    effects: Effects | None = None  # once they have been taken out of X and Y
    leverage: Floats | None = None  # (T,): theirs

    @property
    def is_dependent(self) -> bool:
        """Whether a held-out row would be predicted from its own cluster or its neighbours."""
        return self.in_order or self.clusters is not None

    def pick(self, rows: Ints | slice) -> Grouping:
        """Return the same for some of the rows."""
        if (labels := self.levels if self.clusters is None else self.clusters) is None:
            return self
        positions = np.arange(*rows.indices(labels.shape[-1])) if isinstance(rows, slice) else rows
        return Grouping._make(
            a.take(positions, axis=-1) if isinstance(a, np.ndarray) else a for a in self
        )


class Rows(NamedTuple):
    """D designs of T rows, each with K responses; replication r is response r % K of design r // K.

    X is (D, T, p) in any real dtype and layout, or one sparse CSR matrix. Y is (D, T, K). `roots`
    holds the square roots of any weights, (1 or D, T). `kept` gives the rows' original positions if
    some were dropped. `grouping` says how they belong together, if they do. Only a generalized
    linear model has an `offset`, (1 or R, T).
    """

    X: Any
    Y: Floats
    roots: Floats | None
    schema: Schema
    kept: Ints | None = None
    grouping: Grouping = Grouping()
    offset: Floats | None = None

    @property
    def sparse(self) -> bool:
        """Whether X is a sparse matrix."""
        return not isinstance(self.X, np.ndarray)

    @property
    def all_roots(self) -> Floats:
        """The roots, or ones if there are no weights."""
        return np.ones((1, self.Y.shape[1])) if self.roots is None else self.roots

    @property
    def is_one_chunk(self) -> bool:
        """Whether the rows are worked on all at once."""
        return self.Y.size * self.schema.p <= _SPARSE_CHUNK_ENTRIES or len(self.chunks()) == 1

    def chunks(self) -> list[tuple[int, int]]:
        """Cut tall data into spans of rows that are converted and worked on one at a time."""
        (designs, count, _), p = self.Y.shape, self.schema.p
        if designs > 1 or count * p <= _SPARSE_CHUNK_ENTRIES:
            return [(0, count)]
        if self.sparse:
            return spans(count, max(4 * p, _SPARSE_CHUNK_ENTRIES // p))
        return spans(count, max(32 * p, _CHUNK_ENTRIES // p))

    def whole(self) -> RowBatch:
        """Return the rows dense and in float64."""
        X = self.X
        if type(X) is not np.ndarray or X.dtype is not FLOAT:
            X = X.toarray()[None] if self.sparse else X.astype(FLOAT, copy=False)
        return RowBatch(X, self.Y, self.roots, self.grouping.leverage)

    def chunk(self, start: int, stop: int) -> RowBatch:
        """Return the same for a span of rows."""
        return self.pick(slice(start, stop)).whole()

    def map_chunks[Result](
        self, task: Callable[[tuple[int, int]], Result], workers: int
    ) -> Iterator[Result]:
        """Run a task on every chunk, a few at a time to bound the results' memory."""
        chunks = self.chunks()
        for first, last in spans(len(chunks), _CHUNKS_AT_ONCE):
            yield from run(task, chunks[first:last], workers)

    def sum_kernel(
        self,
        kernel: Callable[..., int | None],
        shape: tuple[int, ...],
        row_cost: float,
        workers: int,
        *arguments: object,
        together: int,
    ) -> tuple[Floats, int | None]:
        """Add up kernel(first, last, rows, *arguments, out) over the chunks.

        Returns the sum, and a row that the kernel reported, if it reports any. Responses share the
        work on X, so a block holds about `together` of them or more.
        """
        if self.is_one_chunk:
            total = np.empty(shape)
            cost = row_cost * self.Y.shape[1] + 500
            row = in_blocks(
                kernel, shape[0], cost, workers, self.whole(), *arguments, total, together=together
            )
            return total, None if row is None or row < 0 else self.position(row)

        def task(span: tuple[int, int]) -> tuple[Floats, int | None]:
            out = np.empty(shape)
            row = kernel(0, shape[0], self.chunk(*span), *arguments, out)
            return out, None if row is None or row < 0 else self.position(span[0] + row)

        total, reported = np.zeros(shape), None
        for part, row in self.map_chunks(task, workers):
            total += part
            reported = row if reported is None else reported
        return total, reported

    def position(self, row: int) -> int:
        """Return where a row stood in the user's data."""
        return row if self.kept is None else int(self.kept[row])

    def copy(self) -> Rows:
        """Return rows that no later change to the user's arrays can reach."""
        return Rows(self.X.copy("K"), self.Y.copy("K"), *self[2:])

    def take(self, rows: Ints) -> Rows:
        """Return a copy of some of the rows."""
        return self.pick(rows)._replace(kept=rows if self.kept is None else self.kept[rows])

    def pick(self, rows: Ints | slice) -> Rows:
        """Return some of the rows, without their original positions."""
        if self.sparse:
            X = self.X[rows]
        elif isinstance(rows, slice) or not self.X.flags.c_contiguous:
            X = self.X[:, rows]
        else:  # twice as quick, but it would copy any other layout whole
            X = self.X.take(rows, axis=1)
        roots = None if self.roots is None else np.ascontiguousarray(self.roots[:, rows])
        offset = None if self.offset is None else self.offset[:, rows]
        return Rows(X, self.Y[:, rows], roots, self.schema, None, self.grouping.pick(rows), offset)

    def folds(self, count: int, rng: np.random.Generator | None = None) -> Ints:
        """Deal the rows that have weight into folds, (1 or D, T); the others get −1.

        Clusters stay whole, so few clusters give fewer folds. Rows in order give contiguous blocks.
        """
        live, clusters = self.all_roots > 0, self.grouping.clusters
        sizes = live.sum(axis=1)
        folds = np.full(live.shape, -1)

        def deal(size: int) -> Ints:
            if self.grouping.in_order:
                return np.arange(size) * count // size
            return (rng or np.random.default_rng(0)).permutation(size) % count

        if clusters is not None:
            for own, used in zip(folds, live, strict=True):
                present, which = np.unique(clusters[used], return_inverse=True)
                own[used] = deal(present.size)[which]
            return folds
        for size in np.unique(sizes):
            alike = live & (sizes == size)[:, None]
            folds[alike] = np.tile(deal(size), np.count_nonzero(sizes == size))
        return folds

    def only(self, chosen: Bools) -> Rows:
        """Give weight only to the rows chosen by a mask of shape (1 or D, T), without a copy."""
        return self._replace(roots=chosen * self.all_roots)

    def subset(self, chosen: Bools) -> Rows:
        """Do the same with a copy of the rows that some design has chosen."""
        return self.only(chosen).take(np.flatnonzero(chosen.any(axis=0)))
