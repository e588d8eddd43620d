"""A run with noise: its budget and how that is divided, and what it takes to be public."""

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.data.schema import Kind
from arguendo_core.messages.sealed import ListCategories, Vocabulary
from arguendo_core.messages.session import Headcount
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.training import PrivacyBound
from arguendo_core.reading import notation
from arguendo_core.settings.spec import DEFAULT_DELTA
from arguendo_core.statistics.accounting import rho_for
from arguendo_learners.sealed.search.agreement import agree

# Shares of the budget. The strategy has the rest.
_HEADCOUNT, _CONFUSION, _SCORES = 0.01, 0.015, 0.045
_CONFUSION_OF_A_JOB = 0.1


def prepare(federation: Federation, epsilon: float) -> None:
    """Count the rows, choose δ, divide the budget, and find the category lists."""
    spec = federation.spec
    delta = spec.delta or DEFAULT_DELTA
    spent = _HEADCOUNT * rho_for(epsilon, delta)
    counted = federation.total(Headcount(spent), Sums).whole("rows", 3).tolist()
    federation.rows = max(counted[0], 1)
    federation.rows_held_out = max(counted[1], 0) if spec.holdout else 0
    # At a δ near 1/rows, the bound would allow a run to publish one row outright.
    rows = federation.rows + federation.rows_held_out
    delta = spec.delta or min(delta, float(f"{0.1 / rows:.1g}"))
    rho = rho_for(epsilon, delta)
    if spec.report or spec.holdout:
        federation.confusion_rho, federation.scoring_rho = _CONFUSION * rho, _SCORES * rho
    federation.rho = rho - spent - federation.confusion_rho - federation.scoring_rho
    if spec.strategy == "validate":  # nothing is learned
        federation.confusion_rho += _CONFUSION_OF_A_JOB * federation.rho
        federation.scoring_rho = rho - spent - federation.confusion_rho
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
        offers = federation.total(ListCategories(tuple(unlisted)), Vocabulary).proposed("terms")
        agreed = {terms.column: terms.categories for terms in agree(offers, federation.rows, 1)}
        federation.categories |= {name: agreed.get(name, ()) for name in unlisted}
    if bare := federation.unprotected:
        some = ", ".join(bare[:5]) + f" and {len(bare) - 5} more" * (len(bare) > 5)
        federation.notes.append(
            f"Not protected: the names, types and category lists of {some}. They were taken from "
            "the sites' files, without noise. To protect them too, declare them in a study schema."
        )
