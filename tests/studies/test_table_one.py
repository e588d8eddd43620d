"""Table 1's order, its yes/no lines, and its differences and tests against scipy and R."""

import csv
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import arguendo
from arguendo.results.summary import summary
from arguendo_coordinator.description.group_tests import Counts, Means
from arguendo_core.formats.description import Description
from arguendo_core.formats.metrics import Metrics
from support import group_oracles as oracle
from truth.r import r


def described(frame, target="y", **settings):
    return arguendo.describe([frame[::2], frame[1::2]], target, **settings)


def patients(size, groups="ab", seed=0):
    rng = np.random.default_rng(seed)
    shift = rng.integers(0, len(groups), size)
    return pd.DataFrame(
        {
            "y": np.array([*groups])[shift],
            "weight": rng.normal(78 + shift, 10 + 4 * shift).round(1),
            "stage": rng.choice(["early", "Late", "mid"], size),
            "smokes": np.where(rng.random(size) < 0.3 + 0.03 * shift, "Yes", "No"),
        }
    )


def cells(**groups):
    """From each group's rows by category."""
    rows = [(y, name) for y, own in groups.items() for name, n in own.items() for _ in range(n)]
    return pd.DataFrame(rows, columns=["y", "x"]).replace("gap", None)


def test_columns_categories_and_classes_keep_the_schemas_order_and_the_others_follow():
    columns = {
        "WEIGHT": {"type": "number"},
        "y": {"categories": ["b", "a"]},
        "stage": {"categories": ["mid", "Late", "early"]},
        "grade": {"categories": ["low", "high"], "ordered": True},
    }
    frame = patients(300).assign(grade=["high", "low", "low"] * 100, age=np.arange(300) % 50)
    for noise in ({}, {"epsilon": 50}):
        tables = described(frame, schema={"columns": columns}, **noise).tables
        lines = [line for line in tables["by-outcome"].index if "(" not in line]
        assert [line.strip() for line in lines if line != "Margin of each count"] == [
            *("Rows", "WEIGHT", "stage", "mid", "Late", "early", "grade", "low", "high"),
            *("age", "smokes = Yes"),
        ]
        assert [*tables["by-outcome"].columns] == ["All", "y = b", "y = a", "SMD", "P"]


def test_a_yes_no_column_has_one_line_and_one_more_for_its_gaps():
    pairs = {"a": ("Y", "N"), "b": (True, False), "c": (1, 0), "d": ("Present", "absent")}
    frame = pd.DataFrame({name: [yes, no, no, no] * 30 for name, (yes, no) in pairs.items()})
    frame = frame.assign(y=np.repeat(["ill", "well"], 60), e=["yes", "no", "no", None] * 30)
    table = described(frame.assign(f=["f", "m"] * 60)).tables["by-outcome"]["All"]
    assert [(line.lower(), cell) for line, cell in table.items()][1:] == [
        *((line, "30 (25.0%)") for line in ("a = y", "b = true", "c = yes", "d = present")),
        *(("e = yes", "30 (33.3%)"), ("  missing", "30 (25.0%)")),
        *(("f", ""), ("  f", "60 (50.0%)"), ("  m", "60 (50.0%)")),
    ]


def test_a_yes_that_is_withheld_to_cover_a_few_gaps_is_bounded():
    frame = cells(a={"yes": 20, "no": 40, "gap": 2}, b={"yes": 10, "no": 50, "gap": 1})
    line = described(frame).tables["by-outcome"].loc["x = yes"]
    assert [*line[:3]] == ["≤ 33", "≤ 22", "≤ 11"]


