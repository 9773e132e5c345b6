"""Print the manual's table of coverage under each covariance: python -m benchmarks.coverage"""

import numpy as np

from fastiter import studies

REPLICATIONS = 10_000
ROWS = 35, 65, 200, 2000
COLUMNS = "normal", "skewed", "dummy"


def unequal(rows, power, columns=COLUMNS):
    return [studies.heteroskedastic(rows, kind, power) for kind in columns]


# Each row of the table has its designs, the covariance to use there, and a rival.
SETTINGS = {
    **{f"equal variances, T = {T:,}": (unequal(T, 0), "adaptive", "hc3") for T in ROWS},
    **{
        f"unequal, {kind} columns, T = {T:,}": (unequal(T, 1, [kind]), "adaptive", "hc3")
        for kind in COLUMNS
        for T in ROWS
    },
    "8 clusters of 10": ([studies.clustered(8)], "cr2", "cr1"),
    "20 clusters of 2 to 100": ([studies.clustered(20, 2, 50)], "cr2", "cr1"),
    "50 clusters of 10": ([studies.clustered(50)], "cr2", "cr1"),
    **{
        f"autocorrelation {rho}, T = 200": ([studies.autocorrelated(200, rho)], "hac", "newey-west")
        for rho in (0.5, 0.8, 0.95)
    },
}


def measure(designs, names):
    """Return the worst coverage, and the mean length over the classical full interval's."""
    methods = {
        f"{name} {method}": studies.interval(method, cov_type=name)
        for name in ("classical", *names)
        for method in ("full", "guided")
    }
    study = studies.coverage(designs, methods, replications=REPLICATIONS, rng=0, workers=1)
    assert not np.any(study["failed"])
    classical = study.where(method="classical full")["length"]
    rows = {label: study.where(method=label) for label in methods}
    return {
        label: (own["coverage"].min(), np.mean(own["length"] / classical))
        for label, own in rows.items()
    }


def main():
    print("| Errors | Classical | Covariance | Full | Guided | Rival | Full | Guided |")
    print("|---" * 8 + "|")
    for label, (designs, *names) in SETTINGS.items():
        found = measure(designs, names)
        cells = [label, f"{found['classical full'][0]:.3f}"]
        for name in names:
            figures = (found[f"{name} {method}"] for method in ("full", "guided"))
            cells += [name, *(f"{covered:.3f} ({length:.2f})" for covered, length in figures)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
