"""A worked example on Longley's data."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import fastiter as fi

from .kernels.jit.compiler import ENTRY_POINTS, compile_entry_point


def compile_everything() -> None:
    """Fill the cache of kernels, on all cores."""
    with ProcessPoolExecutor() as pool:
        list(pool.map(compile_entry_point, range(len(ENTRY_POINTS))))
    print(f"All {len(ENTRY_POINTS)} kernels are compiled and cached.")


def worked_example() -> None:
    """Print the analysis."""
    X, y = fi.datasets.longley()
    print("Longley's data: US employment from 1947 to 1962, on six series that move together.\n")
    print(fi.collinearity(X), end="\n\n")

    least = fi.ols(X, y)
    ridge = fi.ridge(X, y)
    iteration = fi.iterate(X, y)
    fits = {"least squares": least, "ridge": ridge, "iteration": iteration}
    columns: dict[str, Any] = {"": [*least.param_names, "(edf)", "(rss)"]}
    columns |= {name: [*fit.params, fit.edf, fit.rss] for name, fit in fits.items()}
    chosen = f"ridge's penalty, {ridge.penalty:.3g}, and n = {iteration.n:,} iterations"
    note = f"Leave-one-out chose {chosen}"
    print(fi.Table(columns, "Three estimators", [note]), end="\n\n")

    print(fi.average(X, y).summary())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m fastiter", description=__doc__)
    parser.add_argument(
        "--compile", action="store_true", help="compile and cache every kernel instead"
    )
    (compile_everything if parser.parse_args().compile else worked_example)()
