"""What each strategy asks of the sites."""

from dataclasses import dataclass

MAX_SITES = 128
DEFAULT_STRATEGY = "sealed"


@dataclass(frozen=True)
class Traits:
    """`sends_rows` strategies need a policy that allows rows, and links between the agents.

    `small_rules` strategies, which include all of those, fit rows exactly, so that some of their
    rules cover less than a group.
    """

    summary: str
    sends_rows: bool = False
    small_rules: bool = False
    has_hub: bool = False
    uses_learner: bool = True
    max_sites: int = MAX_SITES


STRATEGIES = {
    "sealed": Traits("rules and sums cross sites, never a row", uses_learner=False),
    "adi": Traits("a debate, one rule and one counterexample at a time", True, True, max_sites=32),
    "radi": Traits("a debate, with few counterexamples to all the rules", True, True, max_sites=32),
    "frugal": Traits("as radi, with far fewer rows", True, True, max_sites=32),
    "merge": Traits("each site's pruned model, merged into one"),
    "centralized": Traits("every row goes to one site", True, True, has_hub=True),
    "dagger": Traits("rows that outline each site's model go to one site", True, True, True),
    "union": Traits("all the sites' rules, with no debate", small_rules=True),
    "individual": Traits("one model for each site", small_rules=True),
}
