"""Table 1, against pandas on the pooled rows, and the warnings about a study's tables."""

import numpy as np
import pandas as pd
import pytest

import arguendo
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.description.noisy import without_false_gaps
from arguendo_core.messages.queries import Binning
from support.risks import job


def patients(size, seed, share=0.3):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "weight": rng.normal(78, 14, size).round(1),
            "smokes": rng.choice(["Never", "Former", "Current"], size),
            "male": rng.integers(0, 2, size),
            "marker": np.where(rng.random(size) < 0.2, np.nan, rng.lognormal(size=size).round(2)),
            "class": np.where(rng.random(size) < share, "ill", "well"),
        }
    )


SITES = {"east": patients(200, 1), "north": patients(200, 2), "south": patients(150, 3, 0.7)}
POOLED = pd.concat(SITES.values())


@pytest.fixture(scope="module")
def result():
    unlabelled = patients(7, 9).assign(**{"class": None})
    return arguendo.describe(SITES | {"east": pd.concat([SITES["east"], unlabelled])}, "class")


def assert_describes(cohort, frame, at_site=False):
    assert cohort["rows"] == len(frame)
    for name in ("weight", "marker"):
        column, values = cohort["columns"][name], frame[name]
        assert column["missing"] == values.isna().sum()
        assert [column["mean"], column["deviation"]] == pytest.approx(
            [values.mean(), values.std()], 1e-3
        )
        how = "nearest" if at_site and values.hasnans else "linear"
        assert column["quartiles"] == pytest.approx(
            values.quantile([0.25, 0.5, 0.75], how).tolist(), 1e-5
        )
    assert cohort["columns"]["smokes"]["levels"] == frame.smokes.value_counts().to_dict()
    assert cohort["columns"]["male"]["levels"] == frame.male.astype(str).value_counts().to_dict()


def test_table_one_is_that_of_the_pooled_rows_by_outcome_and_by_site(result):
    assert_describes(result.description["overall"], POOLED)
    for label, frame in POOLED.groupby("class"):
        assert_describes(result.description["by_class"][label], frame)
    for site, frame in SITES.items():
        assert_describes(result.description["by_site"][site], frame, at_site=True)


def test_the_flow_goes_from_rows_read_to_rows_used(result):
    complete = len(POOLED.dropna())
    assert result.description["flow"] == {
        "read": 557,
        "unlabelled": 7,
        "used": 550,
        "complete": complete,
    }
    assert result.tables["flow"].loc["east", "Without an outcome"] == "7"


def test_a_real_difference_in_the_outcome_is_a_difference_and_no_warning(result):
    [difference] = result.description["differences"]
    assert f"{(SITES['south']['class'] == 'ill').mean():.0%} at south" in difference
    assert result.warnings == []


def smokers(**classes):
    """Each class's rows by category."""
    cells = [(c, name) for c, own in classes.items() for name, n in own.items() for _ in range(n)]
    return pd.DataFrame(cells, columns=["class", "smokes"])


def dealt(frame, sites):
    return {f"s{site:02}": frame[site::sites] for site in range(sites)}


def test_a_small_cell_is_withheld_with_the_fewest_others_that_keep_it_from_subtraction():
    frame = smokers(
        ill={"Current": 2, "Former": 20, "Never": 58},
        well={"Current": 16, "Former": 30, "Never": 124},
    )
    found = arguendo.describe(dealt(frame, 2), "class").description
    levels = [
        c["columns"]["smokes"]["levels"] for c in (*found["by_class"].values(), found["overall"])
    ]
    assert levels == [
        {"Current": None, "Former": None, "Never": 58},
        {"Current": None, "Former": None, "Never": 124},
        {"Current": 18, "Former": 50, "Never": 182},
    ]


@pytest.mark.parametrize(
    ("sizes", "shown"), [((3, 60), [None, None]), ((3, 20, 60), [None, None, 60])]
)
def test_a_small_class_is_withheld_with_the_next_smallest(sizes, shown):
    frame = patients(sum(sizes), 4).assign(**{"class": np.repeat(list("abc"[: len(sizes)]), sizes)})
    found = arguendo.describe(dealt(frame, 2), "class").description
    assert list(found["overall"]["classes"].values()) == shown
    assert [bool(c["columns"]) for c in found["by_class"].values()] == list(map(bool, shown))


def test_the_mean_of_a_code_does_not_give_its_withheld_count_away():
    frame = smokers(ill={0: 58, 1: 2}, well={0: 40, 1: 30})
    ill = arguendo.describe(dealt(frame, 2), "class").description["by_class"]["ill"]["columns"]
    assert (ill["smokes"]["levels"], ill["smokes"]["mean"]) == ({"0": None, "1": None}, None)


