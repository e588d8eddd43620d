"""An outcome that the product lacks: a positive cost, by gamma regression."""

import numpy as np

from arguendo_core.families.base import Invalid
from arguendo_core.families.log_linear import LogLinear


class Cost(LogLinear):
    name = "cost"
    quantity = "mean cost"

    def invalid(self, values):
        yield Invalid(
            values <= 0, "a cost is above 0. Correct the cell.", "has a cost of 0 or less"
        )

    def variance(self, means):
        return means**2

    def deviance(self, observed, means):
        return 2 * (observed / means - np.log(observed / means) - 1)
