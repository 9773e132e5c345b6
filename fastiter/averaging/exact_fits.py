"""Fitting candidates by maximum likelihood, each at most once while there is room to keep them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..generalized.full_model import NOT_CONVERGED_MESSAGE, FullModel
from ..generalized.likelihood import Likelihood, put, take, working_entries
from ..generalized.separation import describe, find_separated, separating_terms
from ..inference.covariances.dependent import matrix_power
from ..kernels.arrays import Floats, Ints
from ..kernels.glm.models import DEVIANCE, STATUS, Entries
from .model_space import ModelSpace

# The most numbers that a single fit and a batch keep. Memory is taken only as they are written.
_KEPT_ENTRIES, _KEPT_BATCH_ENTRIES = 2**27, 2**24
# From so many candidates for each replication on, it pays to fit them in order of their likeness.
_SORTED_FROM = 32

type Arrays = tuple[NDArray[Any], ...]


class _Memory:
    """Rows of some arrays, by number, unless `count` of them would pass `room` entries."""

    def __init__(self, count: int, room: int) -> None:
        self._count, self._room = count, room
        self._kept: tuple[NDArray[np.bool_], Arrays] | None = None

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        return _Memory, (self._count, self._room)

    def recall(self, numbers: Ints, compute: Callable[[Ints | slice], Arrays]) -> Arrays:
        """Return some rows; compute(positions among the numbers) gives those that are new."""
        if (kept := self._kept) is None:
            found = compute(slice(None))
            if self._count * sum(array[:1].size for array in found) > 2 * self._room:
                return found
            empty = tuple(np.empty((self._count, *a.shape[1:]), a.dtype) for a in found)
            kept = np.zeros(self._count, bool), empty
            self._keep(kept, numbers, found)
            self._kept = self._kept or kept
            return found
        if (new := np.flatnonzero(~kept[0][numbers])).size:
            self._keep(kept, numbers[new], compute(new))
        return tuple(array.take(numbers, axis=0) for array in kept[1])

    @staticmethod
    def _keep(kept: tuple[NDArray[np.bool_], Arrays], numbers: Ints, found: Arrays) -> None:
        for array, own in zip(kept[1], found, strict=True):
            array[numbers] = own
        kept[0][numbers] = True


class ExactFits:
    """The fits of a space's candidates. Methods take replications, in order, and candidates.

    Where the full model is separated, an average is made of the working fits if `stands_in`.
    """

    def __init__(self, space: ModelSpace, full: FullModel, stands_in: bool) -> None:
        self._space, self._full, self._stands_in = space, full, stands_in
        self._is_single = full.data.schema.layout == "single"
        count = full.data.replications * len(space.table)
        self._fits = _Memory(count, _KEPT_ENTRIES if self._is_single else _KEPT_BATCH_ENTRIES)
        self._roots = _Memory(count, _KEPT_BATCH_ENTRIES)

    def over(self, space: ModelSpace) -> ExactFits:
        """Return the fits of another space, which shares what is known if it has the same tree."""
        other = ExactFits(space, self._full, self._stands_in)
        if space.table is self._space.table:
            other._fits, other._roots = self._fits, self._roots
        return other

    def maximised(self, owners: Ints, candidates: Ints) -> Entries:
        """Return exact fits. One that does not exist is an error, or in a batch NaN."""
        numbers = self._numbers(owners, candidates)
        found = self._fits.recall(numbers, lambda own: self._fit(owners[own], candidates[own])[1:])
        return Entries(owners, *found)

    def used(self, owners: Ints, candidates: Ints) -> Entries:
        """Return the fits that an average is made of."""
        separated = self._full.separated[owners]
        if not (self._stands_in and separated.any()):
            return self.maximised(owners, candidates)
        entries = self._start(owners, candidates)
        if (exact := np.flatnonzero(~separated)).size:
            put(entries, exact, self.maximised(owners[exact], candidates[exact]))
        entries.figures[separated, DEVIANCE] = np.nan
        return entries

    def roots(self, fits: Entries, candidates: Ints) -> Floats:
        """Return, for fits from `used`, square roots of their coefficients' covariance matrices."""

        def compute(own: Ints | slice) -> Arrays:
            return (self._root_covariances(take(fits, np.arange(candidates.size)[own])),)

        return self._roots.recall(self._numbers(fits.owners, candidates), compute)[0]

    def _numbers(self, owners: Ints, candidates: Ints) -> Ints:
        numbers: Ints = owners * len(self._space.table) + self._space.nodes[candidates]
        return numbers

    def _start(self, owners: Ints, candidates: Ints) -> Entries:
        full = self._full
        return working_entries(
            self._space.arrays, full.data, owners, candidates, full.theta[owners]
        )

    def _fit(self, owners: Ints, candidates: Ints) -> Entries:
        full, entries = self._full, self._start(owners, candidates)
        # If the full model has a maximum then so has each candidate, and else each must show it.
        likelihood = full.checked_likelihood(owners[0], owners[-1] + 1)
        proves = bool(full.separated[owners].any())
        if owners.size < _SORTED_FROM * (owners[-1] - owners[0] + 1) or proves:
            likelihood.fit(entries, proves=proves)
        else:
            order = self._by_likeness(entries)
            put(entries, order, likelihood.fit(take(entries, order), chained=True))
        if entries.figures[:, STATUS].any():
            self._settle_failures(likelihood, entries)
        return entries

    def _by_likeness(self, entries: Entries) -> Ints:
        """Order candidates as a Gray code, so that neighbours differ in one term, mostly weak.

        The working problem errs alike for those, so one's correction gives the next a close start.
        """
        owners, starts = entries.owners, self._space.schema.term_starts[:-1]
        own = np.flatnonzero(np.diff(owners, prepend=-1))
        sizes = np.add.reduceat(np.abs(entries.beta[:, 1:]), own)
        ranks = np.argsort(-np.maximum.reduceat(sizes, starts, axis=1))[:, :62]
        codes = np.empty(owners.size, np.int64)
        for first, last, terms in zip(own, [*own[1:], None], ranks, strict=True):
            codes[first:last] = (
                entries.free[first:last, 1 + starts[terms]] @ 2 ** np.arange(terms.size)[::-1]
            )
        for shift in 1, 2, 4, 8, 16, 32:
            codes ^= codes >> shift
        return np.argsort(codes) if own.size == 1 else np.lexsort((codes, owners))

    def _settle_failures(self, likelihood: Likelihood, entries: Entries) -> None:
        full = self._full
        for e in np.flatnonzero(entries.figures[:, STATUS]):
            if np.isnan(entries.figures[e, STATUS]):  # its replication has failed already
                continue
            own = take(entries, np.array([e]))
            separated = find_separated(likelihood, full.data, own)[0]
            if not own.figures[0, STATUS]:
                continue
            if not self._is_single:  # one failure fails the replication
                same = entries.owners == own.owners[0]
                entries.beta[same] = entries.figures[same] = np.nan
            elif separated:
                terms = separating_terms(likelihood, 0, own.free[0], full.data.schema)
                raise ValueError(
                    f"{describe(terms)}, and an information criterion has nothing to weigh. Use "
                    'the default, criterion="mmae", or merge or drop levels'
                )
            else:
                raise RuntimeError(NOT_CONVERGED_MESSAGE)

    def _root_covariances(self, fits: Entries) -> Floats:
        full, owners = self._full, fits.owners
        likelihood = full.checked_likelihood(owners[0], owners[-1] + 1)
        family, (roots, pearson) = likelihood.family, likelihood.invert_information(fits)
        if full.covariance.omega is not None:
            return np.asarray(self._root_scores[owners] @ (roots.mT @ roots))
        if not family.has_dispersion:
            return roots
        spare = full.data.facts.rows[owners] - fits.free.sum(axis=1)
        pearson /= np.where(spare > 0, spare, np.nan)
        own = full.covariance.pearson[owners] if family.is_quasi else pearson
        return np.asarray(roots * np.sqrt(own)[:, None, None])

    @cached_property
    def _root_scores(self) -> Floats:
        """Square roots of the robust covariance of the full model's scores."""
        data, omega = self._full.data, self._full.covariance.omega
        assert omega is not None
        root = matrix_power(*np.linalg.eigh(np.nan_to_num(omega)), 0.5, 0.0)
        first = root[:, :, :1] * np.sqrt(data.facts.weight)[:, None, None]
        both = np.concatenate([first, root[:, :, 1:] @ data.arrays.factor], axis=2)
        return np.asarray(both * data.responses.norm[:, None, None])
