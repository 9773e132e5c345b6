"""The guided interval and its p-value."""

import numpy as np
from scipy.special import stdtr, stdtrit

from .arrays import column, squares
from .intervals import Interval
from .roots import increasing_root
from .simplex import simplex_weights

L2_RATIO = 0.1


class GuidedTest:
    """Tests of the contrasts (..., C, params), steered by the MMAe average of linear smoothers.

    `smooth` takes vectors (..., C, k) in the basis to each smoother's fit (..., C, M, k), and
    `traces` (..., M) are the smoothers' degrees of freedom, of which the quadratic penalty leaves
    out `uncounted`.
    """

    def __init__(self, basis, contrasts, smooth, traces, errors, uncounted=0):
        self.uncounted = uncounted
        self.smooth, self.traces, self.df_resid = smooth, traces[..., None, :], basis.df_resid
        self.z, self.rss = basis.full_z[..., None, :], column(basis.rss)
        loadings = contrasts @ basis.full_to_params
        self.length = np.sqrt(squares(loadings))
        self.u = loadings / column(self.length)
        self.t = np.vecdot(self.u, self.z)
        variance, self.df, self.shift = errors.spread(self.u)
        self.s = np.sqrt(variance)

    def _steer(self, tau):
        """Return b for the hypothesis that lies τ standard errors below the estimate."""
        gap = tau * self.s
        z = self.z - self.shift * column(gap)
        variance = (self.rss + gap**2) / (self.df_resid + 1)
        residuals = z[..., None, :] - self.smooth(z)
        linear = (1 - L2_RATIO) * column(variance) * self.traces
        quadratic = L2_RATIO * column(variance) * (self.traces - self.uncounted)
        weights = simplex_weights(residuals.mT, linear, quadratic)
        # As u′z is the hypothesised value, the average lies −u′(Σw·residual) from it.
        distance = -np.vecdot(weights, np.vecdot(residuals, self.u[..., None, :]))
        return np.clip(2 * distance / np.sqrt(variance), -1, 1)

    def _tails(self, tau, b):
        return stdtr(self.df, -tau - b) + stdtr(self.df, -tau)

    def pvalues(self):
        tau = self.t / self.s
        b = self._steer(tau)
        side = np.where(2 * tau + b >= 0, 1, -1)
        return self._tails(side * tau, side * b)

    def interval(self, level):
        side = np.reshape([1.0, -1.0], (2,) + (1,) * self.t.ndim)
        plain = stdtrit(self.df, (1 + level) / 2)

        def excess(reach):
            return np.log((1 - level) / self._tails(reach, side * self._steer(side * reach)))

        start = np.full((2, *self.t.shape), plain)
        reach = increasing_root(excess, start - 1, start + 1, start, plain, 1e-11)
        return Interval(*((self.t - side * reach * self.s) * self.length))
