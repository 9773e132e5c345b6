"""What inference needs to know of each replication's least-squares fit."""

import math

from .arrays import BoolsOut, Cube, Matrix, MatrixOut
from .compiler import kernel
from .layout import COUNT, FIXED, NOISE, NORM, RANK, RSS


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
