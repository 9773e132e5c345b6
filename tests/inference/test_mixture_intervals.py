"""The MATA, Wald and bootstrap intervals of the user's own estimates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import fastiter as fi
from tests import reference as twins


def lower_by_brentq(estimates, se, weights, df, tail):
    """Return the smallest θ at which the mixture's distribution function reaches the tail."""
    smooth = se > 0

    def excess(theta):
        scores = (theta - estimates[smooth]) / se[smooth]
        jumps = weights[~smooth] @ (estimates[~smooth] <= theta)
        return weights[smooth] @ special.stdtr(df[smooth], scores) + jumps - tail

    reach = 1.0
    while excess(-reach) >= 0 or excess(reach) <= 0:
        reach *= 16
    return optimize.brentq(excess, -reach, reach, xtol=1e-15, rtol=1e-15, maxiter=2000)


def mixture(rng, kind):
    count = rng.integers(1, 12)
    estimates, se = rng.normal(size=count), rng.uniform(0.1, 2, count)
    weights, df = rng.dirichlet(np.full(count, 0.5)), rng.uniform(3, 60, count)
    level, some = rng.choice([0.8, 0.9, 0.95, 0.99]), rng.random(count) < 0.4
    match kind:
        case "left out":
            estimates[some] = se[some] = 0
        case "point masses":
            se[some] = 0
        case "tiny se":
            se[some] *= 10 ** rng.uniform(-15, -2, some.sum())
        case "heavy tails":
            df = rng.uniform(0.5, 3, count)
        case "far apart":
            estimates *= 10 ** rng.uniform(1, 6)
        case "tiny weights":
            weights = special.softmax(rng.normal(size=count) * 15)
            se *= 10 ** rng.uniform(-3, 3, count)
        case "extreme levels":
            level = rng.choice([1e-6, 0.01, 0.3, 1 - 1e-4, 1 - 1e-8, 1 - 1e-14])
            df[some] = 10 ** rng.uniform(-0.3, 6, some.sum())
    return estimates, se, weights, df, level


KINDS = ["ordinary", "left out", "point masses", "tiny se", "heavy tails", "far apart"]


@pytest.mark.parametrize("kind", [*KINDS, "tiny weights", "extreme levels"])
def test_mata_matches_brentq(kind):
    rng = np.random.default_rng(0)
    for _ in range(600):
        estimates, se, weights, df, level = mixture(rng, kind)
        tail = (1 - level) / 2
        expected = [s * lower_by_brentq(s * estimates, se, weights, df, tail) for s in (1, -1)]
        got = fi.mata_interval(estimates, se, weights, df=df, level=level)
        assert_allclose(tuple(got), expected, rtol=1e-10, atol=1e-10)


def test_a_limit_on_a_point_mass_is_exact():
    assert fi.mata_interval([0.1, 2], [0, 0.5], [0.3, 0.7], df=9).lower == 0.1
    assert tuple(fi.mata_interval([0, 2], [0, 0.5], [0.99, 0.01])) == (0, 0)
    assert tuple(fi.mata_interval([1, 2, 3], 0, [0.2, 0.79, 0.01])) == (1, 2)


@pytest.mark.parametrize("piece", [fi.mata_interval, fi.wald_interval])
@pytest.mark.parametrize("df", [None, 0.5, 4.5, 1e9])
def test_one_candidate_gives_its_own_interval(piece, df):
    expected = (stats.t(df, 2, 0.5) if df else stats.norm(2, 0.5)).interval(0.9)
    assert_allclose(tuple(piece([2], [0.5], [1], df=df, level=0.9)), expected, rtol=1e-9)


@pytest.fixture
def mixtures():
    rng = np.random.default_rng(1)
    shape = (3, 40, 5)
    return rng.normal(size=shape), rng.uniform(0.1, 2, shape), rng.dirichlet(np.ones(5), 40)


@pytest.mark.parametrize("name", ["mata_interval", "wald_interval"])
@pytest.mark.parametrize("df", [None, np.array([2.5, 4, 9, 30, 7.1])])
def test_leading_axes_match_the_twin(mixtures, name, df):
    got, expected = (tuple(getattr(m, name)(*mixtures, df=df)) for m in (fi, twins))
    assert_allclose(got, expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", ["mata_cdf", "mata_pdf"])
@pytest.mark.parametrize("df", [None, np.array([2.5, 4, 9, 30, 7.1])])
def test_the_confidence_distribution_matches_the_twin(mixtures, name, df):
    theta = np.linspace(-9, 9, 7)[:, None, None]
    got, expected = (getattr(m, name)(theta, *mixtures, df=df) for m in (fi, twins))
    assert_allclose(got, expected, rtol=1e-11)


def test_the_distribution_jumps_at_a_point_mass():
    got = fi.mata_cdf([-np.inf, -1e-300, 0, np.inf], [0, 0], [0, 1], [0.4, 0.6])
    assert_allclose(got, [0, 0.3, 0.7, 1])


@pytest.mark.parametrize("piece", [fi.mata_interval, fi.wald_interval])
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e-12, 0), (1e200, 0), (1, 1e9)])
def test_limits_follow_the_units(mixtures, piece, scale, shift):
    estimates, se, weights = mixtures
    moved = np.array([*piece(estimates * scale + shift, se * scale, weights, df=6)])
    expected = tuple(piece(*mixtures, df=6))
    assert_allclose((moved - shift) / scale, expected, atol=1e-11 + 1e-15 * shift, rtol=0)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize("digits", [0, 15])
