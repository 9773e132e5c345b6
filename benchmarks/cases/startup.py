"""Jobs that are whole processes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests import reference as twins

from .agreement import close

SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Both sides keep their bytecode, as after an ordinary install. Without it, imports are slower.
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPYCACHEPREFIX": str(Path(__file__).parents[2] / ".benchmarks/bytecode"),
}

# Prints its data too, so that the check needs no copy of them.
FIRST_USE = """
import numpy as np
import fastiter as fi

rng = np.random.default_rng(0)
X = rng.standard_normal((50, 5))
y = X[:, 0] + rng.standard_normal(50)
interval = fi.average(X, y).conf_int()
results = np.array([fi.iterate(X, y).params, interval.lower, interval.upper])
print([X.tolist(), y.tolist(), results.tolist()])
"""


def python(code, **variables):
    environment = os.environ | SETTINGS | variables
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout


def first_use():
    return python(FIRST_USE)


def first_use_uncached():
    with tempfile.TemporaryDirectory() as empty:
        return python(FIRST_USE, NUMBA_CACHE_DIR=empty)


def import_sklearn():
    return python("import sklearn.linear_model")


def first_use_is_right(output, _):
    X, y, results = map(np.array, json.loads(output))
    close()(results, [twins.iterate(X, y).params, *twins.average(X, y).conf_int()])
