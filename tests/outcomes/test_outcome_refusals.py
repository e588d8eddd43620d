"""What is refused or warned of, and what a site keeps to itself."""

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.run import execute
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import PolicyError
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.follow_up import follow_up_warnings
from arguendo_core.reading.typed import read_frame
from arguendo_core.settings.spec import RunSpec
from arguendo_core.settings.strategies import STRATEGIES
from support.cohorts import SETTINGS, cohort, dealt

TIME, COUNT = SETTINGS["time"], SETTINGS["count"]


def run(tables, policy, kinds=None, **settings):
    study = StudySchema()
    sheets = [FlatSheet(read_frame(table, study.read, "a table"), study) for table in tables]
    policies = policy if isinstance(policy, list) else [policy] * len(tables)
    agents = {f"s{n}": local_agent(f"s{n}", sheet, policies[n]) for n, sheet in enumerate(sheets)}
    seen = [] if kinds is None else kinds
    network = MemoryNetwork(agents, observer=lambda sender, to, packet: seen.append(packet.kind))
    try:
        return execute(RunSpec(sites=tuple(agents), **settings), network)
    finally:
        for agent in agents.values():
            agent.ledger.close()


@pytest.mark.parametrize(
    ("outcome", "column", "value", "message"),
    [
        ("time", "days", -1, "'days': a time cannot be negative"),
        ("time", "died", 2, "'died': unknown event code"),
        ("count", "visits", -3, "'visits': a count cannot be negative"),
        ("count", "visits", 2.5, "a count is a whole number"),
        ("count", "years", -1, "'years': an exposure cannot be negative"),
        ("count", "years", 0, "the exposure is 0, and the count is not"),
        ("number", "pressure", "high", "'pressure': not a number"),
    ],
)
def test_a_bad_cell_is_named_before_anything_is_sent(outcome, column, value, message):
    table, kinds = cohort(outcome, 60, shift=2).astype({column: object}), []
    table.loc[20, column] = value
    with pytest.raises(arguendo.InputError, match=rf"row 2\d, column .*{message}"):
        run([table], Policy(allow_exact=True), kinds, **SETTINGS[outcome])
    assert kinds == ["Open"]


@pytest.mark.parametrize(("outcome", "column"), [("time", "died"), ("count", "visits")])
def test_a_study_with_no_events_ends_before_the_search(outcome, column):
    table, kinds = cohort(outcome, 60).assign(**{column: 0}), []
    with pytest.raises(arguendo.InputError, match=f"no events: '{column}' is 0 in every"):
        run(dealt(table, 2), Policy(allow_exact=True), kinds, **SETTINGS[outcome])
    assert "SetBins" not in kinds


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "days"}, "continuous. Add --outcome number"),
        ({"target": "days", "outcome": "time"}, "needs --event"),
        ({"target": "days", "event": "died"}, "--event goes with --outcome time"),
        (TIME | {"exposure": "age"}, "--exposure goes with --outcome count"),
        (TIME | {"event": "Days"}, "cannot be the target too"),
        (TIME | {"event": "dead"}, "no column 'dead'"),
        (TIME | {"balance": True}, "--balance weighs classes"),
        *(
            (TIME | {"strategy": s}, f"{s} learns only classes")
            for s in STRATEGIES
            if s != "sealed"
        ),
    ],
)
def test_settings_that_do_not_fit_say_what_to_use(settings, message):
    with pytest.raises(arguendo.InputError, match=message):
        arguendo.learn([cohort("time", 60)], **settings)


def test_events_may_be_words_or_translated_codes_and_rows_without_one_are_left_out():
    table = cohort("time", 200)
    plain = arguendo.learn([table[1:]], **TIME).model
    words = table.assign(died=table.died.map({0: " No", 1: "TRUE"}).mask(table.index == 0))
    result = arguendo.learn([words], **TIME)
    assert result.model.predict(table).equals(plain.predict(table))
    assert result.model.evaluate(words)["rows"] == 199
    assert result.metrics["rows_unlabelled"] == 1
    schema = {"columns": {"died": {"aliases": {"yes": ["2"], "no": ["1"]}}}}
    coded = arguendo.learn([table.assign(died=table.died + 1)[1:]], **TIME, schema=schema).model
    assert coded.predict(table).equals(plain.predict(table))


def test_a_class_target_beside_a_follow_up_time_gets_a_warning():
    notes = arguendo.learn([cohort("time", 100)], "died").metrics["notes"]
    assert any("--outcome time --target 'days' --event 'died'" in note for note in notes)


@pytest.mark.parametrize(
    ("target", "warned", "spared"),
    [
        ("relapse", "time futime FollowUp_days OS_MONTHS days_to_death", "duration time_in_ward"),
        ("status", "duration months rtime survival_time", "age times_pregnant hours_per_week"),
    ],
)
def test_follow_up_times_are_told_from_other_columns(target, warned, spared):
    def warns(name):
        return any(follow_up_warnings(Schema(target, ("0", "1"), (Column(name, Kind.NUMBER),))))

    assert [name for name in f"{warned} {spared}".split() if warns(name)] == warned.split()


@pytest.mark.parametrize(("settings", "other"), [(TIME, "died"), (COUNT, "years")])
@pytest.mark.parametrize("key", ["targets", "columns"])
def test_a_policy_governs_the_event_and_the_exposure(settings, other, key):
    policy = Policy(allow_exact=True, **{key: (settings["target"], "age")})
    with pytest.raises(PolicyError, match=f"policy.{key} does not list .*'{other}'"):
        run([cohort(settings["outcome"], 60)], policy, **settings)


def test_each_interval_of_the_baseline_has_a_group_of_events_or_none():
    table = cohort("time", 500)
    model = run(dealt(table, 4), Policy(allow_exact=True, min_group=8), **TIME).model_of("s0")
    times, events = model.family.times, table.days[table.died == 1]
    assert len(times) > 3
    assert all(n == 0 or n >= 8 for n in np.histogram(events, [0, *times, np.inf])[0])
    assert not set(times) & set(events)
    assert model.risk(np.exp([model.intercepts]), 900) == pytest.approx(0.45, abs=0.15)


def test_a_sites_own_baseline_keeps_to_the_greatest_group_of_any_site():
    tables = dealt(cohort("time", 900), 3)
    policies = [Policy(allow_exact=True, min_group=group) for group in (1, 25, 1)]
    model = run(tables, policies, site_effects=True, **TIME).model_of("s0")
    for table, own in zip(tables, model.site_effects.baselines, strict=True):
        events = np.histogram(table.days[table.died == 1], [0, *own.times])[0]
        assert events[events > 0].min() >= 25


def test_dates_are_no_times():
    table = cohort("time", 60).assign(days=pd.date_range("2020-01-01", periods=60))
    with pytest.raises(arguendo.InputError, match="these are dates"):
        arguendo.learn([table], **TIME)
