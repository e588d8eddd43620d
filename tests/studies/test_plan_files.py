"""A plan's file: what it means, what it costs, and where its errors are."""

import math
import tomllib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from arguendo.plans import division
from arguendo.plans.file import MOST_CHARACTERS, OPTIONS, read_plan
from arguendo.plans.settling import settle
from arguendo_core.errors import InputError
from arguendo_core.host.document import Document
from arguendo_core.reading import load_study
from arguendo_core.settings.plan import Plan
from arguendo_core.statistics.accounting import rho_for

SITES = ["east", "north", "south"]
PLAN = """\
title = "Relapse"
target = "relapse"
epsilon = 4

[schema]
where = [
  "age >= 18",
  "dose is known",
]

[schema.columns.age]
range = [18, 100]

[[analysis]]
name = "table1"
job = "describe"

[[analysis]]
name = "main"
job = "formula"
formula = '''
  age + dose
'''
sites = ["north", "south"]

[[analysis]]
name = "search"
job = "learn"
sites = ["north", "south"]

[[analysis]]
name = "external"
job = "compare"
model = "main"
against = "search"
sites = "east"
"""


@pytest.fixture
def settled(tmp_path):
    def settle_text(text=PLAN, deployed=False, **noise):
        (tmp_path / "plan.toml").write_bytes(text.encode())
        return settle(read_plan(tmp_path / "plan.toml"), SITES, deployed=deployed, **noise)

    return settle_text


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("target =", "traget =", 2, "Did you mean 'target'?"),
        ("epsilon = 4", "epsilon = -4", 3, "epsilon: it must be greater"),
        ("epsilon = 4", "epsilon = true", 3, "give a number"),
        ("epsilon = 4", "epsilon = 4\nexact = true", 4, "Keep one"),
        ("epsilon = 4", "epsilon = 4 4", 3, "not valid TOML"),
        ("epsilon = 4", "delta = 0.5\nepsilon = 4", 3, "delta: it must be less"),
        ("epsilon = 4", "version = 2", 3, "version: it must be 1"),
        ("epsilon = 4", 'strategy = "radi"', 3, "always uses sealed"),
        ("epsilon = 4", 'where = ["age > 1"]', 3, "belongs under [schema]"),
        ("epsilon = 4", 'event = "died"', 3, ": event goes with outcome time"),
        ("dose is known", "__import__('os').system('true')", 8, "where"),
        ("[18, 100]", "[100, 18]", 12, "give the least number first"),
        ('"table1"', '"../table1"', 15, "it names a folder"),
        ('"describe"', '"describe"\nepsilon = 1', 17, "the whole study's"),
        ('"describe"', '"describe"\nholdout = 0.2', 17, "goes with the job learn or formula"),
        ('job = "describe"', "", 14, "job: it is not set"),
        ("age + dose", "age + eval(dose)", 21, "formula: "),
        ('"search"\njob', '"Main"\njob', 27, "two analyses are named"),
        ('"learn"', '"learn"\nmax_rules = 0', 29, "max_rules"),
        ('"learn"', '"learn"\nvalidate = "folds"', 29, "cross-validation does not go with"),
        ('"learn"', '"learn"\nshare = 0', 29, "share"),
        ('"learn"', '"learn"\ntarget = "death"', 32, "must have the same outcome"),
        ('model = "main"', 'model = "mian"', 34, "Choose from main and search"),
        ('model = "main"', 'model = "table1"', 34, "learns no model"),
        ('against = "search"', "", 31, "name the rival"),
        ('sites = "east"', 'sites = "easst"', 36, "Did you mean 'east'?"),
        ('sites = "east"', "at = 5", 36, ": at needs a model of a time"),
    ],
)
def test_an_error_names_its_line_and_its_cause(settled, old, new, line, cause):
    with pytest.raises(InputError) as refusal:
        settled(PLAN.replace(old, new))
    assert cause in str(refusal.value)
    assert f"line {line}" in str(refusal.value)


def test_a_threshold_on_a_number_is_refused_before_its_model_is_learned(settled):
    text = PLAN.replace("epsilon = 4", 'outcome = "number"') + "threshold = 0.2\n"
    with pytest.raises(InputError, match=r"line 37: analysis 'external': .*predicts a number"):
        settled(text)


def test_a_plan_as_windows_saves_it_is_the_same_plan_with_the_same_lines(settled):
    saved = "\ufeff" + PLAN.replace("\n", "\r\n")
    assert settled(saved).digest == settled().digest
    with pytest.raises(InputError, match="line 36"):
        settled(saved.replace('"east"', '"west"'))


def test_a_schema_beside_the_plan_is_the_same_as_one_in_it(settled, tmp_path):
    start, end = PLAN.index("[schema]"), PLAN.index("[[analysis]]")
    schema = PLAN[start:end].replace("[schema]", "").replace("[schema.", "[")
    (tmp_path / "study.toml").write_text(schema)
    apart = f'{PLAN[:start]}schema = "study.toml"\n{PLAN[end:]}'
    for text in (PLAN, apart):
        assert settled(text).digest == settled().digest
        settled(text)
        assert load_study(tmp_path / "plan.toml") == load_study(tmp_path / "study.toml")
    (tmp_path / "study.toml").write_text(schema.replace("range", "rnage"))
    with pytest.raises(InputError, match=r"study\.toml, line 8: "):
        settled(apart)


