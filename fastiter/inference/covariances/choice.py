"""From the options `cov_type` and `lags`, and the data, to a covariance."""

from typing import NamedTuple

from ...data.compressed import Compressed
from ...data.rows import Rows
from ...data.sources import need_rows
from ...support import options
from ..contrasts import Basis
from .adaptive import Adaptive
from .classical import Covariance, Settings
from .clustered import CR1, CR2, count_clusters
from .serial import Cosine, NeweyWest
from .unequal import HC1, HC2, HC3

COVARIANCES = {
    kind.name: kind for kind in (Covariance, Adaptive, HC1, HC2, HC3, CR1, CR2, Cosine, NeweyWest)
}


class Choice(NamedTuple):
    """The covariance that the user named, if any, and the fit's usual one."""

    named: type[Covariance] | None
    usual: type[Covariance]
    settings: Settings

    def kind(self, rows: Rows | None) -> type[Covariance]:
        """Return the covariance for some rows, or for a compression."""
        if self.named is not None:
            return self.named
        if rows is None:
            return Covariance
        return self.usual if rows.grouping.clusters is None else CR2

    def check[Data: Rows | Compressed](self, source: Data) -> Data:
        """Refuse data that cannot have this covariance, and mark rows whose order matters."""
        kind, rows = self.named or Covariance, source if isinstance(source, Rows) else None
        if kind.needs_rows:
            need_rows(rows, f'cov_type="{kind.name}"')
        if rows is None:
            return source
        if rows.grouping.clusters is None:
            if kind.needs_clusters:
                raise ValueError(f'cov_type="{kind.name}" needs cluster=, a label for each row')
        elif kind.needs_order:
            raise ValueError(f'cov_type="{kind.name}" is for one time series; leave out cluster=')
        elif count_clusters(rows).min() < 2:
            raise ValueError("cluster has only one label among the rows used; it needs at least 2")
        if kind.needs_order:
            return rows._replace(grouping=rows.grouping._replace(in_order=True))
        return source

    def estimate(self, basis: Basis, rows: Rows | None) -> Covariance:
        """Estimate the covariance from rows that have passed `check`."""
        return self.kind(rows)(basis, rows, self.settings)


def read_cov_type(cov_type: object, lags: object, usual: str, workers: int) -> Choice:
    """Check the options, as far as that can be done without the data."""
    named = None
    if cov_type is not None:
        named = COVARIANCES[options.choice("cov_type", cov_type, COVARIANCES, "None or ")]
    if lags is None:
        return Choice(named, COVARIANCES[usual], Settings(None, workers))
    if named not in (None, NeweyWest):
        raise ValueError(f'lags goes with cov_type="newey-west", not with {cov_type!r}')
    return Choice(NeweyWest, NeweyWest, Settings(options.whole("lags", lags), workers))
