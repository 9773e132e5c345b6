"""Model averaging against R's MuMIn, MATA and quadprog."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import fastiter as fi

LINEAR = {
    "cement": ("y ~ x1 + x2 + x3 + x4", None),
    "mtcars_weighted": ("mpg ~ hp + wt + qsec + am", "carb"),
    "mtcars_interaction": ("mpg ~ wt + hp + am + wt:hp + wt:am", None),
}


def load(reference, name):
    results = json.loads((reference / "r" / f"{name}.json").read_text())
    return results, pd.read_csv(reference / "r" / results["data"]) if "data" in results else None


def close(got, expected):
    assert_allclose(got, expected, rtol=1e-7, atol=1e-9)


def close_on_point_masses(interval, expected):
    got = np.stack([*interval], axis=-1)
    assert_allclose(got[got == 0], np.array(expected)[got == 0], atol=1e-6)
    close(got[got != 0], np.array(expected)[got != 0])


def in_r(name):
    return "(Intercept)" if name == "Intercept" else ":".join(sorted(name.split(":")))


@pytest.mark.parametrize("criterion", ["AICc", "AIC", "BIC"])
@pytest.mark.parametrize("name", LINEAR)
def test_all_subsets_match_mumin(reference, name, criterion):
    r, frame = load(reference, f"mumin_{name}")
    formula, precision = LINEAR[name]
    weights = frame[precision] if precision else None
    fit = fi.average(formula, frame, criterion=criterion.lower(), sample_weight=weights)
    c, averaged, rows = fit.candidates, r[criterion], frame.iloc[r["prediction_rows"]]
    names, terms = [*map(in_r, fit.param_names)], np.array([*map(in_r, fit.term_names)])
    known = [sorted(model["terms"]) for model in r["models"]]
    order = [known.index(sorted(terms[held])) for held in fit.models]
    assert sorted(order) == list(range(len(known)))
    models = [r["models"][m] for m in order]

    def by_name(values):
        return [values.get(name, 0.0) for name in names]

    assert_array_equal(c.k + 1, [model["K"] for model in models])
    assert_array_equal(c.df_resid, [model["df_resid"] for model in models])
    close(c.loglik, [model["loglik"] for model in models])
    for got, key in zip(c.estimates(np.eye(len(names))), ("coef", "se"), strict=True):
        close(got.T, [by_name(model[key]) for model in models])
    design = np.c_[np.ones(3), *(rows[term.split(":")].prod(axis=1) for term in terms)]
    for got, key in zip(c.estimates(design), ("pred", "pred_se"), strict=True):
        close(got.T, [model[key] for model in models])

    close(fit.weights, np.take(averaged["weight"], order))
    for ours, theirs in (fit, averaged["full"]), (fit.conditional, averaged["subset"]):
        close(ours.params, by_name(theirs["coef"]))
        close(ours.se, by_name(theirs["se"]))
    close(fit.importance, [averaged["sum_of_weights"][term] for term in terms])
    cov = averaged["vcov_full"]
    close(fit.cov, pd.DataFrame(cov["matrix"], cov["names"], cov["names"]).loc[names, names])
    close(fit.predict(rows), averaged["pred"])
    close(np.sqrt(np.diag(design @ fit.cov @ design.T)), averaged["pred_se"])
    wald = fit.conf_int(method="wald")
    close(wald.lower, by_name(averaged["full"]["ci95_lower"]))
    close(wald.upper, by_name(averaged["full"]["ci95_upper"]))
    close(fit.conf_int(method="wald", level=0.9).lower, by_name(averaged["full"]["ci90_lower"]))
    close(np.c_[*fit.mean_interval(rows, method="wald")], averaged["pred_wald95_t_adjusted"])
    close(np.c_[*fit.mean_interval(rows, method="mata")], averaged["mata_pred95"])
    close_on_point_masses(fit.conf_int(method="mata"), by_name(averaged["mata_coef95_full"]))


@pytest.mark.parametrize("criterion", ["mma", "mmae", "jma", "hrcp"])
@pytest.mark.parametrize("name", ["cement", "property"])
def test_nested_weights_match_quadprog(reference, name, criterion):
    r, frame = load(reference, f"qp_nested_{name}")
    X, y, models = frame[r["columns"]], frame[r["response"]], fi.nested(r["sizes"][0] - 1)
    rows = X.iloc[r["prediction_rows"]]
    for case in r[criterion] if criterion == "mmae" else [r[criterion]]:
        fit = fi.average(X, y, models=models, criterion=criterion, l2_ratio=case.get("alpha", 0))
        close(fit.weights, case["weight"])
        close(fit.params, case["coef"])
        close(fit.predict(rows), case["pred"])
        for method in "wald", "mata":
            close(np.c_[*fit.mean_interval(rows, method=method)], case[f"{method}95"])
    close(fit.candidates.rss, r["rss"])
    close(fit.sigma2, r["sigma2"])
    close(fit.candidates.estimates(np.c_[np.ones(3), rows]), [r["model_pred"], r["model_pred_se"]])


@pytest.mark.parametrize("version", ["t", "z"])
def test_the_pieces_match_mata(reference, version):
    for case in load(reference, "mata_vectors")[0]["cases"]:
        mixture, r = (case["estimate"], case["se"], case["weight"]), case[version]
        df = case["df"] if version == "t" else None
        for level in 90, 95, 99:
            got = fi.mata_interval(*mixture, df=df, level=level / 100)
            close_on_point_masses(got, r[f"ci{level}"])
        close(fi.mata_cdf(case["grid"], *mixture, df=df), r["cdf"])
        close(fi.mata_pdf(case["grid"], *mixture, df=df), r["pdf"])
        wald = case["mumin_par_avg95"]["revised"]
        close([*fi.wald_interval(*mixture, df=case["df"])], [wald["Lower CI"], wald["Upper CI"]])


def test_the_pieces_average_logistic_fits_as_r_does(reference):
    r, frame = load(reference, "mumin_birthwt_logistic")
    frame["race"] = pd.Categorical(frame["race"], ["white", "black", "other"])
    formulas = [" + ".join(["low ~ 1", *model["terms"]]) for model in r["models"]]
    fits = [smf.logit(formula, frame).fit(disp=False, tol=1e-13) for formula in formulas]
    links = [f.get_prediction(frame.iloc[r["prediction_rows"]], which="linear") for f in fits]
    means = np.transpose([(link.predicted, link.se) for link in links], (1, 2, 0))
    names = list(r["AIC"]["full"]["coef"])
    coefs = [[[m[key].get(n, 0) for m in r["models"]] for n in names] for key in ("coef", "se")]
    for criterion in "AIC", "BIC":
        expected = r[criterion]
        weights = fi.ic_weights([getattr(fit, criterion.lower()) for fit in fits])
        close(weights, expected["weight"])
        close(np.c_[*fi.mata_interval(*means, weights)], expected["mata_pred95"])
        limits = [expected["mata_coef95_full"][name] for name in names]
        close_on_point_masses(fi.mata_interval(*coefs, weights), limits)
        wald = fi.wald_interval(*coefs, weights, df=[fit.df_resid for fit in fits])
        close(wald.lower, [expected["full"]["ci95_lower"][name] for name in names])
