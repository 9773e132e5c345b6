"""What the kernels of a search take: the terms that come and go, and their columns."""

import functools

import numpy as np

from ..kernels.arrays import Bools, Floats, Ints
from ..kernels.averaging.rounded import DECISIVE, ROUNDED
from ..kernels.averaging.sweep import CLASHES, DEPENDENT, NEEDED_BY, NEEDS, Regression, Terms
from ..kernels.constants import EPS
from .linear import project
from .model_space import ModelSpace
from .protocol import CandidateFits

# In cross products, a share of the response's sum of squares below this may be rounding error.
LEAST_SQUARES = 1e-14


def _free_terms(space: ModelSpace) -> list[int]:
    """Return the terms, in the walk's order, that are neither always in nor always out."""
    assert space.choice is not None
    assert space.unlisted is not None
    always, pairs = set(space.choice.always), space.unlisted.clashes
    out = {b for pair in pairs for a, b in (pair, pair[::-1]) if a in always}
    out |= {needing for needed, needing in space.choice.needs if needed in out}
    return [term for term in space.unlisted.order[space.fixed :].tolist() if term not in out]


def _describe_terms(space: ModelSpace, free: list[int]) -> Terms:
    assert space.choice is not None
    assert space.unlisted is not None
    place = {term: i for i, term in enumerate(free)}
    links = [(b, a, NEEDS) for a, b in space.choice.needs]
    links += [(a, b, NEEDED_BY) for a, b in space.choice.needs]
    links += [(*own, CLASHES) for pair in space.unlisted.clashes for own in (pair, pair[::-1])]
    rows = {(place[a], place[b], kind) for a, b, kind in links if a in place and b in place}
    table = np.array(sorted(rows), np.int64).reshape(-1, 3)
    widths = np.diff(space.schema.term_starts)[free]
    return Terms(
        np.append(0, widths.cumsum()),
        np.arange(len(free)).repeat(widths),
        np.searchsorted(table[:, 0], np.arange(len(free) + 1)),
        table[:, 1:].copy(),
        space.choice.max_terms or len(free),
        int(np.flatnonzero(widths > 1).max(initial=-1)),
    )


class SearchProblem:
    """The subsets of a space that is to be searched, and each replication's regression on them."""

    def __init__(self, fits: CandidateFits) -> None:
        self.fits, space, data = fits, fits.space, fits.data
        self.free = _free_terms(space)
        self.terms = _describe_terms(space, self.free)
        shifts = space.schema.term_starts[self.free] - self.terms.starts[:-1]
        self._columns: Ints = np.arange(self.terms.owners.size) + shifts[self.terms.owners]
        self._caps = fits.caps
        self._variance = np.nan_to_num(data.unit_variance(fits.sigma2))
        self._design = functools.lru_cache(maxsize=1)(self._conditioned)

    def whole(self, models: Bools) -> Bools:
        """Return subsets of the free terms as models of all the terms."""
        whole = self.fits.space.models().repeat(len(models), axis=0)
        whole[:, self.free] = models
        return whole

    def regression(self, r: int) -> tuple[Regression, float]:
        """Return a replication's regression, and its smallest model's number of coefficients."""
        data, space = self.fits.data, self.fits.space
        d, response = divmod(r, data.z.shape[1])
        smallest = project(space, data, r, data.z[d, response][None], True, False)
        assert smallest.residuals is not None
        rows, k = float(data.facts.rows[d]), float(smallest.k[0, 0])
        most = rows + space.may_saturate if data.distinct is None else data.distinct[r]
        rank = data.facts.rank[d] + space.schema.intercept * data.facts.fixed[d]
        regression = Regression(
            *self._design(d),
            smallest.residuals[0, 0],
            float(data.rss[r]),
            float(self._variance[r]),
            rows - k,
            int(min(most - 1, rank) - k),
        )
        if data.df[r] and not (data.facts.triangular[d] and data.facts.accuracy[d] < 1e4 * EPS):
            _refuse_hidden_signal(regression)
        return regression, k

    def _left_by(self, model: ModelSpace, d: int, vectors: Floats) -> Floats:
        data = self.fits.data
        left = project(model, data, d * data.z.shape[1], vectors[None], True, False).residuals
        assert left is not None
        return left[0, :, 0]

    def _conditioned(self, d: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the leading fields of a design's `Regression`.

        A column is freed of the terms that it never goes without. That changes no subset's span,
        and spares the cross products the ill-conditioning of a year and its powers.
        """
        data, space = self.fits.data, self.fits.space
        starts, _, link_starts, links, _, _ = self.terms
        given = data.arrays.factor[d].T[self._columns]
        columns = self._left_by(space, d, given) if space.fixed else given.copy()
        for term in np.flatnonzero(np.diff(link_starts)):
            others, kinds = links[link_starts[term] : link_starts[term + 1]].T
            needed = np.isin(np.arange(len(self.free)), others[kinds == NEEDS])
            if needed.any():
                own = slice(starts[term], starts[term + 1])
                columns[own] = self._left_by(space.found(self.whole(needed[None])), d, given[own])
        squares = np.vecdot(columns, columns)
        noise = np.maximum(64 * data.columns.noise[d, self._columns], 1e-11) * data.deficient[d]
        squares[squares <= noise**2] = np.inf  # nothing is left of these
        columns /= np.sqrt(squares)[:, None]
        caps = np.full(squares.size, np.nan) if self._caps is None else self._caps[d, self._columns]
        rounded, caps = np.where(np.isnan(caps), np.inf, [ROUNDED * squares, caps * squares])
        return columns, columns @ columns.T, rounded, caps


def _refuse_hidden_signal(problem: Regression) -> None:
    """Refuse a response that depends on a difference of columns too fine for cross products."""
    columns, singular, directions = np.linalg.svd(problem.columns, full_matrices=False)
    fine = np.flatnonzero(singular[: problem.most_rank] ** 2 < 10 * DEPENDENT)
    signal, duals = directions[fine] @ problem.z, columns[:, fine] / singular[fine]
    inflation = np.vecdot(duals, duals)
    # Either one column is decisive, or together they gain far more than chance would.
    gains = (duals @ signal) ** 2 / np.maximum(inflation, ROUNDED)
    excess = signal @ signal / (DECISIVE - 5 + fine.size + 4 * fine.size**0.5)
    if max(gains.max() / DECISIVE, excess) > (problem.sigma2 or LEAST_SQUARES):
        raise ValueError(
            "the response depends on a difference between columns that agree to five digits or "
            "more, which is too fine for a search of the subsets. Put those terms in "
            "subsets(always=...), replace one by its difference from the others, or centre them"
        )
