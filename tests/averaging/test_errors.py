"""Bad arguments to model averaging get an error that names them."""

import numpy as np
import pytest

import fastiter as fi

rng = np.random.default_rng(0)
X, y = rng.normal(size=(20, 3)), rng.normal(size=20)
MIXTURE = {"estimates": [0, 1], "se": [1, 2], "weights": [0.5, 0.5], "df": 5}
E = rng.normal(size=(5, 2))

# For each call, arguments that work.
CALLS = {
    "average": (
        fi.average,
        {"X": X, "y": y, "models": fi.subsets(), "criterion": "mmae", "l2_ratio": 0.1}
        | {"sigma2": 1, "intercept": True, "sample_weight": None, "missing": "raise"}
        | {"cov_type": "classical", "workers": 1, "data": None},
    ),
    "subsets": (
        lambda **rules: fi.average(X, y, models=fi.subsets(**rules)),
        {"always": (), "max_terms": None, "exclude": ()},
    ),
    "nested": (lambda start: fi.average(X, y, models=fi.nested(start)), {"start": 0}),
    "conf_int": (
        lambda **options: fi.average(X, y).conf_int(**options),
        {"level": 0.9, "method": "bootstrap-t", "draws": 10, "rng": 0},
    ),
    "interval": (lambda c: fi.average(X, y).interval(c), {"c": np.ones(4)}),
    "mean_interval": (lambda **rows: fi.average(X, y).mean_interval(**rows), {"X": X}),
    "summary": (lambda level: fi.average(X, y).summary(level=level), {"level": 0.9}),
    "top": (lambda k: fi.average(X, y).top(k), {"k": 1}),
    "estimates": (
        lambda contrast: fi.candidates(X, y).estimates(contrast),
        {"contrast": np.ones(4)},
    ),
    "weights": (
        lambda **options: fi.candidates(X, y).weights(**options),
        {"criterion": "jma", "X": X, "y": y},
    ),
    "given": (lambda weights: fi.candidates(X, y).average(weights), {"weights": np.eye(8)[0]}),
    "simplex": (fi.simplex_weights, {"residuals": E, "linear": [1, 2], "diagonal": 0}),
    "mmae": (fi.mmae_weights, {"residuals": E, "k": [1, 2], "sigma2": 1, "l2_ratio": 0.1}),
    "ic": (fi.ic_weights, {"values": [1, 2]}),
    "mata": (fi.mata_interval, MIXTURE | {"level": 0.9}),
    "wald": (fi.wald_interval, MIXTURE | {"level": 0.9}),
    "cdf": (fi.mata_cdf, MIXTURE | {"theta": 0}),
    "bootstrap": (fi.bootstrap_interval, {"replicates": E.T, "weights": [0.5, 0.5], "level": 0.9}),
}
ABSURD = [
    *(None, "", "text", b"x", object(), len, True, 1j, -1, 0, 2.5, 10**12, 10**400),
    *(np.nan, np.inf, -np.inf, 1e308, 5e-324, [], [[]], {}, {"a": 1}, [None], ["a", "b"]),
    *([[1], [1, 2]], [[True], [True, False]], [1e308, -1e308], [np.nan, 1], [10**400, 1]),
    *(np.array(1), np.empty((0, 2)), np.empty((2, 0)), np.ones((2, 2, 2, 2))),
]


@pytest.mark.parametrize(
    ("call", "name"), [(call, name) for call in CALLS for name in CALLS[call][1]]
)
def test_an_absurd_argument_works_or_is_named(call, name):
    function, arguments = CALLS[call]
    function(**arguments)
    words = {"always": "models", "exclude": "models", "contrast": "c ", "X": "formula"}
    obscure = []
    for value in ABSURD:
        try:
            result = function(**arguments | {name: value})
        except Exception as error:
            named = name in str(error) or words.get(name, name) in str(error)
            if not (named and isinstance(error, ValueError | TypeError)):
                obscure.append(f"{value!r:.30}: {error!r:.120}")
        else:
            numbers = [*result] if isinstance(result, fi.Interval) else result
            if isinstance(numbers, list | float | np.ndarray) and np.isnan(numbers).any():
                obscure.append(f"{value!r:.30}: NaN")
    assert not obscure, "\n".join(obscure)


