"""Coverage under unequal variances, clusters and autocorrelation."""

import numpy as np
import pytest

from fastiter import studies

REPLICATIONS = 2000


def run(design, *names):
    methods = {
        f"{name} {method}": studies.interval(method, cov_type=name)
        for name in names
        for method in ("full", "guided")
    }
    return studies.coverage(design, methods, replications=REPLICATIONS, rng=0, workers=1)


@pytest.mark.parametrize(
    ("design", "name", "least"),
    [
        (studies.heteroskedastic(35, "skewed"), "adaptive", 0.84),
        (studies.heteroskedastic(65, "dummy"), "adaptive", 0.88),
        (studies.heteroskedastic(200), "adaptive", 0.93),
        (studies.clustered(8), "cr2", 0.93),
        (studies.clustered(20, 2, 50), "cr2", 0.915),
        (studies.autocorrelated(200, 0.5), "hac", 0.94),
        (studies.autocorrelated(200, 0.8), "hac", 0.91),
    ],
)
def test_the_level_holds_where_the_classical_one_fails(design, name, least):
    study = run(design, "classical", name)
    robust = study.where(method=[f"{name} full", f"{name} guided"])
    assert np.all(robust["coverage"] > least - 3 * robust["coverage_se"])
    assert np.all(robust.where(target="first")["coverage"] < 0.96)
    assert not np.any(study["failed"])
    assert study.where(method="classical guided", target="first")["coverage"] < 0.9


def test_adaptive_costs_little_in_the_papers_design():
    study = run(studies.li_zou(), "classical", "adaptive")
    adaptive, classical = (study.where(method=f"{n} guided") for n in ("adaptive", "classical"))
    assert np.all(abs(adaptive["coverage"] - 0.95) < 3.5 * adaptive["coverage_se"])
    assert np.all(adaptive["length"] / classical["length"] < 1.02)


def test_built_in_methods_are_given_the_clusters():
    design, options = studies.clustered(), {"replications": 50, "rng": 0, "workers": 1}
    usual = studies.coverage(design, ["full", "guided"], **options)
    named = studies.coverage(
        design, studies.intervals(["full", "guided"], cov_type="cr2"), **options
    )
    assert np.array_equal(usual["length"], named["length"])
    assert not np.any(studies.risk(design, ["iterate", "hrcp", "jma"], **options)["failed"])


def test_bad_settings_are_refused():
    for make, settings in [
        (studies.heteroskedastic, {"columns": "other"}),
        (studies.clustered, {"ratio": 0.5}),
        (studies.autocorrelated, {"rho": 1}),
    ]:
        with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
            make(**settings)
