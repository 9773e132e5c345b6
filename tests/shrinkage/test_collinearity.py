import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fastiter as fi
from tests import reference as twins
from tests.designs import assert_close, regression, working


@pytest.mark.parametrize("own", [0.01, 1])
def test_diagnostics_match_statsmodels_and_the_twin(own):
    X, y = regression(own=own)
    twin, vif = (
        twins.collinearity(X),
        [variance_inflation_factor(sm.add_constant(X), j) for j in range(1, 6)],
    )
    for found in (fi.collinearity(X), fi.collinearity(fi.compress(X, y))):
        assert_close(found.vif, vif, 1e-9)
        assert_close(found.condition_number, np.linalg.cond(working(X)[0]), 1e-9)
        assert_close(found.condition_indices, twin.condition_indices, 1e-9)
        assert_close(found.variance_proportions, twin.proportions, 1e-9)


def test_without_an_intercept_the_columns_are_not_centred():
    X = np.c_[np.ones(40), regression()[0]]
    unit = X / np.linalg.norm(X, axis=0)
    assert_close(fi.collinearity(X, intercept=False).vif, np.linalg.inv(unit.T @ unit).diagonal())


def test_a_determined_column_has_an_infinite_vif_and_a_constant_one_has_none():
    X = regression(p=3)[0]
    found = fi.collinearity(np.c_[X, 2 * X[:, 0], np.full(40, 0.1)])
    assert_close(found.vif, [np.inf, *twins.collinearity(X).vif[1:], np.inf, np.nan])
    assert (found.rank, found.condition_number) == (3, np.inf)


def test_every_column_of_wide_data_is_determined():
    found = fi.collinearity(regression(6, 10)[0])
    assert found.rank == 5
    assert np.isinf(found.vif).all()


@pytest.mark.parametrize(("own", "verdict"), [(0.05, "likely to help"), (10, "mild")])
def test_the_table_says_whether_shrinkage_is_needed(own, verdict):
    assert verdict in str(fi.collinearity(regression(own=own)[0]))
