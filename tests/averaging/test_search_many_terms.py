"""Averages over more subsets than can be listed; the penalty; and what is refused."""

import io
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi
from fastiter.averaging import search_chains, search_mallows

from .search_problems import distance

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 40)) + rng.normal(size=(150, 1))
y = X @ (1 / np.arange(1, 41)) + rng.normal(size=150)


def least_squares(model):
    """Return a subset's parameters and residuals."""
    design, params = np.c_[np.ones(len(y)), X], np.zeros(41)
    held = np.r_[True, model]
    params[held] = np.linalg.lstsq(design[:, held], y)[0]
    return params, y - design @ params


def test_no_neighbour_of_a_weighted_subset_would_lower_the_criterion():
    fit = fi.average(X, y)
    models, weights = fit.models[fit.weights > 0], fit.weights[fit.weights > 0]
    params, residuals = map(np.array, zip(*map(least_squares, models), strict=True))
    assert_allclose(fit.params, weights @ params, atol=1e-12)
    r, sizes = weights @ residuals, models.sum(axis=1) + 1
    variance = 2 * np.sum(least_squares(np.ones(40, bool))[1] ** 2) / (150 - 41)
    gradients = residuals @ r + variance * sizes * (0.9 + 0.2 * weights)
    assert_allclose(gradients, gradients[0], rtol=1e-10)
    near = {tuple(model ^ flip) for model in models for flip in np.eye(40, dtype=bool)}
    for model in near - set(map(tuple, models)):
        gradient = least_squares(model)[1] @ r + 0.9 * variance * (sum(model) + 1)
        assert gradient > gradients[0] - 0.01 * variance


def test_orthogonal_columns_give_the_known_shrinkage():
    H = scipy.linalg.hadamard(128)[:, 1:61].astype(float)
    response = H @ np.linspace(0, 0.4, 60) + np.random.default_rng(1).normal(size=128)
    slopes = H.T @ response / 128
    expected = slopes * np.maximum(1 - 2 / (128 * slopes**2), 0)
    assert_allclose(fi.average(H, response, criterion="mma", sigma2=1).coef, expected, atol=1e-3)


@pytest.mark.parametrize("criterion", ["mmae", "bic"])
def test_results_depend_on_neither_the_run_nor_the_workers_nor_the_order(criterion):
    A, order = X[:, :26], np.random.default_rng(2).permutation(26)
    fit = fi.average(A, y, criterion=criterion, workers=1)
    assert_array_equal(fi.average(A, y, criterion=criterion, workers=3).params, fit.params)
    shuffled = fi.average(A[:, order], y, criterion=criterion)
    assert_allclose(shuffled.importance, fit.importance[order], atol=0.03)
    assert (np.abs(shuffled.coef - fit.coef[order]) < 0.05 * fi.ols(A, y).se[1:][order]).all()


def test_a_batch_is_its_single_fits():
    responses = y[:, None] + np.random.default_rng(3).normal(size=(150, 3))
    batch = fi.average(X, responses, workers=2)
    assert_array_equal(fi.average(X, responses, workers=1).params, batch.params)
    for r in range(3):
        single = fi.average(X, responses[:, r])
        assert_allclose(batch.params[r], single.params, atol=0.02 * single.se.max())
        assert_allclose(batch.importance[r], single.importance, atol=0.02)


def test_a_replication_with_no_degrees_of_freedom_fails_alone():
    designs = np.stack([X[:31, :30], X[:31, :30]])
    designs[1, :, 24:] = 1.0
    with pytest.warns(UserWarning, match="degrees of freedom"):
        fit = fi.average(designs, np.stack([y[:31], y[:31]]))
    assert np.isnan(fit.params[0]).all()
    assert_allclose(fit.params[1, :25], fi.average(X[:31, :24], y[:31]).params, atol=1e-6)


def test_it_is_an_ordinary_fit_that_says_it_searched():
    fit = pickle.loads(pickle.dumps(fi.average(X, y)))
    assert "Searched the subsets with penalty=2: met" in str(fit.summary())
    assert fit.importance_error is None
    assert np.isfinite([*fit.conf_int(), *fit.conf_int(method="mata")]).all()
    assert distance(fi.average(X, y, models=fit.models, penalty=2), fit) < 1e-6
    assert "Monte Carlo error" in str(fi.average(X[:, :23], y, criterion="bic").summary())


def test_more_terms_than_rows():
    wide = np.random.default_rng(4).normal(size=(40, 120))
    response = wide[:, :3] @ [3, -2, 2] + np.random.default_rng(5).normal(size=40)
    fit = fi.average(wide, response, models=fi.subsets(max_terms=4), criterion="aicc")
    assert fit.importance[:3].min() > 0.99
    assert fit.models.sum(axis=1).max() == 4
    with pytest.raises(ValueError, match=r'interpolate.*"aicc".*max_terms'):
        fi.average(wide, response, criterion="bic")


