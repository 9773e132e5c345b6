"""Studies against figures computed directly from every replication that they drew."""

import csv
import functools
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastiter as fi
from fastiter import studies
from fastiter.studies import Sample, fits
from tests import reference as twins

BETA = np.array([1.0, 0.8, 0.3, 0.0])


def normal(rng, count, rows=20):
    X = rng.standard_normal((count, rows, 3))
    return Sample(
        X, BETA[0] + X @ BETA[1:] + rng.standard_normal((count, rows)), BETA, [0, 0, 1, 1]
    )


def altered(**changes):
    """Return `normal` with some fields replaced by functions of its sample."""

    def design(rng, count):
        sample = normal(rng, count)
        return Sample(**vars(sample) | {name: make(sample) for name, make in changes.items()})

    return design


class Recorder:
    """A design that keeps what it draws."""

    def __init__(self, design=normal):
        self.design, self.samples = design, []

    def __call__(self, rng, count):
        self.samples.append(self.design(rng, count))
        return self.samples[-1]

    def __getitem__(self, name):
        return np.concatenate([getattr(sample, name) for sample in self.samples])


def assert_figure(table, name, values):
    assert_allclose(table[name], np.mean(values), rtol=1e-7, atol=1e-12)
    assert_allclose(table[f"{name}_se"], stats.sem(values), rtol=1e-6, atol=1e-8)


def figures(lower, upper, truth):
    values = (lower <= truth) & (truth <= upper), truth < lower, truth > upper, upper - lower
    return dict(zip(("coverage", "left", "right", "length"), np.array(values), strict=True))


SERIAL = {"replications": 130, "block_size": 50, "rng": 0, "workers": 1}


