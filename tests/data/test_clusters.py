"""Reading labels, and holding out whole clusters or blocks."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastiter as fi
from fastiter.sklearn import IterationRegressor, ModelAverageRegressor

RNG = np.random.default_rng(0)
CODES = RNG.integers(8, size=50)
X, Y = RNG.normal(size=(50, 2)), RNG.normal(size=50) + CODES
FRAME = pd.DataFrame({"a": X[:, 0], "g": [f"g{c}" for c in CODES], "b": X[:, 1], "y": Y})
TEXT = FRAME["g"].tolist()
LABELS = {
    "floats": CODES / 4,
    "huge integers": 2**62 + CODES,
    "spread integers": (CODES * 10**6).tolist(),
    "text": TEXT,
    "text array": np.array(TEXT),
    "series": FRAME["g"],
    "categories": FRAME["g"].astype("category"),
    "nullable": pd.array(CODES, dtype="Int64"),
    "polars": pl.Series(TEXT),
    "arrow": pa.array(CODES),
    "dates": np.datetime64("2020-01-01") + CODES,
    "pairs": [(c // 2, c % 2) for c in CODES],
    "mixed": [[1, "1", 2, "2", 3.5, b"x", (1,), "a"][c] for c in CODES],
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_type(kind):
    assert_allclose(fi.ols(X, Y, cluster=LABELS[kind]).se, fi.ols(X, Y, cluster=CODES).se)
    found, expected = (fi.ols(X, Y, absorb=a).predict(X, absorb=a) for a in (LABELS[kind], CODES))
    assert_allclose(found, expected)


def test_a_named_column_is_no_predictor_and_the_order_of_rows_is_immaterial():
    expected, shuffled = fi.iterate(X, Y, cluster=CODES), FRAME.sample(frac=1, random_state=1)
    for data in ("y ~ .", shuffled), (shuffled.drop(columns="y"), shuffled["y"]):
        assert_allclose([*fi.iterate(*data, cluster="g").conf_int()], [*expected.conf_int()])
    with pytest.raises(ValueError, match="different indexes"):
        fi.ols("y ~ a", shuffled, cluster=FRAME["g"])


@pytest.mark.parametrize("option", ["cluster", "absorb"])
@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_label_is_a_missing_value(option, gap):
    frame = FRAME.astype({"g": object})
    frame.loc[3, "g"], frame.loc[7, "a"] = gap, np.nan
    expected = fi.ols("y ~ a + b", frame.dropna(), **{option: "g"})
    for data in ("y ~ a + b", frame), (frame.drop(columns="y"), Y):
        with pytest.raises(ValueError, match="missing label in row 3"):
            fi.ols(*data, **{option: "g"})
        fit = fi.ols(*data, **{option: "g"}, missing="drop")
        assert_allclose(fit.se, expected.se)
        assert "missing values: 2" in str(fit.summary())
    assert np.isnan(fit.predict(frame)).sum() == (2 if option == "absorb" else 1)
    weightless = fi.ols(X, Y, sample_weight=~frame.isna().any(axis=1), **{option: frame["g"]})
    assert_allclose(weightless.se, expected.se)


@pytest.mark.parametrize("blocks", [False, True])
def test_tuning_holds_out_whole_clusters_or_blocks(blocks):
    folds = np.arange(50) // 10 if blocks else CODES % 4
    options = {"cov_type": "hac"} if blocks else {"cluster": folds}
    fit = fi.iterate(X, Y, scale=False, **options)
    path, errors = fit.path(), np.empty(50)
    for fold in np.unique(folds):
        held = folds == fold
        others = fi.iterate(X[~held], Y[~held], n=path.n[5], scale=False)
        errors[held] = Y[held] - others.predict(X[held])
    assert fit.rule == fi.ridge(X, Y, **options).rule == "cv"
    assert_allclose(path.score[5], np.mean(errors**2))


@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_replicate_measurements_do_not_invite_interpolation(solver):
    rng, sample = np.random.default_rng(1), np.repeat(np.arange(25), 3)
    spectra = rng.normal(size=(25, 40))[sample] + 0.01 * rng.normal(size=(75, 40))
    noise = rng.normal(size=25)[sample] + 0.01 * rng.normal(size=75)
    by_row, by_sample = (
        fi.iterate(spectra, noise, solver=solver, cluster=c) for c in (None, sample)
    )
    assert np.linalg.norm(by_sample.coef) < 0.5 * np.linalg.norm(by_row.coef)


def test_compare_holds_out_whole_clusters():
    table, errors = fi.compare(X, Y, cluster=CODES), np.empty(50)
    for held in np.arange(8)[:, None] == CODES:
        errors[held] = Y[held] - fi.ols(X[~held], Y[~held]).predict(X[held])
    assert_allclose(table["cv_mse"][0], np.mean(errors**2))
    sums = np.bincount(CODES, errors**2 - np.mean(errors**2))
    assert_allclose(table["cv_se"][0], np.sqrt(8 / 7 * sums @ sums) / 50)
    with pytest.raises(ValueError, match="at least 2 clusters outside each fold"):
        fi.compare(X, Y, cluster=CODES % 2)


@pytest.mark.parametrize("adapter", [IterationRegressor, ModelAverageRegressor])
def test_the_adapters_pass_clusters_and_lags(adapter):
    assert adapter().fit(X, Y).result_.cov_type == "adaptive"
    assert adapter().fit(X, Y, cluster=TEXT).result_.cov_type == "cr2"
    assert "with 2 lags" in str(adapter(lags=2).fit(X, Y).result_.summary())
