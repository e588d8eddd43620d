"""A run with noise: its budget and how that is divided, and what it takes to be public."""

from collections import Counter

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.data.schema import Kind
from arguendo_core.messages.queries import CategoryLists, ListCategories
from arguendo_core.messages.session import Headcount
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.training import PrivacyBound
from arguendo_core.reading import notation
from arguendo_core.settings.spec import DEFAULT_DELTA
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_learners.sealed.shared.cuts import MAX_CUTS

# Shares of the budget. The strategy has the rest.
_HEADCOUNT, _SCORES = 0.01, 0.06


def prepare(federation: Federation, epsilon: float, excess: float) -> None:
    """Count the rows, choose δ, divide the budget, and find the category lists.

    `excess` is as a `Mechanism` has it.
    """
    spec = federation.spec
    delta = spec.delta or DEFAULT_DELTA
    spent = _HEADCOUNT * rho_for(epsilon, delta)
    counted = federation.total(Headcount(spent), Sums).whole("rows", 3).tolist()
    federation.rows = max(counted[0], 1)
    federation.rows_held_out = max(counted[1], 0) if spec.holdout else 0
    # At a δ near 1/rows, the bound would allow a run to publish one row outright.
    rows = federation.rows + federation.rows_held_out
    delta = spec.delta or min(delta, float(f"{0.1 / rows:.1g}"))
    whole = Mechanism(rho_for(epsilon, delta) - spent, excess=excess)
    if spec.strategy == "validate":  # nothing is learned
        federation.mechanism = federation.scoring = whole
    else:
        scored = spec.strategy != "describe" and (spec.report or spec.holdout)
        federation.scoring = whole.part(_SCORES) if scored else whole
        federation.mechanism = whole.part(1)
    federation.privacy = PrivacyBound(epsilon, delta)
    _find_categories(federation)


def _find_categories(federation: Federation) -> None:
    study, schema = federation.spec.study, federation.schema
    unlisted = []
    for column in schema.columns:
        if listed := study.column(column.name)[1].categories:
            names = (notation.canonical(notation.cleaned(name), ".", code=True) for name in listed)
            keys = tuple(sorted({text.key(name) for name in names}))
            federation.categories |= {column.name: keys} if column.kind is Kind.CATEGORY else {}
        elif column.kind is Kind.CATEGORY:
            unlisted.append(column.name)
    if unlisted:
        lists = federation.total(ListCategories(tuple(unlisted)), CategoryLists).proposed(
            "binnings"
        )
        for name in unlisted:
            votes = Counter(key for own in lists if own.column == name for key in own.categories)
            common = sorted(votes, key=lambda key: (-votes[key], key))[:MAX_CUTS]
            federation.categories[name] = tuple(sorted(common))
    if bare := federation.unprotected:
        some = ", ".join(bare[:5]) + (f" and {len(bare) - 5} more" if len(bare) > 5 else "")
        federation.notes.append(
            f"Not protected: the names, types and category lists of {some}. They were taken from "
            "the sites' files, without noise. To protect them too, declare them in a study schema."
        )
