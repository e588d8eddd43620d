"""A model's risks on the logit scale, where they are binned."""

import numpy as np
from numpy.typing import ArrayLike

from arguendo_core.arrays import Floats

# No risk counts as nearer to 0 or 1 than 1e-15.
FAR = 34.5
# Logits are rounded to so many decimals, so that processors agree on a row's bin.
_DECIMALS = 9
# More bins than these would add bytes, and change no figure.
MOST_BINS = 400


def logit(share: ArrayLike) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(share) - np.log1p(np.negative(share))).clip(-FAR, FAR)


def expit(value: ArrayLike) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(value, -FAR, FAR))))


def settled(logits: ArrayLike) -> Floats:
    return np.asarray(np.round(np.clip(logits, -FAR, FAR), _DECIMALS))


def against_the_rest(scores: Floats, code: int) -> Floats:
    """One class's logit, from scores that are class × row."""
    others = np.delete(scores, code, axis=0)
    return settled(scores[code] - np.logaddexp.reduce(others, axis=0, initial=-np.inf))


def grid(centre: float, cells: int, marks: ArrayLike) -> Floats:
    """Edges that are closest around the centre, where most risks lie, with the marks among them."""
    spread = np.round(centre + 2 * np.sinh(np.linspace(-2.7, 2.7, cells)), 4)
    return np.union1d(spread, marks)


def closed(edges: Floats) -> Floats:
    """With outer ends for the first and last bins, which bound a row's part in a noisy sum."""
    return np.concatenate([edges[:1] - 3, edges, edges[-1:] + 3])
