import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fastiter as fi
from tests import reference as twins
from tests.designs import MINIMISING, RULES, assert_close, limits

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@st.composite
def problems(draw, wide=True):
    """Draw X, y, the options of a fit, and a generator for further randomness."""
    rng, p = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(1, 20))
    T = draw(st.integers(6 if wide else p + 5, 70))
    X = rng.standard_normal((T, 1)) + draw(st.floats(0.02, 3)) * rng.standard_normal((T, p))
    y = draw(st.floats(0, 5)) * X @ rng.standard_normal(p) + rng.standard_normal(T)
    w = rng.uniform(0.1, 5, T) if draw(st.booleans()) else np.ones(T)
    return X, y, {"intercept": draw(st.booleans()), "sample_weight": w}, rng


def rules(*without):
    return st.sampled_from([rule for rule in RULES if rule not in without]) | st.integers(0, 10**4)


@quick
@given(problems(), rules("cv"))
def test_the_order_of_the_rows_does_not_matter(problem, n):
    X, y, options, rng = problem
    order = rng.permutation(len(y))
    shuffled = options | {"sample_weight": options["sample_weight"][order]}
    fit = fi.iterate(X[order], y[order], n=n, sigma2=1, **shuffled)
    assert_close(fit.params, fi.iterate(X, y, n=n, sigma2=1, **options).params, 1e-7)


@quick
@given(problems(), rules())
def test_the_order_and_units_of_the_columns_do_not_matter(problem, n):
    X, y, options, rng = problem
    order, units = rng.permutation(X.shape[1]), 10 ** rng.uniform(-9, 9, X.shape[1])
    fit = fi.iterate(X[:, order] * units, -1000 * y, n=n, sigma2=1e6, **options)
    plain = fi.iterate(X, y, n=n, sigma2=1, **options)
    assert_close(fit.coef * units / -1000, plain.coef[order], 1e-7)


@quick
@given(problems(), rules("loo", "cv", "average"), st.integers(2, 6))
def test_merged_compressions_equal_one(problem, n, chunks):
    X, y, options, rng = problem
    parts = [
        fi.compress(X[rows], y[rows], **options | {"sample_weight": options["sample_weight"][rows]})
        for rows in np.array_split(rng.permutation(len(y)), chunks)
    ]
    fit = fi.iterate(sum(parts), n=n, sigma2=1)
    assert_close(fit.params, fi.iterate(X, y, n=n, sigma2=1, **options).params, 1e-7)


@quick
@given(problems(), st.integers(0, 10**6), st.sampled_from(["auto", "krylov"]), st.booleans())
def test_sparse_equals_dense(problem, n, solver, scale):
    X, y, options, rng = problem
    X = X * (rng.random(X.shape) < 0.4)
    fit = fi.iterate(sparse.csr_array(X), y, n=n, solver=solver, scale=scale, **options)
    assert_close(fit.params, fi.iterate(X, y, n=n, scale=scale, **options).params, 1e-8)


@quick
@given(problems(wide=False), rules(), st.booleans())
def test_iterate_equals_its_twin(problem, n, scale):
    X, y, options, _ = problem
    options = options | {"n": n, "scale": scale}
    assert_close(fi.iterate(X, y, **options).params, twins.iterate(X, y, **options).params, 1e-7)


@quick
@given(problems(), st.sampled_from(MINIMISING))
def test_a_rule_scores_as_low_as_its_twins_choice(problem, rule):
    # Near interpolation many n tie to rounding, so the two choices themselves may differ.
    X, y, options, _ = problem
    fit, twin = (library.iterate(X, y, n=rule, sigma2=1, **options) for library in (fi, twins))
    assert_close(fit.path(fit.n).score, fit.path(twin.n).score)
    assert_close(fit.params, twins.iterate(X, y, n=fit.n, **options).params, 1e-7)


@quick
@given(
    problems(wide=False),
    st.sampled_from([fi.ols, fi.iterate]),
    st.sampled_from(["classical", "hc3"]),
)
def test_intervals_nest_as_the_level_rises(problem, method, cov_type):
    X, y, options, _ = problem
    fit = method(X, y, cov_type=cov_type, **options)
    ends = np.array([limits(fit.conf_int(level=level)) for level in (0.2, 0.5, 0.9, 0.95, 0.999)])
    assert np.all(np.diff(np.r_[ends[::-1, 0], ends[:, 1]], axis=0) > 0)
