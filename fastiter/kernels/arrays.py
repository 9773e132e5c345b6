"""The array types in kernel signatures.

A plain name is a C-contiguous float64 array that is only read, `...Out` is one that is written,
and `Any...` is read in whatever layout the user holds it.
"""

from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Vector = Annotated[Floats, types.Array(types.float64, 1, "C", readonly=True)]
Matrix = Annotated[Floats, types.Array(types.float64, 2, "C", readonly=True)]
Cube = Annotated[Floats, types.Array(types.float64, 3, "C", readonly=True)]
Cubes = Annotated[Floats, types.Array(types.float64, 4, "C", readonly=True)]

VectorOut = Annotated[Floats, types.Array(types.float64, 1, "C")]
MatrixOut = Annotated[Floats, types.Array(types.float64, 2, "C")]
CubeOut = Annotated[Floats, types.Array(types.float64, 3, "C")]
CubesOut = Annotated[Floats, types.Array(types.float64, 4, "C")]

AnyVector = Annotated[Floats, types.Array(types.float64, 1, "A", readonly=True)]
AnyMatrix = Annotated[Floats, types.Array(types.float64, 2, "A", readonly=True)]
AnyCube = Annotated[Floats, types.Array(types.float64, 3, "A", readonly=True)]

Indices = Annotated[Ints, types.Array(types.int64, 1, "C", readonly=True)]
IndexMatrix = Annotated[Ints, types.Array(types.int64, 2, "C", readonly=True)]
IndicesOut = Annotated[Ints, types.Array(types.int64, 1, "C")]
IndexMatrixOut = Annotated[Ints, types.Array(types.int64, 2, "C")]
ShortIndices = Annotated[NDArray[np.uint32], types.Array(types.uint32, 1, "C", readonly=True)]
BoolsOut = Annotated[Bools, types.Array(types.boolean, 1, "C")]
BoolMatrixOut = Annotated[Bools, types.Array(types.boolean, 2, "C")]
BoolMatrix = Annotated[Bools, types.Array(types.boolean, 2, "C", readonly=True)]
