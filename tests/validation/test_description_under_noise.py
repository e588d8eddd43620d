"""Table 1 under noise, against pandas on the pooled rows, and the checks between sites."""

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo_agent.disclosure.policy import Policy
from support.risks import job


def patients(size, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "glucose": rng.lognormal(4.7, 0.25, size).round(),
            "weight": rng.normal(78, 12, size).round(1),
            "cost": np.where(rng.random(size) < 0.4, 0, rng.gamma(2, 3e5, size).round()),
            "marker": np.where(rng.random(size) < 0.2, np.nan, rng.normal(7.4, 0.05, size)),
            "male": (rng.random(size) < 0.8).astype(int),
            "smokes": rng.choice(["Never", "Former", "Current"], size),
            "class": np.where(rng.random(size) < 0.3, "ill", "well"),
        }
    )


def study(size, seed=0):
    return {site: patients(size, [seed, at]) for at, site in enumerate(("east", "north", "south"))}


def test_ordinary_numbers_of_any_size_get_narrow_margins_with_no_range():
    sites = study(2000)
    found = arguendo.describe(sites, "class", epsilon=4).description["overall"]["columns"]
    for name in ("glucose", "weight", "cost", "marker"):
        values, margins = pd.concat(sites.values())[name], found[name]["margins"]
        assert max(margins["mean"], margins["deviation"]) < values.std() / 4
        assert found[name]["mean"] == pytest.approx(values.mean(), abs=2 * margins["mean"])


@pytest.mark.slow
def test_a_clean_study_is_seldom_flagged():
    clean = [arguendo.describe(study(300, seed), "class", epsilon=4) for seed in range(30)]
    assert sum(bool(result.warnings) for result in clean) <= 1


def test_a_clean_study_gets_no_warning_and_a_table_that_says_its_margins():
    result = arguendo.describe(study(400), "class", epsilon=4)
    assert (result.warnings, result.description["differences"]) == ([], [])
    table = result.tables["by-outcome"]
    assert table.loc["Margin of each count", "All"].startswith("± ")
    assert all("±" in cell for cell in table.loc["  mean (SD)", "All"])


FAULTS = {
    "mmol/L": ({"glucose": lambda f: f.glucose / 18}, "different units", "smaller at north than"),
    "pounds": ({"weight": lambda f: f.weight * 2.2}, "different units", "larger at north than"),
    "words": ({"smokes": lambda f: f.smokes.str[0]}, "'smokes' differently", "at north than"),
    "codes": ({"male": lambda f: f.male + 1}, "'male' differently", "at north than"),
    "swapped": ({"male": lambda f: 1 - f.male}, "'male' may be swapped", "at north is"),
    "-999": ({"weight": lambda f: f.weight.mask(f.index < 70, -999)}, "-999 at north", "missing"),
    "empty": ({"marker": np.nan}, "'marker' has next to no values at north", "east and south"),
}


def with_fault(fault, size=300):
    sites = study(size)
    return sites | {"north": sites["north"].assign(**FAULTS[fault][0])}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_a_site_of_300_rows_gets_one_warning_that_names_it(fault):
    [warning] = arguendo.describe(with_fault(fault), "class", epsilon=4).warnings
    assert [phrase for phrase in FAULTS[fault][1:] if phrase not in warning] == []


def test_validate_names_other_units_than_at_another_site_or_in_training():
    named = {"include": ["glucose"], "search": False}
    model = arguendo.learn(study(300, 1), "class", guidance=named).model
    [warning] = arguendo.validate(model, with_fault("mmol/L", 500), epsilon=4).warnings[-1:]
    assert "'glucose' may be in different units" in warning
    warnings = arguendo.validate(model, [with_fault("mmol/L", 500)["north"]], epsilon=4).warnings
    assert "'glucose' may be in other units than in training" in " ".join(warnings)


def test_a_site_that_keeps_its_own_figures_is_not_checked_and_the_notes_say_so():
    found = job(with_fault("pounds"), "describe", {"north": Policy(own_figures=False)}, epsilon=4)
    assert not found.metrics.warnings
    assert any("not checked at north" in note for note in found.metrics.notes)


def test_what_noise_hides_is_left_out_with_the_reason():
    columns = {name: {"type": "number"} for name in patients(1, 0).select_dtypes("number")}
    columns["smokes"] = {"categories": ["Never", "Former", "Current"]}
    columns["class"] = {"categories": ["ill", "well"]}
    result = arguendo.describe(study(25), "class", epsilon=0.5, schema={"columns": columns})
    notes = " ".join(result.metrics["notes"])
    assert "Codings and units were not checked" in notes
    assert not result.warnings
    assert {own["mean"] for own in result.description["overall"]["columns"].values()} == {None}


@pytest.mark.parametrize("unit", [1e-19, 1e19])
def test_a_number_of_an_extreme_size_is_found_with_no_range(unit):
    frame = patients(4000, 0)[["weight", "class"]]
    sites = [frame.assign(weight=frame.weight * unit)]
    told = arguendo.describe(sites, "class", epsilon=4).description["overall"]["columns"]["weight"]
    assert told["mean"] / unit == pytest.approx(frame.weight.mean(), abs=2)
    assert told["margins"]["mean"] / unit < 2


def test_a_few_far_rows_whose_size_noise_hides_give_no_mean_and_the_reason():
    rng, given = np.random.default_rng(0), []
    schema = {"columns": {"x": {"type": "number"}, "class": {"categories": ["ill", "well"]}}}
    for far in (35, 50):
        frame = patients(3000, 0)[["class"]].assign(x=rng.normal(50, 5, 3000))
        frame.loc[: far - 1, "x"] = np.geomspace(1e4, 1e9, far)
        result = arguendo.describe([frame], "class", epsilon=2, schema=schema)
        told = result.description["overall"]["columns"]["x"]
        given.append(told["mean"])
        assert any("values of" in note for note in result.metrics["notes"])
    assert given == [None, None]
