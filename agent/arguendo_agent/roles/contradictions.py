"""Rows that no rule can tell apart and that disagree on the class."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from arguendo_core.data.table import Examples, Numbers


def count_contradictions(examples: Examples) -> int:
    """How many sets of identical rows hold more than one class."""
    table = examples.table
    problems: Sequence[Hashable]
    if table.terms is not None:
        problems = table.terms
    else:
        # Infinity, which no cell holds, stands for a missing number, because NaN != NaN.
        columns = [
            np.nan_to_num(cells.values, nan=np.inf) if isinstance(cells, Numbers) else cells.codes
            for cells in table.columns.values()
        ]
        problems = list(zip(*(column.tolist() for column in columns), strict=True))
    classes: dict[Hashable, set[int]] = defaultdict(set)
    for problem, label in zip(problems, examples.labels.codes.tolist(), strict=False):
        classes[problem].add(label)
    return sum(len(labels) > 1 for labels in classes.values())
