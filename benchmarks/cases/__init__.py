"""The one table of cases that is checked, timed and published."""

from .covariances import COVARIANCES
from .features import FEATURES
from .generalized import GENERALIZED
from .jobs import JOBS
from .search import SEARCH
from .steps import STEPS
from .studies import STUDIES
from .sweep import SWEEP

CASES = {
    case.id: case
    for case in [*JOBS, *STUDIES, *COVARIANCES, *GENERALIZED, *SEARCH, *SWEEP, *FEATURES, *STEPS]
}
