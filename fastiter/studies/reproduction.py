"""The studies and figures of Neblik (2008) and of Li and Zou (2024)."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from .. import plots
from ..shrinkage.iteration import iterate
from ..shrinkage.ols import ols
from ..support.extras import require
from .choices import EXACT, estimator, intervals
from .coverage_study import coverage
from .designs import li_zou, neblik
from .risk_study import risk
from .study import Study

ROWS = range(35, 96, 10)
R2 = (0.4, 0.6, 0.8)
CRITERIA = ("mmae", "mma", "jma", "aic", "bic")
METHODS = ("wald", "mata", "bootstrap")
L2_RATIO = 0.5

ETAS = (0.05, 0.2)
N, ALPHA = 1000, 0.0025
AS_PRINTED: dict[str, Any] = {"intercept": False, "scale": False}

_TARGETS = {
    "random": "mean at a random row",
    "ones": "mean at a row of ones",
    "last": "last coefficient",
}
_MEANS = ("random", "ones")
_UNDER_MMAE = [*(f"mmae {method}" for method in METHODS), *EXACT]


def paper_study(replications: int, seed: int, workers: int | Executor = -1) -> Study:
    """Run the paper's whole grid, with the guided and full intervals beside its own."""
    designs = [li_zou(rows, r2) for r2 in R2 for rows in ROWS]
    methods = intervals(EXACT, cov_type="classical")
    methods |= intervals(METHODS, CRITERIA, l2_ratio=L2_RATIO, cov_type="classical")
    return coverage(designs, methods, replications=replications, rng=seed, workers=workers)


def slides_study(replications: int, seed: int) -> Study:
    """Run the slides' estimator on their three designs, beside the default one."""
    designs = [*(neblik(eta) for eta in ETAS), neblik(0.1, columns=4)]
    estimators = {
        "iterate": "iterate",
        "as printed": estimator("iterate", n=N, alpha=ALPHA, **AS_PRINTED),
    }
    return risk(designs, estimators, replications=replications, rng=seed)


def reproduce(out: Path, replications: int, seed: int) -> Iterator[Path]:
    """Write the tables and figures into a folder, yielding each file as it is done."""
    new_figure = require("matplotlib.figure", "the reproduction").Figure
    out.mkdir(parents=True, exist_ok=True)

    def draw(name: str, shape: tuple[int, int], paint: Callable[..., None], *data: Any) -> Path:
        figure = new_figure((1 + 4 * shape[1], 0.5 + 3 * shape[0]), layout="constrained")
        axes = figure.subplots(*shape, squeeze=False)
        paint(axes, *data)
        for ax in axes.flat:
            ax.spines[["top", "right"]].set_visible(False)
        figure.savefig(out / f"{name}.png", dpi=100)
        return out / f"{name}.png"

    slides = slides_study(replications, seed)
    slides.to_csv(out / "risk.csv")
    yield out / "risk.csv"
    yield draw("slides_growth", (2, 2), _growth, seed)
    yield draw("slides_estimates", (1, 2), _estimates, seed)
    yield draw("slides_risk", (1, 2), _risks, slides)

    paper = paper_study(replications, seed)
    _by_criterion(paper).to_csv(out / "coverage.csv")
    yield out / "coverage.csv"
    mmae = paper.where(method=_UNDER_MMAE)
    yield draw("paper_1", (2, 2), _lengths, mmae, R2[:2])
    yield draw("paper_2", (2, 1), _lengths, mmae, R2[2:])
    for number, r2 in enumerate(R2, 3):
        yield draw(f"paper_{number}", (2, 2), _rates, mmae, r2, _MEANS)
    for number, method in enumerate(("mata", "wald", "bootstrap"), 6):
        rivals = paper.where(method=[*(f"{criterion} {method}" for criterion in CRITERIA), *EXACT])
        yield draw(f"paper_{number}", (2, 2), _rates, rivals, 0.6, _MEANS)
    yield draw("paper_coefficient", (1, 2), _rates, mmae, 0.6, ["last"])


def _by_criterion(study: Study) -> Study:
    """Split labels such as "aic mata" in two. The exact intervals have the criterion "any"."""
    columns = dict(study.columns)
    labels = [label.rpartition(" ") for label in columns.pop("method")]
    keys = {"point": columns.pop("target")} | {k: columns.pop(k) for k in ("rows", "r2", "rho")}
    keys["criterion"] = [criterion or "any" for criterion, _, _ in labels]
    keys["method"] = [method for _, _, method in labels]
    del columns["design"]
    return Study(keys | columns)


