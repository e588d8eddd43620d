"""How a table's rows were sampled: whose each one is, and what it weighs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.data.site_data import RowData, SiteData
from arguendo_core.data.table import Examples


def with_people(examples: Examples, data: SiteData, headers: Sequence[str]) -> Examples:
    """The rows that have a person, by the first of these columns that the table has."""
    rows = data.by_row()
    codes = rows.people(headers).codes[np.isin(rows.ids, examples.ids)]
    return replace(examples, people=codes.astype(np.int64)).take(np.flatnonzero(codes >= 0))


def with_weights(examples: Examples, data: SiteData | RowData, column: str) -> Examples:
    """The rows that weigh more than 0, with their weights as they are written."""
    weights = np.asarray(data.weights(column, examples.ids), np.float64)
    return replace(examples, weights=weights).take(np.flatnonzero(weights > 0))


def sampled(
    examples: Examples, data: SiteData, person: Sequence[str], weights: str | None
) -> Examples:
    """With exact sums. `person` are the headers that its column may have, or none."""
    if person:
        examples = with_people(examples, data, person)
    return with_weights(examples, data, weights) if weights else examples
