"""With exact sums a site answers only the questions that the run's settings call for."""

from contextlib import ExitStack, closing, nullcontext
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arguendo.launch.formulas import parse_formula
from arguendo.launch.local import MemoryNetwork, local_agent
from arguendo.plans.file import read_plan
from arguendo.plans.settling import settle
from arguendo.sites import read_tables
from arguendo_agent import studies
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.disclosure.scope import Scope
from arguendo_coordinator.runs.run import execute
from arguendo_coordinator.runs.study import execute_study
from arguendo_core.data.conditions import Interval
from arguendo_core.data.expression import Expression, apply, column
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError, PolicyError
from arguendo_core.formats.study import StudyRecord
from arguendo_core.messages.queries import (
    Binning,
    GradientAndHessian,
    GradientHistogram,
    Histogram,
    LevelCounts,
    Losses,
    Residuals,
    RuleCounts,
    SetBins,
    Slope,
)
from arguendo_core.messages.session import Assess, Begin, Open
from arguendo_core.messages.study import ProposePlan
from arguendo_core.messages.validation import BeginFold
from arguendo_core.messages.wild_rows import CountMisfits
from arguendo_core.model.linear import LinearTerm
from arguendo_core.reading import load
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_core.validation.plan import Pilot
from arguendo_core.wire.codec import decode, encode
from arguendo_learners.sealed.shared.bins import pack
from arguendo_learners.sealed.shared.splines import spline
from support.runs import unbatched

SITES = ("north", "south")
FORMULA = "rcs(age, 4) + log(dose) * arm + I(bmi > 27)"
REFUSED = "settings do not call for this"


def patients(size=240):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": rng.integers(20, 90, size),
            "dose": rng.uniform(1, 9, size).round(1),
            "bmi": rng.normal(27, 4, size).round(1),
            "arm": rng.choice(["a", "b", "c"], size),
            "hiv": rng.choice(["no", "yes"], size),
        }
    )
    ill = rng.random(size) < 1 / (1 + np.exp((55 - rows.age) / 20))
    return rows.assign(ill=np.where(ill, "yes", "no"))


def spec_of(formula=FORMULA, **options):
    parsed = parse_formula(formula)[0] if formula else None
    return RunSpec(target="ill", sites=SITES, formula=parsed, **options)


def agents_of(stack, rows, study=None):
    frames = {site: rows[at::2] for at, site in enumerate(SITES)}
    _, tables = read_tables(frames, study or StudySchema(), 5, None, False)
    agents = {site: local_agent(site, tables[site], Policy(allow_exact=True)) for site in SITES}
    for agent in agents.values():
        stack.enter_context(closing(agent.ledger))
    return agents


class Honest:
    """A site's scope just before an honest run is scored, and that run's questions by kind."""

    def __init__(self, spec):
        self.asked, self.scope = {}, Scope(spec, [spec])
        self.table = load(patients(), "ill")[1].table
        with ExitStack() as stack:
            execute(spec, MemoryNetwork(agents_of(stack, patients()), observer=self._hear))

    def _hear(self, sender, recipient, packet):
        for part in unbatched(packet) if (sender, recipient) == (COORDINATOR, "north") else ():
            question = decode(part, self.asked[Begin].schema if Begin in self.asked else None)
            self.asked[type(question)] = question
            if not isinstance(question, Assess):
                self.scope.admit(question)

    def changed(self, kind, **fields):
        return replace(self.asked[kind], **fields)

    def derivatives(self, **fields):
        predictor = replace(self.asked[GradientAndHessian].predictor, **fields)
        return self.changed(GradientAndHessian, predictor=predictor)

    def slope(self, expression, low=0):
        return self.derivatives(slopes=(Slope(0, low, 99, 99, 1, expression=expression),))

    def scores(self, **plan):
        return self.changed(Assess, plan=self.asked[Assess].plan.model_copy(update=plan))


@pytest.fixture(scope="module")
def honest():
    return Honest(spec_of())


RULE = pack([(), ((0, 6),)])
ILL = Expression("is", name="ill", level="yes")
AGE, DOSE = column("age"), column("dose")


def with_slope(model):
    return replace(model, linear=(LinearTerm("dose", 0, 9, 0, (0, 1)),))


