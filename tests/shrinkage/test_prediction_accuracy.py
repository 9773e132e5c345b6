import pytest

from tests.accuracy import nist, prediction


@pytest.fixture(scope="module")
def errors():
    return prediction.prediction_errors(draws=3)


@pytest.mark.parametrize("ridge", ["ridge", "RidgeCV"])
def test_the_default_predicts_as_well_as_leave_one_out_ridge(errors, ridge):
    assert prediction.relative_error(errors["all"], "default", ridge) < 1.03


@pytest.mark.parametrize("ridge", ["ridge", "RidgeCV"])
def test_averaged_iterates_beat_ridge_on_tall_designs(errors, ridge):
    assert prediction.relative_error(errors["tall"], "average", ridge) < 1


def test_digits_are_counted_in_the_worst_coefficient():
    assert nist.correct_digits([2.0, 1.0001], ["2", "0.1E+01"]) == pytest.approx(4)
    assert nist.correct_digits([2.0], ["2"]) == nist.CERTIFIED_DIGITS
    assert nist.correct_digits([-2.0], ["2"]) == 0
