"""Frames and series from pandas and polars, for every fit."""

import datetime
import decimal

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi

rng = np.random.default_rng(0)
COLUMNS = {"wt": rng.normal(size=30), "hp": rng.integers(50, 200, 30), "am": rng.random(30) < 0.5}
X = np.column_stack([*COLUMNS.values()])
y = X @ [1, 0.01, 1] + rng.normal(size=30)
LABELS = [f"car {i}" for i in range(30)]

FRAMES = {
    "mapping": dict,
    "records": lambda c: pd.DataFrame(c).to_records(index=False),
    "pandas": pd.DataFrame,
    "pandas floats": lambda c: pd.DataFrame(c, dtype=float),
    "pandas labelled": lambda c: pd.DataFrame(c, LABELS),
    "pandas nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "pandas arrow": lambda c: pd.DataFrame(c).convert_dtypes(dtype_backend="pyarrow"),
    "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas sparse": lambda c: pd.DataFrame({k: pd.arrays.SparseArray(v) for k, v in c.items()}),
    "arrow": pa.table,
    "polars": pl.DataFrame,
    "polars floats": lambda c: pl.DataFrame(c).cast(pl.Float64),
    "polars chunked": lambda c: pl.concat([pl.DataFrame(c)[:7], pl.DataFrame(c)[7:]]),
}
every_fit = pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate, fi.average])
both_libraries = pytest.mark.parametrize("library", [pd, pl])


@every_fit
@pytest.mark.parametrize("kind", FRAMES)
def test_frames_give_the_arrays_answer_under_their_names(method, kind):
    precision = np.arange(30) % 4
    frame, rest = FRAMES[kind](COLUMNS), FRAMES[kind]({"y": y, "w": precision})
    expected = method(X, y, sample_weight=precision)
    fit = method(frame, rest["y"], sample_weight=rest["w"])
    assert fit.param_names == tuple(fit.summary()["parameter"]) == ("Intercept", "wt", "hp", "am")
    assert_allclose(fit.params, expected.params, atol=1e-10)
    whole = FRAMES[kind](COLUMNS | {"y": y})
    by_formula = method("y ~ wt + hp + am", whole, sample_weight=rest["w"])
    for got in fit, by_formula:
        assert_allclose(got.predict(frame), expected.predict(X), atol=1e-10)


@every_fit
@both_libraries
def test_new_columns_are_matched_by_name(method, library):
    fit = method(library.DataFrame(COLUMNS), y)
    new = library.DataFrame({"name": LABELS} | dict(reversed(COLUMNS.items())))
    assert_allclose(fit.predict(new), fit.predict(X))
    for name in ("mean_interval", "prediction_interval") * (method is not fi.ridge):
        assert_allclose([*getattr(fit, name)(new)], [*getattr(fit, name)(X)])
    with pytest.raises(ValueError, match="'hp'"):
        fit.predict(new[["am", "wt"]])
    assert fit.predict(new[:0]).shape == (0,)


@pytest.mark.parametrize("formula", [False, True])
def test_one_new_row_as_a_series_or_a_mapping(formula):
    frame = pd.DataFrame(COLUMNS)
    fit = fi.ols("y ~ wt + hp + am", frame.assign(y=y)) if formula else fi.ols(frame, y)
    for row in frame.iloc[3][::-1], frame.iloc[3].to_dict():
        assert_allclose(fit.predict(row), fit.predict(frame)[3:4])


def test_integer_labels_are_names_too():
    frame = pd.DataFrame(X, columns=[2, 0, 1])
    fit = fi.average(frame, y)
    assert_allclose(fit.predict(frame[[0, 1, 2]]), fit.predict(X))


@every_fit
@both_libraries
def test_a_series_is_one_column_and_a_frame_is_many_responses(method, library):
    frame = library.DataFrame({"wt": X[:, 0], "a": y, "b": y**2})
    fit = method(frame["wt"], frame[["a", "b"]])
    assert fit.feature_names == ("wt",)
    assert_allclose(fit.predict(frame["wt"]), method(X[:, 0], np.c_[y, y**2]).predict(X[:, 0]))
    assert method(frame["wt"], frame[["a"]]).params.shape == (2,)


