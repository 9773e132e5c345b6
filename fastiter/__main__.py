"""A worked example on Longley's data: ``python -m fastiter``."""

import sys
from typing import Any

from numba.core import event

import fastiter as fi


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait the first time that a kernel is not in the cache."""

    told = False

    def on_start(self, _: Any) -> None:
        if not self.told:
            self.told = True
            print(
                "Compiling the kernels. This first run takes a while; later ones use a cache.",
                file=sys.stderr,
            )

    def on_end(self, _: Any) -> None:
        pass


def main() -> None:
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
    with event.install_listener("numba:compile", _CompileNotice()):
        main()
