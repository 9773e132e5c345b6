"""The covariances for errors that are correlated along the rows, taken in their order."""

import math
from collections.abc import Iterator

import numpy as np
import scipy

from ...data.rows import Rows
from ...kernels.arrays import Floats, Ints
from ...kernels.inference.clusters import FITTED_EXACTLY
from ...kernels.inference.windows import add_windows
from ...support.workers import spans
from .classical import Settings
from .dependent import BATCH_ENTRIES, MOST_WRITTEN, Dependent, matrix_power
from .unequal import df_correction

# With more rows than this for each coefficient, the cosine estimator's N is a multiple of I.
_LONG = 200
# SciPy transforms several vectors at once, in the lanes of a register.
_TRANSFORMED_TOGETHER = 4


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

    def _sum(
        self, rows: Rows, live: Ints, designs: slice, settings: Settings, omega: Floats
    ) -> None:
        """Fill some designs' Ω, (designs, K, k, k), from their `live` rows."""
        raise NotImplementedError

    def _load(
        self, rows: Rows, chosen: Ints, designs: slice, old: int = 0
    ) -> tuple[Floats, Floats]:
        """Return Q, (designs, k, n), and e, (designs, K, n). The first `old` rows came before."""
        is_run = chosen[-1] - chosen[0] < chosen.size  # which needs no copy of X
        Q, e = self._whole.load(
            rows, slice(chosen[0], chosen[-1] + 1) if is_run else chosen, designs
        )
        new = Q[:, :, old:]
        if (exact := np.einsum("dkt,dkt->dt", new, new) > 1 - FITTED_EXACTLY).any():
            some = new[:, :, exact.any(axis=0)]
            self._unseen[designs] += (some * exact[:, None, exact.any(axis=0)]) @ some.mT
        return Q, e

    def _estimate(self, rows: Rows, settings: Settings) -> None:
        (count, responses, _), size = self.basis.data.z.shape, self._whole.size
        omega, live = self._whole_omega.reshape(count, responses, size, size), rows.all_roots > 0
        together = BATCH_ENTRIES / (size * live.shape[1]) if (live == live[0]).all() else 1
        for first, last in spans(count, together):
            own = slice(first, last)
            self._sum(rows, live[first % len(live)].nonzero()[0], own, settings, omega[own])


def _cosine_sums(Q: Floats, factors: Floats, count: int) -> Iterator[Floats]:
    """Yield Σ φ_jt f_t q_t, (designs, some factors, k, J), for J = `count` cosines.

    φ_jt = √(2/J) cos(πj(t − ½)/T). The products are made a few at a time, to keep them small.
    """
    vectors = spans(Q.shape[1], max(BATCH_ENTRIES / Q[:, 0].size, _TRANSFORMED_TOGETHER))
    for first, last in spans(factors.shape[1], BATCH_ENTRIES / Q.size):
        sums = np.empty((len(Q), last - first, Q.shape[1], count))
        for a, b in vectors:
            products = Q[:, None, a:b] * factors[:, first:last, None]
            sums[:, :, a:b] = scipy.fft.dct(products, overwrite_x=True)[..., 1 : count + 1]
        yield sums / math.sqrt(2 * count)


def _white_noise_mean(Q: Floats, count: int) -> Floats:
    """Return N = Q′ diag(Σ φ²) Q − Σ W², the mean of Σ L L′ under white noise."""
    rows = Q.shape[2]
    angles = np.pi * (np.arange(rows) + 0.5) / rows
    squares = 1 + np.sin(count * angles) * np.cos((count + 1) * angles) / (count * np.sin(angles))
    mean: Floats = (Q * squares) @ Q.mT
    for columns in _cosine_sums(Q, Q, count):
        mean -= (columns @ columns.mT).sum(axis=1)
    return mean


class Cosine(_Serial):
    """The equal-weighted cosine estimator, on J = ⌊0.4 T^(2/3)⌋ degrees of freedom."""

    name = "hac"

    def __str__(self) -> str:
        return f"{self.name} errors from {self._df.max():,.0f} cosines"

    def _sum(
        self, rows: Rows, live: Ints, designs: slice, settings: Settings, omega: Floats
    ) -> None:
        (Q, e), T, facts = self._load(rows, live, designs), live.size, self.basis.data.facts
        self._df[designs] = count = max(int(0.4 * T ** (2 / 3) + 1e-9), 1)
        k = (facts.rank + facts.fixed)[designs, None, None]
        root = np.eye(Q.shape[1]) * np.sqrt(T / np.maximum(T - k, 1))
        if (short := _LONG * k >= T).any():
            exact = matrix_power(*np.linalg.eigh(_white_noise_mean(Q, count)), -0.5, 1e-10)
            root = np.where(short, exact, root)
        sums = root[:, None] @ np.concatenate(list(_cosine_sums(Q, e, count)), axis=1)
        np.matmul(sums, sums.mT, out=omega)


class NeweyWest(_Serial):
    """Bartlett's weights on the scores' autocovariances up to `lags`, times T / ν."""

    name = "newey-west"

    def __str__(self) -> str:
        return f"{self.name} errors with {self._lags:,} lags"

    def _sum(
        self, rows: Rows, live: Ints, designs: slice, settings: Settings, omega: Floats
    ) -> None:
        T, data = live.size, self.basis.data
        usual = min(int(4 * (T / 100) ** (2 / 9)), T - 1)
        self._lags = lags = usual if settings.lags is None else settings.lags
        if lags >= T:
            raise ValueError(f"lags must be less than the {T:,} rows, not {lags:,}")
        self._df[designs] = data.df.reshape(len(data.z), -1)[designs].max(axis=1)
        # Two rows share lags + 1 − their distance of the windows, which is Bartlett's weight.
        for start, stop in spans(T, max(BATCH_ENTRIES / self._whole.size, 8 * lags)):
            old = min(start, lags)
            Q, e = self._load(rows, live[start - old : stop], designs, old)
            add_windows(Q, e, lags, old, Q.shape[2] + (lags if stop == T else 0), omega)
        omega *= df_correction(self.basis).reshape(len(data.z), -1, 1, 1)[designs] / (lags + 1)