@pytest.mark.parametrize(
    "method", [fi.ols, fi.ridge, fi.iterate, fi.average, fi.compress, fi.compare]
)
def test_indexes_that_differ_are_an_error(method):
    frame, series = pd.DataFrame(COLUMNS), pd.Series(y)
    with pytest.raises(ValueError, match="X and y have different indexes"):
        method(frame, series.sort_values())
    with pytest.raises(ValueError, match="sample_weight have different indexes"):
        method(frame, series, sample_weight=series.abs().sort_values())
    with pytest.raises(ValueError, match="sample_weight have different indexes"):
        method("y ~ wt", frame.assign(y=y), sample_weight=series.abs().sort_values())


DAYS = [datetime.date(2020, 1, 1 + i) for i in range(30)]


@every_fit
@pytest.mark.parametrize(
    "column",
    [
        *(
            pd.Series(LABELS, dtype=dtype)
            for dtype in (None, object, "string[pyarrow]", "category")
        ),
        pd.Series(range(30), dtype="category"),
        pd.Series(range(30)).astype(str),
        pd.Series(DAYS),
        pd.Series(pd.to_datetime(DAYS, utc=True)),
        pd.Series(pd.to_timedelta(range(30))),
        *(pl.Series(LABELS, dtype=dtype) for dtype in (pl.String, pl.Categorical, pl.Enum(LABELS))),
        pl.Series(DAYS),
    ],
    ids=lambda column: str(column.dtype)[:12],
)
def test_text_categories_and_dates_are_named_and_point_to_formulas(method, column):
    library = pd if isinstance(column, pd.Series) else pl
    with pytest.raises(TypeError, match=r"'odd'.*formula"):
        method(library.DataFrame(COLUMNS | {"odd": column}), y)


@both_libraries
def test_decimals_are_numbers(library):
    frame = library.DataFrame({"price": [decimal.Decimal(int(v)) / 4 for v in X[:, 1]], "y": y})
    expected = fi.ols(X[:, 1] / 4, y).params
    assert_allclose(fi.ols(frame[["price"]], y).params, expected)
    assert_allclose(fi.ols("y ~ price", frame).params, expected)


@every_fit
@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow", "polars"])
def test_nulls_are_named_or_dropped(method, name, backend):
    frame = pd.DataFrame(COLUMNS | {"y": y})
    frame = frame.convert_dtypes(dtype_backend=backend.replace("polars", "pyarrow"))
    frame.loc[4, name] = pd.NA
    frame = pl.from_pandas(frame) if backend == "polars" else frame
    expected, message = (
        method(np.delete(X, 4, 0), np.delete(y, 4)),
        f"row 4.*'{name}'|'{name}'.*row 4",
    )
    for data, strict in (
        ((frame[list(COLUMNS)], frame["y"]), method(COLUMNS, y)),
        (("y ~ wt + hp + am", frame), method("y ~ wt + hp + am", COLUMNS | {"y": y})),
    ):
        with pytest.raises(ValueError, match=message):
            method(*data)
        fit = method(*data, missing="drop")
        assert_allclose(fit.params, expected.params, atol=1e-10)
        assert "missing values: 1" in str(fit.summary())
        assert_allclose(
            fit.predict(frame), np.insert(expected.predict(np.delete(X, 4, 0)), 4, np.nan)
        )
        with pytest.raises(ValueError, match=message):
            strict.predict(frame)


def test_repeated_names_and_lazy_frames_are_errors():
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        fi.ols(pd.DataFrame(X, columns=["a", "b", "a"]), y)
    with pytest.raises(TypeError, match="collect"):
        fi.ols(pl.LazyFrame(COLUMNS), y)


def test_a_contrast_in_a_series_is_matched_by_name():
    fit = fi.average(pd.DataFrame(COLUMNS), y)
    contrast = pd.Series({"am": 1, "hp": 0, "wt": -1, "Intercept": 0})
    assert_array_equal([*fit.interval(contrast)], [*fit.interval([0, -1, 0, 1])])