class TestCoverage:
    def test_figures_and_paired_differences_match_the_twins(self):
        drawn = Recorder()
        methods = studies.intervals(["wald", "mata", "guided", "full"], ["mmae", "jma", "bic"])
        study = studies.coverage(drawn, methods, level=0.8, **SERIAL)
        assert [len(sample.y) for sample in drawn.samples] == [50, 50, 30]
        expected, criteria = {}, ("mmae", "jma", "bic")
        fitted = {name: twins.average(drawn["X"], drawn["y"], criterion=name) for name in criteria}
        for label in methods:
            criterion, _, method = label.rpartition(" ")
            fit = fitted[criterion or "bic"]
            found = fit.interval(np.array([[0.0, 0, 1, 1]]), method=method, level=0.8)
            expected[label] = figures(found.lower[:, 0], found.upper[:, 0], 0.3)
        for label, own in expected.items():
            for name, values in own.items():
                assert_figure(study.where(method=label), name, values)
                if label != "full":
                    paired = study.versus("full").where(method=label)
                    assert_figure(paired, name, values - expected["full"][name])
        assert not study["failed"].any()

    def test_exact_intervals_appear_once(self):
        methods = studies.intervals(["guided", "mata", "full"], ["mma", "aic"], l2_ratio=0.5)
        assert list(methods) == ["guided", "mma mata", "full", "aic mata"]
        same = [studies.interval("guided", criterion=criterion) for criterion in ("mma", "aic")]
        assert list(studies.coverage(normal, same, **SERIAL)["method"]) == ["guided"]

    def test_candidates_are_fitted_once_a_block(self, monkeypatch):
        calls = []
        monkeypatch.setattr(
            fits, "candidates", lambda *a, **k: calls.append(k) or fi.candidates(*a, **k)
        )
        methods = studies.intervals(["guided", "wald", "bootstrap"], ["mma", "jma"], draws=20)
        studies.coverage(studies.li_zou(), methods, **SERIAL)
        assert len(calls) == 3

    def test_a_method_does_not_depend_on_the_others(self):
        boot = studies.interval("bootstrap", draws=50)
        alone = studies.coverage(normal, {"b": boot}, **SERIAL)
        among = studies.coverage(normal, {"t": "bootstrap-t", "b": boot}, **SERIAL)
        assert_allclose(among.where(method="b")["length"], alone["length"], rtol=1e-12)

    def test_own_function_equals_the_built_in(self):
        def own(sample):
            fit = fi.average(sample.X, sample.y, models=sample.models)
            return fit.interval(sample.contrasts, method="bootstrap", draws=50, rng=sample.seed)

        methods = {"built in": studies.interval("bootstrap", draws=50), "own": own}
        gaps = studies.coverage(studies.li_zou(), methods, **SERIAL).versus("own")
        assert_allclose([gaps["length"], gaps["coverage"]], 0, atol=1e-9)

    def test_failures_are_counted_and_left_out_of_pairs(self):
        def fragile(sample):
            lower, upper = fi.ols(sample.X, sample.y, cov_type="adaptive").interval(sample.target)
            first = sample.y[:, 0]
            return np.select([first > 2, first < 0], [np.nan, upper + 1], lower - first), upper

        drawn = Recorder()
        study = studies.coverage(drawn, ["full", fragile], **SERIAL)
        first = drawn["y"][:, 0]
        kept = first[(first >= 0) & (first <= 2)]
        assert list(study["failed"]) == [0, 130 - kept.size]
        assert_figure(study.versus("full"), "length", kept)
        assert study.versus("full")["failed"] == 130 - kept.size

    def test_a_method_that_always_fails_or_is_unbounded_harms_no_other(self):
        methods = {
            "full": "full",
            "never": lambda s: (np.full(s.count, np.nan),) * 2,
            "open": lambda s: (np.full(s.count, -np.inf), np.full(s.count, np.inf)),
        }
        study = studies.coverage(normal, methods, **SERIAL)
        alone = studies.coverage(normal, "full", **SERIAL)
        assert_allclose(study["length"], [alone["length"][0], np.nan, np.inf])
        assert_allclose(study["coverage"], [alone["coverage"][0], np.nan, 1])
        assert list(study["failed"]) == [0, 130, 0]

    @pytest.mark.parametrize("per_replication", [False, True])
    def test_a_fixed_design_whose_last_block_is_one_replication(self, per_replication):
        X = np.random.default_rng(1).standard_normal((15, 3))

        def fixed(rng, count):
            y = (X @ BETA[1:])[:, None] + rng.standard_normal((15, count))
            return Sample(X, y, BETA[1:], np.ones((count, 3) if per_replication else 3))

        drawn = Recorder(fixed)
        methods = studies.intervals(["full", "guided"], cov_type="classical")
        study = studies.coverage(drawn, methods, **SERIAL | {"replications": 101})
        rss = np.linalg.lstsq(X, np.hstack([sample.y for sample in drawn.samples]))[1]
        lengths = 2 * stats.t.ppf(0.975, 12) * np.sqrt(rss / 12 * np.linalg.inv(X.T @ X).sum())
        assert_figure(study.where(method="full"), "length", lengths)

    def test_without_a_target_each_parameter_is_one(self):
        drawn = Recorder(altered(target=lambda _: None))
        study = studies.coverage(drawn, "full", **SERIAL)
        found = twins.ols(drawn["X"], drawn["y"], cov_type="adaptive").conf_int()
        assert list(study["target"]) == [f"params[{j}]" for j in range(4)]
        assert_allclose(study["left"], np.mean(found.lower > BETA, axis=0))

    def test_methods_cannot_change_the_data(self):
        with pytest.raises(ValueError, match="read-only"):
            studies.coverage(normal, lambda sample: sample.y.fill(0), **SERIAL)

    def test_memory_does_not_grow_with_replications(self):
        def peak(replications):
            tracemalloc.start()
            studies.coverage(normal, "full", **SERIAL | {"replications": replications})
            try:
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

        peak(30_000)  # fills the interpreter's own caches and free lists
        assert peak(30_000) - peak(3000) < 8 * 27_000 / 2