def test_bootstrap_limits_are_weighted_quantiles(level, digits):
    rng = np.random.default_rng(2)
    replicates = (rng.normal(size=(30, 4, 97)) + rng.normal(size=(30, 4, 1))).round(digits)
    weights = np.c_[rng.dirichlet(np.ones(3), 30), np.zeros(30)]
    expected = [
        np.quantile(
            draws.ravel(), [0.5 - level / 2, 0.5 + level / 2], method="inverted_cdf", weights=w
        )
        for draws, w in zip(replicates, weights.repeat(97, axis=1), strict=True)
    ]
    assert_array_equal(np.c_[*fi.bootstrap_interval(replicates, weights, level=level)], expected)


@pytest.mark.parametrize("studentized", [False, True])
def test_bootstrap_draws_have_the_distribution_of_real_refits(studentized):
    rng, draws = np.random.default_rng(3), 40_000
    X, y = rng.normal(size=(8, 3)), rng.normal(size=8)
    c = fi.candidates(X, y, models=fi.nested(start=1))
    estimates, se = c.estimates([0, 1, 0, 0])
    df = c.df_resid * 1.0 if studentized else np.full(3, np.inf)
    replicates = np.empty((3, draws))
    fi.kernels.bootstrap_draws(rng, estimates, se, df, replicates)
    for m in range(3):
        design = np.c_[np.ones(8), X[:, : m + 1]]
        beta, (rss,), *_ = np.linalg.lstsq(design, y)
        noise = np.sqrt(rss / (6 - m)) * rng.normal(size=(8, draws))
        refits, new_rss, *_ = np.linalg.lstsq(design, (design @ beta)[:, None] + noise)
        real = (
            beta[1] - (refits[1] - beta[1]) * np.sqrt(rss / new_rss) if studentized else refits[1]
        )
        assert stats.ks_2samp(replicates[m], real).pvalue > 0.001


SAMPLED = {
    "one": ([2], [0.5], [1]),
    "equal weights": ([0, 1, 3, 3], [1, 2, 0.1, 1], [1, 1, 1, 1]),
    "far apart": ([-1e3, 0, 50], [1, 1e-6, 1], [0.025, 0.9, 0.075]),
    "left out": ([0, 1.5, 0, 2, 9], [0, 1, 0, 1, 1], [0.01, 0.6, 0.01, 0.38, 0]),
    "point masses": ([-1, 0, 0.5, 2], [0, 0, 1, 0], [0.02, 0.6, 0.37, 0.01]),
    "many": (np.sin(np.arange(43)), np.arange(43) % 4 / 3, 0.9 ** np.arange(43)),
}


@pytest.mark.parametrize(("draws", "level"), [(2, 0.95), (5, 0.1), (40, 0.95), (300, 0.9)])
@pytest.mark.parametrize("df", [np.inf, 2.5])
@pytest.mark.parametrize("kind", SAMPLED)
def test_sampled_limits_have_the_law_of_limits_from_all_the_draws(kind, df, draws, level):
    rng, (estimates, se, weights) = np.random.default_rng(6), np.array(SAMPLED[kind], float)
    df, weights, count = np.full(se.size, df), weights / weights.sum(), 400_000 // (draws + 30)
    work, replicates = np.empty((6, se.size)), np.empty((se.size, draws))
    sampled, drawn = np.empty((2, count, 2))
    for r in range(count):
        sampled[r] = fi.kernels.bootstrap_limits(
            rng, draws, estimates, se, df, weights, level, work
        )
        fi.kernels.bootstrap_draws(rng, estimates, se, df, replicates)
        drawn[r] = fi.kernels.bootstrap_interval(replicates, weights, level)
    for contrast in [1, 0], [0, 1], [-1, 1]:
        # There are 144 of these tests.
        assert stats.ks_2samp(sampled @ contrast, drawn @ contrast, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize(("method", "limit"), [("bootstrap", "mata-z"), ("bootstrap-t", "mata")])
@pytest.mark.parametrize(("p", "criterion"), [(3, "mmae"), (11, "aic")])
def test_bootstrap_limits_tend_to_mata(method, limit, p, criterion):
    rng = np.random.default_rng(4)
    fit = fi.average(rng.normal(size=(p + 6, p)), rng.normal(size=p + 6), criterion=criterion)
    c = np.ones(p + 1)
    drawn, exact = (
        fit.interval(c, method=method, draws=30_000, rng=0),
        fit.interval(c, method=limit),
    )
    assert_allclose(np.subtract([*drawn], [*exact]) / (exact.upper - exact.lower), 0, atol=0.02)


def test_the_bootstrap_depends_on_its_seed_alone():
    rng = np.random.default_rng(5)
    fit = fi.average(rng.normal(size=(20, 3)), rng.normal(size=20))
    first, again, other = (
        fit.conf_int(method="bootstrap", rng=seed).lower
        for seed in (1, np.random.default_rng(1), 2)
    )
    assert_array_equal(first, again)
    assert first[0] != other[0]