@both_libraries
def test_a_new_series_under_another_name_is_an_error(library):
    frame = library.DataFrame(COLUMNS)
    with pytest.raises(ValueError, match="'wt'"):
        fi.ols(frame[["wt"]], y).predict(frame["hp"])


@every_fit
@pytest.mark.parametrize("make", [pa.table, pa.record_batch])
def test_arrow_columns_are_matched_by_name(method, make):
    fit = method(make(COLUMNS), y)
    new = make({"name": LABELS} | dict(reversed(COLUMNS.items())))
    assert fit.feature_names == ("wt", "hp", "am")
    assert_allclose(fit.predict(new), method(X, y).predict(X), atol=1e-10)
    with pytest.raises(ValueError, match="'hp'"):
        fit.predict(new.select(["am", "wt"]))


@pytest.mark.parametrize("name", COLUMNS)
def test_arrow_nulls_are_named_or_dropped(name):
    holed = pa.array(COLUMNS[name], mask=np.arange(30) == 4)
    table = pa.table(COLUMNS | {name: holed, "y": y})
    expected = fi.ols(np.delete(X, 4, 0), np.delete(y, 4))
    for data in (table.select(list(COLUMNS)), table["y"]), ("y ~ wt + hp + am", table):
        with pytest.raises(ValueError, match=f"row 4.*'{name}'|'{name}'.*row 4"):
            fi.ols(*data)
        assert_allclose(fi.ols(*data, missing="drop").params, expected.params)


@pytest.mark.parametrize("levels", [[4, 6, 8], ["a", "b", "c"]])
def test_an_arrow_dictionary_is_a_category(levels):
    table = pa.table({"group": pa.array(levels * 10).dictionary_encode(), "y": y})
    with pytest.raises(TypeError, match=r"'group'.*formula"):
        fi.ols(table.select(["group"]), y)
    means = y.reshape(10, 3).mean(axis=0)
    assert_allclose(fi.ols("y ~ group", table).predict(table), np.tile(means, 10))


def test_a_series_that_repeats_a_needed_label_is_an_error():
    frame = pd.DataFrame(COLUMNS)
    repeated = pd.Series([1.0, 2.0, 3.0, 4.0], ["wt", "hp", "am", "wt"])
    spare = pd.Series([1.0, 2.0, 3.0, 4.0, 5.0], ["wt", "hp", "am", "note", "note"])
    for fit in fi.ols(frame, y), fi.ols("y ~ wt + hp + am", frame.assign(y=y)):
        for use in fit.predict, fit.interval:
            with pytest.raises(ValueError, match=r"more than one .* named 'wt'"):
                use(repeated)
        assert_allclose(fit.predict(spare), fit.predict([1, 2, 3]))


@pytest.mark.parametrize("terms", ["wt + np.log(hp)", "wt + C(am)", "wt + wt:hp"])
def test_a_bare_array_cannot_skip_a_formulas_transforms(terms):
    fit = fi.ols(f"y ~ {terms}", COLUMNS | {"y": y})
    for use in fit.predict, fit.mean_interval:
        for bare in X[:, :2], X[:, :2].tolist():
            with pytest.raises(TypeError, match=r"named columns.*'wt'"):
                use(bare)


@pytest.mark.parametrize(("terms", "width"), [("wt + hp", 2), ("wt * hp", 3)])
def test_a_formula_of_plain_columns_takes_a_bare_array(terms, width):
    fit = fi.ols(f"y ~ {terms}", COLUMNS | {"y": y})
    bare = np.c_[X[:, :2], X[:, 0] * X[:, 1]][:, :width]
    assert_allclose(fit.predict(bare), fit.predict(COLUMNS))


@both_libraries
@pytest.mark.parametrize("terms", ["np.log(hp)", "poly(hp, 2)", "hp + I(hp**2)"])
def test_a_fit_of_one_variable_takes_its_series(library, terms):
    frame = library.DataFrame(COLUMNS | {"y": y})
    fit = fi.ols(f"y ~ {terms}", frame)
    assert_array_equal(fit.predict(frame["hp"]), fit.predict(frame))
    assert_allclose(fit.predict(pd.DataFrame(COLUMNS).iloc[3]), fit.predict(frame)[3:4])
    with pytest.raises(ValueError, match="'hp'"):
        fit.predict(frame["wt"])


