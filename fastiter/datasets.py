"""Example data."""

import numpy as np

from .kernels.arrays import Floats

_LONGLEY_COLUMNS = ("GNPDEFL", "GNP", "UNEMP", "ARMED", "POP", "YEAR")
_LONGLEY = (
    (60323, 83, 234289, 2356, 1590, 107608, 1947),
    (61122, 88.5, 259426, 2325, 1456, 108632, 1948),
    (60171, 88.2, 258054, 3682, 1616, 109773, 1949),
    (61187, 89.5, 284599, 3351, 1650, 110929, 1950),
    (63221, 96.2, 328975, 2099, 3099, 112075, 1951),
    (63639, 98.1, 346999, 1932, 3594, 113270, 1952),
    (64989, 99, 365385, 1870, 3547, 115094, 1953),
    (63761, 100, 363112, 3578, 3350, 116219, 1954),
    (66019, 101.2, 397469, 2904, 3048, 117388, 1955),
    (67857, 104.6, 419180, 2822, 2857, 118734, 1956),
    (68169, 108.4, 442769, 2936, 2798, 120445, 1957),
    (66513, 110.8, 444546, 4681, 2637, 121950, 1958),
    (68655, 112.6, 482704, 3813, 2552, 123366, 1959),
    (69564, 114.2, 502601, 3931, 2514, 125368, 1960),
    (69331, 115.7, 518173, 4806, 2572, 127852, 1961),
    (70551, 116.9, 554894, 4007, 2827, 130081, 1962),
)


def longley() -> tuple[dict[str, Floats], Floats]:
    """Return Longley's (1967) US economic series for 1947 to 1962, famous for their collinearity.

    The figures are from the public-domain copy in statsmodels, which credits NIST's Statistical
    Reference Datasets.

    Returns
    -------
    X : dict from str to ndarray of shape (16,)
        GNPDEFL, the GNP deflator; GNP; UNEMP, the number unemployed; ARMED, the size of the armed
        forces; POP, the population; and YEAR.
    y : ndarray of shape (16,)
        Total employment.
    """
    y, *columns = np.array(_LONGLEY, dtype=np.float64).T.copy()
    return dict(zip(_LONGLEY_COLUMNS, columns, strict=True)), y