def test_the_penalty_multiplies_the_variance():
    for models in fi.subsets(), fi.nested():
        fit = fi.average(X[:, :8], y, models=models, penalty=3, sigma2=0.5)
        same = fi.average(X[:, :8], y, models=models, sigma2=1.5)
        assert_allclose(fit.params, same.params)
        assert_allclose(fit.top()["value"], same.top()["value"])
        assert_allclose(fit.within(weight=0.8).params, same.within(weight=0.8).params)


@pytest.mark.parametrize(
    ("p", "models", "penalty"),
    [
        (22, fi.subsets(search=True), 1),
        (23, fi.subsets(), 2),
        (24, fi.subsets(always=[0, 1], search=True), 1),
        (40, fi.subsets(max_terms=2), 2),
        (40, fi.nested(), 1),
    ],
)
def test_the_penalty_is_two_only_for_a_choice_among_over_22_terms(p, models, penalty):
    expected = fi.average(X[:, :p], y, models=models, penalty=penalty)
    assert_array_equal(fi.average(X[:, :p], y, models=models).params, expected.params)


@pytest.mark.parametrize(("p", "most", "binds"), [(8, 2, True), (40, 8, False), (8, 8, False)])
@pytest.mark.parametrize("search", [None, True])
def test_the_summary_says_where_max_terms_is_binding(p, most, binds, search):
    response = X[:, :3].sum(axis=1) + np.random.default_rng(6).normal(size=150)
    fit = fi.average(X[:, :p], response, models=fi.subsets(max_terms=most, search=search))
    assert (f"max_terms={most} is binding" in str(fit.summary())) == binds


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fi.average(X, y, penalty=0), "penalty must be"),
        (lambda: fi.average(X, y, penalty="2"), "penalty must be"),
        (lambda: fi.average(X, y, penalty=2, criterion="aic"), "penalty is for"),
        (lambda: fi.subsets(search="yes"), "search must be"),
        (lambda: fi.average(X, y, criterion="jma"), r'jma.*"mmae".*max_terms'),
        (lambda: fi.average(X, y, criterion="hrcp"), r'hrcp.*"mmae".*max_terms'),
        (lambda: fi.candidates(X[:, :5], y, models=fi.subsets(search=True)), "search=True"),
        (lambda: fi.average(np.eye(300)[:, :201], np.ones(300)), "at most 200 terms.*201"),
        (lambda: fi.average(X, np.tile(y, (257, 1)).T, criterion="bic"), "at most 256"),
        (lambda: fi.average(np.c_[X, X[:, 0] + 1e-7 * y], y), "too fine.*always"),
        (lambda: fi.average(X[:, :1] + 1e-7 * X, y), "too fine.*always"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_very_wide_factor_is_refused_unless_it_is_always_in():
    frame = pd.DataFrame(X[:, :23]).add_prefix("x").assign(g=[f"g{i % 70}" for i in range(150)])
    formula, frame = f"y ~ {' + '.join(frame)}", frame.assign(y=y)
    with pytest.raises(ValueError, match=r"'g' has 69.*absorb"):
        fi.average(formula, data=frame)
    fit = fi.average(formula, data=frame, models=fi.subsets(always=["g"]))
    absorbed = fi.average(X[:, :23], y, absorb=frame.g)
    assert_allclose(fit.coef[:23], absorbed.coef, atol=0.02 * absorbed.se.max())


def test_chains_that_disagree_are_an_error(monkeypatch):
    monkeypatch.setattr(search_chains, "DRAWS", 8)
    with pytest.raises(RuntimeError, match=r"did not agree.*Monte Carlo error"):
        fi.average(X[:, :24], y, criterion="aic")


def test_weights_that_do_not_settle_are_an_error(monkeypatch):
    monkeypatch.setattr(search_mallows, "_MOST_POOLED", 500)
    with pytest.raises(RuntimeError, match="smaller l2_ratio"):
        fi.average(X, y, l2_ratio=1)


def test_a_long_search_shows_progress(monkeypatch):
    pytest.importorskip("tqdm")
    stream, explore, waits = io.StringIO(), search_mallows.explore, [1.1]
    stream.isatty = lambda: True

    def slowly(*arguments):
        time.sleep(waits.pop() if waits else 0)
        return explore(*arguments)

    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(search_mallows, "explore", slowly)
    fi.average(X, y)
    assert "models" in stream.getvalue()


LONG = """
import signal
import numpy as np
import fastiter as fi

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(400, 300))
fi.average(X[:, :3], X[:, 3], criterion="aic", models=fi.subsets(search=True))
print(flush=True)
fi.average(X[:, :200], X[:, 200:], criterion="aic")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_ends_a_search():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", LONG], **pipes) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert b"KeyboardInterrupt" in errors
    assert b"sampled_subsets" in errors
