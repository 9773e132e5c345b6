"""Families of candidates, as projections P_m in the triangular basis of the full model.

Each is built from R (..., k, k), whose first `fixed` columns are in every candidate. For vectors
(..., C, k), `smooth` gives P_m v as (..., C, M, k) and `lengths` gives ‖P_m v‖² as (..., C, M).
`columns` (M, k) says which candidate holds which column, `sizes` counts them, and `shared` counts
those that all hold. `guide` is the family that steers the guided interval, and `optional` marks the
columns that must earn their place if the others explain them up to rounding.
"""

from functools import cached_property, partial

import numpy as np

from .arrays import column, prepend, squares


def nested(start=0):
    return partial(Nested, start=start)


def subsets(always=(), max_terms=None, exclude=()):
    """Return all subsets, in which candidate m holds term j if bit j of m is set, or some."""
    if not (len(always) or len(exclude)) and max_terms is None:
        return Subsets

    def family(R, fixed):
        held = np.isin(np.arange(R.shape[-1]) - fixed, [-1, *always])
        columns = with_every_subset(held)
        allowed = columns[:, ~held].sum(axis=1) <= (np.inf if max_terms is None else max_terms)
        for terms in exclude:
            allowed &= ~columns[:, np.add(terms, fixed)].all(axis=1)
        return Listed(R, columns[allowed], always=held, optional=~held)

    return family


def with_every_subset(always):
    free = np.count_nonzero(~always)
    columns = np.tile(always, (2**free, 1))
    columns[:, ~always] = column(np.arange(2**free)) >> np.arange(free) & 1
    return columns


def subsets_guide(R, always):
    """Return the smallest and the full model, each term added alone, and each dropped alone."""
    alone = np.eye(len(always), dtype=bool)[~always]
    columns = np.vstack([always, np.ones_like(always), always | alone, ~alone])
    return Listed(R, np.unique(columns, axis=0))


def listed(models, p):
    """Read a boolean matrix, or lists of column positions."""
    is_matrix = getattr(models, "dtype", None) == np.dtype(bool)
    if not is_matrix:
        models = np.array([np.isin(np.arange(p), model) for model in models])
        if not models.any(axis=0).all():
            raise ValueError("models must use every column of X: leave the others out of X")

    def family(R, fixed):
        always = np.arange(p + fixed) < fixed if is_matrix else None
        return Listed(R, prepend(True, models) if fixed else models, always)

    return family


class Nested:
    optional = None

    def __init__(self, R, fixed, start):
        self.k = k = R.shape[-1]
        self.shared, self.guide = fixed + start, self
        self.sizes = np.arange(fixed + start, k + 1)
        self.columns = np.arange(k) < column(self.sizes)

    def smooth(self, vectors):
        return vectors[..., None, :] * self.columns

    def lengths(self, vectors):
        return vectors**2 @ self.columns.T.astype(float)


class Listed:
    """Given `always`, the list is a choice among the subsets that hold those, with their guide."""

    def __init__(self, R, columns, always=None, optional=None):
        self.R, self.always, self.optional = R, always, optional
        self.columns, self.sizes = columns, columns.sum(axis=1)
        self.k, self.shared = R.shape[-1], columns.all(axis=0).sum()
        own_first = np.argsort(~columns, axis=1, kind="stable")
        Q = np.linalg.qr(np.moveaxis(R[..., own_first], -3, -2)).Q
        Q = Q * (np.arange(R.shape[-1]) < column(self.sizes))[:, None, :]
        self.projections = Q @ Q.mT

    @cached_property
    def guide(self):
        return self if self.always is None else subsets_guide(self.R, self.always)

    def smooth(self, vectors):
        return np.moveaxis(vectors[..., None, :, :] @ self.projections, -3, -2)

    def lengths(self, vectors):
        return squares(self.smooth(vectors))


class Subsets:
    """A breadth-first sweep: each term doubles the candidates, adding one direction to each."""

    def __init__(self, R, fixed):
        self.R, self.k, self.shared = R, R.shape[-1], fixed
        self.always = np.arange(self.k) < fixed
        self.optional = ~self.always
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
        return with_every_subset(self.always)

    @cached_property
    def guide(self):
        return subsets_guide(self.R, self.always)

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
