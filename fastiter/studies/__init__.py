"""Simulation studies of intervals and estimators.

`coverage` and `risk` run methods on the data that designs draw. A design is any function
``(rng, count) -> Sample``, and a method is a name, a built-in choice or any function of a `Sample`.
``python -m fastiter.studies`` reproduces the two publications.
"""

from .choices import estimator, interval, intervals
from .coverage_study import coverage
from .designs import hansen, li_zou, neblik
from .error_designs import autocorrelated, clustered, heteroskedastic
from .glm_designs import generalized
from .risk_study import risk
from .sample import Sample
from .study import Study

__all__ = [
    "Sample",
    "Study",
    "autocorrelated",
    "clustered",
    "coverage",
    "estimator",
    "generalized",
    "hansen",
    "heteroskedastic",
    "interval",
    "intervals",
    "li_zou",
    "neblik",
    "risk",
]
