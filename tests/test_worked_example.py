import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm

import fastiter as fi
from tests import reference as twins


def test_the_shipped_data_are_longleys():
    (X, y), peer = fi.datasets.longley(), sm.datasets.longley.load_pandas()
    assert {name: list(column) for name, column in X.items()} == peer.exog.to_dict("list")
    assert list(y) == list(peer.endog)


def test_the_example_prints_the_three_estimators_and_the_average():
    command = [sys.executable, "-X", "utf8", "-W", "error::RuntimeWarning", "-m", "fastiter"]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    X, y = fi.datasets.longley()
    matrix = np.column_stack(list(X.values()))
    fits = [method(matrix, y) for method in (twins.ols, twins.ridge, twins.iterate)]
    estimators, average = output.split("Three estimators")[1].split("Model average")
    for j, name in enumerate(X):
        row = next(line.split() for line in estimators.splitlines() if line.startswith(f"{name} "))
        assert list(map(float, row[1:])) == pytest.approx([fit.coef[j] for fit in fits], rel=1e-4)
        assert name in average
    assert "95% limits" in average
