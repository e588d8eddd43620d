"""How a run's totals are protected: by nothing but masks, or by Gaussian noise within a budget."""

import math
from dataclasses import dataclass


def coarse(number: float) -> float:
    """The number rounded to 10 bits, so that a question does not depend on a float's last ones."""
    mantissa, exponent = math.frexp(number)
    return math.ldexp(round(mantissa * 1024), exponent - 10)


@dataclass
class Mechanism:
    """A privacy budget `rho`, spent in shares. An infinite one is exact: it buys no noise.

    The sites' exits, and not this class, are what hold a run to its budget.
    """

    rho: float = math.inf
    left: float = 1.0
    # The variance on a total, over what one curator would add. It depends on how many sites may
    # collude.
    excess: float = 1.0

    @property
    def exact(self) -> bool:
        return self.rho == math.inf

    def spend(self, share: float) -> float:
        """The `rho` of a question that takes this share of the budget: 0 asks for exact sums."""
        if self.exact:
            return 0.0
        # Neither rounding `rho` up, nor the floats' error in `left`, may overdraw the budget.
        rho = coarse(min(share, self.left) * self.rho * (1 - 2**-9))
        self.left -= rho / self.rho * (1 + 2**-20)
        return rho

    def part(self, share: float) -> "Mechanism":
        """A share of the budget, set aside as a budget of its own."""
        return self if self.exact else Mechanism(self.spend(share), excess=self.excess)

    def noise(self, share: float, cells: float = 1) -> float:
        """The standard deviation that `share` buys, on counts of which a row moves so many."""
        return math.sqrt(self.excess * cells / (2 * self.rho * share))

    def share_for(self, noise: float, cells: float = 1) -> float:
        """The inverse of `noise`."""
        return (self.noise(1, cells) / noise) ** 2
