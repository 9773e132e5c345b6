"""NIST's certified linear regressions."""

import json
from fractions import Fraction

import numpy as np

CERTIFIED_DIGITS = 15


def nist_problems(folder):
    """Return each set's X, y, intercept option and certified parameters, by name."""
    problems = {}
    for name, facts in json.loads((folder / "certified.json").read_text()).items():
        data = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
        X = data[:, 1:]
        if degree := facts["polynomial_degree"]:
            X = X ** np.arange(1, degree + 1)
        problems[name] = X, data[:, 0], facts["intercept"], facts["coef"]
    return problems


def correct_digits(values, certified):
    """Return the least number of correct digits among the values."""
    pairs = zip(map(Fraction, values), map(Fraction, certified), strict=True)
    error = float(max(abs(value - truth) / (abs(truth) or 1) for value, truth in pairs))
    return max(0.0, -np.log10(max(error, 10.0**-CERTIFIED_DIGITS)))