def test_a_category_with_a_few_gaps_has_one_cautious_comparison_wherever_they_lie():
    found = []
    for a, b in (1, 1), (1, 3), (3, 1):
        frame = cells(a={"y": 44 - a, "n": 80, "gap": a}, b={"y": 22 - b, "n": 100, "gap": b})
        own, rows = described(frame).description["comparisons"]["x"], oracle.by_group(frame, *"xy")
        assert abs(own["difference"] - oracle.share_difference(rows)) <= own["margin"] + 1e-3 < 0.1
        assert oracle.pearson(rows) * 0.999 <= own["test"]["p_value"] < 0.01
        found.append(own)
    assert found[1:] == found[:-1]


def test_a_difference_that_many_withheld_gaps_could_hide_is_not_called_insignificant():
    frame = cells(a={"yes": 1, "no": 186, "gap": 70}, b={"yes": 23, "no": 102, "gap": 36})
    assert [*described(frame).tables["by-outcome"].loc["x = yes", ["SMD", "P"]]] == ["–", "–"]


def possible_gaps(description, name):
    """The few gaps in each of two classes that agree with the figures of some whole numbers."""
    cohorts = [*description["by_class"].values(), description["overall"]]
    lines, found = [cohort["columns"][name] for cohort in cohorts], []
    halves = np.outer([-0.5, 0.5], [own["step"] or 1e-4 for own in lines])
    means, deviations = ([own[key] for own in lines] + halves for key in ("mean", "deviation"))
    apart = (means[:, 1] - means[::-1, 0]).clip(0)
    for gaps in ((a, b) for a in range(5) for b in range(5 - a) if a + b):
        n = np.array([cohort["rows"] for cohort in cohorts]) - [*gaps, sum(gaps)]
        sums, squares = np.array([np.ceil(means[0] * n), np.floor(means[1] * n)]), deviations**2
        pooled = squares[:, :2] @ (n[:2] - 1) + apart**2 * n[0] * n[1] / n[2]
        pairs = (sums[:, :2].sum(axis=1), sums[:, 2]), (pooled, squares[:, 2] * (n[2] - 1))
        if (sums[0] <= sums[1]).all() and all(a[0] <= b[1] and b[0] <= a[1] for a, b in pairs):
            found.append(gaps)
    return found


def test_means_deviations_and_quartiles_do_not_give_a_few_gaps_away():
    rng, frame = np.random.default_rng(0), patients(300)[["y"]]
    for shift in (0, 1, 2, 4):
        frame[f"x{shift}"] = rng.normal(70 + 10 * shift * (frame.y == "b"), 10).round()
    frame.iloc[frame.groupby("y").head(1).index, 1:] = np.nan
    result = described(frame)
    found, (printed, *_) = result.description, result.tables["by-outcome"]["All"]["  mean (SD)"]
    assert printed == f"{frame.x0.mean():.1f} ({frame.x0.std():.1f})"
    for name in found["kinds"]:
        assert {sum(gaps) for gaps in possible_gaps(found, name)} == {1, 2, 3, 4}
        for cohort in (found["overall"], *found["by_class"].values(), *found["by_site"].values()):
            assert not np.any(np.mod(cohort["columns"][name]["quartiles"], 1))
        told = found["overall"]["columns"][name]
        assert told["mean"] == pytest.approx(frame[name].mean(), abs=told["step"] / 2)
        assert told["step"] <= frame[name].std() / 10 and found["comparisons"][name]["rank_test"]