def test_a_tiny_site_counts_in_full_and_cannot_be_had_by_subtraction():
    tiny = patients(2, 7).assign(marker=1.5)
    found = arguendo.describe(SITES | {"tiny": tiny}, "class").description
    assert_describes(found["overall"], pd.concat([POOLED, tiny]))
    weights = [own["columns"]["weight"]["mean"] for own in found["by_site"].values()]
    assert [mean is None for mean in weights] == [False, False, True, True]
    assert set(found["by_site"]["south"]["columns"]["smokes"]["levels"].values()) == {None}


@pytest.mark.parametrize("sites", [3, 40])
def test_the_studys_table_is_the_same_however_its_rows_are_spread(sites):
    frame = patients(90, 8, share=0.15)
    one, many = (arguendo.describe(dealt(frame, n), "class").description for n in (1, sites))
    assert [many[key] for key in ("overall", "by_class", "flow")] == [
        one[key] for key in ("overall", "by_class", "flow")
    ]


@pytest.mark.parametrize(("size", "quartiles"), [(16, None), (17, [4, 8, 12])])
def test_quartiles_are_given_once_a_group_lies_beyond_each(size, quartiles):
    frame = pd.DataFrame({"x": range(2 * size), "class": np.repeat(["ill", "well"], size)})
    found = arguendo.describe({"a": frame[:size], "b": frame[size:]}, "class").description
    for cohort in (found["by_class"]["ill"], found["by_site"]["a"]):
        assert cohort["columns"]["x"]["quartiles"] == quartiles


@pytest.mark.parametrize(
    ("unit", "offset", "median", "mean"),
    [
        (1, 0, "0.312 (0.0391 to 2.86)", "1,001 (2,008)"),
        (1e-19, 0, "3.12e−20 (3.91e−21 to 2.86e−19)", "1.00e−16 (2.01e−16)"),
        (1e19, 0, "3.12e18 (3.91e17 to 2.86e19)", "1.00e22 (2.01e22)"),
        (1e-3, 1e6, "1,000,000.00031 (1,000,000.00004 to 1,000,000.00286)", "1,000,001.00 (2.01)"),
    ],
)
def test_a_skewed_column_is_printed_with_significant_digits(unit, offset, median, mean):
    """Each value has a fifth of the rows. Their mean is 1,000.6 and their deviation 2,007.6."""
    values = np.repeat([0.001, 0.0391, 0.3121, 2.861, 5000], 25) * unit + offset
    frame = pd.DataFrame({"x": values, "class": np.resize(["ill", "well"], 125)})
    frame.loc[:9, "x"] -= np.arange(10) * unit * 1e-5  # so that it is no code
    table = arguendo.describe(dealt(frame, 2), "class").tables["by-outcome"]["All"]
    assert (table["  median (quartiles)"], table["  mean (SD)"]) == (median, mean)


def test_no_warning_is_about_less_than_a_group():
    frame = patients(40, 3)
    for repeats, warnings in ((4, 0), (5, 1)):
        found = arguendo.describe([pd.concat([frame, frame[:repeats]])], "class").warnings
        assert len(found) == warnings


@pytest.mark.parametrize("size", [4, 100])
def test_large_numbers_with_few_thresholds_are_described_as_they_are(size):
    frame = pd.DataFrame({"loan": [0, 25000] * size, "class": ["ill"] * size + ["well"] * size})
    frame["income"] = 50000 + 100 * np.arange(2 * size)
    found = arguendo.describe([frame[:size], frame[size:]], "class").description["overall"]
    for name in ("loan", "income"):
        column, values = found["columns"][name], frame[name]
        assert [column["mean"], column["deviation"]] == pytest.approx(
            [values.mean(), values.std()], 1e-4
        )
    assert set(found["columns"]["loan"]["levels"]) <= {"0", "25000"}


def test_a_stray_value_at_one_site_costs_another_no_digit():
    stray = SITES["north"].assign(weight=[1e12, *SITES["north"].weight[1:]])
    found = arguendo.describe(SITES | {"north": stray}, "class").description["by_site"]
    assert found["north"]["columns"]["weight"]["mean"] == pytest.approx(stray.weight.mean(), 1e-4)
    east = found["east"]["columns"]["weight"]
    assert (east["mean"], east["deviation"]) == pytest.approx(
        SITES["east"].weight.agg(["mean", "std"]).tolist(), 1e-5
    )


