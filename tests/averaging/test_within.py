"""Keeping only the best models, in batches and under the jackknife."""

import numpy as np
import pytest

import fastiter as fi
from tests.designs import assert_close, limits, noisy


@pytest.mark.parametrize("criterion", ["mmae", "mma", "aicc"])
@pytest.mark.parametrize("choice", [{"delta": 2}, {"weight": 0.9}])
def test_each_replication_keeps_its_own_models(criterion, choice):
    X, y, _ = noisy(30, 4, count=(5,))
    batch = fi.average(X, y, criterion=criterion).within(**choice)
    singles = [
        fi.average(*data, criterion=criterion).within(**choice) for data in zip(X, y, strict=True)
    ]
    assert_close(batch.params, [fit.params for fit in singles], 1e-8)
    assert_close(batch.conf_int().lower, [fit.conf_int().lower for fit in singles], 1e-8)


@pytest.mark.parametrize("criterion", ["jma", "hrcp"])
def test_weights_that_need_the_rows_are_rescaled(criterion):
    fit = fi.average(*noisy(30, 5)[:2], criterion=criterion)
    best, ordered = fit.within(weight=0.7), np.sort(fit.weights)[::-1]
    kept = ordered[: np.argmax(ordered.cumsum() >= 0.7) + 1]
    assert_close(np.sort(best.weights)[::-1], kept / kept.sum())
    assert_close(limits(best.conf_int()), limits(fit.conf_int()))
