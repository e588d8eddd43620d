"""The categories and thresholds by which to divide columns."""

from collections.abc import Sequence

from arguendo_coordinator.runs.federation import Federation
from arguendo_core.data.schema import Kind
from arguendo_core.messages.queries import Binning
from arguendo_core.rules.wording import ordered_categories
from arguendo_core.statistics.distribution import Distribution, Frequencies


def column_terms(federation: Federation, columns: Sequence[str]) -> list[Binning]:
    """The study's own, each with a group behind it, or under noise the public categories."""
    schema, noisy = federation.schema, not federation.mechanism.exact
    marginals = {} if noisy else federation.distributions(columns)
    found = []
    for name in columns:
        column, marginal = schema.by_name[name], marginals.get(name)
        categories = list(marginal.counts) if isinstance(marginal, Frequencies) else []
        cuts = list(marginal.thresholds) if isinstance(marginal, Distribution) else []
        if places := len(ordered_categories(column, schema)):
            cuts = [float(place) for place in range(1, places)]
        elif noisy and column.kind is Kind.CATEGORY:
            categories = list(federation.categories.get(name, ()))
        found.append(Binning(name, tuple(cuts), categories=tuple(categories)))
    return found