class TestRisk:
    def test_figures_match_the_twins(self):
        drawn = Recorder()
        early = studies.estimator("iterate", n=5)
        study = studies.risk(drawn, [early, "mma"], **SERIAL)
        X, y = drawn["X"], drawn["y"]
        errors = {
            "ols": twins.ols(X, y).params - BETA,
            "ridge": twins.ridge(X, y).params - BETA,
            "iterate(n=5)": twins.iterate(X, y, n=5).params - BETA,
            "mma": twins.average(X, y, criterion="mma").params - BETA,
        }
        assert list(study["method"]) == list(errors)
        A = np.insert(X, 0, 1, axis=2)
        losses = {
            "mse": {label: (e**2).sum(axis=1) for label, e in errors.items()},
            "prediction": {
                label: (np.vecdot(A, e[:, None]) ** 2).mean(1) for label, e in errors.items()
            },
        }
        for label, e in errors.items():
            row, variance = study.where(method=label), e.var(axis=0, ddof=1).sum()
            assert_allclose(row["variance"], variance)
            assert_allclose(row["variance_se"], stats.sem(((e - e.mean(axis=0)) ** 2).sum(axis=1)))
            assert_allclose(row["bias2"] + row["variance"], row["mse"])
            for name, loss in losses.items():
                assert_figure(row, name, loss[label])
                for base in ("ols", "ridge"):
                    ratio = loss[label].mean() / loss[base].mean()
                    error = stats.sem(loss[label] - ratio * loss[base]) / loss[base].mean()
                    assert_allclose(row[f"{name}_vs_{base}"], ratio)
                    assert_allclose(row[f"{name}_vs_{base}_se"], error, atol=1e-8)
        paired = study.versus("ridge").where(method="mma")
        assert_figure(paired, "mse", losses["mse"]["mma"] - losses["mse"]["ridge"])

    def test_standard_errors_match_the_spread_of_repeated_studies(self):
        study = studies.risk([normal] * 150, studies.estimator("iterate", n=5), **SERIAL)
        for label in ("ols", "iterate(n=5)"):
            rows = study.where(method=label)
            for name in ("variance", "mse", "prediction_vs_ridge"):
                assert 0.8 < rows[name].std() / np.sqrt(np.mean(rows[f"{name}_se"] ** 2)) < 1.25
        biased = study.where(method="iterate(n=5)")
        assert 0.8 < biased["bias2"].std() / biased["bias2_se"].mean() < 1.25

    def test_a_fixed_design_agrees_with_the_theory(self):
        X = np.random.default_rng(1).standard_normal((15, 3))

        def fixed(rng, count):
            return Sample(X, (X @ BETA[1:])[:, None] + rng.standard_normal((15, count)), BETA[1:])

        def own(sample):
            return fi.iterate(sample.X, sample.y, n=8, intercept=False)

        row = studies.risk(fixed, own, replications=4000, rng=0).where(method="own")
        exact = fi.theory.moments(X, BETA[1:], 1.0, n=8, intercept=False)
        for name in ("bias2", "variance", "mse"):
            assert abs(row[name] - getattr(exact, name)) < 4 * row[f"{name}_se"]

    @pytest.mark.parametrize("workers", [1, 2])
    def test_failures_are_counted_without_a_warning(self, workers):
        drawn = Recorder()
        steep = studies.estimator("iterate", n=3, alpha=0.065, scale=False, intercept=False)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            study = studies.risk(drawn, steep, **SERIAL | {"workers": workers})
        assert not caught
        tops = np.linalg.norm(np.insert(drawn["X"], 0, 1, axis=2), 2, axis=(1, 2)) ** 2
        assert list(study["failed"]) == [0, 0, np.sum(0.065 * tops >= 2)]
        assert 0 < study["failed"][2] < 130
        assert np.isfinite(study["bias2_se"]).all()
        with pytest.warns(UserWarning, match="could not be computed"):
            fi.iterate(drawn["X"], drawn["y"], n=3, alpha=0.065, scale=False)


class TestDesigns:
    @staticmethod
    def draw(design):
        sample = design(np.random.default_rng(0), 3000)
        X, y = sample.X.reshape(-1, sample.X.shape[-1]), sample.y.ravel()
        return sample, X, y, y - sample.params[0] - X @ sample.params[1:]

    def test_li_zou(self):
        sample, X, y, noise = self.draw(studies.li_zou(64, r2=0.4, rho=0.3))
        assert_allclose(np.cov(X.T), 0.3 + 0.7 * np.eye(10), atol=0.02)
        assert_allclose(
            [noise.mean(), noise.var(), 1 - noise.var() / y.var()], [0, 1, 0.4], atol=0.015
        )
        shape = [1 / 12] * 3 + [j / 64 for j in range(8, 0, -1)]
        assert_allclose(sample.params / sample.params[0] / 12, shape)
        assert list(fi.candidates(X[:64], y[:64], models=sample.models).k) == list(range(4, 12))
        assert not np.isin(sample.target["random"][:, 1], X[:, 0]).any()

    def test_neblik(self):
        sample, X, _, noise = self.draw(studies.neblik(0.2, columns=4))
        x1, x2, x3, x4 = X.T
        parts = np.array([x1, x2 - x1, x3 - x1 - x2, x4 + 0.4 * x2, noise])
        assert_allclose(parts.mean(axis=1), [0, 0, 0.5, 1, 0], atol=0.03)
        assert_allclose(parts.std(axis=1), [1, 0.2, 12**-0.5, 1, 3], rtol=0.015)
        assert list(sample.params) == [20, -1.5, 2, -1, 0.05]

    def test_hansen_equals_a_long_sum_of_regressors(self):
        sample, X, y, noise = self.draw(studies.hansen(50, r2=0.9, decay=0.5))
        theta = 3 / np.arange(1, 10**6)
        assert X.shape[1] == 10
        assert_allclose(sample.params, theta[:11])
        assert_allclose(
            [noise.var(), y.var()], [1 + theta[j:] @ theta[j:] for j in (11, 1)], rtol=0.015
        )


