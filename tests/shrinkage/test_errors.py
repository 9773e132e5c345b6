import numpy as np
import pytest
from scipy import sparse

import fastiter as fi
from tests.designs import regression

X, Y = regression(12, 3)
BETA = np.ones(3)


def spoiled(values, position, value):
    copy = np.array(values, type(value))
    copy[position] = value
    return copy


BAD_DATA = {
    "NaN in X": ({"X": spoiled(X, ([9, 4], [0, 2]), np.nan)}, r"X has .*NaN.* row 4, column 2"),
    "infinity in X": (
        {"X": spoiled(X, (11, 0), -np.inf)},
        r"X has an infinite .* row 11, column 0",
    ),
    "NaN in wide X": ({"X": spoiled(np.tile(X, 5), (3, 14), np.nan)}, r"row 3, column 14"),
    "NaN in y": ({"y": spoiled(Y, 5, np.nan)}, r"y has .*NaN.* row 5"),
    "masked X": ({"X": np.ma.masked_equal(X, X[6, 1])}, r"X has a missing .* row 6, column 1"),
    "masked y": ({"y": np.ma.masked_equal(Y, Y[2])}, r"y has a missing .* row 2"),
    "named column": ({"X": {"wt": spoiled(Y, 1, np.nan)}}, r"row 1, column 'wt'"),
    "infinity is not missing": (
        {"y": spoiled(Y, 3, np.inf), "missing": "drop"},
        r"infinite.* row 3",
    ),
    "all missing": ({"y": Y * np.nan, "missing": "drop"}, r"no rows are left"),
    "negative weight": (
        {"sample_weight": spoiled(Y**2, 8, -1.0)},
        r"sample_weight is -1.0 in row 8",
    ),
    "NaN weight": ({"sample_weight": spoiled(Y**2, 8, np.nan)}, r"sample_weight is nan in row 8"),
    "no weight": ({"sample_weight": 0 * Y}, r"sample_weight is zero in every row"),
    "short weights": ({"sample_weight": np.ones(5)}, r"sample_weight has shape \(5,\).*\(12,\)"),
    "complex X": ({"X": X + 0j}, r"X holds complex"),
    "complex y": ({"y": Y + 1j}, r"y holds complex"),
    "text": ({"X": X.astype(str)}, r"X holds text"),
    "one word": ({"X": [[1, None], [2, "two"]], "y": [1, 2]}, r"'two' in row 1, column 1"),
    "ragged": ({"X": [[1, 2], [3]], "y": [1, 2]}, r"X must be rectangular"),
    "no rows": ({"X": X[:0], "y": Y[:0]}, r"X has no rows"),
    "no columns": ({"X": X[:, :0]}, r"X has no columns"),
    "short y": ({"y": Y[:5]}, r"y has shape \(5,\), but X has 12 rows"),
    "no y": ({"y": None}, r"y is missing"),
    "four axes": ({"X": X[None, None]}, r"X must have shape"),
    "unknown missing": ({"missing": "skip"}, r"missing must be one of 'raise', 'drop'"),
    "intercept as text": ({"intercept": "no"}, r"intercept must be True or False"),
    "no workers": ({"workers": 0}, r"workers must be .* or -1"),
}


@pytest.mark.parametrize("method", [fi.ols, fi.ridge, fi.iterate, fi.compress, fi.compare])
@pytest.mark.parametrize(("arguments", "message"), BAD_DATA.values(), ids=BAD_DATA)
def test_bad_data_are_refused_with_their_place(method, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(**{"X": X, "y": Y} | arguments)


def test_bad_data_in_a_batch_are_an_error_that_names_the_replication():
    with pytest.raises(ValueError, match="row 4, column 2 of replication 1"):
        fi.iterate(spoiled([X, X], (1, 4, 2), np.nan), [Y, Y])
    with pytest.raises(ValueError, match=r"y has .* row 4, column 1"):
        fi.iterate(X, spoiled(np.c_[Y, Y], (4, 1), np.nan))
    with pytest.raises(ValueError, match="for single fits"):
        fi.iterate(X, np.c_[Y, Y], missing="drop")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": -1}, "n must be a whole number from 0"),
        ({"n": 2.5}, "n must be a whole number from 0"),
        ({"n": "best"}, "n must be a whole number or one of 'auto', 'loo'"),
        ({"alpha": 0}, r"alpha must be a number in \(0, 2/λ₁\)"),
        ({"alpha": 1, "n": 3}, r"alpha must be in \(0, 2/λ₁\) = \(0, 0\.0"),
        ({"solver": "qr"}, "solver must be one of 'auto', 'spectral'"),
        ({"cov_type": "HC4"}, "cov_type must be None or one of 'classical', 'adaptive', 'hc1'"),
        ({"sigma2": -1}, "sigma2 must be a finite number, above 0"),
        ({"n": 1e20, "solver": "richardson"}, 'use solver="spectral"'),
    ],
    ids=str,
)
def test_bad_options_are_refused_with_what_is_allowed(options, message):
    with pytest.raises(ValueError, match=message):
        fi.iterate(X, Y, **options)


@pytest.mark.parametrize("method", [fi.ols, fi.iterate])
def test_a_level_is_a_keyword_between_zero_and_one(method):
    with pytest.raises(ValueError, match=r"level must be between 0 and 1, such as 0\.95, not 95"):
        method(X, Y).conf_int(level=95)
    with pytest.raises(TypeError, match="positional"):
        method(X, Y).conf_int(0.05)