@pytest.mark.parametrize(("elsewhere", "shown"), [("Never", "28 (70.0%)"), (None, "26")])
def test_a_withheld_category_does_not_swell_the_others_percentages(elsewhere, shown):
    few = patients(40, 5).assign(
        smokes=["Never"] * 26 + ["Former"] * 10 + ["Current", elsewhere] * 2
    )
    many = patients(80, 6).assign(smokes=["Never", "Former", "Current", elsewhere] * 20)
    table = arguendo.describe({"few": few, "many": many}, "class").tables["by-site"]
    assert table.loc["  Never", "few"] == shown


def test_noise_makes_up_no_missing_values_and_hides_no_real_ones():
    levels = [Binning("whole"), Binning("gappy")]
    counts = np.array([[500, 497, 9, 420, 80], [300, 305, 4, 290, -2]], dtype=float)
    kept = without_false_gaps(counts, levels, noise=5)
    assert kept.tolist() == [[500, 497, 0, 420, 80], [300, 305, 0, 290, -2]]


def at_north(**changes):
    return SITES | {"north": SITES["north"].assign(**changes)}


def everywhere(**changes):
    return {site: frame.assign(**changes) for site, frame in SITES.items()}


FAULTS = {
    "pounds": (
        at_north(weight=lambda f: f.weight * 2.2),
        "'weight' may be in different units",
        "larger at north",
    ),
    "words": (
        at_north(smokes=lambda f: f.smokes.str[0]),
        "code column 'smokes' differently",
        "at north than at east and south",
    ),
    "codes": (
        at_north(male=lambda f: f.male + 1),
        "code column 'male' differently",
        "at north than at east and south",
    ),
    "target": (
        at_north(**{"class": lambda f: f["class"].replace("ill", "sick")}),
        "code the target 'class'",
        "'well' at north",
    ),
    "site": (
        {s: f.assign(beds=100 + 7 * n) for n, (s, f) in enumerate(SITES.items())},
        "'beds' has one value",
        "names the site",
    ),
    "leak": (
        everywhere(days=lambda f: (f["class"] == "ill") * 60 + f.weight.clip(60, 100)),
        "'days' predicts",
        "in disguise",
    ),
    "gaps": (
        everywhere(dose=lambda f: f.weight.where(f["class"] == "ill")),
        "'dose' predicts",
        "in disguise",
    ),
    "repeats": (
        {s: pd.concat([f, f[:50]]) for s, f in SITES.items()},
        "150 of 700 rows",
        "flatter",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gets_one_warning_that_names_it(fault):
    sites, *phrases = FAULTS[fault]
    [warning] = arguendo.describe(sites, "class").warnings
    assert [phrase for phrase in phrases if phrase not in warning] == []


def test_rows_that_agree_in_a_formulas_few_columns_are_not_called_repeated():
    rng = np.random.default_rng(0)
    frame = patients(200, 1).assign(a=rng.normal(size=200), b=rng.normal(size=200))
    frame.loc[:39, ["a", "b"]] = 0  # different people, who had neither test
    fitted = arguendo.learn([frame], "class", formula="a + b")
    warnings = fitted.warnings + arguendo.validate(fitted.model, [frame]).warnings
    assert [warning for warning in warnings if "repeated" in warning] == []


def test_a_site_that_keeps_its_own_figures_is_found_out_but_not_named():
    shy = {"north": Policy(allow_exact=True, own_figures=False)}
    [warning] = job(FAULTS["pounds"][0], "describe", shy).metrics.warnings
    assert "'weight' may be in different units" in warning
    assert "north" not in warning


def test_a_run_warns_too_and_shows_up_a_model_that_never_finds_the_rare_class():
    sites = {"a": patients(300, 5, 0.04), "b": patients(300, 6, 0.04)}
    sites["b"]["weight"] *= 1000
    result = arguendo.learn(sites, "class", holdout=0.3, max_rules=2)
    expected = ("'weight' may be in different units", "never predicts 'ill'", "signal")
    assert len(result.warnings) == 3
    assert all(any(words in warning for warning in result.warnings) for words in expected)
    assert result.validation["overall"]["events"] is None  # 4 were held out

    result = arguendo.learn(sites, "class", holdout=0.5, max_rules=2)
    overall = result.validation["overall"]
    assert overall["decisions"][0]["sensitivity"]["value"] == 0
    assert overall["accuracy"]["value"] == result.validation["guessing"]["accuracy"] > 0.9
