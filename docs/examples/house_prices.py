"""Intervals for the mean sale price of houses, as in section 4 of Li and Zou (2024).

    python docs/examples/house_prices.py property.csv house_prices.png

The CSV has a heading, and the columns y (the price in thousands) and x1 to x9 in the paper's order.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastiter as fi

METHODS = ("wald", "mata", "bootstrap", "guided", "full")


def analyse(path):
    """Return the prices, the average, and each method's intervals at the houses themselves."""
    data = np.genfromtxt(path, delimiter=",", names=True)
    X = {f"x{j}": data[f"x{j}"] for j in range(1, 10)}
    fit = fi.average(X, data["y"], models=fi.nested(start=3), l2_ratio=0.5, cov_type="classical")
    return data["y"], fit, [fit.mean_interval(X, method=method, rng=0) for method in METHODS]


def draw(prices, intervals):
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    ax = fi.plots.intervals(intervals, ax=figure.subplots())
    ax.plot(prices, "k_", markersize=16)
    ax.set(xlabel="house (the black bar is its sale price)", xlim=(-0.6, len(prices) - 0.4))
    ax.set_ylabel("mean price in thousands, with 95% intervals")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("csv", type=Path, help="the data")
    parser.add_argument("figure", type=Path, nargs="?", help="where to save the figure")
    given = parser.parse_args()
    prices, fit, intervals = analyse(given.csv)
    lengths = [np.mean(upper - lower) for lower, upper in intervals]
    print(fit.top(), fi.Table({"method": METHODS, "mean length": lengths}), sep="\n\n")
    if given.figure:
        draw(prices, intervals).savefig(given.figure, dpi=100)


if __name__ == "__main__":
    main()