def test_bad_new_rows_are_refused():
    fit = fi.iterate(X, Y)
    for ask in (fit.predict, fit.mean_interval, fit.prediction_interval):
        with pytest.raises(ValueError, match=r"shape \(12, 2\).*\(rows, 3\)"):
            ask(X[:, :2])
        with pytest.raises(ValueError, match="row 4, column 2"):
            ask(spoiled(X, (4, 2), np.nan))


def of_fit(name, **options):
    return lambda **arguments: getattr(fi.iterate(X, Y, **options), name)(**arguments)


DATA = {"X": X, "y": Y, "sample_weight": None, "intercept": True, "missing": "raise", "workers": 1}
TRUTH = {"X": X, "beta": BETA, "sigma2": 1, "alpha": None, "scale": True}

# Each call with arguments that work; the test spoils one at a time.
CALLS = {
    "ols": (fi.ols, DATA | {"cov_type": "hc3", "data": None}),
    "ridge": (fi.ridge, {"X": X, "y": Y, "penalty": 1, "scale": True}),
    "iterate": (
        fi.iterate,
        {"X": X, "y": Y, "n": "cp", "alpha": None, "sigma2": 1, "solver": "auto"},
    ),
    "average": (lambda alpha: fi.iterate(X, Y, n="average", alpha=alpha), {"alpha": None}),
    "doubling solver": (
        lambda **a: fi.iterate(X, Y, solver="doubling", **a),
        {"n": 5, "alpha": None},
    ),
    "krylov solver": (
        lambda **a: fi.iterate(solver="krylov", **a),
        {"X": X, "y": Y, "n": "cv", "alpha": None},
    ),
    "compress": (fi.compress, DATA),
    "compare": (fi.compare, {"X": X, "y": Y, "folds": 2, "rng": 0}),
    "collinearity": (fi.collinearity, {"X": X, "intercept": True}),
    "iteration_matrix": (fi.iteration_matrix, {"X": X, "n": 5, "alpha": None}),
    "doubling": (fi.doubling, {"X": X, "steps": None, "alpha": None}),
    "moments": (fi.theory.moments, TRUTH | {"n": [1, 5]}),
    "optimal_n": (fi.theory.optimal_n, TRUTH),
    "sufficient_criteria": (fi.theory.sufficient_criteria, TRUTH | {"n": 5}),
    "critical_n": (fi.theory.critical_n, {"X": X, "c": 1, "alpha": None}),
    "rao_class": (fi.theory.rao_class, {"X": X, "n": 5, "alpha": None}),
    "predict": (of_fit("predict"), {"X": X}),
    "mean_interval": (of_fit("mean_interval"), {"X": X, "level": 0.9}),
    "prediction_interval": (of_fit("prediction_interval"), {"X": X, "level": 0.9}),
    "interval": (of_fit("interval"), {"c": np.ones(4)}),
    "summary": (of_fit("summary"), {"level": 0.9}),
    "path": (of_fit("path"), {"n": None}),
    "krylov path": (of_fit("path", solver="krylov"), {"n": None}),
}
ABSURD = [
    *(None, True, "", "nonsense", b"1", 1j, object(), len, ..., {1, 2}, iter([1])),
    *(0, -1, 2.5, np.nan, np.inf, -np.inf, 1e-300, 1e300, 1e308, 2**64, 10**400, 1 - 1e-16),
    *(
        [],
        [[]],
        {},
        {"a": "b"},
        [None],
        [10**400],
        [[1], [1, 2]],
        np.ones(7),
        np.ones((2, 2, 2, 2)),
    ),
    *(np.array(3.0), np.empty((0, 3)), np.zeros((12, 3)), sparse.csr_array((12, 3))),
    np.arange(12).astype("datetime64[D]"),
]


@pytest.mark.parametrize(
    ("call", "argument"), [(call, argument) for call in CALLS for argument in CALLS[call][1]]
)
def test_an_absurd_argument_works_or_is_named_in_the_error(call, argument):
    function, arguments = CALLS[call]
    names = {
        "c": ("c ", "contrast"),
        "X": ("X", "formula", "y has shape", "beta"),
        "y": ("y ", "response"),
    }
    obscure = []
    for value in ABSURD:
        try:
            repr(function(**arguments | {argument: value}))
        except Exception as error:
            named = any(
                name in str(error) for name in names.get(argument, [f"{argument} ", f"{argument}="])
            )
            if not (named and isinstance(error, ValueError | TypeError)):
                obscure.append(f"{value!r:.30}: {error!r:.150}")
    assert not obscure, "\n".join(obscure)


def test_intercept_is_checked_for_data_compressed_without_one():
    with pytest.raises(ValueError, match="intercept must be True or False"):
        fi.ols(fi.compress(X, Y, intercept=False), intercept="no")


def test_a_warning_points_to_a_script_whose_path_starts_like_the_package():
    script = f"{fi.__path__[0]}_demo.py"
    with pytest.warns(UserWarning, match="lacks full rank") as caught:
        exec(compile("fi.ols(X, Y)", script, "exec"), {"fi": fi, "X": np.c_[X, X], "Y": Y})
    assert caught[0].filename == script
