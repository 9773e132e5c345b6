"""Terms that need others, and terms whose columns depend on the others."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fastiter as fi
from fastiter.averaging.models import requirements

rng = np.random.default_rng(11)
DATA = pd.DataFrame(rng.uniform(1, 3, (90, 4)), columns=list("abcd"))
DATA = DATA.assign(**{name: rng.choice(list("pqr"), 90) for name in "fgh"})
DATA["y"] = DATA.a * (1 + (DATA.g == "p")) + DATA.b + rng.normal(size=90)


def held(found):
    return {frozenset(itertools.compress(found.term_names, row)) for row in found.models}


def closed_subsets(terms, needs):
    every = (frozenset(c) for n in range(len(terms) + 1) for c in itertools.combinations(terms, n))
    return {s for s in every if all(a in s for a, b in needs if b in s)}


@pytest.mark.parametrize(
    ("needs", "pairs"),
    [
        ({"b": "a"}, ["ab"]),
        ({"a": "d"}, ["da"]),
        ({"a": ["b", "c"]}, ["ba", "ca"]),
        ({"a": "b", "b": "c", "c": "d"}, ["ba", "cb", "dc"]),
        ({0: -1, "b": 0}, ["da", "ab"]),
    ],
)
def test_a_term_enters_only_with_what_it_needs(needs, pairs):
    expected = closed_subsets("abcd", pairs)
    for data in ("y ~ a + b + c + d", DATA), (DATA[list("abcd")], DATA.y):
        found = fi.candidates(*data, models=fi.subsets(needs=needs))
        assert held(found) == expected
        assert len(found) == len(expected)
        fixed = fi.candidates(*data, models=fi.subsets(always="a", needs=needs))
        assert held(fixed) == {s for s in expected if "a" in s}


def test_requirements_follow_chains():
    schema = fi.compress("y ~ a * b + c + I(c**2)", DATA).schema
    assert sorted(requirements(schema)) == [(0, 4), (1, 4), (2, 3)]
    chained = requirements(schema, fi.subsets(needs={"a": "I(c**2)"}))
    assert sorted(chained) == [(0, 4), (1, 4), (2, 0), (2, 3), (2, 4), (3, 0), (3, 4)]


@pytest.mark.parametrize(
    ("needs", "message"),
    [
        ({"a": "b", "b": "a"}, "cycle"),
        ({"a": "a"}, "cycle"),
        ({"a": "a:b"}, "cycle"),
        ({"a": "z"}, "'z'"),
        ({"a": 1.5}, "needs"),
        ([("a", "b")], "mapping"),
    ],
)
def test_bad_needs_are_refused(needs, message):
    with pytest.raises(ValueError, match=message):
        fi.average("y ~ a * b", DATA, models=fi.subsets(needs=needs))


@pytest.mark.parametrize(
    ("terms", "pairs"),
    [
        ("I(a**3) + I(a**2) + a", [(1, 0), (2, 1)]),
        ("a + I(a * a) + np.power(a, 4) + b", [(0, 1), (1, 2)]),
        ("center(a) + I(center(a)**2 / 100)", [(0, 1)]),
        ("a + np.square(a - a.mean())", [(0, 1)]),
        ("np.log(a) + I(np.log(a)**2) + a", [(0, 1)]),
        ("a + I(a**2) + a:b + I(a**2):b", [(0, 1), (0, 2), (1, 3), (2, 3)]),
        ("a + I(a**0.5) + I(a**-2) + I(b**2)", []),
    ],
)
def test_a_power_needs_the_lower_powers_that_the_formula_has(terms, pairs):
    found = fi.candidates(f"y ~ {terms}", DATA)
    names = found.term_names
    assert held(found) == closed_subsets(names, [(names[i], names[j]) for i, j in pairs])


def test_a_polynomial_average_does_not_depend_on_the_origin():
    moved = DATA.assign(a=DATA.a + 40)
    here, there = (fi.average("y ~ a + I(a**2) + I(a**3)", d).predict(d) for d in (DATA, moved))
    assert_allclose(here, there, rtol=1e-7)


ENTANGLED = [
    "a:g + a:h",
    "f:g + f:h",
    "0 + g + h + a",
    "a + a:f:g + a:f:h",
    "a:C(g, Sum) + a:C(h, Sum) + b",
    "0 + a:g + f + a:h + f:h",
]


@pytest.mark.parametrize("terms", ENTANGLED)
def test_each_candidate_spans_what_its_own_formula_does(terms):
    found = fi.candidates(f"y ~ {terms}", DATA)
    start = "y ~ 0" if terms.startswith("0") else "y ~ 1"
    for row, rss in zip(found.models[1:], found.rss[1:], strict=True):
        own = " + ".join([start, *itertools.compress(found.term_names, row)])
        assert_allclose(rss, smf.ols(own, DATA).fit().ssr)


@pytest.mark.parametrize("criterion", ["mmae", "jma", "aicc"])
@pytest.mark.parametrize("terms", ENTANGLED)
def test_the_order_of_terms_changes_no_mean_or_interval(terms, criterion):
    backwards = " + ".join(terms.split(" + ")[::-1])
    one, other = (fi.average(f"y ~ {t}", DATA, criterion=criterion) for t in (terms, backwards))
    assert_allclose(one.predict(DATA), other.predict(DATA), rtol=1e-7)
    assert_allclose([*one.mean_interval(DATA[:5])], [*other.mean_interval(DATA[:5])], rtol=1e-6)
    full = smf.ols(f"y ~ {terms}", DATA).fit().get_prediction(DATA[:5]).conf_int()
    assert_allclose(np.c_[*one.mean_interval(DATA[:5], method="full")], full)
    assert len(set(one.feature_names)) == len(one.feature_names)


@pytest.mark.parametrize(
    "models", [fi.nested(), fi.subsets(always="a:g"), fi.subsets(needs={"a:h": "a:g"})]
)
def test_terms_that_stay_together_keep_the_coding_of_least_squares(models):
    formula = "y ~ a:g + a:h"
    for data in (formula, DATA), (fi.compress(formula, DATA),):
        fit = fi.average(*data, models=models)
        assert fit.feature_names == fi.ols(formula, DATA).feature_names
        assert np.isfinite([*fit.conf_int()]).all()


def test_recoded_terms_serve_compare_and_later_weights():
    formula = "y ~ a:g + a:h"
    weights = fi.candidates(formula, DATA).weights("jma", X=formula, y=DATA)
    assert_allclose(weights, fi.average(formula, DATA, criterion="jma").weights, atol=1e-12)
    one, other = (fi.compare(f, DATA)["cv_mse"][-1] for f in (formula, "y ~ a:h + a:g"))
    assert_allclose(one, other)


def test_a_compression_cannot_part_terms_that_share_columns():
    with pytest.raises(ValueError, match=r"'a:h' coded relative to 'a:g'"):
        fi.average(fi.compress("y ~ a:g + a:h", DATA))
