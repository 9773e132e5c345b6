"""R's glm, glm.nb and MuMIn, to the tolerances that come with those results."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastiter as fi

CASES = [
    "poisson_warpbreaks",
    "quasipoisson_warpbreaks",
    "poisson_offset_insurance",
    "binomial_logit_esoph",
    "binomial_cloglog_esoph",
    "probit_birthwt",
    "quasipoisson_quine",
    "negbin_quine",
    "gamma_log_airquality",
]


def parts(name):
    """Return a name of R's or ours in one form; R sorts an interaction's parts."""
    plain = name.replace("[T.", "").replace("]", "").replace("(Intercept)", "Intercept")
    return frozenset(plain.split(":"))


def in_order(values, names):
    known = {parts(name): value for name, value in values.items()}
    return np.array([known.get(parts(name), 0.0) for name in names])


def positions(fit, models):
    """Return where each of R's candidates stands among ours."""
    terms = [parts(term) for term in fit.term_names]
    ours = {
        frozenset(t for t, h in zip(terms, row, strict=True) if h): m
        for m, row in enumerate(fit.models)
    }
    return [ours[frozenset(parts(t) for t in m["terms"] if "offset" not in t)] for m in models]


@pytest.fixture(params=CASES, scope="module")
def case(request, reference):
    r = json.loads((reference / "glm" / f"{request.param}.json").read_text())
    frame, formula = pd.read_csv(reference / "glm" / r["data"]), r["formula"]
    settings = {"data": frame, "family": r["family"].lower(), "link": r["link"]}
    if formula.startswith("cbind"):
        formula = "ncases ~" + formula.partition("~")[2]
        settings["trials"] = frame.ncases + frame.ncontrols
    return r, formula, settings


def test_one_model(case):
    r, formula, settings = case
    fit, whole = fi.glm(formula, **settings), r["global"]
    se = in_order(whole["se"], fit.param_names)
    assert_allclose(fit.params / se, in_order(whole["coefficients"], fit.param_names) / se, 0, 1e-7)
    assert_allclose(fit.se, se, 1e-7)
    assert_allclose(fit.loglik, whole["logLik"], 0, 1e-10)
    assert_allclose(
        [fit.deviance, fit.null_deviance], [whole["deviance"], whole["null_deviance"]], 1e-7
    )
    assert_allclose(fit.dispersion, whole["dispersion"], 1e-7)
    assert fit.theta == (pytest.approx(whole["theta"], 1e-7) if "theta" in whole else None)
    largest = max(r["candidates"], key=lambda model: model["df"])
    aic = np.nan if "quasi" in r["family"] else 2 * largest["df"] - 2 * largest["logLik"]
    assert_allclose(fit.aic, aic, 0, 1e-9)
    assert fit.nobs - fit.edf == whole["df_residual"]


def test_each_candidate(case):
    r, formula, settings = case
    fit, models = fi.average(formula, criterion="aicc", **settings), r["candidates"]
    order, names = positions(fit, models), fit.param_names
    assert len(models) == len(fit.models)
    assert_allclose(fit.candidates.loglik[order], [m["logLik"] for m in models], 0, 1e-10)
    assert_allclose(fit.top(len(models))["value"], [m["criterion"] for m in models], 0, 1e-10)
    assert_allclose(fit.weights[order], [m["weight"] for m in models], 0, 1e-12)
    estimates, se = (values.T[order] for values in fit.candidates.estimates(np.eye(len(names))))
    expected = np.array([in_order(m["se"], names) for m in models])
    assert_allclose(se, expected, 1e-7)
    gaps = estimates - [in_order(m["coefficients"], names) for m in models]
    # R stops these two 2.5e-7 and 1.4e-7 standard errors short of the twin, which we match to 1e-9.
    is_short = r["family"] == "Gamma" or r["link"] == "cloglog"
    assert (np.abs(gaps) <= (3e-7 if is_short else 1e-7) * expected).all()


def test_the_average(case):
    r, formula, settings = case
    fit = fi.average(formula, criterion="aicc", **settings)
    for ours, theirs in (fit, r["full"]), (fit.conditional, r["conditional"]):
        params, se = (in_order(theirs[key], fit.param_names) for key in ("coefficients", "se"))
        assert_allclose(ours.params / se, params / se, 0, 1e-7)
        assert_allclose(ours.se, se, 1e-7)
    assert_allclose(fit.importance, in_order(r["importance"], fit.term_names), 0, 1e-11)
    rows = settings["data"].iloc[r["predictions"]["rows_zero_based"]]
    assert_allclose(fit.predict(rows), r["predictions"]["response"], 1e-7)
    assert_allclose(fit.predict(rows, scale="link"), r["predictions"]["link"], 1e-7)
    design = np.insert(fit._schema.encoding.apply(rows, False), 0, 1, axis=1)
    assert_allclose(np.sqrt(np.vecdot(design @ fit.cov, design)), r["predictions"]["link_se"], 1e-7)


@pytest.mark.parametrize("criterion", ["AICc", "AIC", "BIC"])
def test_the_published_intervals_of_a_logistic_average(reference, criterion):
    r = json.loads((reference / "r/mumin_birthwt_logistic.json").read_text())
    frame, expected = pd.read_csv(reference / "r" / r["data"]), r[criterion]
    frame["race"] = pd.Categorical(frame.race, ["white", "black", "other"])
    formula = "low ~ age + lwt + race + smoke + ht + ui"
    fit = fi.average(formula, frame, family="binomial", criterion=criterion)
    names, rows = fit.param_names, frame.iloc[r["prediction_rows"]]
    assert_allclose(fit.weights[positions(fit, r["models"])], expected["weight"], 0, 1e-12)
    assert_allclose(fit.params, in_order(expected["full"]["coef"], names), 1e-7)
    for level in 90, 95:
        limits = [
            in_order(expected["full"][f"ci{level}_{end}"], names) for end in ("lower", "upper")
        ]
        assert_allclose([*fit.conf_int(level=level / 100, method="wald")], limits, 1e-6)
    assert_allclose(fit.predict(rows), expected["pred_response"], 1e-7)
    limits = fit.mean_interval(rows, method="mata-z", scale="link")
    assert_allclose(np.transpose([*limits]), expected["mata_pred95"], 0, 1e-6)