@pytest.mark.parametrize(
    "lazy", [pl.LazyFrame, lambda c: dask.dataframe.from_pandas(pd.DataFrame(c))]
)
def test_a_lazy_frame_is_refused_wherever_it_is_given(lazy):
    frame = lazy(COLUMNS | {"y": y})
    for use in (
        lambda: fi.ols(frame, y),
        lambda: fi.ols(X, frame),
        lambda: fi.ols("y ~ wt", frame),
        lambda: fi.ols(COLUMNS, y).predict(frame),
        lambda: fi.ols("y ~ wt", COLUMNS | {"y": y}).mean_interval(frame),
    ):
        with pytest.raises(TypeError, match=r"collect\(\) or compute\(\)"):
            use()


@every_fit
@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_weights_is_named_and_is_no_predictor(method, make):
    w = 1.0 + np.arange(30) % 3
    expected = method(X, y, sample_weight=w).params
    assert_allclose(method(make({"w": w} | COLUMNS), y, sample_weight="w").params, expected)
    whole = make(COLUMNS | {"w": w, "y": y})
    assert_allclose(method("y ~ .", whole, sample_weight="w").params, expected)
    with pytest.raises(ValueError, match="sample_weight names 'v'"):
        method("y ~ .", whole, sample_weight="v")
    with pytest.raises(TypeError, match="no named columns"):
        method(X, y, sample_weight="w")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(LABELS, name="car"),
        pd.MultiIndex.from_product([range(10), list("abc")]),
        pd.date_range("2020", periods=30),
    ],
)
def test_intervals_keep_the_index_of_their_rows(index):
    frame = pd.DataFrame(COLUMNS | {"y": y}, index)
    rows = frame[frame.wt > 0]
    for fit in fi.ols("y ~ wt", frame), fi.average(frame[["wt"]], y):
        for interval in fit.mean_interval(rows), fit.prediction_interval(rows.wt):
            pd.testing.assert_index_equal(interval.to_frame().index, rows.index)
            assert_array_equal(interval.to_frame().lower, interval.lower)
            assert repr(interval)
    both = fi.ols(frame[["wt"]], np.c_[y, -y]).mean_interval(rows).to_frame()
    assert list(both.index) == list(rows.index.repeat(2))


@pytest.mark.parametrize("method", [fi.ols, fi.iterate, fi.average])
def test_an_incomplete_new_row_has_no_interval_where_such_rows_are_dropped(method):
    fit, new = method(X, y, missing="drop"), X[:3].copy()
    new[1, 0] = np.nan
    limits = np.array([*fit.mean_interval(new)])
    assert np.isnan(limits[:, 1]).all()
    assert_allclose(limits[:, [0, 2]], [*fit.mean_interval(X[[0, 2]])])
    assert np.isnan([*fit.prediction_interval(new[1:2])]).all()
    new[2, 1] = np.inf
    with pytest.raises(ValueError, match=r"infinite.*row 2"):
        fit.predict(new)


@every_fit
def test_every_summary_names_its_response(method):
    frame = pd.DataFrame(COLUMNS | {"cost": y + 9})
    for fit, name in (
        (method(X, y), "y"),
        (method(X, frame.cost), "cost"),
        (method(X, pl.Series("cost", y)), "cost"),
        (method(X, frame[["cost"]].assign(more=y**2)), "'cost', 'more'"),
        (method(fi.compress("np.log(cost) ~ wt", frame)), "np.log(cost)"),
    ):
        assert f"response: {name} " in str(fit.summary())


def test_a_table_prints_masked_and_large_numbers():
    columns = {"a": np.ma.array([1.5, 2], mask=[0, 1]), "b": np.array([-0.0, 1234567.0])}
    assert str(fi.Table(columns)).split()[-3:] == ["1.5", "0", "1234567"]
