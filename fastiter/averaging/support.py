"""Weights, stored by the candidates that have some."""

import itertools

import numpy as np

from ..kernels.arrays import Floats
from ..kernels.averaging.model_space import Weights, pack_weights


class Support(Weights):
    """Replication r owns entries starts[r] to starts[r + 1] of `candidates` and `weights`."""

    __slots__ = ()

    @classmethod
    def of(cls, weights: Floats) -> Support:
        """Pack weights of shape (R, M); a row of NaN becomes empty."""
        count, size = len(weights), weights.size
        starts = np.empty(count + 1, np.int64)
        candidates = np.empty(size, np.int64)
        packed = np.empty(size)
        used = pack_weights(weights, starts, candidates, packed)
        if used < size:
            candidates = candidates[:used].copy()
            packed = packed[:used].copy()
        return cls(starts, candidates, packed)

    @classmethod
    def join(cls, parts: list[Support]) -> Support:
        """Put the replications of several end to end."""
        if len(parts) == 1:
            return parts[0]
        starts, candidates, weights = zip(*parts, strict=True)
        offsets = itertools.accumulate(map(len, weights), initial=0)
        ends = [own[1:] + offset for own, offset in zip(starts, offsets, strict=False)]
        return cls(*map(np.concatenate, ([starts[0][:1], *ends], candidates, weights)))

    def span(self, first: int, last: int) -> Support:
        """Return some of the replications."""
        if last - first + 1 == self.starts.size:
            return self
        own = slice(self.starts[first], self.starts[last])
        starts = self.starts[first : last + 1] - own.start
        return Support(starts, self.candidates[own], self.weights[own])

    def dense(self, count: int) -> Floats:
        """Unpack to (R, count), with NaN for a replication that has no weights."""
        sizes = self.starts[1:] - self.starts[:-1]
        weights = np.zeros((sizes.size, count))
        weights[np.repeat(np.arange(sizes.size), sizes), self.candidates] = self.weights
        weights[sizes == 0] = np.nan
        return weights
