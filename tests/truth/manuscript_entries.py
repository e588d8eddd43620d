"""The table of effects: its curves, and its effects at each level of another column."""

import numpy as np
import pandas as pd

from truth.entries import Estimated, entry
from truth.fit_entries import Z, _unit
from truth.formula_entries import CURVED, NOISY_CURVED


@entry("DesignColumn.weights", trials=[CURVED, NOISY_CURVED])
def a_curves_rows_hold_the_truth(study, fit):
    """Its first and last rows, against its reference."""
    shape, table = study.shape, fit.result.tables["effects"]
    if len(fit.stored.schema.classes) > 2:
        return
    column = next(name for name in shape.effects if name != "treated")
    rows = table[table.term.str.startswith("rcs") & (table.reference == 0)]
    ends = "sandwich" if fit.stored.sandwich else "adjusted"
    for label, row in ("first", rows.iloc[0]), ("last", rows.iloc[-1]):
        values = [float(row.level.split()[-1]), fit.stored.formula.case[column]]
        pair = pd.DataFrame({"treated": "no", column: values})
        truth = shape.score(pair) @ [1, -1] * _unit(shape.law)
        figures = row[["adjusted", f"{ends}_low", f"{ends}_high"]].to_numpy(float)
        value, low, high = figures if shape.outcome == "number" else np.log(figures)
        if fit.stored.event not in (None, fit.stored.schema.classes[-1]):
            truth = -truth
        # A prior draws a noisy weight towards 0, and a spline only comes near to a logarithm.
        bias = (high - low) / (2 * Z) if fit.noisy else 0.08 * abs(truth)
        yield Estimated(
            f"table, {label} row", value, truth, low, high, bias=bias, cautious=fit.noisy
        )
