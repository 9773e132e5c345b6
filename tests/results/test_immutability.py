"""Nothing that a user can reach changes a compression, or a fit made from it."""

import contextlib

import numpy as np
import pytest

import fastiter as fi
from tests.designs import limits, regression


def overwrite_arrays(value, depth=2):
    """Zero every array that can be written, among the public attributes and theirs."""
    if isinstance(value, np.ndarray):
        with contextlib.suppress(ValueError):
            value[...] = 0
    elif depth and type(value).__module__.startswith("fastiter"):
        for name in dir(value):
            if not name.startswith("_"):
                overwrite_arrays(getattr(value, name), depth - 1)


@pytest.mark.parametrize("method", [fi.ols, fi.iterate, fi.average])
def test_writing_to_a_compression_or_a_fit_changes_no_result(method):
    data, expected = fi.compress(*regression()), method(fi.compress(*regression()))
    earlier = method(data)
    overwrite_arrays(data)
    overwrite_arrays(earlier)
    for fit in earlier, method(data):
        np.testing.assert_equal(fit.params, expected.params)
        np.testing.assert_equal(fit.se, expected.se)
        np.testing.assert_equal(limits(fit.conf_int()), limits(expected.conf_int()))


def test_no_attribute_of_a_compression_can_be_set():
    data = fi.compress(*regression())
    for name in (name for name in dir(data) if not name.startswith("_")):
        with pytest.raises(AttributeError):
            setattr(data, name, None)
