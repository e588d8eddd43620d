"""Stacks of vectors and matrices, with one for each channel."""

import numpy as np

from arguendo_core.arrays import Floats


def times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[:, :, None])[:, :, 0]


def along(matrices: Floats, vectors: Floats) -> Floats:
    """Each channel's quadratic form."""
    return np.asarray((vectors * times(matrices, vectors)).sum(axis=1))


def outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


def diagonal(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=1, axis2=2)


def from_diagonal(diagonals: Floats) -> Floats:
    return diagonals[:, :, None] * np.eye(diagonals.shape[1])


def with_diagonal(matrices: Floats, diagonals: Floats) -> Floats:
    return np.where(np.eye(diagonals.shape[1]), diagonals[:, :, None], matrices)


def joined(first: Floats, second: Floats) -> Floats:
    """Each channel's two matrices, as the blocks on the diagonal of one."""
    old, new = first.shape[1], second.shape[1]
    both = np.pad(first, ((0, 0), (0, new), (0, new)))
    both[:, old:, old:] = second
    return both
