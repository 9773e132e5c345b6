"""Print the manual's tables of accuracy: ``python -m benchmarks.accuracy [NIST_FOLDER]``.

NIST_FOLDER holds NIST's certified linear regressions: a CSV file for each, with y first, and
`certified.json`, which maps each name to its `coef`, `intercept` and `polynomial_degree`.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import fastiter as fi
from tests.accuracy.nist import correct_digits, nist_problems
from tests.accuracy.prediction import prediction_errors, relative_error
from tests.accuracy.slides import SLIDES, slides_ratio

from . import dirty
from .markdown import table


def least_squares_by_library(X, y, intercept):
    """Return each library's parameters, from its default call."""
    design = np.c_[np.ones(len(y)), X] if intercept else X
    model = LinearRegression(fit_intercept=intercept).fit(X, y)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The design matrix is rank-deficient")
        statsmodels = sm.OLS(y, design).fit()
    return {
        "fastiter": fi.ols(X, y, intercept=intercept).params,
        "NumPy": np.linalg.lstsq(design, y)[0],
        "statsmodels": statsmodels.params,
        "scikit-learn": np.r_[model.intercept_, model.coef_] if intercept else model.coef_,
    }


def nist_table(folder):
    rows = []
    for name, (*problem, certified) in nist_problems(folder).items():
        found = least_squares_by_library(*problem)
        rows.append([name, *(f"{correct_digits(p, certified):.1f}" for p in found.values())])
    return table(["Data set", *found], rows)


def prediction_table():
    methods = {"default": "default", "average": '`n="average"`'}
    baselines = {"ridge": "`fi.ridge`", "RidgeCV": "`RidgeCV`", "ols": "least squares"}
    rows = [
        [
            f"{group} ({len(designs)})",
            label,
            *(f"{relative_error(designs, method, baseline):.3f}" for baseline in baselines),
            f"{max(errors[method] / errors['ridge'] for errors in designs):.2f}",
        ]
        for group, designs in prediction_errors().items()
        for method, label in methods.items()
    ]
    header = [f"MSE over {label}" for label in baselines.values()]
    return table(["Designs", "`fi.iterate`", *header, "Worst design, over `fi.ridge`"], rows)


def slides_table():
    rows = [[str(len(beta)), str(eta), f"{slides_ratio(beta, eta):.3f}"] for beta, eta in SLIDES]
    return table(["Columns", "η", "Coefficient MSE over least squares"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nist_folder", nargs="?", type=Path)
    if folder := parser.parse_args().nist_folder:
        print("## Correct digits on NIST's regressions", nist_table(folder), sep="\n\n", end="\n\n")
    print("## Prediction error, in geometric mean", prediction_table(), sep="\n\n", end="\n\n")
    dirty.report()
    print("## The slides' simulations", slides_table(), sep="\n\n")


if __name__ == "__main__":
    main()
