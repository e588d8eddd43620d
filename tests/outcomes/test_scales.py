"""The same model in any unit, and from any origin."""

import numpy as np
import pytest

import arguendo
from support.cohorts import PREDICTORS, SETTINGS, cohort

NAMED = {"include": PREDICTORS, "search": False}
UNITS = [(1e-19, 0), (1e19, 0), (1e-100, 0), (1e100, 0), (1, 1.7e9), (1, -1e14)]


def predicted(outcome, table, guidance):
    model = arguendo.learn([table], **SETTINGS[outcome], guidance=guidance).model
    return model.predict(table).to_numpy()


@pytest.mark.parametrize("guidance", [NAMED, None])
@pytest.mark.parametrize(
    ("outcome", "column", "units"),
    [
        ("number", "age", UNITS),
        ("number", "pressure", UNITS[:-1]),
        ("count", "years", UNITS[:4]),
        ("count", "visits", [(1e19, 0)]),
    ],
)
def test_a_columns_unit_and_origin_do_not_matter(outcome, column, units, guidance):
    table = cohort(outcome, 200)
    plain = predicted(outcome, table, guidance)
    for scale, offset in units:
        moved = predicted(
            outcome, table.assign(**{column: table[column] * scale + offset}), guidance
        )
        if column == SETTINGS[outcome]["target"]:
            moved = (moved - offset) / scale
        if guidance:
            assert moved == pytest.approx(plain, abs=0.005 * plain.std()), (scale, offset)
        # A search cuts at round numbers, which are others in another unit.
        errors = np.array([moved, plain]) - table[SETTINGS[outcome]["target"]].to_numpy()
        assert np.linalg.norm(errors[0]) < 1.03 * np.linalg.norm(errors[1]), (scale, offset)
