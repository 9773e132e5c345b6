"""Plots draw the right numbers, and the user's names as they are."""

import itertools
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

import fastiter as fi
from fastiter import plots, studies

# As mathematics the last would not even parse.
NAMES = ["<b>$x_1$", "_hidden", r"$\nonsense{$"]
RNG = np.random.default_rng(0)
X = RNG.standard_normal((40, 3)) * [1, 100, 0.01]
Y = X @ [1, 0.01, 20] + RNG.standard_normal(40)
COLUMNS = dict(zip(NAMES, X.T, strict=True))


@pytest.fixture
def ax():
    return Figure().subplots()


def iteration(**options):
    return fi.iterate(COLUMNS, Y, **options)


def average():
    return fi.average(COLUMNS, Y, criterion="aic")


def moments(n=(0, 100, np.inf, 10), **options):
    return fi.theory.moments(X, [1, 0.01, 20], 1.0, n=n, **options)


def coverage(designs=None):
    designs = designs or [studies.li_zou(rows) for rows in (55, 35)]
    methods = dict(zip(NAMES, ["guided", "mata", "full"], strict=True))
    return studies.coverage(designs, methods, replications=40, level=0.9, rng=0)


def risk():
    designs = dict(zip(NAMES, map(studies.neblik, (0.05, 0.1, 0.2)), strict=True))
    return studies.risk(designs, replications=40, rng=0)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


# Each plot, and the names that it must show.
PLOTS = {
    "trace": (lambda **k: plots.trace(iteration(), **k), NAMES),
    "effect": (
        lambda **k: plots.effect(average(), NAMES[2], by=NAMES[0], at={NAMES[0]: 1}, **k),
        [NAMES[2], f"{NAMES[0]} = 1"],
    ),
    "rule": (lambda **k: plots.rule(iteration(), **k), []),
    "bias_variance": (lambda **k: plots.bias_variance(moments(), **k), []),
    "weights": (lambda **k: plots.weights(average(), **k), [" + ".join(NAMES)]),
    "importance": (lambda **k: plots.importance(average(), **k), NAMES),
    "intervals": (
        lambda **k: plots.intervals({"_a$b$": average().conf_int()}, **k),
        ["_a$b$", *NAMES],
    ),
    "density": (lambda **k: plots.density(average(), NAMES[2], **k), NAMES[2:]),
    "coverage": (lambda **k: plots.coverage(coverage().where(target="last"), **k), NAMES),
    "risk": (lambda **k: plots.risk(risk().where(method="ols"), x="design", **k), NAMES),
}


@pytest.mark.parametrize("name", plots.__all__)
def test_renders_on_the_given_axes_with_names_as_plain_text(name, ax):
    draw, names = PLOTS[name]
    settings = dict.copy(mpl.rcParams)
    assert draw(ax=ax) is ax
    ax.figure.draw_without_rendering()
    plain = {text.get_text() for text in ax.findobj(Text) if not text.get_parse_math()}
    assert set(names) <= plain
    assert dict.copy(mpl.rcParams) == settings


def test_without_axes_each_call_makes_a_figure():
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    figures = [plots.importance(average()).figure for _ in range(2)]
    assert figures[0] is not figures[1]
    for figure in figures:
        plt.close(figure)


