"""Averaging over subsets that are not listed: find some for each replication, and fit those."""

from typing import NamedTuple

import numpy as np

from ..data.rows import Rows
from ..kernels.arrays import Bools, Floats
from ..support.progress import HIDDEN, Bar, progress
from ..support.workers import run, serial_blas
from .criteria import INFORMATION, MALLOWS, penalty_variance, prepare
from .linear import uncounted_columns
from .mending import LIGHTER_PENALTIES
from .model_space import distinct_models
from .models import MAX_CANDIDATES
from .protocol import Averages, CandidateFits
from .search_chains import CHAINS, DRAWS, MOST_ERROR, sampled_subsets
from .search_mallows import smallest_exact, weighted_subsets
from .search_problem import SearchProblem
from .subsets import too_many
from .support import Support
from .weighing import Weighing, weigh

_FEWER = "subsets(max_terms=...), subsets(always=...) or a list of models"


class _Found(NamedTuple):
    """What was kept for one replication."""

    fits: CandidateFits
    weighing: Weighing
    met: int
    errors: Floats | None = None  # of the free terms' importances, if they were sampled


def only_listed(fits: CandidateFits, need: str, otherwise: str) -> ValueError:
    """Return the error for something that needs every candidate of a space that is searched."""
    assert fits.space.unlisted is not None
    if (excess := fits.space.unlisted.excess) is None:
        return ValueError(f"{need} needs every subset listed, so leave out search=True")
    reason = f"{need} needs every subset listed ({otherwise}), and {excess}"
    return too_many(reason, len(fits.space.schema.terms), int(fits.data.facts.rows[0]))


def _check(fits: CandidateFits, rows: Rows | None, name: str, l2_ratio: float) -> None:
    """Refuse at once what a search cannot do."""
    data, need = fits.data, f'criterion="{name}"'
    if name not in MALLOWS and not (name in INFORMATION and fits.is_linear):
        need += "" if fits.is_linear else " with a family"
        raise only_listed(fits, need, '"mmae" and "mma" search without listing them')
    prepare(fits, rows, name, l2_ratio)
    if name in INFORMATION and data.replications * CHAINS * DRAWS > MAX_CANDIDATES:
        raise ValueError(
            f"{need} samples subsets for at most {MAX_CANDIDATES // (CHAINS * DRAWS)} replications "
            f'at once, not {data.replications:,}; split the batch, or use "mmae"'
        )
    assert fits.space.choice is not None
    if name in ("aic", "bic") and not data.df.all() and fits.space.choice.max_terms is None:
        raise ValueError(
            f"{need} favours subsets that all but interpolate where the full model has no residual "
            'degrees of freedom; use "aicc", or subsets(max_terms=...)'
        )


