"""Where a compression keeps its numbers.

Kernels work on *unit columns*: each column of X and y is centred (if there is an intercept),
multiplied by the root weights and divided by its length. A design of p columns and K responses,
with h = min(T, p), is then held as

    factor   (h, p)      the unit columns in an orthonormal basis U
    inverse  (h, p)      row i holds the coefficients that make basis vector i from the unit columns
    z        (K, h)      the unit responses in that basis
    columns  (7, p + K)  one row for each of the first group of names below
    facts    (6,)        one entry for each of the second group

Basis vectors past the rank, and those of constant columns, are zero.
"""

import numpy as np

EPS = float(np.finfo(np.float64).eps)

ORIGIN = 0  # a value from the data: subtracting it first keeps the digits of a column far from zero
OFFSET = 1  # the mean less the origin
SCALE = 2  # 1 / NORM, or 0 for a constant column
NORM = 3  # the length after centring and weighting
NOISE = 4  # the rounding error of the unit column; for a response, of its residual
RSS = 5  # of least squares on the unit response
LEAN = 6  # without an intercept, the cosine between the column and the root weights
COLUMN_ROWS = 7

COUNT = 0  # rows of positive weight
WEIGHT = 1  # their total weight
RANK = 2  # of the unit columns, or UNKNOWN until a singular value decomposition settles it
FIXED = 3  # 1 if the mean uses a degree of freedom, by an intercept or by the user's own centring
ACCURACY = 4  # how far the computed basis may be from orthonormal
TRIANGULAR = 5  # 1 if the factor is triangular, 0 if the basis is that of the singular vectors
FACTS = 6

UNKNOWN = -1.0

# A column whose spread is below this share of its mean varies by rounding error only.
CONSTANT_SPREAD = 2 * EPS
# Cross products are used while they magnify rounding error by less than this.
GRAM_LIMIT = 1e5

# Statuses, ordered so that the largest of many is the one to act on.
OK = 0
RANK_UNKNOWN = 1
NOT_CONVERGED = 2
NOT_FINITE = 3
