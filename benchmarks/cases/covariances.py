"""The jobs of the robust covariances and of absorbed effects."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm

from .. import problems
from .agreement import close
from .case import Case, Rival, limits, serial


def grouped(T, p, groups):
    """Return X, y and each row's group, in no order. Each group shifts y."""
    (X, y), rng = problems.dense(T, p), np.random.default_rng(1)
    labels = rng.integers(groups, size=T)
    return X, y + rng.standard_normal(groups)[labels], labels


def average_limits(X, y, cov_type):
    return limits(serial.average(X, y, cov_type=cov_type).conf_int())


def adaptive(T, p, reach, goal):
    """Make job 19, whose targets are shares of the classical fit's speed."""
    classical = partial(average_limits, cov_type="classical")
    return Case(
        "average and conf_int, adaptive", f"{T:,} × {p}", partial(problems.dense, T, p),
        partial(average_limits, cov_type="adaptive"),
        peers=(Rival("the same, classical", classical, close(0.1)),),  # the variances are equal
        job=19, reach=round(1 / reach, 2), goal=round(1 / goal, 2),
    )  # fmt: skip


def cr2(X, y, labels):
    fit = serial.ols(X, y, cluster=labels)
    return fit.se, fit.pvalues


def statsmodels_clusters(X, y, labels):
    fit = sm.OLS(y, sm.add_constant(X)).fit(cov_type="cluster", cov_kwds={"groups": labels})
    return fit.bse, fit.pvalues


def nearly_the_same_errors(ours, theirs, *_):
    """CR1 and CR2 differ by about the clusters' leverage."""
    close(0.01)(ours[0], theirs[0])


def demeaned_lstsq(X, y, labels):
    frame = pd.DataFrame(np.column_stack([X, y]))
    within = (frame - frame.groupby(labels).transform("mean")).to_numpy()
    return np.linalg.lstsq(within[:, :-1], within[:, -1])[0]


# fmt: off
COVARIANCES = [
    adaptive(65, 10, reach=1.5, goal=1.2),
    adaptive(200_000, 12, reach=4, goal=2.5),
    Case(
        "ols, CR2, 1,000 clusters", "100,000 × 20", partial(grouped, 100_000, 20, 1000), cr2,
        peers=(Rival("statsmodels' cluster errors", statsmodels_clusters, nearly_the_same_errors),),
        job=20, reach=2, goal=8,
    ),
    Case(
        "ols, absorbing 10,000 groups", "1,000,000 × 10", partial(grouped, 1_000_000, 10, 10_000),
        lambda X, y, labels: serial.ols(X, y, absorb=labels).coef,
        peers=(Rival("pandas' group means and lstsq", demeaned_lstsq),),
        job=21, reach=3, goal=10,
    ),
]
# fmt: on