EXCESSES = {
    "a search's sums": lambda h: [
        GradientHistogram(h.derivatives().predictor, pack([()]), pack([])),
        RuleCounts(RULE),
        h.derivatives(terms=RULE),
        h.changed(GradientAndHessian, candidates=RULE),
        h.changed(LevelCounts, levels=RULE),
    ],
    "cross the outcome": lambda h: [Histogram((Binning("", expression=apply("*", ILL, AGE)),))],
    "a term that the formula does not have": lambda h: [
        *map(h.slope, [DOSE, apply(">", column("bmi"), 28), apply("*", AGE, apply("log", DOSE))]),
        h.derivatives(slopes=(Slope(3, 0, 9, 1, 1),)),
    ],
    "more knots": lambda h: [h.slope(spline(AGE, (21, 22, 23))[1])],
    "a second fit": lambda h: [h.derivatives(fit=1)],
    "a robust covariance": lambda h: [
        Residuals(h.derivatives().predictor, **{name: value})
        for name, value in {"products": True, "spread": True, "influence": (1.0,)}.items()
    ],
    "weigh differently": lambda h: [h.changed(SetBins, class_weights=(1, 2))],
    "own baseline": lambda h: [Losses(h.derivatives().predictor, 5)],
    "one fold too many": lambda h: [BeginFold(5)],
    "other terms": lambda h: [
        h.changed(Assess, model=with_slope(h.asked[Assess].model)),
        h.changed(CountMisfits, models=(with_slope(h.asked[Assess].model),)),
    ],
    "finer counts": lambda h: [
        h.scores(marks=tuple(range(9))),
        h.scores(edges=((0, 1),)),
        h.scores(classes=(1, 1)),
        h.scores(thresholds=(0.1, 0.2)),
        h.scores(groups=200),
        h.scores(coarse=False),
        h.changed(Assess, pilots=(Pilot(bands=(tuple(range(300, 320)),)),)),
        h.changed(Assess, pilots=(Pilot(edges=tuple(range(20))),)),
    ],
    "another column": lambda h: [
        h.changed(Assess, subgroups=(Conjunction.of([Interval("age", 40, 41)]),))
    ],
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_formula_calls_for_none_of_these(honest, excess):
    for question in EXCESSES[excess](honest):
        with pytest.raises(PolicyError, match=f"{REFUSED} {type(question).__name__}.*{excess}"):
            deepcopy(honest.scope).admit(question)


def answered(scope, questions):
    for count, question in enumerate(questions):
        try:
            scope.admit(question)
        except PolicyError:
            return count
    return None


def test_questions_that_could_close_in_on_a_row_are_answered_a_few_times(honest):
    assert answered(deepcopy(honest.scope), [honest.asked[Assess]] * 9) == 1
    assert answered(deepcopy(honest.scope), [honest.asked[CountMisfits]] * 9) == 3
    thresholds = (honest.slope(AGE, low) for low in range(99))
    assert 0 < answered(deepcopy(honest.scope), thresholds) < 50


def test_a_formulas_run_reads_no_other_column_and_takes_no_declared_number_by_its_values(honest):
    spec, schema = spec_of(), honest.asked[Begin].schema
    wider = replace(schema, columns=(*schema.columns, Column("hiv", Kind.CATEGORY)))
    with pytest.raises(PolicyError, match="a column that the formula does not name"):
        Scope(spec, [spec]).admit(Begin(wider))
    spec = spec_of("age", study=StudySchema(columns={"age": {"type": "number"}}))
    questions = [
        Begin(replace(schema, columns=(Column("age", Kind.CATEGORY),))),
        SetBins((Binning("age", categories=("61", "62")),)),
        honest.slope(Expression("is", name="age", level="61")),
    ]
    assert answered(Scope(spec, [spec]), questions) == 2


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.data())
def test_any_slope_that_is_admitted_is_a_linear_combination_of_the_design(honest, data):
    design = honest.asked[Assess].model.formula
    pieces = sorted({n for own in design.columns for n in own.expression.nodes()}, key=repr)
    whole = st.sampled_from([own.expression for own in design.columns])
    trees = st.recursive(
        whole | st.sampled_from([*pieces, ILL]),
        lambda tree: st.builds(apply, st.sampled_from(["+", "*", "max", "==", "else"]), tree, tree),
        max_leaves=4,
    )
    tree = data.draw(trees)
    if answered(deepcopy(honest.scope), [honest.slope(tree)]) is None:
        table = honest.table
        basis = np.vstack([np.ones(table.size), design.matrix(table)]).T
        values = tree.on(table)
        assert basis @ np.linalg.lstsq(basis, values)[0] == pytest.approx(values, abs=1e-6)


class Claiming(MemoryNetwork):
    """A coordinator that opens the run with other settings than those that it goes by."""

    def __init__(self, agents, claimed):
        super().__init__(agents)
        self._opening = encode(Open(claimed)).packet

    def exchange(self, step, requests):
        return super().exchange(step, requests if step else dict.fromkeys(requests, self._opening))


def test_a_site_refuses_a_search_that_was_opened_as_a_formula():
    with ExitStack() as stack, pytest.raises(PolicyError, match=f"north.*{REFUSED}.*a search's"):
        execute(spec_of(None), Claiming(agents_of(stack, patients()), spec_of(".")))


def test_a_description_scores_no_model(honest):
    with pytest.raises(PolicyError, match=f"{REFUSED} Assess"):
        Scope(spec_of(None, strategy="describe"), []).admit(honest.asked[Assess])