class TestTable:
    @pytest.fixture
    def study(self):
        designs = [functools.partial(normal, rows=rows) for rows in (10, 30)]
        return studies.coverage(designs, {'<b>"é", $x$': "full", "guided": "guided"}, **SERIAL)

    def test_a_partial_gives_columns(self, study):
        assert list(study.columns)[:4] == ["design", "rows", "target", "method"]
        assert list(study.to_frame()["rows"]) == [10, 10, 30, 30]
        assert len(study.where(rows=30, method=["guided"])) == 1
        assert "&lt;b&gt;" in study._repr_html_()
        assert "coverage_se" in repr(study)

    def test_csv_is_unrounded_and_needs_no_pandas(self, study, tmp_path, monkeypatch):
        monkeypatch.setitem(sys.modules, "pandas", None)
        study.where(rows=30).to_csv(tmp_path / "study.csv")
        rows = list(csv.DictReader((tmp_path / "study.csv").read_text("utf-8").splitlines()))
        assert [row["method"] for row in rows] == ['<b>"é", $x$', "guided"]
        assert_array_equal([float(row["length"]) for row in rows], study["length"][2:])

    def test_selecting_rows_keeps_their_differences(self, study):
        first, second = study.where(rows=30).versus("guided"), study.versus("guided").where(rows=30)
        assert repr(first) == repr(second)

    def test_unknown_names_are_errors(self, study):
        with pytest.raises(ValueError, match="rows must be among 10, 30, not 20"):
            study.where(rows=20)
        with pytest.raises(ValueError, match="each keyword must be one of 'design'"):
            study.where(size=20)
        with pytest.raises(ValueError, match="method must be one of"):
            study.versus("mata")


def cover(designs=normal, methods="full", **options):
    return studies.coverage(designs, methods, **SERIAL | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cover(methods="matta"), "method must be one of 'guided'"),
        (lambda: cover(methods=[]), "methods must not be empty"),
        (lambda: cover(methods=[lambda s: 0, lambda s: 1]), "label them in a dict"),
        (lambda: cover(methods=studies.estimator("ols")), r"results of interval\(\)"),
        (lambda: cover(methods=lambda s: s.y), "Interval or a pair"),
        (lambda: cover(methods=lambda s: (s.y, s.y)), r"must give \(50, 1\)"),
        (lambda: cover(methods=lambda s: fi.ols(s.X, s.y).conf_int(), level=0.9), "study's is 0.9"),
        (lambda: cover(designs="li_zou"), "designs must be functions"),
        (lambda: cover(designs=studies.li_zou), r"call it, as in li_zou\(\)"),
        (lambda: cover(designs=lambda rng, count: (1, 2)), "must return a Sample"),
        (lambda: cover(designs=lambda rng, count: normal(rng, 7)), "asked for 50 replications"),
        (lambda: cover(altered(params=lambda s: BETA[:2])), r"params has shape \(2,\)"),
        (lambda: cover(altered(target=lambda s: {"a": [1, 2]})), "target 'a' has shape"),
        (lambda: cover(altered(target=lambda s: {str(len(s.y)): BETA})), "same targets"),
        (lambda: cover(replications=1), "replications must be a whole number from 2"),
        (lambda: cover(level=95), "level must be between"),
        (lambda: cover(workers=0), "workers must be"),
        (lambda: cover(block_size=0), "block_size must be"),
        (lambda: studies.interval("mata", criterion="cp"), "criterion must be one of"),
        (lambda: studies.estimator("ridge", n=3), "each option must be one of 'penalty'"),
        (lambda: studies.estimator("mma", criterion="aic"), "a criterion already"),
        (lambda: studies.risk(normal, lambda s: s.y, **SERIAL), r"must give \(50, 4\)"),
        (lambda: studies.li_zou(r2=1), "r2 must be a number from 0 to below 1"),
        (lambda: studies.neblik(columns=3), "columns must be 2 or 4"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
