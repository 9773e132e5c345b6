"""The calls to the kernels that factorise tall and wide rows."""

import math

import numpy as np

from ..kernels import layout
from ..kernels.arrays import Floats
from ..kernels.compression import compress_designs
from ..kernels.eigen import SMALL_SIDE
from ..kernels.householder import reflect_designs
from ..kernels.principal import compress_principal
from ..kernels.rank import reveal_ranks
from ..kernels.responses import compress_responses
from ..kernels.wide import compress_wide_designs
from ..support.workers import in_blocks

SVD_FAILED_MESSAGE = "the singular value decomposition of X did not converge"

# A lane for each response pays up to so many rows, and from so many responses plus four a column.
_SHORT, _MANY_RESPONSES = 160, 64

NO_LEVELS = np.empty((1, 0))
NO_BASIS = np.empty((1, 0, 0))

# The fields of a `Compressed` that follow its schema. Naming them would slow small fits by 3%.
Factors = tuple[
    Floats | None, Floats, Floats, Floats, Floats, Floats, Floats, Floats | None, bool,
    Floats | float,
]  # fmt: skip


class NotFiniteError(Exception):
    """The kernels saw a value that is not finite; the caller knows the rows and can say which."""


class CollinearError(Exception):
    """Cholesky's method would fail or lose digits, and the caller has a way of its own."""


def error_of(status: int) -> Exception:
    """Return the error that a factorisation's last status stands for."""
    if status == layout.NOT_FINITE:
        return NotFiniteError()
    return np.linalg.LinAlgError(SVD_FAILED_MESSAGE)


def log_weight_of(roots: Floats) -> Floats:
    """Return the sum of the logarithms of each design's positive weights."""
    sums: Floats = np.log(np.where(roots == 0, 1.0, roots)).sum(axis=1)
    return 2 * sums


def factorise(
    X: Floats,
    Y: Floats,
    roots: Floats,
    intercept: bool,
    levels: Floats,
    workers: int,
    scale: bool | None = None,
    cholesky_only: bool = False,
) -> Factors:
    """Reduce each design to a triangle or, if it is wide, to its singular value decomposition.

    A fit that needs the spectrum alone gives its `scale`. Large and well-conditioned tall designs
    then go to that decomposition too, and it is of the working columns wherever that is safe.
    """
    (designs, count, p), responses = X.shape, Y.shape[2]
    h = count if count < p else p
    z = np.empty((designs, responses, h))
    described = designs, layout.COLUMN_ROWS, p + responses
    facts = np.empty((designs, layout.FACTS))
    cost = 350 + count * (p + responses) * (0.4 + h / 60)
    triangle = singular = None
    if count > p:
        basis = rotation = NO_BASIS if designs == 1 else np.empty((designs, 0, 0))
        triangle, loadings = np.empty((designs, p, p)), np.empty((designs, p, p))
        columns = np.empty(described)
        outputs = triangle, loadings, z, columns, facts
        if scale is None or p <= SMALL_SIDE:
            many = responses >= _MANY_RESPONSES + 4 * p and count <= _SHORT
            compress = compress_responses if many else compress_designs
            status = in_blocks(
                compress, designs, cost, workers, X, Y, roots, intercept, levels, *outputs
            )
        else:
            singular = np.empty((designs, p))
            status = in_blocks(
                compress_principal, designs, cost + p**3 / 5, workers,
                X, Y, roots, intercept, scale, singular, *outputs,
            )  # fmt: skip
            triangular = facts[:, layout.TRIANGULAR]
            if status == layout.NOT_FINITE or triangular.all():
                singular = None
            elif triangular.any():  # a batch must be of one kind
                return factorise(X, Y, roots, intercept, levels, workers)
            else:
                triangle = None
        if cholesky_only and status == layout.RANK_UNKNOWN:
            raise CollinearError
        # Each slower method takes what the last left, and is compiled only if it is ever needed.
        if status == layout.RANK_UNKNOWN:
            status = in_blocks(
                reflect_designs, designs, 4 * cost, workers, X, Y, roots, intercept, *outputs
            )
        if status == layout.RANK_UNKNOWN:
            status = in_blocks(reveal_ranks, designs, 100 * p * p, workers, *outputs)
    elif cholesky_only:
        raise CollinearError
    else:
        # Allocated apart, these two would cost a loop of fits as much again in page faults.
        both, singular = np.empty(designs * h * p + math.prod(described)), np.empty((designs, h))
        loadings = both[: designs * h * p].reshape(designs, h, p)
        columns = both[designs * h * p :].reshape(described)
        basis, rotation = np.empty((2, designs, h, h))
        status = in_blocks(
            compress_wide_designs, designs, cost + h * h * max(60, h / 5), workers,
            X, Y, roots, intercept, levels, scale is not False,
            singular, basis, rotation, loadings, z, columns, facts,
        )  # fmt: skip
        if status == layout.RANK_UNKNOWN:
            return factorise(X, Y, roots, intercept, levels, workers)
    if status:
        raise error_of(status)
    unscaled = singular is not None and scale is False
    log_weight = log_weight_of(roots) if roots.size else 0.0
    return triangle, rotation, loadings, z, columns, facts, basis, singular, unscaled, log_weight
