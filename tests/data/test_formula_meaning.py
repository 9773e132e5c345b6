"""A formula means what it says, or is refused. Right values come from designs built by hand."""

import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastiter as fi

rng = np.random.default_rng(7)
N = 48
DATA = pd.DataFrame(
    {
        "a": rng.uniform(1, 5, N),
        "b": rng.normal(size=N),
        "k": rng.integers(1, 7, N),
        "site": np.tile(["north", "east", "west"], N // 3),
        "wet": rng.random(N) < 0.5,
    },
    index=rng.permutation(N) + 500,
)
DATA["y"] = 20 + DATA.a - DATA.b + DATA.wet + rng.normal(size=N)
a, b, k, site, wet = (DATA[name] for name in ("a", "b", "k", "site", "wet"))
every_library = pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["pandas", "polars", "arrow", "arrow-backed"],
)


def fitted(*columns, y=DATA.y, rows=True):
    """Least squares on the complete rows among `rows`, at every row."""
    X, y = np.column_stack([np.ones(N), *columns]).astype(float), np.asarray(y, float)
    used = np.asarray(rows) & ~np.isnan(X).any(axis=1) & ~np.isnan(y)
    return X @ np.linalg.lstsq(X[used], y[used])[0]


def previous(values):
    return values.shift()


def standardised(values):
    return (values - values.mean()) / values.std()


def trimmed(values):
    return np.minimum(values, np.quantile(values, 0.9))


def cube(values):
    return values**3


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("lag(a)", lambda d: d.a.shift()),
        ("lag(a, -2)", lambda d: d.a.shift(-2)),
        ("lag(lag(a))", lambda d: d.a.shift(2)),
        ("lag(y)", lambda d: d.y.shift()),
        ("lag(wet)", lambda d: d.wet.astype(float).shift()),
        ("I(a.diff())", lambda d: d.a.diff()),
        ("I(a.rolling(3).mean())", lambda d: d.a.rolling(3).mean()),
        ("I(a.groupby(site).shift())", lambda d: d.a.groupby(d.site).shift()),
        ("I(a.shift().fillna(0))", lambda d: d.a.shift().fillna(0)),
        ("I(a.ffill())", lambda d: d.a.ffill()),
        ("previous(a)", lambda d: d.a.shift()),
        ("center(lag(a))", lambda d: d.a.shift()),
        ("lag(center(a))", lambda d: d.a.shift()),
        ("I(lag(a) > 3)", lambda d: (d.a > 3).astype(float).where(d.a.notna()).shift()),
        ("lag(a > 3)", lambda d: (d.a > 3).astype(float).where(d.a.notna()).shift()),
        ("I(a.fillna(2))", lambda d: d.a.fillna(2)),
        ("center(np.log(a - 2))", lambda d: np.log((d.a - 2).where(d.a > 2))),
    ],
)
def test_a_shift_sees_the_rows_that_the_fit_leaves_out(term, column):
    place = np.arange(N)
    holed = DATA.assign(y=DATA.y.mask(place % 7 == 3), a=a.mask(place % 11 == 5))
    weighted = place % 5 != 1
    fit = fi.ols(f"y ~ b + {term}", holed, missing="drop", sample_weight=weighted)
    expected = fitted(b, column(holed), y=holed.y, rows=weighted)
    assert_allclose(fit.predict(holed), expected)
    assert_allclose(fit.mean_interval(holed).estimate, expected)


def test_a_missing_lag_is_named():
    with pytest.raises(ValueError, match=r"lag\(a\).*row 0.*drop"):
        fi.ols("y ~ lag(a)", DATA)


@pytest.mark.parametrize("response", ["scale(y)", "np.log(y)", "I(y / k)", "Q('y')", "{y - k}"])
def test_a_dot_leaves_out_every_variable_of_the_response(response):
    frame = DATA[["a", "y", "k"]] if "k" in response else DATA[["y", "a"]]
    assert fi.ols(f"{response} ~ .", frame).feature_names == ("a",)
    assert fi.ols(f"{response} ~ . - y", frame).feature_names == ("a",)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + y",
        "y ~ a:y",
        "np.log(y) ~ y",
        "y ~ I(y > 22)",
        "y ~ I(y.diff())",
        "y ~ lag(y, 0)",
        "I(y - a) ~ y + a",
        "y + b ~ a + b",
        "lag(y) ~ lag(y)",
    ],
)
def test_the_response_cannot_predict_itself(formula):
    with pytest.raises(ValueError, match="response"):
        fi.ols(formula, DATA, missing="drop")


