"""The published baseline is as near to R's survfit as the minimum group allows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo_core.families.drawn_baseline import drawn
from arguendo_core.families.follow_up import FollowUp
from arguendo_core.families.horizons import Horizons
from support.event_histories import by_age, fading, learned


def errors(in_r, table, times, **asked):
    model, late = learned(table, **asked).model, "entry," * ("entry" in table)
    wanted = in_r(
        f"s <- survfit(coxph(Surv({late} time, event) ~ x + z, d), d[1:10, ], se.fit = FALSE);"
        f"1 - rbind(1, s$surv)[findInterval(c({', '.join(map(repr, times))}), s$time) + 1, ]",
        table,
    )
    return np.abs(model.predict_risk(table[:10], times).to_numpy().ravel() - wanted)


def test_risks_are_coxs_at_the_runs_time_and_at_whole_years(in_r):
    assert errors(in_r, fading(200), [433.0, 365.0, 730.0, 1095.0], at=433).max() < 0.001


@pytest.mark.parametrize("table", [fading(150), by_age(200)], ids=["days", "age"])
def test_with_no_minimum_group_they_are_coxs_at_and_between_all_events(in_r, table):
    times = np.unique(table.time[table.event == 1])
    asked = [*times.tolist(), *((times[1:] + times[:-1]) / 2).tolist()]
    assert errors(in_r, table, asked, min_group=1).max() < 0.001


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(1, 900), st.booleans(), st.floats(0, 0.9)), min_size=1, max_size=60
    ),
    st.integers(2, 8),
    st.integers(1, 900),
    st.booleans(),
)
def test_every_line_is_over_a_group_of_events_or_none_or_all(rows, group, at, late):
    times, events, entered = np.array(rows, float).T
    events[0] = 1
    targets = np.array([times, events, *([np.floor(entered * times)] * late)])
    follow_up = FollowUp.of_rows(targets, Horizons(at=at))
    ends, hazards = drawn(follow_up, follow_up.risk_sets(), group)
    counts = np.bincount(np.searchsorted(ends, times[events == 1]), minlength=len(ends))[
        : len(ends)
    ]
    assert (hazards >= 0).all()
    assert len(ends) == 1 or ((counts == 0) | (counts >= group)).all()
