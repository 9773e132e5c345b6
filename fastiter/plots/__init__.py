"""Pictures of fits and studies.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. None changes
matplotlib's settings, and the user's names are drawn as plain text.
"""

from .averaging import density, importance, weights
from .effects import effect
from .inference import intervals
from .shrinkage import bias_variance, rule, trace
from .studies import coverage, risk

__all__ = [
    "bias_variance",
    "coverage",
    "density",
    "effect",
    "importance",
    "intervals",
    "risk",
    "rule",
    "trace",
    "weights",
]
