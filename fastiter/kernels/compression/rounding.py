"""Telling rounding error from signal, in the rank and in the RSS."""

import math

from ..arrays import BoolsOut, Cube, CubeOut, Matrix, MatrixOut, Vector, VectorOut
from ..constants import EPS
from ..jit.compiler import kernel, routine
from .layout import COUNT, FIXED, LEAN, NOISE, NORM, RANK, RSS


@routine
def is_noise(length: float, coefficients: Vector, columns: Matrix) -> bool:
    """Return whether a combination of unit columns is so short that rounding error explains it."""
    noise = 0.0
    for j in range(coefficients.size):
        noise += (coefficients[j] * columns[NOISE, j]) ** 2
    return length * length <= 16.0 * noise


@routine
def settle_rank(rank: int, columns: Matrix, facts: VectorOut) -> None:
    """Store the rank. Data that the user centred have spent a degree of freedom on the mean."""
    facts[RANK], centred = rank, rank + 1 == facts[COUNT]
    for j in range(columns.shape[1] if centred else 0):
        centred &= abs(columns[LEAN, j]) < 1e-8
    facts[FIXED] = 1.0 if centred else facts[FIXED]


@routine
def settle_rss(rss: float, size: float, facts: Vector, columns: MatrixOut, j: int) -> None:
    """Store the RSS of response column j, as 0 if it is rounding error.

    `size` is the length of its unit coefficients, which magnifies that error.
    """
    columns[NOISE, j] += 16.0 * EPS * size
    saturated = facts[RANK] + facts[FIXED] >= facts[COUNT]
    columns[RSS, j] = 0.0 if saturated or rss <= columns[NOISE, j] ** 2 else rss


@kernel
def settle_merged(columns: CubeOut, facts: MatrixOut, p: int) -> None:
    """Settle the rank and RSS again, once merged compressions have their true row count."""
    for d in range(len(facts)):
        settle_rank(int(facts[d, RANK]), columns[d], facts[d])
        for j in range(p, columns.shape[2]):
            settle_rss(columns[d, RSS, j], 0.0, facts[d], columns[d], j)


@kernel
def summarise(columns: Cube, facts: Matrix, p: int, out: MatrixOut, deficient: BoolsOut) -> float:
    """Set the rows of `out` to each replication's unit RSS, its df, and their ratio or NaN.

    Marks the designs whose varying columns lack full rank, and returns the columns' largest noise.
    """
    responses, noise = columns.shape[2] - p, 0.0
    for d in range(len(facts)):
        varying, own = 0, 0.0
        for j in range(p):
            varying, own = varying + (columns[d, NORM, j] > 0.0), max(own, columns[d, NOISE, j])
        deficient[d], noise = facts[d, RANK] < varying, max(noise, own)
        df = facts[d, COUNT] - facts[d, RANK] - facts[d, FIXED]
        for k in range(responses):
            r, rss = d * responses + k, columns[d, RSS, p + k]
            out[0, r], out[1, r], out[2, r] = rss, df, rss / df if df > 0.0 else math.nan
    return noise
