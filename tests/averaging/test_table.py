"""The model-selection table, named hypotheses and the other labelled results of an average."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fastiter as fi
from tests.averaging.test_against_r import LINEAR, close, in_r, load
from tests.designs import assert_close, limits, noisy, regression

X, Y = regression(p=3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(g=list("uvwu") * 10, y=Y)
FORMULA = "y ~ a * b + c + g"
HYPOTHESES = {"both": "b * a", "group": "y ~ g + a", "one": ["c"], "null": "1"}


@pytest.mark.parametrize("criterion", ["AICc", "BIC"])
@pytest.mark.parametrize("name", LINEAR)
def test_the_table_and_the_conditional_intervals_are_mumins(reference, name, criterion):
    (r, frame), (formula, precision) = load(reference, f"mumin_{name}"), LINEAR[name]
    fit = fi.average(formula, frame, criterion=criterion, sample_weight=precision)
    table, averaged = fit.table().to_frame(), r[criterion]
    order = np.argsort(averaged["weight"])[::-1]
    models, weights = [r["models"][m] for m in order], np.take(averaged["weight"], order)
    for own in fit.param_names:
        close(table[own], [model["coef"].get(in_r(own), np.nan) for model in models])
    assert list(table["df"]) == [model["K"] for model in models]
    close(table["loglik"], [model["loglik"] for model in models])
    n, df = len(frame), table["df"]
    penalty = df * np.log(n) if criterion == "BIC" else 2 * df * n / (n - df - 1)
    close(table[criterion], penalty - 2 * table["loglik"])
    close(table["delta"], 2 * np.log(weights[0] / weights))
    close(table[["weight", "cumulative"]].T, [weights, weights.cumsum()])
    close(fit.weights[table.index], weights)
    pd.testing.assert_frame_equal(fit.candidates.table(criterion=criterion).to_frame(), table)

    importance = fit.importance_table().to_frame()["importance"]
    close(importance, [averaged["sum_of_weights"][in_r(term)] for term in importance.index])
    for side, found in zip(
        ("lower", "upper"), fit.conditional.conf_int(method="wald"), strict=True
    ):
        close(found, [averaged["subset"][f"ci95_{side}"][in_r(own)] for own in fit.param_names])


def test_named_hypotheses_are_their_own_formulas_fits():
    fit = fi.average(FORMULA, FRAME, models=HYPOTHESES)
    table, full = fit.table(expand=True).to_frame(), smf.ols(FORMULA, FRAME).fit()
    assert fit.model_names == tuple(HYPOTHESES)
    for name, side in zip(HYPOTHESES, ["a * b", "g + a", "c", "1"], strict=True):
        own, row = smf.ols(f"y ~ {side}", FRAME).fit(), table.loc[name]
        assert_close(row[list(fit.param_names)], own.params.reindex(fit.param_names))
        cp = own.ssr / full.scale + 2 * own.params.size - 40
        assert_allclose(row[["R2", "loglik", "Cp"]], [own.rsquared, own.llf, cp], atol=1e-9)
    marks = fit.table().to_frame()["g"]
    assert dict(marks) == {"both": "", "group": "+", "one": "", "null": ""}
    assert "nan" not in str(fit.table())


def test_names_follow_their_models():
    models = {"null": [], "first": "x0", "all": ".", "again": [0]}
    fit = fi.average(X, Y, models=models, criterion="aic")
    assert fit.model_names == ("null", "first = again", "all")
    assert list(fit.top()["model"]) == [fit.model_names[m] for m in np.argsort(-fit.weights)]
    assert fit.within(delta=0).model_names == (fit.model_names[fit.weights.argmax()],)
    assert "first = again" in str(fit.candidates)


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("a:b", "without its margin"),
        ("a + d", "names 'd'"),
        ("a - 1", "intercept"),
        ("c ~ a", "response"),
        ("a +", "cannot be read"),
        (None, "terms"),
    ],
)
def test_a_faulty_hypothesis_is_named(side, message):
    with pytest.raises(ValueError, match=f"in the model 'mine'.*{message}"):
        fi.average(FORMULA, FRAME, models={"null": [], "mine": side})


def test_a_term_may_share_a_name_with_a_statistic():
    table = fi.average({"weight": X[:, 0], "model": X[:, 1]}, Y).table()
    assert {"weight_", "model_"} < set(table.columns)
    assert_close(table["weight"].sum(), 1)


def test_a_long_table_stops_at_1024_rows_unless_asked():
    fit = fi.average(*regression(p=11), criterion="bic")
    assert [len(fit.table(k)) for k in (None, 3, 10**6)] == [1024, 3, 2048]
    assert "1,024 of 2,048" in str(fit.table())


def test_the_conditional_default_is_the_fits_own_interval():
    fit = fi.average(X, Y, criterion="aic")
    interval = fit.conditional.conf_int()
    assert_close(limits(interval), limits(fit.conf_int()))
    assert_close(interval.estimate, fit.conditional.params)


def test_a_batch_has_conditional_intervals_but_no_table():
    X, y, _ = noisy(15, 4, count=(6,))
    fit = fi.average(X, y, criterion="mma")
    singles = [fi.average(*own, criterion="mma") for own in zip(X, y, strict=True)]
    expected = np.stack([limits(own.conditional.conf_int(method="mata")) for own in singles], 1)
    assert np.isnan(expected).any()
    assert_close(limits(fit.conditional.conf_int(method="mata")), expected, 1e-7)
    assert str(fit.candidates) == repr(fit.candidates)
    with pytest.raises(ValueError, match="single fit"):
        fit.table()


def test_the_manuals_criterion_works_on_a_batch():
    page = (Path(__file__).parents[2] / "docs/averaging.md").read_text("utf-8")
    (recipe,) = re.findall(r"^c = fi\.candidates.*?c\.average.*?$", page, re.M | re.S)
    found = []
    for y in Y, np.c_[Y, Y**2]:
        exec(recipe, names := {"fi": fi, "np": np, "X": X, "y": y})
        found.append(names["own"].weights)
    assert_close(found[1][0], found[0])