def test_part_of_the_response_or_its_past_may_predict_it():
    assert_allclose(fi.ols("I(y - a) ~ a", DATA).predict(DATA), fitted(a, y=DATA.y - a))
    ahead = fi.ols("lag(y, -1) ~ y", DATA, missing="drop")
    assert_allclose(ahead.predict(DATA), fitted(DATA.y, y=DATA.y.shift(-1)))


@pytest.mark.parametrize(
    ("formula", "meant"),
    [
        ("y - b ~ a", "I(y - b)"),
        ("y^2 ~ a", "I(y**2)"),
        ("y / k ~ a", "I(y / k)"),
        ("y * b ~ a", "I(y * b)"),
        ("100 * y ~ a", "I(100 * y)"),
        ("y + 1 ~ a", "I(y + 1)"),
        ("-y ~ a", "I(-y)"),
        ("(y - b) / k ~ a", "I((y - b) / k)"),
        ("y ~ a + a**2", "I(a**2)"),
        ("y ~ a^3", "I(a**3)"),
        ("y ~ b:np.log(a)^2", "I(np.log(a)**2)"),
        ("y ~ a + a:a", "I(a * a)"),
        ("y ~ a * a", "I(a * a)"),
        ("y ~ 1/a", "I(1 / a)"),
        ("y ~ a/10", "I(a / 10)"),
        ("y ~ I(k^2)", "I(k**2)"),
        ("y ~ I(a^2)", "I(a**2)"),
        ("y ~ a - b", "I(a - b)"),
        ("y ~ -a + b", "I(-a)"),
        ("y ~ a + b - a:b", "'a:b'"),
        ("y ~ . - sight", "'sight'"),
        ("y ~ log(a, k)", "I(log(x) / log(b))"),
        ("y ~ sqrt(a)", "np.sqrt("),
        ("y ~ factor(k)", "C("),
    ],
)
def test_a_part_that_would_be_ignored_shows_the_spelling_meant(formula, meant):
    with pytest.raises(ValueError, match="formula") as caught:
        fi.ols(formula, DATA)
    assert meant in str(caught.value)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("(a + b)**2", "a b a:b"),
        (".^2 - b:a", "a b"),
        ("a * b - b", "a a:b"),
        ("a / b", "a a:b"),
        ("-1 + a + 0", "a"),
        ("a * (a + b)", "a b a:b"),
    ],
)
def test_the_algebra_of_terms_stands(terms, names):
    assert fi.ols(f"y ~ {terms}", DATA[["a", "b", "y"]]).feature_names == tuple(names.split())


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I((a - a.mean())**2)", (a - a.mean()) ** 2),
        ("I(a > np.median(a))", a > a.median()),
        ("I(a >= a.quantile(0.7))", a >= a.quantile(0.7)),
        ("np.log(a / max(a))", np.log(a)),
        ("I(a / len(a))", a),
        ("I(abs(a - a.iloc[0]))", abs(a - a.iloc[0])),
        ("I(abs(a - a[wet].mean()))", abs(a - a[wet].mean())),
        ("np.digitize(a, np.quantile(a, [0.3, 0.6]))", np.digitize(a, a.quantile([0.3, 0.6]))),
        ("I(site.map(a.groupby(site).mean()))", a.groupby(site).transform("mean")),
        (
            "I(site.map({'north': 1, 'east': 5, 'west': 2}))",
            site.map({"north": 1, "east": 5, "west": 2}),
        ),
        ("I(site.str.len())", site.str.len()),
        ("I(a.apply(lambda v: v**2))", a**2),
        ("I([max(v, 3) for v in a])", np.maximum(a, 3)),
        ("pd.cut(a, [0, 3, 9])", a > 3),
        ("cube(k * 10**7)", k**3),
        ("I(wet + (b > 0))", 1 * wet + (b > 0)),
        ("I(~wet & (a > 2))", ~wet & (a > 2)),
        ("I(wet ^ (a > 2))", wet ^ (a > 2)),
        ("I(k & 2)", k & 2),
        ("I(round(a))", a.round()),
        ("np.where(wet, a, 0)", a * wet),
        ("exp10(b)", 10**b),
        ("stats.norm.cdf(b)", stats.norm.cdf(b)),
    ],
)
def test_a_row_alone_is_predicted_as_in_training(term, column):
    expected = fitted(column)
    fit = pickle.loads(pickle.dumps(fi.ols(f"y ~ {term}", DATA)))
    assert_allclose(fit.predict(DATA[::-1][:9]), expected[::-1][:9])
    assert_allclose(fit.predict(DATA.iloc[7].to_dict()), expected[7])


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(a.rank())", a.rank()),
        ("I(a.cumsum())", a.cumsum()),
        ("np.arange(len(a))", np.arange(N)),
        ("stats.zscore(a)", a),
        ("standardised(a)", a),
        ("trimmed(a)", trimmed(a)),
        ("pd.qcut(a, 2)", a > a.median()),
        ("pd.cut(a, 2, labels=False)", a > (a.min() + a.max()) / 2),
        ("I(a.groupby(site).transform('mean'))", a.groupby(site).transform("mean")),
        ("I(site.astype('category').cat.codes)", site.astype("category").cat.codes),
        ("I(pd.factorize(site)[0])", np.arange(N) % 3),
    ],
)
def test_a_term_that_needs_its_companions_fits_but_does_not_predict(term, column):
    fit = fi.ols(f"y ~ {term}", DATA)
    assert_allclose(fit.rss, ((DATA.y - fitted(column)) ** 2).sum())
    with pytest.raises(ValueError, match="depends on the other rows") as caught:
        fit.predict(DATA[:5])
    assert term in str(caught.value)


