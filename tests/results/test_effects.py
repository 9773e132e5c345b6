"""The mean along one predictor."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import fastiter as fi
from tests.designs import assert_close, limits, regression, weights

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.lognormal(size=60),
        "z": RNG.normal(3, 2, 60),
        "g": np.repeat(["a", "b", "c"], [15, 30, 15]),
        "size": np.tile([1, 2, 2, 4], 15),
        "flag": RNG.random(60) < 0.3,
        "firm": np.arange(60) % 10,
    }
).assign(y=lambda f: f.x * (f.g == "b") + f.z + f.firm + RNG.standard_normal(60))
FORMULA = "y ~ np.log(x) * g + z + C(size) + flag"


def band(table):
    return table.to_frame()[["estimate", "lower", "upper"]].to_numpy()


def predicted(formula, rows, level=0.95):
    found = smf.ols(formula, FRAME).fit().get_prediction(rows).summary_frame(1 - level)
    return found[["mean", "mean_ci_lower", "mean_ci_upper"]].to_numpy()


@pytest.mark.parametrize("frame", [FRAME, pl.from_pandas(FRAME)], ids=["pandas", "polars"])
def test_the_others_are_held_at_their_means_and_commonest_levels(frame):
    table = pickle.loads(pickle.dumps(fi.ols(FORMULA, frame))).effect("x", by="g", points=4)
    x = np.linspace(FRAME.x.min(), FRAME.x.max(), 4)
    rows = pd.DataFrame({"x": np.tile(x, 3), "g": np.repeat(["a", "b", "c"], 4)})
    assert_close(table["x"], rows.x)
    assert list(table["g"]) == list(rows.g)
    rows = rows.assign(z=FRAME.z.mean(), size=2, flag=False)
    assert_close(band(table), predicted(FORMULA, rows))
    assert "size = 2, flag = False" in str(table)


def test_given_values_replace_the_typical_ones():
    table = fi.ols(FORMULA, FRAME).effect("size", by="z", at={"g": "c", "x": 2}, level=0.8)
    z = FRAME.z.mean() + FRAME.z.std(ddof=0) * np.array([-1, 0, 1])
    rows = pd.DataFrame({"size": [1, 2, 4] * 3, "z": z.repeat(3), "g": "c", "x": 2, "flag": False})
    assert_close(band(table), predicted(FORMULA, rows, 0.8))


def test_rows_that_the_fit_leaves_out_set_no_range():
    used = (FRAME.x < 2) & (FRAME.g != "a")
    fit = fi.ols("y ~ x + g", FRAME, sample_weight=used * 1.0)
    assert fit.effect("x")["x"].max() == FRAME.x[used].max()
    assert list(fit.effect("g")["g"]) == ["b", "c"]


def test_a_sum_of_compressions_says_whose_range_it_has():
    parts = [fi.compress("y ~ x", part) for part in (FRAME[:20], FRAME[20:])]
    assert "first 20 rows" in str(fi.ols(sum(parts)).effect("x"))
    assert "first" not in str(fi.ols(parts[0]).effect("x"))


def test_a_column_of_lists_can_still_be_fitted():
    frame = FRAME.assign(tags=[["t"] * size for size in FRAME["size"]])
    assert_close(fi.ols("y ~ I(tags.str.len())", frame).coef, fi.ols("y ~ size", frame).coef)


def test_dates_have_a_range():
    frame = FRAME.assign(day=pd.date_range("2020-01-01", periods=60))
    fit = fi.ols("y ~ I((day - day.min()).dt.days) + z", frame)
    ends = frame.iloc[[0, -1]].assign(z=frame.z.mean())
    assert_close(fit.effect("day", points=2)["estimate"], fit.predict(ends))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method", [fi.ridge, fi.iterate, fi.average])
def test_without_a_formula_the_moments_give_the_range(method, intercept):
    (X, y), w = regression(p=3), weights(40)
    X[:, 2] = X[:, 2] > X[:, 2].mean()
    fit = method(fi.compress(X, y, sample_weight=w, intercept=intercept), intercept=intercept)
    mean, sd = np.average(X, 0, w), np.sqrt(np.cov(X[:, 0], aweights=w, ddof=0))
    ends = mean[0] + np.sqrt(3) * sd * np.array([-1, 1])
    rows = np.array([[x, mean[1], dummy] for dummy in (0, 1) for x in ends])
    table = fit.effect("x0", by="x2", points=2)
    assert_close(table["estimate"], fit.predict(rows))
    if method is not fi.ridge:
        assert_close([table["lower"], table["upper"]], limits(fit.mean_interval(rows)))


def test_absorbed_effects_are_held_at_their_mean_or_at_a_given_level():
    fit, rows = fi.ols("y ~ x + z", FRAME, absorb="firm"), {"x": [1, 3], "z": [0, 0]}
    table = fit.effect("x", at={"x": [1, 3], "z": 0, "firm": 4})
    assert_close(band(table), predicted("y ~ x + z + C(firm)", pd.DataFrame(rows).assign(firm=4)))
    # In a balanced panel, sum coding makes the intercept the mean of the effects.
    dummies = smf.ols("y ~ x + z + C(firm, Sum)", FRAME).fit()
    test = dummies.t_test(np.c_[[1, 1], np.zeros((2, 9)), rows["x"], rows["z"]])
    table = fit.effect("x", at={"x": [1, 3], "z": 0})
    assert_close(band(table), np.c_[test.effect, test.conf_int()])


@pytest.mark.parametrize("origin", [0, 1000])
def test_under_clusters_the_band_is_for_the_change_from_the_means(origin):
    frame = FRAME.assign(z=FRAME.z + origin, region=np.where(FRAME.firm < 4, "north", "south"))
    fit = fi.ols("y ~ x + z + region", frame, absorb="firm", cluster="firm")
    slope = fit.conf_int().to_frame().loc["x"].to_numpy()
    table = fit.effect("x", at={"x": FRAME.x.mean() + np.array([0, 2])})
    assert_close(band(table), FRAME.y.mean() + np.outer([0, 2], slope))


def test_a_column_that_no_model_holds_is_no_predictor():
    X, y = regression(p=3)
    fit = fi.average(X, y, models=[[0], [0, 2]])
    table = fit.effect("x2", at={"x2": [0, 1]})
    assert_close(table["estimate"], fit.predict([[X[:, 0].mean(), 9, x] for x in (0, 1)]))
    with pytest.raises(ValueError, match="one of 'x0', 'x2'"):
        fit.effect("x1")


def test_a_predictor_may_share_a_name_with_a_result():
    table = fi.ols({"lower": FRAME.x}, FRAME.y).effect("lower")
    assert list(table.columns) == ["lower_", "estimate", "lower", "upper"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "np.log(x)"}, "one of 'x', 'g'"),
        ({"by": "x"}, "by must be"),
        ({"at": {"w": 1}}, "each key of at"),
        ({"at": {"z": [1, 2]}}, "unless by='z'"),
        ({"at": {"x": []}}, "one value or several"),
        ({"at": {"g": "d"}}, "category 'd'"),
        ({"points": 1}, "points"),
    ],
)
def test_bad_options_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        fi.ols(FORMULA, FRAME).effect(**{"name": "x"} | arguments)


def test_a_lag_or_a_batch_has_no_effect_to_draw():
    with pytest.raises(ValueError, match="other rows"):
        fi.ols("y ~ lag(x)", FRAME, missing="drop").effect("x")
    with pytest.raises(ValueError, match="single fit"):
        fi.ols("y + z ~ x", FRAME).effect("x")
