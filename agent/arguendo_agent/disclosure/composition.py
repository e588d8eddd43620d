"""Parallel composition: what answers cost a run whose rows are in two disjoint parts."""

from arguendo_core.statistics.draft import Part


class Charges:
    """A row is either trained on or held out, so a run costs what its dearer part has spent."""

    def __init__(self) -> None:
        # What the run has been charged, beyond what each part has spent.
        self._credit = dict.fromkeys(Part, 0.0)

    def cost(self, rho: float, part: Part | None) -> float:
        """What to charge for an answer that spends `rho` on one part, or else on every row.

        >>> charges = Charges()
        >>> charges.cost(3, Part.TRAINING), charges.cost(4, Part.HELD_OUT), charges.cost(1, None)
        (3.0, 1.0, 1.0)
        """
        spent = {one: rho if part in (one, None) else 0 for one in Part}
        cost = max(0.0, *(spent[one] - self._credit[one] for one in Part))
        for one in Part:
            self._credit[one] += cost - spent[one]
        return cost
