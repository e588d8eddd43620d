"""A model's residuals, from a noisy count of them by size."""

import math

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.messages.queries import RESIDUAL_BANDS

_SEEN = 2.0  # a band is taken to hold rows if its count is so many times its noise
_SURE = 4.0  # and, beyond one that seems empty, so many times
_NORMAL = math.sqrt(math.pi / 2)  # a normal variable's deviation, over its mean size


class ResidualSpread:
    """How a model's residuals are spread: a `share` of the rows lies at each of the `values`."""

    def __init__(self, counts: Floats, noise: float, unit: float, rows: int) -> None:
        """`counts` are side × band, for `RESIDUAL_BANDS` in this `unit`."""
        # Counts fall towards a band's outer edge, so its rows are placed in its first part.
        sizes = unit * np.append(RESIDUAL_BANDS[0] / 2, 1.35 * np.array(RESIDUAL_BANDS))
        # Noise alone may make a far band the fullest, so the unit is a prior guess at the middle.
        fullness = np.convolve(counts.sum(axis=0), [1, 2, 1], "same")
        belief = fullness * rows / (12 * noise**2) - np.log2(sizes / unit) ** 2 / 2
        middle = max(int(belief.round(6).argmax()), 1)
        kept = np.array([_visible(side, noise, middle) for side in counts])
        self.values = np.concatenate([-sizes, sizes])
        self.shares = np.ravel(kept) / max(kept.sum(), 1e-9)
        self._hidden = min(noise / rows, 0.05)  # the share that a seemingly empty band may hold

    def mean(self, of: Floats) -> float:
        return float(self.shares @ of)

    def square(self, limit: float = math.inf) -> float:
        """The mean square, with no residual counted beyond a limit."""
        return self.mean(np.minimum(np.abs(self.values), limit) ** 2)

    @property
    def variance(self) -> float:
        """The mean square, with the rows that the noise hid just beyond the farthest."""
        return self.square() + self._hidden * (1.5 * self.farthest) ** 2

    def inside(self, limit: float) -> float:
        """The share within a limit, which may cut through a band."""
        return max(self.mean(np.clip(1.2 * limit / np.abs(self.values) - 0.6, 0, 1)), 1e-3)

    @property
    def deviation(self) -> float:
        """A standard deviation that the farthest tenth of the rows cannot move."""
        sizes = np.abs(self.values)
        order = np.argsort(sizes, kind="stable")
        bulk = sizes[order][self.shares[order].cumsum().round(9) > 0.9][0]
        return _NORMAL * self.mean(np.minimum(sizes, bulk))

    @property
    def farthest(self) -> float:
        return float(np.abs(self.values[self.shares > 0]).max())

    @property
    def overhang(self) -> float:
        """How much further the longer tail reaches. One that is so long goes on unseen."""
        seen = self.values[self.shares > 0]
        return float(max(abs(seen.max() + seen.min()) - self.farthest / 2, 0) * 2)

    @property
    def unseen(self) -> float:
        """About what the rows that the noise hid in such a tail add to the mean."""
        return 4 * self._hidden * self.overhang

    def cut_off(self, limit: float, signed: bool) -> float:
        """The mean of what a limit takes from the residuals, with a tail that the noise hid.

        If it is `signed`, the two tails may cancel.
        """
        excess = self.values - self.values.clip(-limit, limit)
        if signed:
            return abs(self.mean(excess))
        return self.mean(np.abs(excess)) + self._hidden * max(2 * self.farthest - limit, 0)


def _visible(counts: Floats, noise: float, middle: int) -> Floats:
    """One side's counts, less those that noise would explain."""
    kept = counts > _SURE * noise
    # A long tail is spread thinly, and may show only in three bands together.
    seen = counts > _SEEN * noise
    kept |= seen & (np.convolve(counts, np.ones(3), "same") > _SURE * noise * math.sqrt(3))
    kept[middle - 1 : middle + 1] = True
    for _ in counts:
        kept |= seen & (np.convolve(kept, np.ones(3), "same") > 0)
    return np.where(kept, counts.clip(1e-9), 0)