def test_a_mean_is_that_of_the_rows_in_the_fit():
    formula = "y ~ I((a - a.mean())**2) + np.log(b)"
    expected = fi.ols(formula, DATA[wet & (b > 0)]).params
    assert_allclose(fi.ols(formula, DATA, sample_weight=wet, missing="drop").params, expected)


@pytest.mark.parametrize("formula", ["y ~ I(a - a.mean())", "y ~ I(a.rank())", "scale(y) ~ a"])
def test_chunks_that_learn_different_things_do_not_merge(formula):
    with pytest.raises(ValueError, match="merge"):
        fi.compress(formula, DATA[:20]) + fi.compress(formula, DATA[20:])


def test_the_callers_variables_are_kept_as_they_were():
    power, knots, other, C, scale = 2, [2.0, 3.0], b.to_numpy(), 1.0, 4.0
    fit = fi.ols("y ~ I(b**power / scale) + bs(a, knots=knots, degree=1) + C(wet)", DATA)
    expected = fitted(b**power / scale, a, *(np.maximum(a, knot) for knot in knots), C * wet)
    knots.clear()
    assert_allclose(fit.predict(DATA), expected)
    borrowing = fi.ols("y ~ a + other", DATA)
    assert_allclose(borrowing.predict(DATA.assign(other=other)), fitted(a, b))
    with pytest.raises(ValueError, match="'other'"):
        borrowing.predict(DATA)


def test_a_callers_series_must_line_up_with_the_frame():
    sorted_b = b.sort_values()
    with pytest.raises(ValueError, match="different indexes"):
        fi.ols("y ~ sorted_b", DATA)
    with pytest.raises(ValueError, match="columns of its own"):
        fi.ols("y ~ I(DATA.b)", DATA)
    assert len(sorted_b) == N


@pytest.mark.parametrize(
    ("first", "second"),
    [("pm2.5", "pm2.5 max"), ("class", "mother's age"), ("a:b", "größe (m)"), ("2020", "log")],
)
def test_backticks_work_inside_calls(first, second):
    frame = DATA[["a", "b", "y"]].rename(columns={"a": first, "b": second})
    formula = f"y ~ log(`{first}`) + center(`{second}`) + I(`{second}` * `{first}`**2) + `{first}`"
    fit = fi.ols(formula, frame)
    assert_allclose(fit.predict(frame[:4]), fitted(np.log(a), b, b * a**2, a)[:4])
    assert fit.feature_names[::3] == (f"log(`{first}`)", first)


def test_a_column_called_1_is_not_the_intercept():
    frame = pd.DataFrame(np.c_[a, b, DATA.y])
    for formula in "`2` ~ .", "`2` ~ `0` + `1`":
        assert_allclose(fi.ols(formula, frame).predict(frame), fitted(a, b))


def test_a_helper_may_pass_on_a_formula_that_uses_its_callers_constant():
    def fit(formula):
        return fi.ols(formula, DATA)

    power = 3
    assert_allclose(fit("y ~ I(a**power)").predict(DATA), fitted(a**power))


def test_a_dotted_name_needs_no_backticks():
    frame = DATA.rename(columns={"a": "Sepal.Length"})
    fit = fi.ols("y ~ Sepal.Length + log(Sepal.Length)", frame)
    assert_allclose(fit.predict(frame), fitted(a, np.log(a)))


@every_library
@pytest.mark.parametrize("pattern", ["{}", " {} ", "{},5", "${},000", "{}%"])
@pytest.mark.parametrize("term", ["k", "I(k * 2)", "np.log(k)", "a:k", "I(k == 3)"])
def test_numbers_held_as_text_are_named(convert, pattern, term):
    text = k.map(pattern.format).mask(np.arange(N) < 3, "n/a")
    with pytest.raises(TypeError, match="'k' holds numbers as text"):
        fi.ols(f"y ~ {term}", convert(DATA.assign(k=text)))