def _panel(ax: Any, study: Study, figure: str, r2: float, target: str) -> None:
    plots.coverage(study.where(r2=r2, target=target), figure, ax=ax)
    ax.set_title(f"R² = {r2}, {_TARGETS[target]}", fontsize="medium")


def _share_legend(axes: Any) -> None:
    """Replace the panels' equal legends with one below them."""
    legend = axes.flat[0].get_legend()
    handles, labels = legend.legend_handles, [text.get_text() for text in legend.get_texts()]
    for ax in axes.flat:
        ax.get_legend().remove()
    across = len(labels) if axes.shape[1] > 1 else 3
    axes.flat[0].figure.legend(
        handles, labels, loc="outside lower center", ncols=across, frameon=False, fontsize="small"
    )


def _lengths(axes: Any, study: Study, values: tuple[float, ...]) -> None:
    for (i, j), ax in np.ndenumerate(axes):
        _panel(ax, study, "length", values[j], _MEANS[i])
    _share_legend(axes)


def _rates(axes: Any, study: Study, r2: float, targets: tuple[str, ...]) -> None:
    for (i, j), ax in np.ndenumerate(axes):
        _panel(ax, study, ("coverage", "errors")[j], r2, targets[i])
    _share_legend(axes)


def _risks(axes: Any, study: Study) -> None:
    for ax, figure in zip(axes.flat, ("mse_vs_ols", "prediction_vs_ols"), strict=True):
        plots.risk(study.where(method=["ridge", "iterate", "as printed"]), figure, ax=ax)
        ax.set_ylim(0, 1.05)
    _share_legend(axes)


def _growth(axes: Any, seed: int) -> None:
    """Draw the RSS and the squared length against α and n, on one sample of five columns."""
    sample = neblik(0.1, columns=4)(np.random.default_rng(seed), 1)
    X, y = np.insert(sample.X[0], 0, 1.0, axis=1), sample.y[0]
    least, top = ols(X, y, intercept=False), np.linalg.norm(X, 2) ** 2
    limits = {"rss": least.rss, "length2": least.params @ least.params}
    steps, counts = np.geomspace(0.01, 1.99, 80), np.unique(np.geomspace(1, 1e5, 80).round())
    paths = [iterate(X, y, n=0, alpha=step / top, **AS_PRINTED).path([100, N]) for step in steps]
    for row, (name, label) in zip(
        axes, [("rss", "RSS"), ("length2", "squared length")], strict=True
    ):
        by_step = [getattr(path, name) for path in paths]
        row[0].plot(steps, by_step, label=["n = 100", f"n = {N}"])
        for step in (0.1, 1.0):
            path = iterate(X, y, n=0, alpha=step / top, **AS_PRINTED).path(counts)
            row[1].plot(counts, getattr(path, name), label=f"α = {step:g} / λ₁")
        for ax, across in zip(row, ("step, α λ₁", "iterations, n"), strict=True):
            ax.axhline(limits[name], color="0.35", lw=1, linestyle="--", label="least squares")
            ax.set(xlabel=across, ylabel=label, xscale="log")
            ax.set_yscale("log" if name == "rss" else "linear")
            ax.legend(fontsize="small")


def _estimates(axes: Any, seed: int) -> None:
    """Draw both estimators' slopes in 50 samples."""
    axes[0, 1].sharex(axes[0, 0])
    axes[0, 1].sharey(axes[0, 0])
    for ax, eta in zip(axes.flat, ETAS, strict=True):
        sample = neblik(eta)(np.random.default_rng(seed), 50)
        X = np.insert(sample.X, 0, 1.0, axis=2)
        least = ols(X, sample.y, intercept=False)
        early = iterate(X, sample.y, n=N, alpha=ALPHA, **AS_PRINTED)
        ax.plot(*least.params[:, 1:].T, "o", fillstyle="none", label="least squares")
        ax.plot(*early.params[:, 1:].T, ".", label=f"iteration, n = {N}, α = {ALPHA}")
        ax.plot(*sample.params[1:], "k+", markersize=14, label="truth")
        ax.set(xlabel="β₁", ylabel="β₂", title=f"η = {eta}")
        ax.legend(fontsize="small")
    _share_legend(axes)
