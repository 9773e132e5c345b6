"""Families of candidates, as projections P_m in the triangular basis of the full model.

Each is built from R (..., k, k), whose first `fixed` columns are in every candidate. For vectors
(..., C, k), `smooth` gives P_m v as (..., C, M, k) and `lengths` gives ‖P_m v‖² as (..., C, M).
`columns` (M, k) says which candidate holds which column, and `sizes` counts them.
"""

from functools import cached_property, partial

import numpy as np

from .arrays import column, prepend, squares


def nested(start=0):
    return partial(Nested, start=start)


def subsets():
    """Return all subsets, in which candidate m holds term j if bit j of m is set."""
    return Subsets


def listed(models, p):
    """Read a boolean matrix, or lists of column positions."""
    if getattr(models, "dtype", None) != np.dtype(bool):
        models = np.array([np.isin(np.arange(p), model) for model in models])
    if not models.any(axis=0).all():
        raise ValueError("models must use every column of X: leave the others out of X")
    return lambda R, fixed: Listed(R, prepend(True, models) if fixed else models)


class Nested:
    def __init__(self, R, fixed, start):
        k = R.shape[-1]
        self.sizes = np.arange(fixed + start, k + 1)
        self.columns = np.arange(k) < column(self.sizes)

    def smooth(self, vectors):
        return vectors[..., None, :] * self.columns

    def lengths(self, vectors):
        return vectors**2 @ self.columns.T.astype(float)


class Listed:
    def __init__(self, R, columns):
        self.columns, self.sizes = columns, columns.sum(axis=1)
        own_first = np.argsort(~columns, axis=1, kind="stable")
        Q = np.linalg.qr(np.moveaxis(R[..., own_first], -3, -2)).Q
        Q = Q * (np.arange(R.shape[-1]) < column(self.sizes))[:, None, :]
        self.projections = Q @ Q.mT

    def smooth(self, vectors):
        return np.moveaxis(vectors[..., None, :, :] @ self.projections, -3, -2)

    def lengths(self, vectors):
        return squares(self.smooth(vectors))


class Subsets:
    """A breadth-first sweep: each term doubles the candidates, adding one direction to each."""

    def __init__(self, R, fixed):
        self.k, self.fixed = R.shape[-1], fixed
        self.always = np.arange(self.k) < fixed
        self.sizes = fixed + np.bitwise_count(np.arange(2 ** (self.k - fixed))).astype(int)
        self.directions = []
        # For each candidate so far, what it leaves unexplained of each column still to come.
        unexplained = (R.mT[..., fixed:, :] * ~self.always)[..., None, :]
        for _ in range(self.k - fixed):
            head, rest = unexplained[..., :1, :, :], unexplained[..., 1:, :, :]
            q = head / column(np.sqrt(squares(head)))
            self.directions.append(q[..., 0, :, :])
            along = np.einsum("...i,...i->...", rest, q)
            unexplained = np.concatenate([rest, rest - column(along) * q], axis=-2)

    @cached_property
    def columns(self):
        bits = column(np.arange(len(self.sizes))) >> np.arange(self.k - self.fixed) & 1 == 1
        return prepend(True, bits) if self.fixed else bits

    def _sweep(self, vectors, start, gain):
        """Fill in each candidate's total, as its parent's plus the gain from one direction."""
        shape = np.broadcast_shapes(vectors.shape[:-1], (*self.directions[0].shape[:-2], 1))
        total = np.empty((*shape, len(self.sizes), start.shape[-1]))
        total[..., 0, :] = start
        for q in self.directions:
            count = q.shape[-2]
            gained = gain(column(vectors @ q.mT), q[..., None, :, :])
            np.add(total[..., :count, :], gained, out=total[..., count : 2 * count, :])
        return total

    def smooth(self, vectors):
        return self._sweep(vectors, vectors * self.always, np.multiply)

    def lengths(self, vectors):
        start = column(squares(vectors * self.always))
        return self._sweep(vectors, start, lambda along, _: along**2)[..., 0]
