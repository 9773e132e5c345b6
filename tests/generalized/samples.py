"""Small data sets of every family."""

from typing import NamedTuple

import numpy as np
import pytest

from tests.reference import generalized as twin

KINDS = [
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("quasibinomial", "logit"),
    ("poisson", "log"),
    ("quasipoisson", "log"),
    ("negative_binomial", "log"),
    ("gamma", "log"),
    ("gamma", "inverse"),
    ("gaussian", "identity"),
]
every_kind = pytest.mark.parametrize(("family", "link"), KINDS)


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    settings: dict

    @property
    def design(self):
        return np.insert(self.X, 0, 1, axis=1)

    @property
    def trials(self):
        return self.settings.get("trials", 1.0)

    def twin(self, columns=slice(None), **others):
        family, link, offset, weights = (self.settings[key] for key in list(self.settings)[:4])
        y, prior = self.y / self.trials, weights * self.trials
        return twin.fit(self.design[:, columns], y, family, link, offset, prior, **others)

    def loglik(self, model):
        family, weights = self.settings["family"], self.settings["sample_weight"]
        return twin.loglik(family, self.y / self.trials, model, self.trials, weights)


def sample(family, link, rows=90, p=3, seed=0):
    """Return data with an offset, whole weights and, for the binomial families, trials."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, p)) + 0.5 * rng.normal(size=(rows, 1))
    offset, weights = 0.2 * rng.random(rows), rng.integers(1, 3, rows).astype(float)
    eta = X @ (0.4 * 0.4 ** np.arange(p)) + offset + {"inverse": 3.0, "log": 1.0}.get(link, -0.3)
    means = twin.LINKS[link][0](eta)
    settings = {"family": family, "link": link, "offset": offset, "sample_weight": weights}
    if link in ("logit", "probit", "cloglog"):
        settings["trials"] = rng.integers(1, 6, rows)
        y = rng.binomial(settings["trials"], means)
    elif family == "gamma":
        y = means * rng.gamma(3, 1 / 3, rows)
    elif family == "gaussian":
        y = rng.normal(means)
    else:
        y = rng.poisson(means * (1 if family == "poisson" else rng.gamma(2, 0.5, rows)))
    return Sample(X * 10.0 ** np.arange(p) + 5, y.astype(float), settings)
