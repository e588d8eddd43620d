"""What each strategy asks of the sites, and which settings it uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

MAX_SITES = 128
DEFAULT_STRATEGY = "sealed"


@dataclass(frozen=True)
class Traits:
    """`uses` names those of the settings that only some strategies heed, as `learn` names them.

    `sends_rows` strategies need a policy that allows rows, and links between the agents.
    `small_rules` strategies, which include all of those, fit rows exactly, so that some of their
    rules cover less than a group.
    """

    summary: str
    uses: tuple[str, ...] = ("learner",)
    sends_rows: bool = False
    small_rules: bool = False
    max_sites: int = MAX_SITES

    @property
    def has_hub(self) -> bool:
        return "hub" in self.uses

    @property
    def uses_learner(self) -> bool:
        return "learner" in self.uses


_debate = partial(Traits, sends_rows=True, small_rules=True, max_sites=32)
_at_hub = partial(Traits, uses=("learner", "hub"), sends_rows=True, small_rules=True)

STRATEGIES = {
    "sealed": Traits(
        "rules and sums cross sites, never a row",
        ("max_rules", "max_conditions", "balance", "rules_only", "site_effects", "guidance"),
    ),
    "adi": _debate("a debate, one rule and one counterexample at a time"),
    "radi": _debate("a debate, with few counterexamples to all the rules"),
    "frugal": _debate("as radi, with far fewer rows"),
    "merge": Traits("each site's pruned model, merged into one", ("learner", "max_rules")),
    "centralized": _at_hub("every row goes to one site"),
    "dagger": _at_hub("rows that outline each site's model go to one site"),
    "union": Traits("all the sites' rules, with no debate", small_rules=True),
    "individual": Traits("one model for each site", small_rules=True),
}

# What sites can be asked for besides learning. A policy lists these as it does strategies.
JOBS = {
    "describe": Traits("the study's Table 1, and checks of its tables", ()),
    "validate": Traits("a saved model, scored at the sites", ()),
}
TRAITS = STRATEGIES | JOBS


def ignored(settings: Iterable[str], *strategies: str) -> Iterator[tuple[str, str]]:
    """Each setting that none of the strategies uses, and the rest of a warning about it.

    >>> list(ignored(["seed", "max_rules"], "radi"))
    [('max_rules', 'has no effect on radi. It applies to sealed, merge.')]
    """
    for setting in settings:
        users = [name for name, traits in STRATEGIES.items() if setting in traits.uses]
        if users and set(users).isdisjoint(strategies):
            chosen = ", ".join(strategies)
            yield setting, f"has no effect on {chosen}. It applies to {', '.join(users)}."