@pytest.mark.filterwarnings("ignore:Precision loss")
@pytest.mark.parametrize("groups", ["ab", "abcde"])
def test_differences_and_tests_are_those_of_the_pooled_rows(groups):
    rng, frame = np.random.default_rng(1), patients(600, groups)
    frame = frame.assign(
        huge=frame.weight * 1e200,
        tiny=frame.weight * 1e-200,
        offset=1e9 + frame.weight / 1000,
        ties=rng.poisson(1.5 + 6 * (rng.random(600) < 0.3)) * 1.0,
        gappy=frame.weight.mask(rng.random(600) < 0.3),
        seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 600), "D"),
        still=frame.weight.mask(frame.y == "a", 79.0),
    )
    found = described(frame).description["comparisons"]
    for name in frame.columns.drop("y"):
        own, rows = found[name], oracle.by_group(frame, name, "y")
        if name in ("stage", "smokes"):
            wanted = oracle.share_difference(rows), oracle.pearson(rows)
        else:
            if name == "still":  # statsmodels divides by each variance
                rows[0] = rows[0] + rng.normal(0, 1e-9, len(rows[0]))
            wanted = oracle.mean_difference(rows), oracle.welch(rows)
            ranked = stats.norm.isf([own["rank_test"]["p_value"], stats.kruskal(*rows).pvalue])
            assert ranked[0] == pytest.approx(ranked[1], abs=0.1), name
        assert (own["difference"], own["test"]["p_value"]) == pytest.approx(wanted, 1e-3), name
        assert not own["partial"]


def test_the_rank_test_is_exact_where_each_value_has_a_bin():
    frame = patients(400).assign(x=np.random.default_rng(2).integers(0, 10, 400) * 1.0)
    wanted = stats.mannwhitneyu(*oracle.by_group(frame, "x", "y"), use_continuity=False).pvalue
    found = described(frame).description["comparisons"]["x"]["rank_test"]
    assert found == {"name": "wilcoxon", "p_value": pytest.approx(wanted, 1e-3)}


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
@pytest.mark.parametrize(
    ("counts", "name", "within"),
    [
        ([[0, 12], [9, 20]], "fisher", 1e-4),
        ([[5, 6], [7, 90]], "fisher", 1e-4),
        ([[0, 6, 9], [7, 5, 8]], "simulated", 0.005),
        ([[5, 5, 0], [5, 6, 5], [0, 7, 6]], "simulated", 0.005),
    ],
)
def test_small_expected_counts_get_fishers_test_as_r_gives_it(counts, name, within):
    frame = cells(
        **{y: dict(zip("pqr", own, strict=False)) for y, own in zip("abc", counts, strict=False)}
    )
    [wanted] = r("fisher.test(d$y, d$x)$p.value", frame)
    found = described(frame).description["comparisons"]["x"]["test"]
    assert found == {"name": name, "p_value": pytest.approx(wanted, abs=within)}


def test_a_column_that_is_constant_half_empty_or_the_outcome_itself_has_no_made_up_figure():
    frame = patients(120)[["y", "weight"]].assign(one="same", level=7.5)
    frame = frame.assign(half=frame.weight.where(frame.y == "a"), copy=frame.y)
    schema = {"columns": {"y": {"categories": ["a", "b", "nobody"]}}}
    found = described(frame, schema=schema).description["comparisons"]
    told = {name: (own["difference"], bool(own["test"])) for name, own in found.items()}
    assert told.pop("weight")[1] and not found["weight"]["partial"]
    assert told == {
        **dict.fromkeys(("one", "level"), (0, False)),
        "half": (None, False),
        "copy": (None, True),
    }


def test_tables_that_differ_only_in_withheld_cells_have_the_same_comparison():
    found = []
    for few in (1, 4):
        frame = cells(
            a={"p": few, "q": 22 - few, "r": 58}, b={"p": 18 - few, "q": 28 + few, "r": 74}
        )
        found.append(described(frame).description["comparisons"]["x"])
    joined = oracle.by_group(frame.replace("p", "q"), "x", "y")
    assert found[0] == found[1]
    assert found[0]["partial"]
    assert found[0]["test"]["p_value"] == pytest.approx(oracle.pearson(joined), 1e-3)


def test_a_category_that_cannot_be_told_from_the_gaps_is_not_left_out_of_a_test():
    frame = cells(a={"p": 60, "q": 60, "r": 50, "gap": 2}, b={"p": 60, "q": 60, "r": 10})
    found = described(frame).description["comparisons"]["x"]
    wanted = oracle.share_difference(oracle.by_group(frame, "x", "y"))
    assert found["difference"] == pytest.approx(wanted, abs=found["margin"])


