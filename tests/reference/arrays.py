"""Small array operations that broadcast over the leading axis of a batch."""

import numpy as np


def times(vectors, matrix):
    """Return v′A for each v, in one matrix product where the batch shares A."""
    if matrix.ndim == 2:
        return vectors @ matrix
    return (vectors[..., None, :] @ matrix)[..., 0, :]


def squares(vectors):
    return np.einsum("...i,...i->...", vectors, vectors)


def column(values):
    return np.asarray(values)[..., None]


def prepend(value, vectors):
    """Put one more entry in front of each vector."""
    first = np.broadcast_to(column(value), (*vectors.shape[:-1], 1))
    return np.concatenate([first, vectors], axis=-1)


def pick(values, index):
    """Return values[..., index], with one index for each replication."""
    values = np.broadcast_to(values, (*np.shape(index), values.shape[-1]))
    return np.take_along_axis(values, column(index), axis=-1)[..., 0]
