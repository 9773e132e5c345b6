"""New rows that the data cannot speak for."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastiter as fi
from tests.designs import assert_close, limits, regression

METHODS = ["guided", "full", "wald", "mata", "mata-z", "bootstrap", "bootstrap-t"]


def empty_cell():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": list("aab") * 12, "h": list("uvu") * 12, "y": rng.normal(size=36)})
    return ("y ~ g * h", frame), pd.DataFrame({"g": list("abb"), "h": list("vvu")})


def idle_dummy():
    X, y = regression(p=3)
    return (np.c_[X, np.zeros(40)], y), np.c_[X[:3], [0, 1, 0]]


# The second of the three new rows is the unseen one.
cases = pytest.mark.parametrize("case", [empty_cell, idle_dummy])
pytestmark = pytest.mark.filterwarnings("ignore:.*rank")


@cases
@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate, fi.average])
def test_predict_warns_once_and_names_the_row(case, method):
    data, new = case()
    fit = method(*data)
    with pytest.warns(UserWarning, match="1 of the new rows, starting with row 1") as caught:
        values = fit.predict(new)
    assert len(caught) == 1
    assert_close(values[::2], fit.predict(new[::2]))


@cases
@pytest.mark.parametrize("method", [fi.ols, fi.iterate, fi.average])
@pytest.mark.parametrize("name", ["mean_interval", "prediction_interval"])
def test_only_that_row_has_no_limits(case, method, name):
    data, new = case()
    interval = getattr(method(*data), name)
    found = limits(interval(new))
    assert np.isnan(found).tolist() == [[False, True, False]] * 2
    assert_close(found[:, ::2], limits(interval(new[::2])))


@cases
@pytest.mark.parametrize("method", METHODS)
def test_no_method_of_an_average_gives_it_limits(case, method):
    data, new = case()
    found = limits(fi.average(*data).mean_interval(new, method=method, rng=0))
    assert np.isnan(found).tolist() == [[False, True, False]] * 2


def test_a_sparse_fit_warns_too():
    (X, y), new = idle_dummy()
    fit = fi.iterate(sparse.csr_array(X), y, solver="krylov")
    with pytest.warns(UserWarning, match="starting with row 1"):
        fit.predict(sparse.csr_array(new))
