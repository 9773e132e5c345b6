"""Many bracketed roots at once."""

import numpy as np

SECANT_STEPS = 15


def increasing_root(function, low, high, start, slope, tolerance):
    """Solve function(x) = 0 by secant steps, and by bisection where those fail.

    `slope` is a guess at the derivative, for the first step.
    """
    x = np.clip(start, low, high)
    value, done = function(x), np.zeros(x.shape, dtype=bool)
    for count in range(SECANT_STEPS + 60):
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        with np.errstate(all="ignore"):
            secant = x - value / slope
        usable = (low <= secant) & (secant <= high) & (count < SECANT_STEPS)
        following = np.where(done, x, np.where(usable, secant, (low + high) / 2))
        done |= np.abs(following - x) <= tolerance
        if done.all():
            break
        following_value = function(following)
        with np.errstate(all="ignore"):
            slope = (following_value - value) / (following - x)
        x, value = following, following_value
    return following