class _Searcher:
    """Searches for one replication at a time, and puts its average in `out`."""

    def __init__(
        self, fits: CandidateFits, rows: Rows | None, name: str, l2_ratio: float, out: Averages
    ) -> None:
        self._fits, self._name, self._l2_ratio, self._out = fits, name, l2_ratio, out
        self.problem = SearchProblem(fits)
        if name in MALLOWS:
            uncounted = uncounted_columns(fits.space, fits.data)
            self._uncounted = None if uncounted is None else fits.data.spread(uncounted[:, 0])
            self._variance = penalty_variance(fits)

    def _weigh(
        self, r: int, subsets: Bools, out: Averages | None
    ) -> tuple[CandidateFits, Weighing, bool]:
        """Fit distinct subsets by the walk, which has the last word on which are barred.

        Also returns whether their weights had to be mended.
        """
        fits = self._fits.over(self._fits.space.found(self.problem.whole(subsets)))
        criterion = prepare(fits, None, self._name, self._l2_ratio)
        return fits, weigh(criterion, None, out, r), criterion.has_mended

    def by_mallows(self, r: int, bar: Bar) -> _Found:
        """Find the subsets that have Mallows weight, and weigh them."""
        terms, variance = self.problem.terms, float(self._variance[r])
        subsets, met = np.zeros((1, len(self.problem.free)), bool), 1
        if not np.isfinite(variance):  # the replication fails
            return _Found(*self._weigh(r, subsets, self._out)[:2], met)
        regression, k = self.problem.regression(r)
        k -= 0.0 if self._uncounted is None else self._uncounted[r]
        subsets, met = weighted_subsets(terms, regression, variance, self._l2_ratio, k, bar)
        fits, weighing, is_mended = self._weigh(r, subsets[distinct_models(subsets)[0]], self._out)
        if is_mended:  # it wants the subsets of lighter penalties to choose from
            for share in LIGHTER_PENALTIES:
                lighter = share * variance, self._l2_ratio
                more, count = weighted_subsets(terms, regression, *lighter, k, bar)
                subsets, met = np.vstack([subsets, more]), met + count
            fits, weighing, _ = self._weigh(r, subsets[distinct_models(subsets)[0]], self._out)
        return _Found(fits, weighing, met)

    def by_chains(self, r: int, bar: Bar) -> _Found:
        """Sample subsets, and weigh them by their visits."""
        data, terms = self._fits.data, self.problem.terms
        regression, k = self.problem.regression(r)
        if not regression.rss:  # an exact subset takes all the weight
            exact, met = smallest_exact(terms, regression)
            if len(exact):
                found = _Found(*self._weigh(r, exact, self._out)[:2], met)
                if not self._out.rss[r]:
                    return found
        draws, errors = sampled_subsets(terms, regression, self._name, k, self._fits.workers, bar)
        if errors.max() >= MOST_ERROR:
            worst = data.schema.terms[self.problem.free[errors.argmax()]]
            raise RuntimeError(
                f'under criterion="{self._name}" the Markov chains did not agree: the importance '
                f"of {worst!r} has a Monte Carlo error of {errors.max():.3f}, against a limit of "
                f'{MOST_ERROR}. Use "mmae", or {_FEWER}'
            )
        firsts, which = distinct_models(draws)
        fits, weighing, _ = self._weigh(r, draws[firsts], None)
        starts, allowed, _ = weighing.support
        visits = np.bincount(which)[allowed]
        if allowed.size > 1 and visits.sum() < (1 - MOST_ERROR) * len(draws):
            raise RuntimeError(f"these columns are too nearly dependent to sample; use {_FEWER}")
        support = Support(starts, allowed, visits / visits.sum())
        fits.average(r, support, None, self._out)
        return _Found(fits, weighing._replace(support=support), firsts.size, errors)


def _united(seed: CandidateFits, parts: list[_Found]) -> tuple[CandidateFits, Weighing]:
    """Return the models that some replication kept, and each one's weights on its own."""
    models = np.concatenate([part.fits.space.models() for part in parts])
    assert seed.space.unlisted is not None
    firsts, which = distinct_models(models[:, seed.space.unlisted.order])
    supports, start = [], 0
    for part in parts:
        starts, candidates, weights = part.weighing.support
        supports.append(Support(starts, which[start + candidates], weights))
        start += len(part.fits.space)
    weighing = parts[0].weighing._replace(support=Support.join(supports))
    return seed.over(seed.space.found(models[firsts])), weighing


def search(
    seed: CandidateFits, rows: Rows | None, name: str, l2_ratio: float, out: Averages
) -> tuple[CandidateFits, Weighing]:
    """Return the candidates that a search keeps, and their weights; put the averages in `out`."""
    _check(seed, rows, name, l2_ratio)
    searcher, count = _Searcher(seed, rows, name, l2_ratio, out), seed.data.replications
    find = searcher.by_mallows if name in MALLOWS else searcher.by_chains
    total, unit = (None, "models") if count == 1 else (count, "replications")
    with serial_blas, progress(total, unit) as bar:

        def task(r: int) -> _Found:
            found = find(r, bar if count == 1 else HIDDEN)
            bar.update(1)
            return found

        # Under an information criterion, the threads go to one replication's chains at a time.
        parts = (
            run(task, range(count), seed.workers) if name in MALLOWS else [*map(task, range(count))]
        )
    fits, weighing = parts[0][:2] if count == 1 else _united(seed, parts)
    errors = np.zeros((count, len(seed.space.schema.terms)))
    for own, part in zip(errors, parts, strict=True):
        own[searcher.problem.free] = 0.0 if part.errors is None else part.errors
    met = f"met {sum(part.met for part in parts):,} models"
    if any(part.errors is not None for part in parts):
        notes = (
            f"Searched the subsets with {CHAINS} Markov chains, which {met}",
            f"The Monte Carlo error of each importance is at most {errors.max():.4f}",
        )
        return fits, weighing._replace(notes=notes, importance_error=errors)
    how = f" with penalty={seed.space.penalty:g}" if name in MALLOWS else ""
    note = f"Searched the subsets{how}: {met} and kept {len(fits.space):,}"
    return fits, weighing._replace(notes=(note,))
