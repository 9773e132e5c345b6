"""The tables and effects of averaged GLMs, against MuMIn and statsmodels."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastiter as fi
from tests.designs import assert_close

RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    {"x": RNG.normal(size=80), "g": list("abbc") * 20, "t": RNG.uniform(1, 5, 80)}
).assign(y=lambda f: RNG.poisson(f.t * np.exp(0.3 * f.x + 0.4 * (f.g == "b"))))
FORMULA = "y ~ x + g + offset(np.log(t))"


def poisson(side):
    family, offset = sm.families.Poisson(), np.log(COUNTS.t)
    return smf.glm(f"y ~ {side}", COUNTS, family=family, offset=offset).fit(tol=1e-13)


def in_r(name):
    parts = re.sub(r"\[T\.(.*?)\]", r"\1", name).split(":")
    return "(Intercept)" if name == "Intercept" else ":".join(sorted(parts))


@pytest.mark.parametrize(
    "name", ["quasipoisson_quine", "negbin_quine", "probit_birthwt", "gamma_log_airquality"]
)
def test_the_table_is_mumins(reference, name):
    r = json.loads((reference / "glm" / f"{name}.json").read_text())
    family = "negative_binomial" if name.startswith("negbin") else r["family"].lower()
    frame = pd.read_csv(reference / "glm" / r["data"])
    fit = fi.average(r["formula"], frame, family=family, link=r["link"], criterion="aicc")
    table, models = fit.table(expand=True).to_frame(), r["candidates"]
    assert list(table["df"]) == [model["df"] for model in models]
    for ours, theirs in ("loglik", "logLik"), (r["criterion"], "criterion"), ("weight", "weight"):
        assert_close(table[ours], [model[theirs] for model in models], 1e-7)
    for own in fit.param_names:
        expected = [model["coefficients"].get(in_r(own), np.nan) for model in models]
        assert_close(table[own], expected, 1e-6)
    if family != "negative_binomial":  # there, each model's null deviance has its own θ
        deviances = np.array([model["deviance"] for model in models])
        assert_close(
            table["deviance explained"], 1 - deviances / r["global"]["null_deviance"], 1e-7
        )


@pytest.mark.parametrize("criterion", ["aic", "mmae"])
def test_named_hypotheses_keep_the_offset(criterion):
    sides = {"slope": "x + offset(np.log(t))", "groups": "g", "both": "x + g", "null": "1"}
    fit = fi.average(FORMULA, COUNTS, family="poisson", models=sides, criterion=criterion)
    table = fit.table(expand=True).to_frame()
    for name, own in zip(sides, map(poisson, ["x", "g", "x + g", "1"]), strict=True):
        row = table.loc[name]
        assert_close(row[list(fit.param_names)], own.params.reindex(fit.param_names), 1e-7)
        explained = 1 - own.deviance / poisson("1").deviance
        assert_allclose(row[["loglik", "deviance explained"]], [own.llf, explained], atol=1e-8)


def test_a_conditional_interval_mixes_the_models_that_hold_the_term():
    fit = fi.average(FORMULA, COUNTS, family="poisson", criterion="aic", cov_type="classical")
    own = [poisson(side) for side in ("x", "x + g")]
    mixture = [[m.params["x"] for m in own], [m.bse["x"] for m in own]]
    expected = fi.mata_interval(*mixture, fi.ic_weights([m.aic for m in own]))
    found = fit.conditional.conf_int(method="mata-z").to_frame().loc["x"]
    assert_close(found[["lower", "upper"]], [*expected], 1e-7)


def test_the_density_shades_the_fits_own_interval():
    fit = fi.average(FORMULA, COUNTS[:12], family="poisson", criterion="aic", cov_type="classical")
    shaded = fi.plots.density(fit, "Intercept", ax=Figure().subplots()).collections[0]
    ends = shaded.get_paths()[0].vertices[:, 0]
    assert_close([ends.min(), ends.max()], [*fit.interval({"Intercept": 1}, method="mata")], 1e-7)


def test_an_effect_is_on_the_scale_of_the_response():
    fit, rows = fi.glm(FORMULA, COUNTS, family="poisson"), pd.DataFrame({"x": [-1, 2], "g": "b"})
    own = poisson("x + g").get_prediction(rows, offset=np.zeros(2))
    rates = np.c_[own.predicted_mean, own.conf_int()]

    def band(**keywords):
        return fit.effect("x", **keywords).to_frame()[["estimate", "lower", "upper"]]

    assert_close(band(at={"x": [-1, 2]}), COUNTS.t.mean() * rates, 1e-7)
    assert_close(band(at={"x": [-1, 2], "t": 1}, scale="link"), np.log(rates), 1e-7)


@pytest.mark.parametrize("method", [fi.glm, fi.average])
def test_columns_are_standardised_and_held_without_the_working_weights(method):
    X = COUNTS[["x", "t"]].to_numpy()
    fit = method(X, COUNTS.y, family="poisson")
    expected = method(X / X.std(axis=0), COUNTS.y, family="poisson").to_frame().iloc[1:]
    assert_close(fit.summary(standardize=True).to_frame(), expected, 1e-6)
    assert_close(fit.effect("x0", at={"x0": 1})["estimate"], fit.predict([[1, COUNTS.t.mean()]]))


def test_an_effect_says_whose_probability_it_is_and_on_which_scale():
    frame = COUNTS.assign(y=np.where(COUNTS.y > 3, "many", "few"))
    fit = fi.glm("y ~ x", frame, family="binomial")
    assert "probability of y = many (logit scale)" in fit.effect("x", scale="link").title
