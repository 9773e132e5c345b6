"""For users' compiled code: the workspaces, and the compression in their own units."""

import math
from typing import NamedTuple

from .arrays import AnyMatrix, AnyVector, MatrixOut, VectorOut
from .compression.layout import COLUMN_ROWS, FACTS, NORM, RANK, RSS, CompressionOut, RowBatch
from .compression.tall import Scratch, allocate_scratch, factor_design, reflect_design
from .constants import NOT_FINITE, RANK_UNKNOWN
from .jit.compiler import driver, kernel
from .jit.memory import empty
from .linalg.simplex_problem import SimplexWorkspace, allocate_simplex
from .linalg.vectors import set_multiple, set_product


@driver
def simplex_workspace(candidates: int, length: int) -> SimplexWorkspace:
    """Allocate the workspace of `mmae_weights` and `guided_interval`, to reuse across calls.

    Parameters
    ----------
    candidates, length : int
        The shape of the residuals.

    Returns
    -------
    SimplexWorkspace
    """
    return allocate_simplex(candidates, length)


class CompressionWorkspace(NamedTuple):
    """The workspace of `compress`."""

    scratch: Scratch
    unit: CompressionOut


@driver
def compression_workspace(rows: int, p: int) -> CompressionWorkspace:
    """Allocate the workspace of `compress`, to reuse across calls.

    Parameters
    ----------
    rows, p : int
        The shape of X.

    Returns
    -------
    CompressionWorkspace
    """
    factor, inverse, columns = empty(1, p, p), empty(1, p, p), empty(1, COLUMN_ROWS, p + 1)
    unit = CompressionOut(factor, inverse, empty(1, 1, p), columns, empty(1, FACTS))
    return CompressionWorkspace(allocate_scratch(rows, p, 1), unit)


@kernel
def compress(
    X: AnyMatrix, y: AnyVector, R: MatrixOut, z: VectorOut, work: CompressionWorkspace
) -> tuple[float, int]:
    """Compute X = QR and z = Q′y without forming Q, for X as given: bring your own ones.

    Parameters
    ----------
    X : ndarray of shape (T, p)
        The design, in any layout.
    y : ndarray of shape (T,)
        The response.
    R : ndarray of shape (p, p)
        Receives the upper triangular factor.
    z : ndarray of shape (p,)
        Receives Q′y.
    work : CompressionWorkspace
        From `compression_workspace`.

    Returns
    -------
    rss : float
        The residual sum of squares of least squares.
    status : int
        `OK`; `RANK_UNKNOWN` if X may lack full rank, when R′R, R′z and z′z + rss still hold;
        or `NOT_FINITE`.
    """
    (scratch, unit), p = work, X.shape[1]
    rows, norms = RowBatch(X[None], y[None, :, None], None, None), unit.columns[0, NORM]
    status = factor_design(rows, 0, False, None, unit, scratch)
    if status == RANK_UNKNOWN:
        status = reflect_design(rows, 0, False, unit, scratch)
    if status == NOT_FINITE:
        return math.nan, status
    set_multiple(norms[p], unit.z[0, 0], z)
    for i in range(p):
        set_product(unit.factor[0, i], norms, R[i])
    rss = unit.columns[0, RSS, p] * norms[p] ** 2
    return rss, RANK_UNKNOWN if unit.facts[0, RANK] < p else status
