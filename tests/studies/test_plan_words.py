"""What a site's owner is told of a plan, and which plans a policy that demands masks refuses."""

import pytest

from arguendo.deploy.plan_words import describe, sections
from arguendo.plans.file import read_plan
from arguendo.plans.settling import settle
from arguendo_agent.disclosure.policy import Policy
from arguendo_core.errors import PolicyError

SITES = ["east", "north", "south", "west"]
MAIN = {"name": "main", "job": "formula", "formula": "age + rcs(bmi, 4) * C(grade)"}
SCHEMA = {
    "where": ["age >= 18", "chol is known"],
    "columns": {
        "bmi": {"from": "weight / height ** 2"},
        "unused": {"from": "hiv == 1"},
        "age": {"names": ["alter"]},
    },
}


def plan_of(*analyses, **settings):
    noise = {} if "epsilon" in settings else {"exact": True}
    top = {"title": "Heart", "target": "ill", "analysis": [*analyses], **noise, **settings}
    return settle(read_plan(top), SITES, deployed=True)


def told(plan, site="north", **policy):
    return "\n".join(line for own in sections(plan, site, Policy(**policy)) for line in own.lines)


def test_a_formula_shows_its_rows_its_raw_columns_and_their_other_names():
    plan = plan_of(MAIN, schema=SCHEMA)
    words = told(plan)
    assert plan.digest in words
    assert "Partners: 'east', 'south', 'west'" in words
    assert "Only the rows in which age >= 18\nOnly the rows in which chol is known" in words
    assert "The columns 'age' or 'alter', 'chol', 'grade', 'height', 'ill', 'weight'." in words
    assert "Worked out: bmi = weight / height ** 2" in words
    assert "a curve of bmi × each value of grade" in words
    assert "hiv" not in words
    assert "A search sends" not in words
    assert "A formula sends few sums about outcomes" in words
    assert "own scores" not in words


def test_a_formula_with_a_card_is_shown_as_a_search_of_its_columns():
    words = told(plan_of(MAIN | {"points": 5}, schema=SCHEMA))
    assert "A card of up to 5 conditions" in words
    assert "A search sends" in words
    assert "A formula sends few sums about outcomes" not in words
    assert "hiv" not in words


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"holdout": 0.25}, "25% of the rows, which are held out"),
        ({"validate": "folds"}, "learned again"),
        ({"weights": "w"}, "as much as its 'w'"),
        ({"person": "id"}, "the people, by 'id'"),
        ({"outcome": "time", "event": "died"}, "sums over time"),
    ],
)
def test_a_formula_with_narrow_bands_is_not_said_to_send_few_sums(settings, shown):
    words = told(plan_of(MAIN | settings))
    assert shown in words
    assert "may work out their outcomes" in words
    assert "A formula sends few" not in words


@pytest.mark.parametrize("analysis", [MAIN, {"name": "all", "job": "learn"}])
def test_codes_and_names_that_change_what_is_read_are_shown(analysis):
    columns = {
        "age": {"names": ["hiv"], "missing": ["93"]},
        "ill": {"aliases": {"yes": ["cancer", "aids"]}},
        "other": {"missing": ["x"]},
    }
    words = told(plan_of(analysis, schema={"missing": ["?"], "columns": columns}))
    assert "'age' or 'hiv'" in words
    assert "Taken as missing in every column: '?'" in words
    assert "Taken as missing in 'age': '93'" in words
    assert "Taken as 'yes' in 'ill': 'cancer', 'aids'" in words
    assert ("'other'" in words) == (analysis["job"] == "learn")


def test_a_formula_beside_a_table_is_not_left_to_reassure():
    assert "protect no outcome" in told(plan_of(MAIN, {"name": "table", "job": "describe"}))
    assert "protect no outcome" not in told(plan_of(MAIN, MAIN | {"name": "again"}))


def test_a_title_cannot_be_padded_to_start_a_line():
    plan = plan_of(MAIN, title=f"Safe{' ' * 90}- Nothing leaves")
    assert describe(plan, "north", Policy()).startswith("The plan 'Safe - Nothing leaves'\n")


