"""Print the manual's table of loss and coverage for each family: python -m benchmarks.families

Each row sums up the designs with sparse, fading and dense effects. With the argument `hard`, the
rows are instead those of rare events, small counts, skewed columns and a rare dummy.
"""

import argparse

import numpy as np

from fastiter import studies

from .markdown import table

EFFECTS = "sparse", "fading", "dense"
INTERVALS = "guided", "full", "mata", "glm"
FAMILIES = {
    "logit": {"family": "binomial"},
    "probit": {"family": "binomial", "link": "probit"},
    "cloglog": {"family": "binomial", "link": "cloglog"},
    "logit, 10 trials": {"family": "binomial", "trials": 10},
    "quasibinomial": {"family": "quasibinomial"},
    "Poisson": {"family": "poisson"},
    "Poisson, overdispersed": {"family": "poisson", "theta": 2},
    "quasipoisson": {"family": "quasipoisson"},
    "negative binomial": {"family": "negative_binomial"},
    "gamma, log": {"family": "gamma"},
    "gamma, inverse": {"family": "gamma", "link": "inverse"},
}
HEADER = [
    *("Family", "T", "Loss", "AICc's", "Worst", "AICc's"),
    *("Guided", "Full", "MATA", "`glm`", "Failed"),
]


def hard_settings():
    for label, settings in FAMILIES.items():
        if settings["family"] != "gamma":
            low = -1.5 if settings.get("link") == "probit" else -2.5
            yield f"{label}, low mean", settings | {"intercept": low}
        for columns in ("skewed", "dummy"):
            yield f"{label}, {columns}", settings | {"columns": columns}


def losses(designs, run):
    """Return the mean and worst losses over the full model's, and the shares that failed."""
    study = studies.risk(designs, ["average", "aicc"], **run)
    full, *averages = (study.where(method=name) for name in ("glm", "average", "aicc"))
    means = [f"{own['kl_vs_glm'].mean():.2f}" for own in averages]
    worst = [f"{own['kl_worst'].max() / full['kl_worst'].max():.2f}" for own in averages]
    failed = (own["failed"].mean() / run["replications"] for own in (*averages, full))
    return [*means, *worst], " / ".join(f"{100 * share:.2g}" for share in failed)


def coverages(designs, run):
    """Return each interval's lowest coverage, and the guided one's length over the full one's."""
    study = studies.coverage(designs, INTERVALS, **run)
    guided, full, *_ = rows = [study.where(method=name) for name in INTERVALS]
    cells = [f"{own['coverage'].min():.3f}" for own in rows]
    return [f"{cells[0]} ({np.mean(guided['length'] / full['length']):.2f})", *cells[1:]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="?", choices=["usual", "hard"], default="usual")
    parser.add_argument("--rows", type=int, nargs="+", default=[60, 200, 1000])
    parser.add_argument("--risk", type=int, default=100, help="replications for the losses")
    parser.add_argument("--coverage", type=int, default=1000, help="replications for coverage")
    given, serial = parser.parse_args(), {"rng": 0, "workers": 1}
    print(table(HEADER, []))
    for label, settings in hard_settings() if given.designs == "hard" else FAMILIES.items():
        for T in given.rows:
            designs = [studies.generalized(rows=T, effects=kind, **settings) for kind in EFFECTS]
            loss, failed = losses(designs, serial | {"replications": given.risk})
            covered = coverages(designs, serial | {"replications": given.coverage})
            print(f"| {' | '.join([label, f'{T:,}', *loss, *covered, failed])} |", flush=True)


if __name__ == "__main__":
    main()