def test_text_that_is_declared_or_converted_is_accepted():
    frame = DATA.assign(k=k.astype(str))
    for term, columns in (
        ("C(k)", [k == level for level in range(2, 7)]),
        ("I(k.astype(float))", [k]),
        ("I(k == '3')", [k == 3]),
    ):
        assert_allclose(fi.ols(f"y ~ {term}", frame).predict(frame), fitted(*columns))
    with pytest.raises(TypeError, match=r"'k'.*'refused'"):
        fi.ols("y ~ k", DATA.assign(k=k.astype(object).mask(k == 1, "refused")))


@every_library
@pytest.mark.parametrize("dtype", ["Int64", "UInt64"])
def test_long_whole_numbers_keep_every_digit(convert, dtype):
    start = 2**62 if dtype == "Int64" else 2**63
    ids = pd.array([None, *(start + int(v) for v in k[1:])], dtype)
    frame, known = convert(DATA.assign(id=ids)), k.where(np.arange(N) > 0)
    for terms, columns in (
        ("C(id)", [k == level for level in range(2, 7)] + [0 * known]),
        (f"I(id == {start + 3})", [k == 3, 0 * known]),
        (f"I((id - {start})**2)", [known**2]),
    ):
        fit = fi.ols(f"y ~ {terms}", frame, missing="drop")
        assert_allclose(fit.predict(frame), fitted(*columns))


@every_library
def test_booleans_stay_booleans(convert):
    frame = convert(DATA.assign(wet=wet.astype("boolean").mask(np.arange(N) == 2)))
    fit = fi.ols("y ~ C(wet) + I(~wet & (a > 3))", frame, missing="drop")
    assert fit.feature_names[0] == "C(wet)[T.True]"
    expected = fitted(wet.astype(float).mask(np.arange(N) == 2), ~wet & (a > 3))
    assert_allclose(fit.predict(frame), expected)
    assert_allclose(fit.predict(DATA.astype({"wet": int})[3:]), expected[3:])


@every_library
@pytest.mark.parametrize("kind", ["date", "time", "zoned"])
def test_dates_stay_dates(convert, kind):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(k * 31, "D")
    held = {"date": days.dt.date, "time": days, "zoned": days.dt.tz_localize("Asia/Tokyo")}[kind]
    frame = DATA.assign(day=held)
    for terms, columns in (
        ("C(day)", [k == level for level in range(2, 7)]),
        ("I((day - day.min()).dt.days)", [k]),
        ("day.dt.day", [days.dt.day]),
        ("I(day > '2021-04-15')", [k > 3]),
    ):
        fit = fi.ols(f"y ~ {terms}", convert(frame))
        assert_allclose(fit.predict(frame[:3]), fitted(*columns)[:3])
        assert_allclose(fit.predict(convert(frame[5:6])), fitted(*columns)[5])
    with pytest.raises(TypeError, match=r"'day'.*C\(day\)"):
        fi.ols("y ~ day", convert(frame))


ORDER = ["west", "south", "north", "east"]


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        pa.Table.from_pandas,
        lambda f: pl.from_pandas(f.astype({"site": str})).cast({"site": pl.Enum(ORDER)}),
        lambda f: pa.Table.from_pandas(f).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_ordered_categories_keep_their_order(convert):
    frame = convert(DATA.assign(site=pd.Categorical(site, ORDER, ordered=True)))
    assert fi.ols("y ~ site", frame).feature_names == ("site[T.north]", "site[T.east]")
    for term, column in (
        ("I(site > 'south')", site != "west"),
        ("I(site.cat.codes)", site.map(ORDER.index)),
    ):
        assert_allclose(fi.ols(f"y ~ {term}", frame).predict(DATA[:2]), fitted(column)[:2])


def test_a_value_outside_the_categories_is_never_the_baseline():
    with pytest.raises(ValueError, match="'site' has the category 'west'"):
        fi.ols("y ~ C(site, levels=['north', 'east'])", DATA)
    with pytest.raises(ValueError, match=r"pd\.cut.*missing"):
        fi.ols("y ~ pd.cut(a, [2, 3, 9])", DATA)
    with pytest.raises(ValueError, match=r"C\(k // 2\) has the category 10"):
        fi.ols("y ~ C(k // 2)", DATA).predict({"k": 20})


def test_unseen_categories_are_found_whatever_other_threads_do_to_warnings():
    fit = fi.ols("y ~ site", DATA)

    def attempt(place):
        try:
            return fit.predict({"site": [place]}).size
        except ValueError:
            return 0

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(3) as pool:
            assert list(pool.map(attempt, ["east", "moon"] * 100)) == [1, 0] * 100
    finally:
        sys.setswitchinterval(interval)
