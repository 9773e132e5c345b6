"""For users' compiled code: the workspaces, and the compression in their own units."""

from typing import NamedTuple

import numpy as np

from .arrays import AnyMatrix, AnyVector, MatrixOut, VectorOut
from .compiler import counting_kernel, kernel
from .compression import Scratch, allocate_scratch, compress_design
from .householder import reflect_design
from .layout import COLUMN_ROWS, FACTS, NORM, NOT_FINITE, RANK, RANK_UNKNOWN, RSS
from .memory import empty
from .simplex_problem import SimplexWorkspace, allocate_simplex


@counting_kernel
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
    inverse: MatrixOut
    z: MatrixOut
    columns: MatrixOut
    facts: VectorOut


@counting_kernel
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
    inverse, z, columns = empty(p, p), empty(1, p), empty(COLUMN_ROWS, p + 1)
    return CompressionWorkspace(allocate_scratch(rows, p, 1), inverse, z, columns, empty(FACTS))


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
    scratch, inverse, unit_z, columns, facts = work
    p = X.shape[1]
    Y, none = y[:, None], facts[:0]
    status = compress_design(X, Y, none, False, none, R, inverse, unit_z, columns, facts, scratch)
    if status == RANK_UNKNOWN:
        status = reflect_design(X, Y, none, False, R, inverse, unit_z, columns, facts, scratch)
    if status == NOT_FINITE:
        return np.nan, status
    for i in range(p):
        z[i] = unit_z[0, i] * columns[NORM, p]
        for j in range(p):
            R[i, j] *= columns[NORM, j]
    return columns[RSS, p] * columns[NORM, p] ** 2, RANK_UNKNOWN if facts[RANK] < p else status
