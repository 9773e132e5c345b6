"""Fits that keep their compression."""

from dataclasses import dataclass

from ..data.compressed import Compressed
from ..inference.contrasts import Basis
from ..kernels.arrays import Floats
from ..kernels.layout import COUNT, OFFSET, ORIGIN
from .fit import Fit


@dataclass(eq=False, repr=False)
class CompressedFit(Fit):
    """A fit that works from a compression."""

    _data: Compressed
    _given_sigma2: float | None
    _workers: int

    @property
    def cov_type(self) -> str:
        """The kind of standard errors: "classical" or "hc3"."""
        return "classical" if self._basis.omega is None else "hc3"

    @property
    def _basis(self) -> Basis:
        raise NotImplementedError

    def _unit_rss_and_edf(self) -> tuple[Floats, Floats]:
        raise NotImplementedError

    def _statistic(self, name: str) -> Floats:
        data = self._data
        if name == "nobs":
            return data.spread(data.facts[:, COUNT])
        if name == "sigma2":
            return data.user_variance(self._given_sigma2)
        rss, edf = self._unit_rss_and_edf()
        return edf if name == "edf" else data.to_user_squares(rss)

    def _centre(self) -> tuple[Floats, Floats] | None:
        if not self._data.is_far_from_zero:
            return None
        data, p = self._data, self._schema.p
        moved = (data.columns[:, OFFSET, :p] * self._params[:, -p:]).sum(axis=1)
        return data.columns[:, ORIGIN, :p], data.response(ORIGIN) + (data.response(OFFSET) - moved)
