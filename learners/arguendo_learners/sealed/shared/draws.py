"""Draws from a posterior, for imputation. They protect nothing, so they may follow from a seed."""

import numpy as np

from arguendo_core.arrays import Floats


def normal(rng: np.random.Generator, covariance: Floats) -> Floats:
    """By the symmetric root, which is the same whichever eigenvectors a processor picks."""
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.abs(values))) @ vectors.T
    return np.asarray(root @ rng.standard_normal(len(values)))