def test_with_a_tiny_group_and_a_few_gaps_the_other_groups_are_compared_cautiously():
    frame = patients(400, "abcd")
    frame.loc[:2, "y"] = "e"
    frame.loc[frame.index[frame.y == "a"][:2], "weight"] = np.nan
    schema = {"columns": {"y": {"categories": [*"abcde"]}}}
    stored = Description.model_validate(described(frame, schema=schema).description)
    weight, shown = stored.comparisons["weight"], [y for y, c in stored.by_class.items() if c.rows]
    whole = oracle.welch(oracle.by_group(frame[frame.y.isin(shown)], "weight", "y"))
    assert (weight.partial, len(shown)) == (True, 3)
    assert whole < weight.test.p_value < whole + 0.05


def test_a_time_is_compared_by_how_it_ended_and_a_number_has_no_groups():
    frame = patients(200, "01").assign(days=np.arange(200) + 1.0)
    timed = described(frame, "days", outcome="time", event="y").description["comparisons"]
    assert [*timed] == ["smokes", "stage", "weight"]
    wanted = oracle.welch(oracle.by_group(frame, "weight", "y"))
    assert timed["weight"]["test"]["p_value"] == pytest.approx(wanted, 1e-3)
    assert [*described(frame, "days", outcome="number").tables["by-outcome"].columns] == ["All"]


@pytest.mark.parametrize(("visits", "last"), [(1, "P"), (2, "SMD")])
def test_rows_that_share_a_person_get_no_test_and_the_reason(tmp_path, visits, last):
    frame = patients(200).assign(who=np.arange(200) // visits)
    result = arguendo.describe([frame], "y", person="who")
    result.save(tmp_path)
    assert result.tables["by-outcome"].columns[-1] == last
    assert ("p_value" in json.dumps(result.description)) == (visits == 1)
    assert ("not independent" in (tmp_path / "report.html").read_text("utf-8")) == (visits == 2)


def test_the_terminal_the_csv_and_the_report_each_name_the_test_of_a_line(tmp_path):
    result = described(patients(200))
    result.save(tmp_path)
    text = (tmp_path / "table-by-outcome.csv").read_text("utf-8-sig")
    lines = {line[0].strip(): line for line in csv.reader(text.splitlines())}
    told = " ".join(summary(Metrics.model_validate(result.metrics), tmp_path).split())
    tests = {"mean (SD)": "Welch", "median (quartiles)": "Wilcoxon", "smokes = Yes": "Pearson"}
    for place in (text, told, (tmp_path / "report.html").read_text("utf-8")):
        assert all(f"{lines[line][-1][-1]}{test}" in place for line, test in tests.items())


@pytest.mark.parametrize("noise", [5, 25])
def test_under_noise_equal_groups_are_told_apart_once_in_twenty_and_differ_little(noise):
    rng, rows, shares = np.random.default_rng(0), np.array([300, 1500]), [0.5, 0.3, 0.2]
    found = []
    for _ in range(1000):
        counts = Counts(rng.normal(rng.multinomial(rows, shares), noise).clip(1), np.full(3, noise))
        errors = np.hypot(1 / np.sqrt(rows), noise / rows)
        means = Means(rows, rng.normal(0, errors), np.ones(2), noise / rows, np.zeros(2))
        found.append([(own.test().p_value, own.difference([0, 1])[0]) for own in (counts, means)])
    p_values, differences = np.transpose(found)
    assert (p_values < 0.05).mean(axis=1) == pytest.approx(0.05, abs=0.02)
    # With no noise, sampling alone gives them sqrt(π/2) and sqrt(2/π) of its standard error.
    sampled = np.sqrt((1 / rows).sum()) * np.sqrt([np.pi / 2, 2 / np.pi])
    assert (differences.mean(axis=1) < sampled + 0.025).all()
