"""The precision of float64, and the statuses that kernels return."""

import numpy as np

EPS = float(np.finfo(np.float64).eps)
# Cross products are used while they magnify rounding error by less than this.
GRAM_LIMIT = 1e5

# Ordered so that the largest of many is the one to act on.
OK = 0
RANK_UNKNOWN = 1
NOT_CONVERGED = 2
NOT_FINITE = 3
# A likelihood has stopped rising, but may have no maximum; or its steps have not even shrunk to 0.
UNPROVEN, DOUBTFUL = 4, 5
