"""Redraw the manual's pictures.

    python docs/examples/figures.py [--houses property.csv]

The picture of the house prices is redrawn only if their data are given.
"""

import argparse
import contextlib
import re
import tempfile
from pathlib import Path

import house_prices
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import fastiter as fi
from fastiter.studies.reproduction import reproduce

SEED = 0


def panels(count, height=3.4):
    figure = Figure(figsize=(1 + 4.5 * count, height), layout="constrained")
    axes = figure.subplots(1, count)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def headline(ax, title, detail):
    ax.set_title(title, loc="left", fontweight="bold", pad=32)
    ax.annotate(detail, (0, 1), (0, 18), "axes fraction", "offset points", color="0.35")


def label_ends(ax, labels, gap):
    """Name lines at their right ends in place of a legend, at least `gap` apart."""
    ax.get_legend().remove()
    height = -np.inf
    for label, line in sorted(labels.items(), key=lambda pair: pair[1].get_ydata()[-1]):
        height = max(line.get_ydata()[-1], height + gap)
        place = ax.get_yaxis_transform()
        ax.text(1.015, height, label, transform=place, color=line.get_color(), va="center")


def overview(replications):
    figure, (left, right) = panels(2, 4.1)
    figure.get_layout_engine().set(wspace=0.06)
    fit = fi.iterate(*fi.datasets.longley())
    fi.plots.trace(fit, ax=left)
    label_ends(left, dict(zip(fit.feature_names, left.lines, strict=False)), 570)
    headline(
        left, "Stop early to steady collinear estimates", "Longley's data; leave-one-out picks n"
    )

    methods = {
        "guided\n(the default)": "guided",
        "MATA, MMAe\nl2_ratio=0.5": fi.studies.interval("mata", l2_ratio=0.5),
        "MATA, AIC": fi.studies.interval("mata", criterion="aic"),
        "MATA, MMA": fi.studies.interval("mata", criterion="mma"),
    }
    designs = [fi.studies.li_zou(rows) for rows in range(35, 96, 10)]
    study = fi.studies.coverage(designs, methods, replications=replications, rng=SEED)
    fi.plots.coverage(study.where(target="last"), ax=right)
    lines = [container.lines[0] for container in right.containers]
    label_ends(right, dict(zip(methods, lines, strict=True)), 0.1)
    right.set(ylim=(0, 1), yticks=[0, 0.25, 0.5, 0.75, 0.95], ylabel="coverage of a 95% interval")
    headline(
        right, "Average models, and keep the coverage", "A small coefficient in Li and Zou's design"
    )
    return figure


def iteration():
    figure, (left, right) = panels(2)
    fit = fi.iterate(*fi.datasets.longley())
    fi.plots.trace(fit, ax=left)
    fi.plots.rule(fit, ax=right)
    return figure


def bias_variance():
    figure, ax = panels(1)
    X = fi.studies.neblik(columns=4)(np.random.default_rng(SEED), 1).X[0]
    n = [*np.unique(np.geomspace(1, 1e6, 100).round()), np.inf]
    fi.plots.bias_variance(fi.theory.moments(X, [-1.5, 2, -1, 0.05], 9.0, n=n), ax=ax)
    return figure


def weights():
    figure, (left, right) = panels(2)
    fit = fi.average(*fi.datasets.longley())
    fi.plots.weights(fit, ax=left)
    fi.plots.importance(fit, ax=right)
    return figure


def intervals():
    figure, (left, right) = panels(2)
    fit = fi.average(*fi.datasets.longley())
    results = [fit.interval({"GNP": 1}, method=method, rng=SEED) for method in house_prices.METHODS]
    fi.plots.intervals(results, ax=left).set_ylabel("GNP's coefficient, with 95% intervals")
    fi.plots.density(fit, "GNP", ax=right)
    return figure


def tutorial():
    page = (Path(__file__).parents[1] / "tutorial.md").read_text("utf-8")
    with contextlib.redirect_stdout(None):
        exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)), names := {})
    return names["figure"]


def store_small(source, folder):
    """Copy a picture with a palette of colours, in a third of the bytes."""
    with Image.open(source) as image:
        small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(folder / source.name, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "figures")
    parser.add_argument("--houses", type=Path, help="the CSV of house prices")
    parser.add_argument("--replications", type=int, default=10_000)
    given = parser.parse_args()
    drawings = iteration, bias_variance, weights, intervals, tutorial
    figures = {draw.__name__: draw() for draw in drawings}
    figures["overview"] = overview(given.replications)
    if given.houses:
        prices, _, found = house_prices.analyse(given.houses)
        figures["house_prices"] = house_prices.draw(prices, found)
    given.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, figure in figures.items():
            figure.savefig(Path(folder, f"{name}.png"), dpi=150 if name == "overview" else 100)
        list(reproduce(Path(folder), given.replications, SEED))
        for picture in Path(folder).glob("*.png"):
            store_small(picture, given.out)


if __name__ == "__main__":
    main()