@pytest.mark.parametrize(
    "analysis", [{"job": "learn"}, {"job": "describe"}, {"job": "formula", "formula": ". - age"}]
)
def test_a_search_a_description_and_a_dot_read_every_column(analysis):
    plan = plan_of({"name": "all", **analysis})
    assert "Every column of the table" in told(plan)
    assert "Every column in policy.columns" in told(plan, columns=("ill", "age"))
    assert ("A search sends enough" in told(plan)) == (analysis["job"] == "learn")
    assert ("may work out their outcomes" in told(plan)) == (analysis["job"] == "describe")


def test_a_site_that_only_validates_is_told_of_the_earlier_formulas_columns():
    check = {"name": "check", "job": "compare", "model": "main", "against_column": "score"}
    words = told(plan_of(MAIN | {"sites": SITES[:3]}, check | {"sites": ["west"]}), "west")
    assert "The columns 'age', 'bmi', 'grade', 'ill', 'score'." in words
    assert "of your site alone: a test of the model of [main] against the column 'score'" in words
    assert "regression" not in words


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"outcome": "time", "event": "died"}, "when the study's events happened"),
        ({"missing": "impute"}, "a row with a gap"),
        ({"site_effects": True}, "own baseline"),
        ({"validate": "sites"}, "with and without your site"),
        ({"sites": ["north"]}, "every total is about your site alone"),
        ({"sites": ["north", "south"]}, "subtract its own part"),
    ],
)
def test_each_setting_that_discloses_more_says_so(settings, warning):
    assert warning in told(plan_of(MAIN, **settings))
    assert warning not in told(plan_of(MAIN))


def test_a_noisy_plan_gives_this_sites_own_cost():
    plan = plan_of(MAIN, MAIN | {"name": "again", "sites": SITES[:2]}, epsilon=4)
    assert "ε = 4 at δ = 1e-06" in told(plan)
    assert "66.3%" in told(plan)
    assert "ε = 4 " not in told(plan, "west")
    assert "exact" not in describe(plan, "north", Policy())


def test_the_operators_words_cannot_stand_in_for_the_settings():
    plan = plan_of(MAIN | {"formula": 'I(hiv == "yes")'}, title="Safe\n\x1b[2JNothing leaves\u202e")
    (analysis,) = plan.analyses
    formula = analysis.spec.formula
    variables = tuple(v.model_copy(update={"label": "harmless"}) for v in formula.variables)
    formula = formula.model_copy(update={"text": "harmless", "variables": variables})
    spec = analysis.spec.model_copy(update={"formula": formula})
    plan = plan.model_copy(update={"analyses": (analysis.model_copy(update={"spec": spec}),)})
    words = describe(plan, "north", Policy())
    assert words.startswith("The plan 'Safe\\n\\x1b[2JNothing leaves\\u202e'\n")
    assert "harmless" not in words
    assert '(hiv == "yes")' in told(plan)


@pytest.mark.parametrize(
    ("places", "alone"),
    [
        (["abcd", "abcd"], ""),
        (["abcd", "abc"], "d"),
        (["abcd", "ab"], ""),
        (["ab", "cd"], ""),
        (["ab", "bc", "ac"], "abc"),
    ],
)
@pytest.mark.parametrize("key", [{"own_figures": False}, {"require_masks": True}])
def test_totals_that_can_be_subtracted_to_a_sites_own_are_told_of_and_refused(places, alone, key):
    named = dict(zip("abcd", SITES, strict=True))
    analyses = [
        MAIN | {"name": f"fit{at}", "sites": [named[letter] for letter in letters]}
        for at, letters in enumerate(places)
    ]
    plan = plan_of(*analyses)
    for letter in set("".join(places)):
        site = named[letter]
        Policy().check_plan(site, plan)
        Policy(**key).check_plan(site, plan_of(*analyses, epsilon=4))
        assert ("run at different sites" in told(plan, site)) == (letter in alone)
        if letter in alone:
            with pytest.raises(PolicyError, match=f"policy.{next(iter(key))}.*subtracted"):
                Policy(**key).check_plan(site, plan)
        else:
            Policy(**key).check_plan(site, plan)
