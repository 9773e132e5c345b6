"""Checks that two sides of a case did the same job. Each takes (ours, theirs, *data)."""

import re

import numpy as np
from numpy.testing import assert_allclose, assert_array_less


def close(tolerance=1e-8):
    """Require the same numbers, relative to the largest of them."""

    def agree(ours, theirs, *_):
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert ours.shape == theirs.shape
        assert_allclose(ours, theirs, rtol=0, atol=tolerance * abs(theirs).max(), equal_nan=False)

    return agree


def similar_fit(ours, theirs, X, _):
    """Require two estimators' fitted values to be closer than least squares is to the truth."""
    gap = np.asarray(ours) - theirs
    assert np.sum((gap[0] + X @ gap[1:]) ** 2) < min(len(gap), X.shape[0])


def same_but_for_the_draws(ours, theirs, *_):
    """Allow five standard errors of the difference between two normal limits from 1,000 draws."""
    assert np.shape(ours) == np.shape(theirs)
    assert_array_less(np.abs(np.subtract(ours, theirs)) / (theirs[1] - theirs[0]), 0.15)


def prints(text, values, *_):
    """Require each value to stand in the text, as far as a table's rounding allows."""
    printed = np.array(re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", text), dtype=float)
    for value in np.ravel(values):
        assert np.isclose(printed, value, rtol=5e-3, atol=5e-4).any(), f"{value} not in\n{text}"
