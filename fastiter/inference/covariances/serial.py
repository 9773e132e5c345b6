"""The covariances for errors that are correlated along the rows, taken in their order."""

import math

import numpy as np
import scipy

from ...data.rows import Rows
from ...kernels.arrays import Floats, Ints
from ...support.workers import serial_blas, spans
from .classical import Settings
from .dependent import FITTED_EXACTLY, MOST_WRITTEN, Dependent, matrix_power
from .unequal import df_correction

_BATCH_ENTRIES = 2**20
# With more rows than this for each coefficient, the cosine estimator's N is a multiple of I.
_LONG = 200


class _Serial(Dependent):
    needs_order = True

    def _written(self, rows: Rows) -> Ints:
        assert rows.grouping.effects is not None
        groups = np.flatnonzero(rows.grouping.effects.span.weights)
        if groups.size > MOST_WRITTEN:
            raise ValueError(
                f'cov_type="{self.name}" is for one time series, and allows at most {MOST_WRITTEN} '
                f"absorbed groups, not {groups.size:,}; for a panel use cluster="
            )
        return groups

    def _sum(self, Q: Floats, e: Floats, designs: slice, settings: Settings) -> Floats:
        """Return Ω, (designs, K, k, k), from Q, (designs, k, T), and e, (designs, K, T)."""
        raise NotImplementedError

    def _estimate(self, rows: Rows, settings: Settings) -> None:
        (count, responses, _), size = self.basis.data.z.shape, self._whole.size
        omega, live = self._whole_omega.reshape(count, responses, size, size), rows.all_roots > 0
        together = _BATCH_ENTRIES / (size * live.shape[1]) if (live == live[0]).all() else 1
        with serial_blas:
            for first, last in spans(count, together):
                own = slice(first, last)
                Q, e = self._whole.load(rows, np.flatnonzero(live[first % len(live)]), own)
                exact = np.einsum("dkt,dkt->dt", Q, Q) > 1 - FITTED_EXACTLY
                if exact.any():
                    self._unseen[own] = (Q * exact[:, None]) @ Q.mT
                omega[own] = self._sum(Q, e, own, settings)


def _by_responses(Q: Floats, e: Floats) -> list[Floats]:
    """Split residuals, (designs, K, T), so that their products with Q stay small."""
    return [e[:, a:b] for a, b in spans(e.shape[1], _BATCH_ENTRIES / Q.size)]


def _cosine_sums(values: Floats, count: int) -> Floats:
    """Return Σ φ_jt values_t for j = 1 to J = `count`, with φ_jt = √(2/J) cos(πj(t − ½)/T)."""
    sums: Floats = scipy.fft.dct(values, overwrite_x=True)[..., 1 : count + 1]
    return sums / math.sqrt(2 * count)


def _white_noise_mean(Q: Floats, count: int) -> Floats:
    """Return N = Q′ diag(Σ φ²) Q − Σ W², the mean of Σ L L′ under white noise."""
    rows = Q.shape[2]
    angles = np.pi * (np.arange(rows) + 0.5) / rows
    squares = 1 + np.sin(count * angles) * np.cos((count + 1) * angles) / (count * np.sin(angles))
    mean: Floats = (Q * squares) @ Q.mT
    for i in range(Q.shape[1]):
        columns = _cosine_sums(Q * Q[:, i, None], count)
        mean -= columns @ columns.mT
    return mean


class Cosine(_Serial):
    """The equal-weighted cosine estimator, on J = ⌊0.4 T^(2/3)⌋ degrees of freedom."""

    name = "hac"

    def __str__(self) -> str:
        return f"{self.name} errors from {self._df.max():,.0f} cosines"

    def _sum(self, Q: Floats, e: Floats, designs: slice, settings: Settings) -> Floats:
        rows, facts = Q.shape[2], self.basis.data.facts
        self._df[designs] = count = max(int(0.4 * rows ** (2 / 3) + 1e-9), 1)
        k = (facts.rank + facts.fixed)[designs, None, None]
        root = np.eye(Q.shape[1]) * np.sqrt(rows / np.maximum(rows - k, 1))
        if (short := rows <= _LONG * k).any():
            exact = matrix_power(*np.linalg.eigh(_white_noise_mean(Q, count)), -0.5, 1e-10)
            root = np.where(short, exact, root)
        parts = [_cosine_sums(Q[:, None] * own[:, :, None], count) for own in _by_responses(Q, e)]
        sums = root[:, None] @ np.concatenate(parts, axis=1)
        omega: Floats = sums @ sums.mT
        return omega


class NeweyWest(_Serial):
    """Bartlett's weights on the scores' autocovariances up to `lags`, times T / ν."""

    name = "newey-west"

    def __str__(self) -> str:
        return f"{self.name} errors with {self._lags:,} lags"

    def _sum(self, Q: Floats, e: Floats, designs: slice, settings: Settings) -> Floats:
        rows, data, parts = Q.shape[2], self.basis.data, []
        usual = min(int(4 * (rows / 100) ** (2 / 9)), rows - 1)
        self._lags = lags = usual if settings.lags is None else settings.lags
        if lags >= rows:
            raise ValueError(f"lags must be less than the {rows:,} rows, not {lags:,}")
        self._df[designs] = data.df.reshape(len(data.z), -1)[designs].max(axis=1)
        for own in _by_responses(Q, e):
            # Two rows share lags + 1 − their distance of the windows, which is Bartlett's weight.
            windows = np.zeros((*own.shape[:2], Q.shape[1], rows + lags))
            np.multiply(Q[:, None], own[:, :, None], out=windows[..., :rows])
            np.cumsum(windows, axis=-1, out=windows)
            windows[..., lags + 1 :] -= windows[..., : rows - 1]
            parts.append(windows @ windows.mT)
        correction = df_correction(self.basis).reshape(len(data.z), -1, 1, 1)[designs]
        omega: Floats = np.concatenate(parts, axis=1) * correction / (lags + 1)
        return omega
