"""Rows that were entered more than once. Each is known by the position of its original."""

import numpy as np
from scipy.spatial.distance import cdist

ROWS_PER_COLUMN = 10
# A y with no more values than this is a label or a score, which distinct rows share as a rule.
FEW_VALUES = 10
# A near copy's distance, as a share of the least between rows that are neighbours in y's order.
NEAR = 0.25


def may_have_copies(y, p):
    """Say whether y repeats itself soon enough, in any problem, to leave few distinct rows."""
    first = np.sort(y[..., : ROWS_PER_COLUMN * p + 1])
    return np.any(np.diff(first) == 0)


def originals(rows, y, p, near=True):
    """Return the position of the row that each row copies, which is its own if it copies none."""
    _, first, group = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    original, varied = first[group], len(np.unique(y)) > FEW_VALUES
    replicated = np.any(y != y[original])
    if replicated or len(first if varied else y) > ROWS_PER_COLUMN * p:
        return np.arange(len(y))
    if near and varied:
        first = np.sort(first)
        original = first[near_originals(rows[first], y[first])][np.searchsorted(first, original)]
    return original


def near_originals(rows, y):
    order = np.argsort(y, kind="stable")
    steps = np.linalg.norm(np.diff(rows[order], axis=0), axis=1)
    reach = NEAR * steps[np.diff(y[order]) > 0].min()
    original = np.argmax((y[:, None] == y) & (cdist(rows, rows) <= reach), axis=1)
    while np.any(original != original[original]):
        original = original[original]
    return original


def merged(original, weight):
    """Return a mask of the distinct rows, and their summed weights."""
    distinct = original == np.arange(len(original))
    return distinct, np.bincount(original, weight, len(original))[distinct]