def spoilt(array, position, value):
    array = array.copy()
    array[position] = value
    return array


@pytest.mark.parametrize(
    ("call", "change", "message"),
    [
        ("average", {"X": spoilt(X, (7, 2), np.nan)}, "X.*NaN.*row 7, column 2"),
        ("average", {"X": spoilt(X, (7, 2), -np.inf), "models": [[0]]}, "X.*inf.*row 7, column 2"),
        ("average", {"X": np.ma.masked_equal(X, X[4, 1])}, "row 4, column 1"),
        ("average", {"y": spoilt(y, 3, np.inf)}, "y.*row 3"),
        ("average", {"y": y[:-1]}, r"y has shape \(19,\).*20 rows"),
        ("average", {"X": X + 0j}, "X.*complex"),
        ("average", {"X": X.astype(str)}, "X.*text"),
        ("average", {"X": X[:0], "y": y[:0]}, "no rows"),
        ("average", {"sample_weight": spoilt(y**2, 5, -1)}, "sample_weight.*row 5"),
        ("average", {"criterion": "AICk"}, "criterion.*'aicc'.*'AICk'"),
        ("average", {"l2_ratio": 1.5}, "l2_ratio.*0 to 1"),
        ("average", {"models": [["wt"]]}, "'wt'.*'x0', 'x1', 'x2'"),
        ("average", {"models": [[3]]}, "position 3.*0 to 2"),
        ("average", {"models": ["x0", "x1"]}, "list of terms for each"),
        ("average", {"models": fi.nested}, r"nested\(\)"),
        ("average", {"models": np.tri(3, dtype=int)}, "boolean"),
        ("average", {"models": np.tri(2, dtype=bool)}, "3 terms"),
        ("subsets", {"always": [0, 1], "exclude": [(1, 0)]}, "exclude.*always"),
        ("subsets", {"exclude": ("x0", "x1")}, "exclude.*pairs"),
        ("nested", {"start": 4}, "start.*0 to 3"),
        ("conf_int", {"level": 95}, "level.*0.95"),
        ("conf_int", {"method": "bca"}, "method.*'guided'"),
        ("conf_int", {"draws": 10**12}, "draws.*10,000,000"),
        ("interval", {"c": np.ones(3)}, "shape"),
        ("interval", {"c": {"wt": 1}}, "wt"),
        ("weights", {"X": None, "y": None}, "jma.*X="),
        ("weights", {"y": y[::-1]}, "not the data"),
        ("given", {"weights": np.ones(8)}, "sum to 1"),
        ("given", {"weights": np.r_[2, -1, np.zeros(6)]}, "0 or more"),
        ("mata", {"weights": [0.5, 0.6]}, "sum to 1"),
        ("mata", {"se": [1, -1]}, "se must"),
        ("wald", {"df": 0}, "df must"),
        ("bootstrap", {"weights": [1, 1]}, "sum to 1"),
        ("simplex", {"diagonal": -1}, "diagonal.*0 or more"),
        ("mmae", {"k": [1, 2, 3]}, "k has shape"),
        ("mmae", {"k": [1, -2]}, "k must"),
    ],
)
def test_the_error_gives_the_cause_and_what_is_allowed(call, change, message):
    function, arguments = CALLS[call]
    with pytest.raises((ValueError, TypeError), match=message):
        function(**arguments | change)


def test_level_is_keyword_only():
    with pytest.raises(TypeError, match="positional"):
        fi.average(X, y).conf_int(0.05)


def test_the_error_for_given_weights_describes_the_row_at_fault():
    found, even = fi.candidates(X, np.c_[y, y**2, y**3]), np.full(8, 1 / 8)
    with pytest.raises(ValueError, match=r"the first that fail sum to 2$"):
        found.average([np.full(8, np.nan), even, 2 * even])
    with pytest.raises(ValueError, match=r"the first that fail include -1$"):
        found.average([even, np.r_[2, -1, np.zeros(6)], even])
