"""The categories and thresholds by which to divide columns."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_core.data.schema import Kind
from arguendo_core.messages.description import ListTerms
from arguendo_core.messages.sealed import Terms, Vocabulary
from arguendo_core.rules.wording import ordered_categories
from arguendo_learners.sealed.shared.vocabulary import MAX_TERMS

# Under noise, of equal width in a column's declared range.
_NOISY_BINS = 12


def column_terms(federation: Federation, columns: Sequence[str]) -> list[Terms]:
    """Those that the sites offer or, under noise, that the study schema declares."""
    schema, offers = federation.schema, []
    if not federation.rho:
        offers = federation.total(ListTerms(tuple(columns)), Vocabulary).proposed("terms")
    found = []
    for name in columns:
        column, offered = schema.by_name[name], [t for t in offers if t.column == name]
        votes = Counter(category for terms in offered for category in terms.categories)
        categories = sorted(sorted(votes, key=lambda key: (-votes[key], key))[:MAX_TERMS])
        cuts = sorted({cut for terms in offered for cut in terms.thresholds})
        if places := len(ordered_categories(column, schema)):
            cuts = [float(place) for place in range(1, places)]
        elif federation.rho and column.kind is Kind.CATEGORY:
            categories = list(federation.categories.get(name, ()))
        elif federation.rho and (ends := schema.study.column(name)[1].range):
            cuts = np.linspace(*ends, _NOISY_BINS + 1)[1:-1].tolist()
        stride = len(cuts) // (2 * MAX_TERMS) + 1
        found.append(Terms(name, tuple(cuts[::stride]), categories=tuple(categories)))
    return found
