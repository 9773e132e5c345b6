"""What goes wrong in other libraries, and untidy data."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import fastiter as fi
from tests.reference import generalized as twin

both = pytest.mark.parametrize("fit", [fi.glm, fi.average])


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=60), "z": rng.normal(size=60), "g": list("abc") * 20}
    )
    frame["hours"] = rng.uniform(1, 9, 60)
    frame["count"] = rng.poisson(frame.hours * np.exp(0.5 * frame.x))
    frame["seen"] = rng.random(60) < special.expit(frame.x)
    return frame


SEPARATED = {
    "complete": ("binomial", "x", lambda f: f.x > 0.2),
    "partial": ("binomial", "g", lambda f: f.seen | (f.g == "b")),
    "zero counts": ("poisson", "g", lambda f: f["count"] * (f.g != "a")),
    "zero counts with θ": ("negative_binomial", "g", lambda f: f["count"] * (f.g != "c")),
    "zero counts, quasi": ("quasipoisson", "g", lambda f: f["count"] * (f.g != "c")),
}


@pytest.mark.parametrize("kind", SEPARATED)
def test_separation_is_never_silent_and_never_loses_its_term(frame, kind):
    family, term, response = SEPARATED[kind]
    call = {"X": "y ~ z + x + g", "data": frame.assign(y=response(frame)), "family": family}
    with pytest.raises(ValueError, match=f"separated by '{term}':.*firth=True"):
        fi.glm(**call)
    with pytest.raises(ValueError, match=f"separated by '{term}':.*mmae"):
        fi.average(**call, criterion="aicc")
    with pytest.warns(UserWarning, match=f"separated by '{term}':") as caught:
        fit = fi.average(**call, cov_type="classical")
    firth = fi.glm(**call, firth=True)
    assert (len(caught), fit.separated, fit.conf_int().method) == (1, True, "full")
    assert fit.importance[fit.term_names.index(term)] > 0.5
    assert_allclose([*fit.conf_int()], [*firth.conf_int()], 1e-6)
    assert_allclose(fit.pvalues, firth.pvalues, 1e-6)
    assert np.isfinite([*fit.se, *fit.predict(frame), *fit.conf_int(method="mata").lower]).all()
    assert f"separated by '{term}'" in repr(fit.summary())


def has_maximum(design, y):
    signed = design * (2 * y - 1)[:, None]
    return (
        optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun > -1e-7
    )


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_batch_finds_exactly_the_separated_replications(link):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 20, 3))
    X[:, :, 2] = X[:, :, 2] > 0.8
    Y = 1.0 * (rng.random((60, 20)) < special.expit(X @ [2.5, 1, 1]))
    exists = [has_maximum(np.insert(x, 0, 1, axis=1), y) for x, y in zip(X, Y, strict=True)]
    assert 10 < sum(exists) < 50
    with pytest.warns(UserWarning, match="could not be computed"):
        assert_array_equal(fi.glm(X, Y, family="binomial", link=link).ok, exists)
    with pytest.warns(UserWarning, match="have separated data"):
        fit = fi.average(X, Y, family="binomial", link=link)
    assert_array_equal(~fit.separated, exists)
    assert fit.ok.all()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert_array_equal(
            fi.average(X, Y, family="binomial", link=link, criterion="aic").ok, exists
        )


def test_small_candidates_need_no_full_model_that_exists():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(25, 30)), np.arange(25) % 2
    with pytest.warns(UserWarning, match="separated"):
        fit = fi.average(X, y, family="binomial", criterion="aicc", models=fi.subsets(max_terms=1))
    last = twin.fit(np.insert(X[:, fit.models[-1]], 0, 1, axis=1), 1.0 * y, "binomial")
    assert_allclose(fit.candidates.loglik[-1], twin.loglik("binomial", y, last))
    with pytest.warns(UserWarning, match="separated"):
        found = fi.candidates(X, y, family="binomial", models=fi.subsets(max_terms=1))
    assert_allclose(found.average(found.weights("aicc")).params, fit.params)


@pytest.mark.parametrize("counts", [[12, 5, 7, 30], [9, 9, 9, 9]])
def test_a_saturated_poisson_model_is_no_alarm(counts):
    table = {"a": list("xxyy"), "b": list("uvuv"), "n": counts}
    fit, average = (f("n ~ a * b", table, family="poisson") for f in (fi.glm, fi.average))
    assert_allclose(fit.predict(table), counts)
    assert_allclose(fit.se[3], np.sqrt(np.sum(1 / np.array(counts))))
    assert_allclose([*average.conf_int(method="full")], [*fit.conf_int()], 1e-9, 1e-12)
    assert np.isfinite([*average.conf_int()]).all()
    by_aic = fi.average("n ~ a * b", table, family="poisson", criterion="aic")
    assert_allclose(by_aic.candidates.loglik.max(), stats.poisson.logpmf(counts, counts).sum())
    assert (by_aic.weights > 0).all()


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_large_but_finite_effects_are_no_alarm(link):
    x = np.linspace(-30, 30, 601)
    y = x > 0
    y[[298, 303]] = ~y[[298, 303]]
    fit = fi.glm(x, y, family="binomial", link=link)
    law = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link]

    def loss(b):
        eta = b[0] + b[1] * x
        return -law.logcdf(eta[y]).sum() - law.logsf(eta[~y]).sum()

    with np.errstate(all="ignore"):
        best = optimize.minimize(loss, [0, 1], method="Nelder-Mead", tol=1e-9)
    assert_allclose(fit.params, best.x, 1e-5)
    assert not fi.average(x, y, family="binomial", link=link, criterion="aicc").separated


def test_no_convergence_is_an_error_or_a_failed_replication():
    x, y = np.arange(6.0), np.array([1.0, 2, 1, 3, 2, 5])
    hours = np.array([9, 4000, 20, 2500, 70, 300])  # given in place of their logarithms
    offsets = np.column_stack([0 * hours, hours])
    for fit in fi.glm, fi.average:
        with pytest.raises(RuntimeError, match="did not converge"):
            fit(x, y, family="poisson", offset=hours)
        with pytest.warns(UserWarning, match="1 of 2 replications.*no convergence"):
            batch = fit(x, np.column_stack([y, y]), family="poisson", offset=offsets)
        assert_array_equal(batch.ok, [True, False])
        assert_allclose(batch.params[0], fit(x, y, family="poisson").params)
        assert np.isnan(
            [batch.se[1], batch.conf_int().lower[1], batch.predict(x[:2], offset=0)[:, 1]]
        ).all()


@both
def test_an_offset_is_in_every_candidate_and_comes_from_the_new_rows(frame, fit):
    frame["exposure"], new = np.log(frame.hours), pd.DataFrame({"x": [0.5] * 2, "hours": [1, 10]})
    new["exposure"] = np.log(new.hours)
    fits = [
        fit("count ~ x + offset(log(hours))", frame, family="poisson"),
        fit("count ~ .", frame[["count", "x", "exposure"]], family="poisson", offset="exposure"),
        fit(frame[["x", "exposure"]], frame["count"], family="poisson", offset="exposure"),
    ]
    by_numbers = fit(frame[["x"]], frame["count"], family="poisson", offset=frame.exposure)
    expected = by_numbers.predict(new, offset=0) * [1, 10]
    for own in fits:
        assert own.param_names == ("Intercept", "x")
        assert_allclose(own.predict(new), expected)
        assert_allclose(np.divide(*own.mean_interval(new).upper), 0.1)
        with pytest.raises(ValueError, match=r"'hours'|'exposure'"):
            own.predict(new[["x"]])
    with pytest.raises(ValueError, match="new rows need theirs"):
        by_numbers.predict(new)
    with pytest.raises(ValueError, match="a fit that was given one"):
        fits[0].predict(new, offset=1.0)


def test_an_offset_in_a_linear_average_comes_off_the_response(frame):
    fit, plain = fi.average("hours ~ x + offset(z)", frame), fi.average("I(hours - z) ~ x", frame)
    assert_allclose(fit.predict(frame), plain.predict(frame) + frame.z)
    assert_allclose([*fit.conf_int()], [*plain.conf_int()])
    with pytest.raises(ValueError, match=r"I\(y - z\)"):
        fi.ols("hours ~ x + offset(z)", frame)


@both
def test_counts_that_are_not_overdispersed_give_the_poisson_limit(frame, fit):
    frame["steady"] = np.rint(5 * np.exp(0.3 * frame.x))
    ours, poisson = (fit("steady ~ x", frame, family=f) for f in ("negative_binomial", "poisson"))
    assert ours.theta == np.inf
    assert_allclose(
        [*ours.params, *ours.se, ours.loglik], [*poisson.params, *poisson.se, poisson.loglik]
    )


def test_one_huge_count_does_not_hide_the_overdispersion_of_the_rest():
    y = np.r_[np.random.default_rng(3).negative_binomial(1, 0.2, 100), 50_000]
    x = np.arange(101) == 100
    expected = twin.fit(np.column_stack([np.ones(101), x]), y, "negative_binomial", theta=1.0)
    best = optimize.minimize_scalar(
        lambda t: -twin.loglik("negative_binomial", y, expected._replace(theta=t)), bounds=(0.1, 9)
    )
    assert_allclose(fi.glm(x, y, family="negative_binomial").theta, best.x, 1e-4)


def test_overdispersed_counts_fitted_as_poisson_keep_the_level():
    rng = np.random.default_rng(4)
    X, truth = rng.normal(size=(1000, 200, 3)), np.array([1.5, 0.3, 0.1, 0])
    Y = rng.poisson(np.exp(truth[0] + X @ truth[1:]) * rng.gamma(2, 0.5, (1000, 200)))
    for cov_type, least, most in (None, 0.925, 0.965), ("classical", 0.6, 0.8):
        lower, upper = fi.average(X, Y, family="poisson", cov_type=cov_type).conf_int()
        assert least < np.mean((lower < truth) & (truth < upper)) < most
    ratio = twin.fit(np.insert(X[0], 0, 1, axis=1), Y[0], "poisson").pearson / 196
    assert f"over its df): {ratio:.3g}" in repr(fi.average(X[0], Y[0], family="poisson").summary())


@both
@pytest.mark.parametrize(
    ("family", "y", "others", "message"),
    [
        ("binomial", [0, 1, 0.25, 0.5], {}, "0.25 in row 2.*trials=.*quasibinomial"),
        ("binomial", [1, 2, 1, 2], {}, "2 in row 1.*trials="),
        ("binomial", [1, 2, 6, 2], {"trials": 5}, "6 in row 2"),
        ("binomial", [0.2, 0.4, 0, 1], {"trials": 5}, "0.2 in row 0.*number of successes"),
        ("binomial", [0, 1, 0, 1], {"trials": [1, 2.5, 1, 1]}, "trials is 2.5 in row 1"),
        ("binomial", list("abca"), {}, "'a', 'b', 'c'.*exactly two"),
        ("quasibinomial", [0, 1.5, 0, 1], {}, "1.5 in row 1"),
        ("quasibinomial", [0.1, 0.3, 0.5, 1], {"trials": 10}, "0.1 in row 0.*sample_weight"),
        ("poisson", [1, 2, -1, 2], {}, "-1 in row 2"),
        ("poisson", [1, 2.5, 1, 2], {}, "2.5 in row 1.*offset=.*quasipoisson"),
        ("poisson", [1, 2, np.nan, 2], {}, 'row 2.*missing="drop"'),
        ("poisson", [1, 2, 1, 2], {"offset": [0, -np.inf, 0, 0]}, "-inf in row 1.*exposures of 0"),
        ("poisson", [1, 2, 1, 2], {"offset": [0, 0]}, r"offset has shape \(2,\)"),
        ("poisson", [1, 2, 1, 2], {"trials": 3}, "binomial families"),
        ("poisson", [1, 2, 1, 2], {"link": "logit"}, "link.*'log'"),
        ("gamma", [1, 2, 3, 0], {}, "0 in row 3.*quasipoisson"),
    ],
)
def test_a_bad_response_names_its_row_and_the_way_out(fit, family, y, others, message):
    with pytest.raises(ValueError, match=message):
        fit([1.0, 2, 3, 4], y, family=family, **others)


@both
def test_booleans_and_labels_are_zeros_and_ones(frame, fit):
    expected = fit(frame[["x"]], 1.0 * frame.seen, family="binomial").params
    words = frame.seen.map({False: "absent", True: "present"})
    ordered = pd.Series(pd.Categorical(frame.seen.map({False: "z", True: "a"}), ["z", "a"]))
    for y in (
        frame.seen,
        words,
        words.tolist(),
        words.to_numpy(str),
        ordered,
        pl.Series(words.tolist()),
    ):
        for data in (frame[["x"]], y), ("y ~ x", {"x": frame.x, "y": y}):
            assert_allclose(fit(*data, family="binomial").params, expected)
    assert "probability of 'present'" in repr(fit(frame[["x"]], words, family="binomial").summary())
    with pytest.raises(ValueError, match="different indexes"):
        fit(frame[["x"]], words[::-1], family="binomial")


@both
@pytest.mark.parametrize("by_formula", [True, False])
def test_missing_rows_zero_weights_and_zero_trials_are_left_out(frame, fit, by_formula):
    frame["n"], frame["w"], frame["o"] = frame["count"] + 4.0, 1.0, frame.z / 9
    settings = {"family": "binomial", "trials": "n", "offset": "o", "sample_weight": "w"}

    def call(rows, **others):
        data = ("count ~ x", rows) if by_formula else (rows[["x", "n", "o", "w"]], rows["count"])
        return fit(*data, **settings, **others)

    expected = call(frame[6:])
    for row, (name, value) in enumerate({"x": np.nan, "n": np.nan, "o": np.nan, "w": 0}.items()):
        frame.loc[row, name] = value
    frame.loc[4:5, ["n", "count"]] = 0
    found = call(frame, missing="drop")
    assert found.nobs == 54
    assert_allclose(
        [*found.params, *found.pvalues, found.loglik],
        [*expected.params, *expected.pvalues, expected.loglik],
    )
    assert_array_equal(np.isnan(found.predict(frame[:4])), [1, 0, 1, 0])


def test_what_only_linear_models_have_is_refused(frame):
    call = {"X": "count ~ x", "data": frame, "family": "poisson"}
    for others in {"absorb": "g"}, {"sigma2": 1.0}, {"criterion": "jma"}:
        with pytest.raises(ValueError, match="is for linear models"):
            fi.average(**call, **others)
    with pytest.raises(ValueError, match="needs the rows"):
        fi.average(fi.compress("count ~ x", frame), family="poisson")
    with pytest.raises(ValueError, match="use mean_interval"):
        fi.average(**call).prediction_interval(frame)
    with pytest.raises(ValueError, match="pass trials="):
        fi.glm("cbind(count, count) ~ x", frame, family="binomial")


def test_counts_too_few_to_show_theta_are_averaged_as_poisson():
    x, y = np.arange(8.0)[:, None], np.zeros(8)
    with pytest.warns(UserWarning, match="separated"):
        fits = [fi.average(x, y, family=name) for name in ("negative_binomial", "poisson")]
    assert_allclose(fits[0].params, fits[1].params, 1e-7)


@pytest.mark.filterwarnings("ignore:the data are separated")
@pytest.mark.parametrize("search", [None, True])
def test_huge_effects_are_not_shrunk_away(search):
    models, rng = fi.subsets(search=search), np.random.default_rng(4)
    X = rng.normal(size=(5000, 4))
    fit = fi.average(X, X[:, :3].sum(axis=1) > 0, family="binomial", models=models)
    assert (fit.importance[:3] > 0.99).all()
    assert fit.r2 > 0.99
    x = np.linspace(-1, 1, 200)
    nearly = (x > 0) ^ (np.abs(x) < 0.01)
    assert_allclose(
        fi.average(x, nearly, family="binomial", models=models).predict([-1, 1]), [0, 1], 0, 0.05
    )
    sites = pd.DataFrame({"site": np.repeat(list("abcdefghijklmnopqrst"), 30), "x": X[:600, 0]})
    sites["y"] = rng.poisson(5 * (sites.site != "b")) + (sites.index == 30)
    assert (
        fi.average("y ~ site + x", sites, family="poisson", models=models).predict(sites)[30] < 0.3
    )


@both
def test_a_model_may_have_no_coefficients(frame, fit):
    found = fit(frame[["z"]], frame.seen, family="binomial", intercept=False)
    assert_allclose(found.null_deviance, 120 * np.log(2))
    assert len(found.summary()) == 1


def test_a_frequency_table_is_not_taken_for_overdispersion(frame):
    frame["n"] = 4 + np.arange(60) % 9
    call = {"X": "count ~ x + z", "family": "poisson"}
    with pytest.raises(ValueError, match=r'copies of its row, pass cov_type="classical"'):
        fi.average(**call, data=frame, sample_weight="n")
    table = fi.average(**call, data=frame, sample_weight="n", cov_type="classical")
    rows = fi.average(**call, data=frame.loc[frame.index.repeat(frame.n)], cov_type="classical")
    assert_allclose([table.params, table.pvalues], [rows.params, rows.pvalues], 1e-5)


def test_the_higher_of_two_summits_in_theta_is_found():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(150, 15, 3))
    Y = rng.negative_binomial(0.7, 0.7 / (0.7 + np.exp(1 + 1.5 * X[:, :, 0])))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit, poisson = (fi.glm(X, Y, family=name) for name in ("negative_binomial", "poisson"))
    assert (fit.loglik >= poisson.loglik - 1e-9)[fit.ok].all()
    for r in np.flatnonzero(fit.theta == np.inf):
        for theta in 0.5, 1, 2:
            other = twin.fit(np.insert(X[r], 0, 1, axis=1), Y[r], "negative_binomial", theta=theta)
            assert not twin.loglik("negative_binomial", Y[r], other) > fit.loglik[r]


def test_the_bootstrap_survives_draws_with_a_group_of_zeros():
    groups, y = np.repeat(list("abc"), 15), np.random.default_rng(6).negative_binomial(2, 0.4, 45)
    y[:15] = np.arange(15) < 2
    fit = fi.average("y ~ g", {"y": y, "g": groups}, family="negative_binomial")
    lower, upper = fit.mean_interval({"g": ["a"]}, method="bootstrap", draws=300, rng=0)
    assert lower < 1e-6 < 2 / 15 < upper


def test_the_inverse_link_predicts_where_a_light_candidate_has_no_mean():
    rng = np.random.default_rng(28)
    X = rng.uniform(0, 1, (40, 3))
    fit = fi.average(
        X, rng.gamma(3, 1 / (3 * (0.05 + X.sum(axis=1)))), family="gamma", link="inverse"
    )
    assert (fit.predict(rng.uniform(0, 1, (100, 3))) > 0).all()


def test_weights_of_the_wrong_length_are_refused_beside_a_missing_offset(frame):
    offset = frame.z.where(frame.index != 3)
    with pytest.raises(ValueError, match=r"sample_weight has shape \(50,\)"):
        fi.glm(
            "count ~ x",
            frame,
            family="poisson",
            offset=offset,
            sample_weight=np.ones(50),
            missing="drop",
        )
