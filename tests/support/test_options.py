"""Options are read in any letter case, but names are not."""

import pytest
from numpy.testing import assert_array_equal

import fastiter as fi

X, y = fi.datasets.longley()


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        (fi.ols, {"cov_type": "HC3", "missing": "Drop"}),
        (fi.ridge, {"penalty": "GCV"}),
        (fi.iterate, {"n": "LOO", "solver": "Spectral"}),
        (fi.average, {"criterion": "AICc"}),
        (fi.average, {"criterion": "JMA"}),
    ],
)
def test_options_may_have_capitals(method, settings):
    plain = {name: value.lower() for name, value in settings.items()}
    assert str(method(X, y, **settings).summary()) == str(method(X, y, **plain).summary())


def test_so_may_an_intervals_method():
    fit = fi.average(X, y)
    assert_array_equal([*fit.conf_int(method="MATA")], [*fit.conf_int(method="mata")])
    assert list(fi.studies.intervals(["Guided", "Wald"])) == ["guided", "mmae wald"]


def test_a_parameters_name_must_match_exactly():
    with pytest.raises(ValueError, match="'gnp'"):
        fi.ols(X, y).interval({"gnp": 1})
