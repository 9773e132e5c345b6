import numpy as np
import pytest

import fastiter as fi
from tests.designs import RULES, assert_close, assert_same_fit, limits, regression, weights

methods = pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate])
every_fit = pytest.mark.parametrize(
    ("method", "tuning"),
    [
        pytest.param(fi.ols, {}, id="ols"),
        pytest.param(fi.ridge, {}, id="ridge"),
        pytest.param(fi.iterate, {"solver": "doubling"}, id="doubling"),
        pytest.param(fi.iterate, {"solver": "richardson"}, id="richardson"),
        *(pytest.param(fi.iterate, {"n": rule}, id=rule) for rule in RULES),
    ],
)


@methods
@pytest.mark.parametrize("origin", [4155915305, 10**14])
def test_a_huge_offset_loses_neither_slope_nor_intercept(method, origin):
    i = np.arange(20)
    fit = method(origin + 200 * i, i)
    np.testing.assert_allclose(fit.params, [-origin / 200, 0.005], 1e-13)
    assert fit.predict(origin + 200 * i) == pytest.approx(i, abs=1e-10)


@every_fit
@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize(
    ("x_units", "y_unit"),
    [
        ([1e-8, 1, 1], 1),
        ([1, 1e8, 1e-8], 1),
        (3 * [1e150], 1e150),
        (3 * [1e-150], 1e-150),
        ([1e150, 1, 1e-150], 1),
    ],
    ids=str,
)
def test_units_only_rescale_a_fit(method, tuning, cov_type, x_units, y_unit):
    X, y = regression(p=3)
    fit = method(X * x_units, y * y_unit, cov_type=cov_type, **tuning)
    plain, back = method(X, y, cov_type=cov_type, **tuning), np.r_[1, x_units] / y_unit
    assert_close(fit.params * back, plain.params)
    assert_close(fit.se * back, plain.se)
    assert_close([fit.rss / y_unit**2, fit.edf], [plain.rss, plain.edf])
    if method is not fi.ridge:
        assert_close(fit.pvalues, plain.pvalues, 1e-8)
        assert_close(limits(fit.conf_int()) * back, limits(plain.conf_int()), 1e-8)


@pytest.mark.parametrize("solver", ["spectral", "doubling", "richardson", "krylov"])
@pytest.mark.parametrize("unit", [1e150, 1e-150])
@pytest.mark.parametrize("scale", [True, False])
def test_every_solver_survives_extreme_units(solver, unit, scale):
    X, y = regression()
    fit = fi.iterate(X * unit, y * unit, n="cv", solver=solver, scale=scale)
    assert_close(fit.coef, fi.iterate(X, y, n="cv", scale=scale).coef, 1e-9)


@every_fit
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_weights_changes_no_estimate(method, tuning, unit):
    (X, y), w = regression(), weights(40)
    fit, plain = (method(X, y, sample_weight=each, **tuning) for each in (w * unit, w))
    assert_same_fit(fit, plain, names=["params", "se", "edf"])