def test_a_plan_past_a_limit_is_refused(settled):
    with pytest.raises(InputError, match="more than 200,000 characters"):
        settled(PLAN + "#" * MOST_CHARACTERS)
    with pytest.raises(InputError, match="not valid TOML"):
        settled(f"seed = {'9' * 5000}\n{PLAN}")
    more = "".join(f'[[analysis]]\nname = "a{n}"\njob = "describe"\n' for n in range(29))
    with pytest.raises(InputError, match="line 121: a plan has at most 32 analyses"):
        settled(PLAN + more)


@pytest.mark.parametrize(
    ("written", "asked", "epsilon"),
    [
        ("", {}, None),
        ("", {"deployed": True}, 4),
        ("exact = true", {"deployed": True}, None),
        ("exact = true", {"epsilon": 3}, 3),
        ("epsilon = 2", {}, 2),
        ("epsilon = 2", {"epsilon": 3, "deployed": True}, 3),
        ("epsilon = 2\ndelta = 1e-8", {"exact": True, "deployed": True}, None),
    ],
)
def test_noise_is_the_default_only_on_a_deployment_and_options_override(
    settled, written, asked, epsilon
):
    assert settled(PLAN.replace("epsilon = 4", written), **asked).epsilon == epsilon


@pytest.mark.parametrize(("epsilon", "delta"), [(4, 1e-6), (0.5, 1e-9), (30, 1e-4)])
def test_the_analyses_together_have_just_the_bound_of_the_study(settled, epsilon, delta):
    plan = settled(epsilon=epsilon, delta=delta)
    for site in SITES:
        # The curve of Gaussian differential privacy: Dong, Roth and Su, corollary 2.13.
        mu = math.sqrt(2 * plan.rho_at(site))
        failing = norm.cdf(mu / 2 - epsilon / mu)
        failing -= math.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)
        assert delta * 0.9999 < failing <= delta
    assert (plan.epsilon, plan.delta) == (epsilon, delta)
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


def test_shares_divide_rho_and_an_analysis_at_other_sites_has_their_room(settled):
    text = PLAN.replace('"describe"', '"describe"\nshare = 2')
    text = text.replace('"formula"', '"formula"\nshare = 3').replace(
        '"learn"', '"learn"\nshare = 5'
    )
    parts = [analysis.rho / rho_for(4, 1e-6) for analysis in settled(text).analyses]
    assert parts == pytest.approx([0.2, 0.3, 0.5, 0.8])


@given(
    st.lists(
        st.tuples(st.floats(1e-3, 1e3), st.sets(st.sampled_from("abcd"), min_size=1)),
        min_size=1,
        max_size=8,
    )
)
def test_no_site_pays_more_than_the_whole_and_no_analysis_could_have_more(analyses):
    shares, sites = zip(*analyses, strict=True)
    parts = division.fractions(shares, sites)
    paid = {s: sum(p for p, own in zip(parts, sites, strict=True) if s in own) for s in "abcd"}
    assert min(parts) > 0
    assert max(paid.values()) <= 1 + 1e-12
    assert all(max(paid[site] for site in own) == pytest.approx(1) for own in sites)


def test_a_shared_option_holds_only_where_it_can():
    plan = {"title": "t", "target": "days", "outcome": "time", "event": "died", "at": 365}
    plan |= {"weights": "w", "subgroups": "sex"}
    plan["analysis"] = [
        {"name": "a", "job": "describe"},
        {"name": "b", "job": "learn", "target": "relapse", "outcome": "class"},
        {"name": "c", "job": "formula", "formula": "age", "holdout": 0.2},
        {"name": "d", "job": "validate", "model": "b"},
    ]
    specs = [one.spec for one in settle(read_plan(plan), SITES, deployed=False).analyses]
    assert [(s.target, s.event, s.at, s.weights, s.subgroups) for s in specs] == [
        ("days", "died", None, None, None),
        ("relapse", None, None, "w", None),
        ("days", "died", 365, "w", "sex"),
        ("relapse", None, None, "w", "sex"),
    ]


_KEYS = sorted({key for keys in OPTIONS.values() for key in keys})
_KEYS += ["name", "job", "sites", "share", "title", "epsilon", "delta", "schema", "analysis"]
_VALUES = st.recursive(
    st.sampled_from(["main", "time", "learn", "east", "", ".", "a" * 300])
    | st.text(max_size=5)
    | st.integers(-1, 3)
    | st.floats()
    | st.booleans()
    | st.dates(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=200)
@given(st.integers(-1, 3), st.sampled_from(_KEYS), _VALUES)
def test_any_value_of_any_key_gives_a_plan_or_a_message(at, key, value):
    values = tomllib.loads(PLAN)
    (values if at < 0 else values["analysis"][at])[key] = value
    with suppress(InputError):
        plan = settle(read_plan(values), SITES, deployed=True)
        assert Plan.model_validate_json(plan.model_dump_json()).digest == plan.digest


_NOISE = ["", "# key = 1", 'a{} = """\nkey = 1\n[[t]]\n"""', "b{} = [\n  1,\n  [2,\n 3],\n]"]


@given(st.lists(st.sampled_from(_NOISE), max_size=6), st.data())
def test_a_line_is_found_whatever_stands_around_it(others, data):
    blocks = [block.format(n) for n, block in enumerate(others)]
    at = data.draw(st.integers(0, len(blocks)))
    before = "\n".join(["[[t]]\nkey = 0\n[u]\n[[t]]", *blocks[:at]])
    source = "\n".join([before, "key = 1", *blocks[at:]])
    document = Document(tomllib.loads(source), "file", source)
    assert document.line(("t", 1, "key")) == before.count("\n") + 2
