"""Formulas, for every fit."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi
from tests import reference as twins

every_fit = pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate, fi.average])
FORMULA = "mpg ~ wt * hp + C(cyl)"


@pytest.fixture
def cars():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "wt": rng.uniform(1, 5, 48),
            "hp": rng.integers(50, 300, 48),
            "cyl": np.tile([4, 6, 8], 16),
            "make": rng.choice(["audi", "fiat", "kia"], 48),
            "note": [None, "unused"] * 24,
        },
        index=rng.permutation(48) + 100,
    )
    return frame.assign(mpg=40 - 3 * frame.wt - frame.hp / 90 - frame.cyl / 4 + rng.normal(size=48))


def by_hand(cars):
    return np.c_[cars.wt, cars.hp, cars.cyl == 6, cars.cyl == 8, cars.wt * cars.hp]


@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate])
def test_a_formula_is_its_matrix(cars, method):
    expected = method(by_hand(cars), cars.mpg)
    for fit in method(FORMULA, cars), method(FORMULA, data=pl.from_pandas(cars)):
        assert fit.feature_names == ("wt", "hp", "C(cyl)[T.6]", "C(cyl)[T.8]", "wt:hp")
        assert_allclose(fit.params, expected.params)
        assert_allclose(fit.predict(cars[:1]), expected.predict(by_hand(cars)[:1]))


@pytest.mark.parametrize(
    "formula",
    [
        "mpg ~ make * wt",
        "mpg ~ 0 + make + wt",
        "np.log(mpg) ~ np.sqrt(wt) + I(hp ** 2)",
        "mpg ~ wt + wt:make",
        "mpg ~ C(cyl) * make",
        "mpg ~ C(cyl, Sum) + I(hp > 100)",
        "mpg ~ center(wt) + bs(hp, df=4)",
    ],
)
def test_least_squares_matches_statsmodels(cars, formula):
    peer = smf.ols(formula, cars).fit().get_prediction(cars[:5])
    assert_allclose(np.c_[*fi.ols(formula, cars).mean_interval(cars[:5])], peer.conf_int())


@pytest.mark.parametrize("criterion", ["mmae", "jma", "hrcp", "aicc"])
def test_factors_move_together_and_interactions_need_their_margins(cars, criterion):
    fit = fi.average(FORMULA, cars, criterion=criterion)
    assert fit.term_names == ("wt", "hp", "C(cyl)", "wt:hp")
    assert len(fit.models) == len(np.unique(fit.models, axis=0)) == 10
    assert fit.models[fit.models[:, 3], :2].all()
    columns = fit.models[:, [0, 1, 2, 2, 3]]
    twin = twins.average(by_hand(cars), cars.mpg.to_numpy(), models=columns, criterion=criterion)
    assert_allclose(fit.weights, twin.weights, atol=1e-9)
    added = [[0], [1], [2, 3], [0, 1, 4]]
    dropped = [[1, 2, 3], [0, 2, 3], [0, 1, 2, 3]]  # without the factor is among those added
    guide = twins.average(
        by_hand(cars), cars.mpg.to_numpy(), models=[[], *added, *dropped, range(5)]
    )
    assert_allclose([*fit.conf_int()], guide.conf_int(), rtol=1e-7)
    assert_allclose(fit.summary()["importance"][1:], twin.importance, atol=1e-9)


@pytest.mark.parametrize(
    ("terms", "models", "count"),
    [
        ("wt * hp * make", fi.subsets(), 19),
        ("wt * hp + make", fi.subsets(always="hp:wt"), 2),
        ("wt * hp + make", fi.subsets(max_terms=2), 7),
        ("wt * hp + make", fi.subsets(exclude=[("hp : wt", "make")]), 9),
        ("wt * hp + make", fi.subsets(exclude=[("hp", "wt")]), 6),
        ("wt * hp + hp:wt", fi.subsets(), 5),
        ("wt * hp + make", fi.nested(), 5),
        ("wt * hp", [["wt", "hp", "hp:wt"], ["hp", "wt", "wt:hp"], ["wt"]], 2),
    ],
)
def test_each_candidate_is_the_fit_of_its_own_formula(cars, terms, models, count):
    c = fi.candidates(f"mpg ~ {terms}", cars, models=models)
    assert len(c) == count
    own = [" + ".join(["mpg ~ 1", *np.array(c.term_names)[held]]) for held in c.models]
    assert_allclose(c.rss, [smf.ols(formula, cars).fit().ssr for formula in own])


def test_a_factor_in_every_candidate_stands_in_for_the_intercept(cars):
    formula = "mpg ~ 0 + make + C(cyl)"
    fit = fi.average(formula, cars, models=fi.subsets(always="make"))
    expected = fi.average("mpg ~ make + C(cyl)", cars, models=fi.subsets(always="make"))
    assert_allclose(fit.predict(cars), expected.predict(cars))


def test_a_listed_interaction_needs_its_margins(cars):
    with pytest.raises(ValueError, match=r"'wt:hp'.*margin 'hp'"):
        fi.average(FORMULA, cars, models=[["wt", "wt:hp"]])


@every_fit
@pytest.mark.parametrize("term", ["poly(wt, 3)", "bs(wt, df=5)", "center(wt)", "scale(wt):make"])
def test_transforms_keep_their_training_state(cars, method, term):
    fit = method(f"mpg ~ hp + {term}", cars)
    for copy in fit, pickle.loads(pickle.dumps(fit)):
        assert_allclose(copy.predict(cars[["make", "wt", "hp"]][3:5]), fit.predict(cars)[3:5])


@every_fit
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("change", [{"make": "saab"}, {"cyl": 5}, {"make": 1}, {"cyl": "4"}])
def test_an_unseen_category_names_its_column(cars, method, change, convert):
    fit = method("mpg ~ wt + make + C(cyl)", convert(cars))
    with pytest.raises(ValueError, match=f"column '{next(iter(change))}'"):
        fit.predict(convert(cars.assign(**change)))


@pytest.mark.parametrize(
    "convert",
    [
        lambda f: f.astype({"make": pd.CategoricalDtype(["kia", "saab", "audi", "fiat"])}),
        lambda f: f.astype({"make": object, "cyl": float}),
        lambda f: f.astype({"cyl": "category"}),
        lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
        lambda f: f.set_axis([0] * len(f)),
        lambda f: f.to_dict("list"),
        lambda f: pl.from_pandas(f).cast({"make": pl.Categorical}),
        lambda f: pl.from_pandas(f).cast({"make": pl.Enum(["kia", "saab", "audi", "fiat"])}),
    ],
)
def test_categories_are_matched_by_value_however_they_are_stored(cars, convert):
    formula = "mpg ~ wt + make + C(cyl)"
    expected = smf.ols(formula, cars).fit().fittedvalues
    assert_allclose(fi.ols(formula, convert(cars)).predict(cars), expected)
    assert_allclose(fi.ols(formula, cars).predict(convert(cars[:2])), expected[:2])


@every_fit
def test_missing_rows_are_dropped_once_and_counted(cars, method):
    formula, holed = "mpg ~ poly(wt, 2) + make", cars.copy()
    for row, name in enumerate(["wt", "make", "mpg"]):
        holed.loc[holed.index[row], name] = None
    fit = method(formula, holed, missing="drop")
    assert_allclose(fit.params, method(formula, cars[3:]).params)
    assert fit.nobs == 45
    assert "missing values: 3" in str(fit.summary())
    with pytest.raises(ValueError, match=r"'mpg'|'wt'.*drop"):
        method(formula, holed)


@every_fit
def test_a_transform_that_makes_nan_is_named_or_dropped(cars, method):
    formula = "mpg ~ np.log(wt - 2) + hp"
    with pytest.raises(ValueError, match=r"log\(wt - 2\)"):
        method(formula, cars)
    expected = method(formula, cars[cars.wt > 2])
    assert_allclose(method(formula, cars, missing="drop").params, expected.params)


def test_zero_weights_hide_rows_from_transforms_and_categories(cars):
    formula, kept = "mpg ~ bs(wt, df=4) + make", cars.make != "audi"
    fit = fi.average(formula, cars, sample_weight=kept)
    assert str(fit.summary()) == str(fi.average(formula, cars[kept]).summary())


@pytest.mark.parametrize("criterion", ["jma", "hrcp"])
@pytest.mark.parametrize("formula", [FORMULA, "mpg ~ 0 + make + poly(wt, 2)"])
def test_weights_take_the_formula_and_the_frame_again(cars, formula, criterion):
    cars.loc[cars.index[0], "wt"] = np.nan
    c = fi.candidates(formula, cars, missing="drop")
    expected = fi.average(formula, cars, criterion=criterion, missing="drop").weights
    assert_allclose(c.weights(criterion, X=formula, y=cars), expected, atol=1e-12)


def test_compressions_of_a_formula_merge_and_predict(cars):
    fit = fi.average(fi.compress(FORMULA, cars[:20]) + fi.compress(FORMULA, data=cars[20:]))
    assert_allclose(fit.predict(cars), fi.average(FORMULA, cars).predict(cars))


@pytest.mark.parametrize("formula", ["mpg ~ center(wt)", "mpg ~ bs(wt, df=4)", "mpg ~ C(cyl)"])
def test_compressions_that_code_their_columns_differently_do_not_merge(cars, formula):
    with pytest.raises(ValueError, match="merge"):
        fi.compress(formula, cars[cars.cyl != 4]) + fi.compress(formula, cars[cars.cyl != 6])


def test_compressions_of_different_responses_do_not_merge(cars):
    with pytest.raises(ValueError, match="merge"):
        fi.compress("mpg ~ wt", cars) + fi.compress("np.log(mpg) ~ wt", cars)


def test_a_dot_quoted_names_and_no_intercept(cars):
    frame = cars[["mpg", "wt", "hp"]].rename(columns={"wt": "weight (t)"})
    expected = fi.ols(cars[["wt", "hp"]], cars.mpg, intercept=False).predict(cars)
    for terms in ".", "`weight (t)` + hp", "1 + scale(`weight (t)`, center=False) + hp":
        assert_allclose(fi.ols(f"mpg ~ {terms}", frame, intercept=False).predict(frame), expected)


@pytest.mark.parametrize("name", ["scale", "C", "center", "log", "class"])
def test_a_column_may_share_its_name_with_a_function(cars, name):
    frame = cars.rename(columns={"wt": name})
    assert_allclose(fi.ols(f"mpg ~ {name}", frame).params, fi.ols("mpg ~ wt", cars).params)


def test_the_frame_is_left_unchanged(cars):
    cars["make"] = pd.Categorical(cars.make, ["saab", "audi", "fiat", "kia"])
    before = cars.copy(deep=True)
    fi.average("mpg ~ make + center(wt)", cars, missing="drop").predict(cars)
    pd.testing.assert_frame_equal(cars, before)
    assert_array_equal(cars.make.cat.categories, before.make.cat.categories)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("mpg ~ weight", "'weight'"),
        ("mpg ~ center(weight)", "weight"),
        ("mpg ~ nothing(wt)", "nothing"),
        ("mpg ~ (wt", "formula"),
        ("mpg ~ wt | hp", "y ~ terms"),
        ("wt + hp", "y ~ terms"),
        ("", "y ~ terms"),
        ("~ wt", "y ~ terms"),
        ("mpg ~ 1", "no predictors"),
        ("make ~ wt", "response.*categories"),
        ("mpg ~ np.log(make)", "make"),
    ],
)
def test_a_bad_formula_says_what_is_wrong(cars, formula, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fi.average(formula, cars)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"wt": 9.0}, "wt"),
        ({"hp": "many"}, "'hp'"),
        ({"hp": np.inf}, "'hp'"),
        ({"make": None}, "'make'"),
    ],
)
def test_bad_new_rows_name_their_column(cars, change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fi.ols("mpg ~ bs(wt, df=4) + hp + make", cars).predict(cars.assign(**change))


@pytest.mark.parametrize("term", ["I(hp ** 3)", "hp:cyl", "I(hp ** -1)"])
def test_integer_columns_do_not_overflow(cars, term):
    large = cars.assign(hp=cars.hp * 10**9, cyl=cars.cyl * 10**9)
    expected = fi.ols(f"mpg ~ {term}", large.astype({"hp": float, "cyl": float}))
    assert_allclose(fi.ols(f"mpg ~ {term}", large).params, expected.params)
    assert_allclose(expected.predict(large), expected.predict(large.astype({"hp": float})))