def carry_out(rows, analyses, change=lambda spec, done: spec, **top):
    """A plan that the sites have been proposed. Gives the files of each run."""
    written = read_plan({"title": "T", "target": "ill", "exact": True, "analysis": analyses} | top)
    plan, done = settle(written, SITES, deployed=True), []
    with ExitStack() as stack:
        agents = agents_of(stack, rows, plan.analyses[0].spec.study)
        for agent in agents.values():
            studies.consent(agent, "study-id", ProposePlan(plan.told(), {}, "ann"), nullcontext)

        def run(run_id, spec):
            done.append(execute(change(spec, done), MemoryNetwork(agents, run_id)).files())
            return done[-1]

        execute_study(StudyRecord(id="study-id", plan=plan, deployed=True, started=""), run, str)
    return done


def test_a_plans_validation_scores_only_the_model_that_the_plan_names():
    analyses = [
        {"name": "small", "job": "formula", "formula": "age + dose"},
        {"name": "large", "job": "formula", "formula": "age * dose"},
        {"name": "both", "job": "compare", "model": "large", "against": "small"},
        {"name": "column", "job": "compare", "model": "small", "against_column": "bmi"},
        {"name": "alone", "job": "validate", "model": "small", "subgroups": "arm"},
    ]

    def swapped(spec, done):
        large = {"model": done[1]["model.json"].decode()} if len(done) == 4 else {}
        return spec.model_copy(update=large)

    with pytest.raises(PolicyError, match=r"analysis 'alone'.*other terms"):
        carry_out(patients(), analyses, swapped)


TERMS = [
    *("age", "AGE + I(2 * age)", "rcs(age, 4)", "rcs(log(dose), 3)", "rcs(bmi, c(22, 27, 33))"),
    *("arm", "C(grade)", "I(grade == 2)", 'I(arm == "b")', "I(bmi > 27):arm", "arm * hiv"),
    *("dose:arm", "rcs(dose, 3) * hiv", "I(age + dose)", "I(age * dose):hiv", "band", "band:age"),
]
OUTCOMES = [
    {"target": "ill"},
    {"target": "ending"},
    {"target": "days", "outcome": "number"},
    {"target": "visits", "outcome": "count", "exposure": "days"},
    {"target": "days", "outcome": "time", "event": "ill"},
    {"target": "days", "outcome": "time", "event": "ending", "cause": "died", "entry": "since"},
]


def awkward(rng):
    """Rows with gaps, rare categories and wild values, and the settings of a fit to them."""
    size = rng.choice([30, 90, 240])
    rows = patients(size).assign(
        grade=rng.choice([1, 2, 3, 9], size, p=[0.4, 0.3, 0.27, 0.03]),
        band=rng.choice(["low", "mid", "high"], size),
        ending=rng.choice(["0", "died", "moved"], size),
        days=rng.integers(5, 900, size),
        since=rng.integers(0, 5, size),
        visits=rng.poisson(2, size),
        weight=rng.uniform(1, 3, size).round(1),
        who=np.arange(size) // 4 * 2 + np.arange(size) % 2,
    )
    rows.loc[[3, 4], "arm"] = "rare", "rarer"
    for name in ("dose", "days"):
        rows.loc[rng.integers(size), name] *= rng.choice([1, 10**5])
    for name in ("age", "arm"):
        rows[name] = rows[name].mask(rng.random(size) < 0.08)
    options = {"missing": str(rng.choice(["drop", "indicator", "impute"], p=[0.45, 0.45, 0.1]))}
    extras = {"site_effects": True, "validate": str(rng.choice(["folds", "sites"]))}
    extras |= {"weights": "weight", "person": "who"}
    options |= {name: value for name, value in extras.items() if rng.random() < 0.3}
    formula = " + ".join(rng.choice(TERMS, rng.integers(1, 4), replace=False))
    return rows, {"formula": formula, **options}


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 90))]
)
def test_a_sound_coordinator_is_never_refused(seed):
    rows, fit = awkward(np.random.default_rng(seed))
    analyses = [{"name": "fit", "job": "formula", **fit}]
    analyses.append({"name": "check", "job": "validate", "model": "fit"})
    schema = {"columns": {"band": {"categories": ["low", "mid", "high"], "ordered": True}}}
    try:
        assert len(carry_out(rows, analyses, schema=schema, **OUTCOMES[seed % 6])) == 2
    except InputError as error:  # such rows cannot bear every formula
        assert REFUSED not in str(error)
        print("UNFIT", error)


def test_subgroups_may_be_of_a_column_that_a_dot_keeps_out_as_it_tells_the_outcome():
    schema = {"where": ["age >= 25"], "columns": {"high": {"from": 'bmi > 27 and ill == "yes"'}}}
    analyses = [
        {"name": "fit", "job": "formula", "formula": ". - bmi"},
        {"name": "check", "job": "validate", "model": "fit", "subgroups": "ill"},
    ]
    assert len(carry_out(patients(), analyses, schema=schema, target="high")) == 2
