"""What a search gives back."""

from dataclasses import dataclass
from enum import StrEnum

from arguendo_core.formats.effects import Effects
from arguendo_core.formats.hazards import HazardsCheck
from arguendo_core.model.model import RuleModel

SIGNAL = 3.0  # the logarithm of a Bayes factor of 20


class Stop(StrEnum):
    NOTHING_TO_TEST = "nothing_to_test"
    CONVERGED = "converged"
    MAX_RULES = "max_rules"
    MAX_ROUNDS = "max_rounds"
    NO_SEARCH = "no_search"
    BUDGET_SPENT = "budget_spent"


@dataclass(frozen=True)
class Fit:
    """A model, why the search stopped, and what a reader must be warned of."""

    model: RuleModel
    stop: Stop
    # The search's terms may all be chance.
    no_signal: bool = False
    # Terms, in words, that mostly tell the sites apart.
    between_sites: tuple[str, ...] = ()
    # Named terms, in words, whose weights the rows do not pin down.
    undetermined: tuple[str, ...] = ()
    # Anything else that the operator must hear, in whole sentences.
    remarks: tuple[str, ...] = ()
    # Under noise: the study is small for its budget, and the noise hid these columns.
    too_small: bool = False
    unplaced: tuple[str, ...] = ()
    # If the run has a report.
    effects: Effects | None = None
    proportional: HazardsCheck | None = None
    # If the model is a card of points: the one that it was made from.
    full: RuleModel | None = None
