"""The design's columns and their names, against formulaic's own."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastiter as fi

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["y", "a", "b"]).assign(
    g=RNG.choice(["u", "é", "B", "z"], 300), h=RNG.choice(["p", "q", "r"], 300), one="only"
)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize(
    "terms",
    [
        "g * h * a",
        "h:g",
        "g:h",
        "0 + a:g:h + b",
        "2:a + 3:g",
        "one * a",
        "C(g) + C(h):a",
        "C(g, Sum) * C(h, Helmert)",
        "0 + C(g, Diff) + C(h, Poly)",
        "C(g, Treatment('u')):a",
        "C(h, {'slope': [-1, 0, 1]})",
        "C(g, levels=['z', 'u', 'é', 'B'])",
        "0 + hashed(g, 7)",
        "poly(a, 2):poly(b, 3)",
        "bs(a, df=5, include_intercept=True) * h",
    ],
)
def test_the_design_is_that_of_formulaic(terms, convert):
    expected = formulaic.model_matrix(terms, DATA).drop(columns="Intercept", errors="ignore")
    fit = fi.ridge(f"y ~ {terms}", convert(DATA))
    assert fit.feature_names == tuple(expected.columns)
    own = fi.ridge(expected.to_numpy(float), DATA.y, intercept=not terms.startswith("0"))
    assert_allclose(fit.params, own.params, 1e-6, 1e-12)
    for rows in slice(None), slice(1):
        assert_allclose(fit._schema.encoding.apply(convert(DATA[rows]), False), expected[rows])


def test_no_level_is_lost_to_its_name():
    frame = DATA.assign(h=DATA.h.replace("q", "__q").replace("p", "A"))
    assert fi.ols("y ~ h", frame).feature_names == ("h[T.__q]", "h[T.r]")
