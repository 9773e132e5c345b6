"""The jobs of the search over more subsets than can be listed."""

from functools import partial

import numpy as np
from sklearn.linear_model import LassoCV

from .. import problems
from .agreement import close, similar_fit
from .case import Case, Rival, serial


def average(X, y):
    return serial.average(X, y).params


def lasso(X, y):
    model = LassoCV().fit(X, y)
    return np.r_[model.intercept_, model.coef_]


SMALLER = problems.dense(300, 40)


def alike_in_the_leading_terms(ours, theirs, *_):
    """The two sizes have the same effects, of which the first few stand clear of the noise."""
    close(0.3)(ours[:5], theirs[:5])


# fmt: off
SEARCH = [
    Case(
        "average, searched", "300 × 40", partial(problems.dense, 300, 40), average,
        peers=(Rival("scikit-learn LassoCV", lasso, similar_fit),),
        job=25, reach=0.5, goal=2,
    ),
    Case(  # it may take 40 times as long
        "average, searched", "1,000 × 100", partial(problems.dense, 1000, 100), average,
        peers=(
            Rival("the same at 300 × 40", lambda *_: average(*SMALLER), alike_in_the_leading_terms),
        ),
        job=25, reach=1 / 40,
    ),
]
# fmt: on
