"""A run with noise: its budget and how that is divided, and what it takes to be public."""

from arguendo_coordinator.runs import faults
from arguendo_coordinator.runs.discovery.surveyor import CLEAR, FAINT
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation.budget import scoring_budget
from arguendo_core import text
from arguendo_core.data import declared
from arguendo_core.data.schema import Kind
from arguendo_core.messages.session import Headcount
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.training import PrivacyBound
from arguendo_core.reading import notation
from arguendo_core.settings.spec import DEFAULT_DELTA
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.mechanism import Mechanism

# Shares of the budget. The strategy has the rest.
_HEADCOUNT = 0.01


def prepare(federation: Federation, epsilon: float, excess: float, surveyed: float = 0) -> None:
    """Count the rows, choose δ, divide the budget, and list the categories.

    `excess` is as a `Mechanism` has it, and `surveyed` is the rho that finding the schema took.
    """
    spec = federation.spec
    delta = spec.delta or DEFAULT_DELTA
    spent = _HEADCOUNT * rho_for(epsilon, delta)
    totals = federation.total(Headcount(spent), Sums)
    counted = [round(count) for count in totals.real("rows", -1).tolist()]
    if counted[2] > federation.min_group + CLEAR * totals.noise("rows"):
        federation.notes.append(_left_out(federation, counted[2]))
    federation.rows_noise = totals.noise("rows")
    if (incomplete := sum(counted[3:])) > CLEAR * federation.rows_noise:
        federation.rows_incomplete = incomplete
    federation.rows = max(counted[0], 1)
    federation.rows_held_out = max(counted[1], 0) if spec.holdout else 0
    # At a δ near 1/rows, the bound would allow a run to publish one row outright.
    rows = federation.rows + federation.rows_held_out
    delta = spec.delta or min(delta, float(f"{0.1 / rows:.1g}"))
    whole = Mechanism(rho_for(epsilon, delta) - spent - surveyed, excess=excess)
    if spec.event and counted[2] > max(FAINT * totals.noise("rows"), 0):
        faults.check_endings(federation, whole)
        whole = whole.part(1)
    if spec.strategy == "validate":  # nothing is learned
        federation.mechanism = federation.scoring = whole
    else:
        federation.scoring = scoring_budget(spec, whole, federation.rows)
        federation.mechanism = whole.part(1)
    federation.privacy = PrivacyBound(epsilon, delta, spec.person, federation.periods)
    _list_categories(federation)


def _left_out(federation: Federation, rows: int) -> str:
    schema, reason = federation.schema, "no valid outcome"
    if not federation.spec.response:
        reason = f"no class, or another than {text.listed(map(repr, schema.classes))}"
    if any(column.closed for column in schema.columns):
        reason += ", or with a value that the model does not know"
    unit = "people's worth of rows" if federation.spec.person and not federation.periods else "rows"
    return (
        f"Left out about {float(f'{rows:.2g}'):,.0f} {unit} with {reason}. `arguendo preflight` "
        "shows them to each site's owner."
    )


def _list_categories(federation: Federation) -> None:
    for column in federation.schema.columns:
        listed = declared.categories_of(federation.spec.study, column.name)
        names = [notation.canonical(notation.cleaned(name), ".", code=True) for name in listed]
        if column.kind is Kind.CATEGORY:
            keys = set(map(text.key, names or column.spellings))
            federation.categories[column.name] = tuple(sorted(keys))