@every_fit
@pytest.mark.parametrize("constant", [0.1, 1, 0, 1e14 / 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_column_is_set_aside(method, tuning, constant, weighted):
    X, y = regression()
    tuning = tuning | {"sample_weight": weights(40) if weighted else None}
    padded = np.insert(X, 2, constant, axis=1)
    fit, plain = method(padded, y, **tuning), method(X, y, **tuning)
    assert_close(fit.params, np.insert(plain.params, 3, 0))
    assert_close(fit.se, np.insert(plain.se, 3, np.nan))
    assert_close(fit.predict(padded), plain.predict(X))
    if method is not fi.ridge:
        assert_close(fit.conf_int().lower, np.insert(plain.conf_int().lower, 3, np.nan), 1e-8)
        assert_close(limits(fit.mean_interval(padded)), limits(plain.mean_interval(X)), 1e-8)


@every_fit
def test_with_only_constant_columns_the_fit_is_the_mean(method, tuning):
    y = regression()[1]
    fit = method(np.full((40, 2), 0.1), y, **tuning)
    assert_close(fit.params, [y.mean(), 0, 0])
    assert_close(fit.se, [y.std(ddof=1) / np.sqrt(40), np.nan, np.nan])
    assert "Intercept" in str(fit.summary())


def test_twin_columns_share_their_coefficient_equally():
    x = regression(p=1)[0][:, 0]
    X = {"left": x, "right": x}
    with pytest.warns(UserWarning, match="'left', 'right'") as caught:
        least = fi.ols(X, x)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isnan(least.se[1:]).all()
    for fit in (least, fi.ridge(X, x), fi.iterate(X, x)):
        assert_close(fit.params, [0, 0.5, 0.5])


CONVERSIONS = {
    "int8": lambda a: a.astype(np.int8),
    "uint64": lambda a: a.astype(np.uint64),
    "bool": lambda a: a > np.median(a),
    "float16": lambda a: a.astype(np.float16),
    "longdouble": lambda a: a.astype(np.longdouble),
    "big-endian": lambda a: a.astype(">f8"),
    "objects": lambda a: a.astype(object),
    "lists": lambda a: a.tolist(),
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": np.flip,
    "unaligned": lambda a: np.frombuffer(b"0" + a.tobytes(), offset=1).reshape(a.shape),
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "nothing masked": np.ma.array,
}


@methods
@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_any_kind_of_array_gives_the_float64_answer(method, convert):
    given = [convert(np.round(5 * a + 60)) for a in (*regression(), weights(40))]
    X, y, w = (np.array(a, float, order="C") for a in given)
    fit, plain = method(*given[:2], sample_weight=given[2]), method(X, y, sample_weight=w)
    assert_same_fit(fit, plain)
    assert_close(fit.predict(given[0]), plain.predict(X))


@methods
def test_memory_mapped_arrays_give_the_same_answer(method, tmp_path):
    X, y = regression()
    np.save(tmp_path / "data.npy", np.c_[y, X])
    mapped = np.load(tmp_path / "data.npy", mmap_mode="r")
    assert_same_fit(method(mapped[:, 1:], mapped[:, 0]), method(X, y))


@methods
def test_a_column_of_y_is_a_vector_and_a_vector_of_x_is_a_column(method):
    X, y = regression(p=1)
    fit = method(X[:, 0], y[:, None])
    assert_same_fit(fit, method(X, y))
    assert fit.predict(X[:3, 0]).shape == (3,)


@every_fit
@pytest.mark.parametrize("junk", [1, 1e30])
@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
def test_rows_of_zero_weight_are_left_out(method, tuning, junk, cov_type):
    (X, y), w = regression(45), weights(45) * (np.arange(45) % 3 > 0)
    X[::3], y[::3], kept = junk * X[::3], junk * y[::3], w > 0
    fit = method(X, y, sample_weight=w, cov_type=cov_type, **tuning)
    assert_same_fit(
        fit, method(X[kept], y[kept], sample_weight=w[kept], cov_type=cov_type, **tuning)
    )


@methods
def test_rows_with_missing_values_can_be_dropped(method):
    (X, y), w = regression(), weights(40)
    X[0, 1] = y[1] = w[2] = np.nan
    fit = method(X, y, sample_weight=w, missing="drop")
    assert_same_fit(fit, method(X[3:], y[3:], sample_weight=w[3:]))


@every_fit
@pytest.mark.parametrize("cov_type", ["classical", "hc3"])
@pytest.mark.parametrize(
    "params", [[3, 1, -2, 0], [0.1, 0, 0, 0], [0, 0, 0, 0]], ids=["linear", "constant", "zero"]
)
def test_an_exact_response_gives_exact_coefficients_and_point_intervals(
    method, tuning, cov_type, params
):
    X = regression(p=3)[0]
    fit = method(X, params[0] + X @ params[1:], cov_type=cov_type, **tuning)
    assert_close(fit.params, params)
    assert fit.sigma2 == 0
    assert not fit.se.any()
    assert "nan" not in str(fit.summary())
    if method is not fi.ridge:
        assert_close(limits(fit.conf_int()), [params, params])
        assert [p < 0.05 for p in fit.pvalues] == [value != 0 for value in params]


@pytest.mark.filterwarnings("ignore:X lacks full rank")
@methods
@pytest.mark.parametrize("T", [1, 2, 3])
def test_a_handful_of_rows_give_a_finite_fit(method, T):
    X, y = regression(T, 2)
    fit = method(X, y)
    assert_close(fit.predict(X).mean(), y.mean())
    assert f"rows: {T}" in str(fit.summary())


@methods
def test_hc3_names_the_row_of_leverage_one(method):
    X, y = regression()
    y[0] = np.nan
    with pytest.raises(ValueError, match=r"hc3.*row 7 has leverage 1"):
        method(np.c_[X, np.arange(40) == 7], y, cov_type="hc3", missing="drop")


@pytest.mark.parametrize("method", [fi.ridge, fi.iterate])
@pytest.mark.parametrize("own", [0.01, 0.1])
@pytest.mark.parametrize(("effect", "jitter"), [(0, 0), (20, 0), (0, 1e-3)])
def test_a_row_of_leverage_one_does_not_mislead_loo(method, own, effect, jitter):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 141, 1)) + own * rng.standard_normal((300, 141, 4))
    mean = X @ (0.25 + np.array([1, -1, 0.5, -0.5]) / own)
    y = mean + rng.standard_normal((300, 141))
    y[:, 0] += effect
    with_dummy = np.dstack([X, (np.arange(141) == 0) + jitter * rng.standard_normal(y.shape)])

    def error(X, rows):
        return np.mean((method(X[:, rows], y[:, rows]).predict(X[:, 41:]) - mean[:, 41:]) ** 2)

    assert error(with_dummy, slice(41)) < 1.15 * error(X, slice(1, 41))
