"""The ridge trace."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV

import fastiter as fi
from tests.designs import assert_close, noisy, regression, working


@pytest.mark.parametrize("shape", [(40, 5), (8, 12)])
def test_the_path_is_scikit_learns(shape):
    X, y = regression(*shape)
    (columns, units), path = working(X), fi.ridge(X, y).path([0.01, 3, 1e4])
    for g, penalty in enumerate(path.penalty):
        own = Ridge(penalty).fit(columns, y)
        assert_close(path.coef[g], own.coef_ / units, 1e-8)
        assert_close(path.length2[g], own.coef_ @ own.coef_, 1e-8)
        assert_close(path.rss[g], ((y - own.predict(columns)) ** 2).sum(), 1e-8)
        assert_close(path.edf[g], fi.ridge(X, y, penalty=penalty).edf)


def test_the_scores_are_leave_one_out_errors_down_to_least_squares():
    X, y = regression()
    fit = fi.ridge(X, y, penalty="loo")
    path = fit.path()
    penalties = np.maximum(path.penalty, 1e-10)
    errors = RidgeCV(penalties, store_cv_results=True).fit(working(X)[0], y).cv_results_
    assert_close(path.score, errors.mean(axis=0), 1e-7)
    assert_close(path.penalty[path.score.argmin()], fit.penalty)
    assert_close(path.coef[-1], fi.ols(X, y).coef)
    assert_close(fit.path([fit.penalty, 1.2345]).score, [path.score.min(), np.nan])


def test_a_batchs_paths_are_those_of_its_replications():
    X, y, _ = noisy(20, 3, count=(4,))
    batch = fi.ridge(X, y, always=0)
    for r in range(4):
        own = fi.ridge(X[r], y[r], always=0)
        path = own.path()
        assert_close(own.path(own.penalty).coef[0], own.coef)
        for name in "penalty", "coef", "score":
            assert_close(getattr(batch.path(), name)[r, : path.rss.size], getattr(path, name))
    assert len(batch.path([1, 2]).to_frame()) == 8


@pytest.mark.parametrize("penalty", [-1, np.nan, []])
def test_bad_penalties_are_refused(penalty):
    with pytest.raises(ValueError, match="penalty"):
        fi.ridge(*regression()).path(penalty)