def test_matplotlib_is_needed_only_to_draw(monkeypatch):
    check = (
        "import sys, fastiter as fi; fi.plots, fi.studies; sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        plots.trace(iteration())


def test_trace_passes_through_the_standardised_fit(ax):
    fit = iteration(n=37)
    *lines, _, chosen = plots.trace(fit, ax=ax).lines
    heights = [line.get_ydata()[line.get_xdata() == 37].item() for line in lines]
    assert_allclose(heights, fit.coef * X.std(axis=0))
    assert list(chosen.get_xdata()) == [37, 37]
    assert legend(ax) == NAMES


def test_trace_of_many_sparse_columns_names_the_largest(ax):
    wide = scipy.sparse.random(300, 40, density=0.2, random_state=0, format="csr")
    plots.trace(fi.iterate(wide, wide @ (np.arange(40) >= 30), solver="krylov", n=500), ax=ax)
    assert legend(ax) == list(fi.ols(wide, np.arange(300.0)).feature_names[30:])


def test_trace_of_averaged_iterates_marks_no_n(ax):
    assert not plots.trace(iteration(n="average"), ax=ax).texts


@pytest.mark.parametrize("rule", ["loo", "gcv", "cp", "cv"])
def test_the_marked_n_is_the_lowest_point_of_the_curve(rule, ax):
    curve, chosen = plots.rule(iteration(n=rule), ax=ax).lines
    assert curve.get_xdata()[curve.get_ydata().argmin()] == chosen.get_xdata()[0]


@pytest.mark.parametrize("rule", ["discrepancy", "trace", "mcdonald-galarneau"])
def test_the_marked_n_is_where_a_threshold_is_first_met(rule, ax):
    curve, _, chosen = plots.rule(iteration(n=rule), ax=ax).lines
    assert (curve.get_ydata()[curve.get_xdata() < chosen.get_xdata()[0]] > 0).all()


def test_bias_and_variance_add_up_beside_least_squares(ax):
    bias, variance, mse, least, _ = plots.bias_variance(moments(), ax=ax).lines
    assert list(mse.get_xdata()) == [0, 10, 100]
    assert_allclose(bias.get_ydata() + variance.get_ydata(), mse.get_ydata())
    assert_allclose(least.get_ydata(), np.trace(np.linalg.inv(np.cov(X.T) * 39)))


def test_bars_are_the_weights_and_the_importance():
    fit, (left, right) = average(), Figure().subplots(2)
    widths = [bar.get_width() for bar in plots.weights(fit, 3, ax=left).patches]
    assert_allclose(widths, np.sort(fit.weights)[:-4:-1])
    widths = [bar.get_width() for bar in plots.importance(fit, ax=right).patches]
    expected = dict(zip(NAMES, fit.weights @ fit.models, strict=True))
    assert_allclose(widths, [expected[name] for name in ticks(right.yaxis)])


@pytest.mark.parametrize("rows", [1, 4])
def test_intervals_stand_side_by_side(rows, ax):
    results = [average().mean_interval(X[:rows], method=method) for method in ("mata", "guided")]
    plots.intervals(results, ax=ax)
    bars = np.array([collection.get_segments() for collection in ax.collections])
    assert_allclose(bars[..., 1], [np.transpose(list(result)) for result in results])
    assert (np.diff(bars[:, :, 0, 0].T.ravel()) > 0).all()
    assert (ticks(ax.xaxis) if rows == 1 else legend(ax)) == ["mata", "guided"]


def test_density_and_point_mass_hold_all_the_confidence(ax):
    fit = average()
    theta, heights = plots.density(fit, NAMES[2], level=0.8, ax=ax).lines[0].get_data()
    mass = 1 - fit.importance[2]
    assert_allclose(np.trapezoid(heights, theta) + mass, 1, atol=0.003)
    assert f"point mass of {mass:.2g}" in legend(ax)
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    limits = list(fit.interval({NAMES[2]: 1}, level=0.8, method="mata"))
    assert_allclose([shaded.min(), shaded.max()], limits, atol=1e-6)


def test_the_intercept_is_drawn_only_on_request():
    result, (left, right) = average().conf_int(), Figure().subplots(2)
    assert ticks(plots.intervals(result, ax=left).xaxis) == NAMES
    assert_allclose(left.lines[0].get_ydata(), result.estimate[1:])
    assert ticks(plots.intervals(result, intercept=True, ax=right).xaxis) == ["Intercept", *NAMES]


def test_named_models_label_their_bars(ax):
    fit = fi.average(COLUMNS, Y, models={"$all$": NAMES, "null": []}, criterion="mma")
    assert ticks(plots.weights(fit, ax=ax).yaxis) == ["$all$", "null"]


def test_ridge_is_drawn_against_its_penalty():
    fit, (left, right) = fi.ridge(COLUMNS, Y, penalty="gcv"), Figure().subplots(2)
    lines = plots.trace(fit, ax=left).lines[:3]
    heights = [line.get_ydata()[line.get_xdata() == fit.penalty].item() for line in lines]
    assert_allclose(heights, fit.coef * X.std(axis=0))
    curve, chosen = plots.rule(fit, ax=right).lines
    assert_allclose(curve.get_xdata()[curve.get_ydata().argmin()], chosen.get_xdata()[0])


@pytest.mark.parametrize("method", [fi.iterate, fi.ridge])
def test_the_labels_of_a_long_trace_stay_apart(method):
    ax = Figure(figsize=(4.5, 3)).subplots()
    plots.trace(method(*fi.datasets.longley(), scale=False, intercept=False), ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) > 4
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def test_an_effect_has_a_curve_or_a_dot_for_each_group():
    frame = {"y": Y, "x": X[:, 0], "g": ["a", "b"] * 20}
    fit, (left, right) = fi.ols("y ~ x * g", frame), Figure().subplots(2)
    for line, g in zip(plots.effect(fit, "x", by="g", ax=left).lines, "ab", strict=True):
        assert_allclose(line.get_ydata(), fit.predict({"x": line.get_xdata(), "g": [g] * 50}))
    assert legend(left) == ["g = a", "g = b"]
    plots.effect(fit, "g", at={"x": 1}, level=0.8, ax=right)
    expected = fit.mean_interval({"x": [1, 1], "g": ["a", "b"]}, level=0.8)
    assert_allclose(np.array(right.collections[0].get_segments())[..., 1].T, [*expected])
    assert ticks(right.xaxis) == ["a", "b"]


def test_coverage_is_drawn_against_what_varies(ax):
    study = coverage().where(target="last")
    plots.coverage(study, ax=ax)
    line, _, (bars,) = ax.containers[1]
    own = study.where(method=NAMES[1])
    assert_allclose(line.get_xydata().astype(float), np.c_[own["rows"], own["coverage"]][::-1])
    assert_allclose(np.ptp(bars.get_segments(), axis=1)[:, 1], 4 * own["coverage_se"][::-1])
    assert_allclose(ax.lines[-1].get_ydata(), 0.9)
    assert ax.get_xlabel() == "rows"


def test_left_errors_point_down(ax):
    study = coverage(studies.li_zou()).where(method=NAMES[2])
    right, left = plots.coverage(study, "errors", ax=ax).containers
    assert list(right.lines[0].get_ydata()) == list(study["right"])
    assert list(left.lines[0].get_ydata()) == list(-study["left"])
    assert ticks(ax.xaxis) == ["random", "ones", "last"]


def test_paired_differences_are_drawn_about_zero(ax):
    plots.coverage(coverage().versus(NAMES[0]), "length", ax=ax)
    assert legend(ax) == NAMES[1:]
    assert list(ax.lines[-1].get_ydata()) == [0, 0]


def test_risk_draws_the_chosen_column(ax):
    study = risk()
    drawn = [c.lines[0].get_ydata() for c in plots.risk(study, "prediction", ax=ax).containers]
    assert_allclose(np.array(drawn, float), study["prediction"].reshape(3, 3).T)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plots.trace(average()), "result of iterate"),
        (lambda: plots.trace(fi.iterate(X, np.c_[Y, Y])), "not a batch of 2"),
        (lambda: plots.rule(iteration(n=5)), "no rule chose"),
        (lambda: plots.bias_variance(moments(n=5)), "a list of n"),
        (lambda: plots.weights(iteration()), "result of average"),
        (lambda: plots.intervals([1, 2]), "results must be an Interval"),
        (lambda: plots.intervals(average().conf_int(), names=["a"]), "4 names"),
        (lambda: plots.intervals(fi.ols(X, np.c_[Y, Y]).conf_int()), "single fits"),
        (lambda: plots.density(average(), np.eye(4)), "one contrast"),
        (lambda: plots.coverage(risk()), r"studies\.coverage"),
        (lambda: plots.coverage(coverage(), x="size"), "x must be one of 'design'"),
        (lambda: plots.risk(risk(), "length"), "figure must be one of"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
