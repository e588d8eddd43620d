"""One site's scorer and the coordinator's arithmetic, with no exit or wire between them."""

import math
from types import SimpleNamespace

import numpy as np

from arguendo_agent.validation.scoring import Scorer
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation.comparison import compare
from arguendo_coordinator.validation.scoring import score
from arguendo_core.formats import model_file
from arguendo_core.messages.session import Assessment
from arguendo_core.messages.statistics import Vector
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.typed import read_frame
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.validation.measures import Setting
from arguendo_core.validation.registry import measures_for


def examples_in(model, frame):
    study = model.schema.study
    sheet = FlatSheet(read_frame(frame, study.read, "a table"), study)
    return sheet.examples(model.schema, model.family.response)


def answer(question, examples):
    """The site's draft."""
    model, settings = question.model, {"one_model": True, "report": False, "subgroups": "any"}
    settings |= {"strategy": "validate", "against_column": None, "sites": ("a",), "seed": 0}
    spec = SimpleNamespace(family=model.family, **settings)
    site = SimpleNamespace(name="a", spec=spec, schema=model.schema, examples=examples)
    return Scorer(site, None, []).answer(question, None)


def _asking(examples, rng, asked):
    def ask_all(question, _=None):
        if asked is not None:
            asked.append(question)
        figures = answer(question, examples).figures.items()
        sums = {name: figure for name, figure in figures if isinstance(figure, Statistic)}
        shares, vectors = sum(lot.share for lot in sums.values()), []
        for name, lot in sums.items():
            values, variance = lot.values.ravel(), 0
            if question.rho:
                variance = lot.sensitivity**2 / (2 * question.rho * lot.share / shares)
                values = np.rint(rng.normal(values, variance**0.5)).astype(np.int64)
            vectors.append(Vector(name, lot.steps, values, variance=variance))
        return {"a": Assessment(vectors=tuple(vectors))}

    return ask_all


def scores(model, examples, rng=None, rho=math.inf, subgroups=(), asked=None, **setting):
    """What is published. The noise comes from `rng`, and the questions go to `asked`."""
    ask_all = _asking(examples, rng, asked)
    budget = Mechanism(rho)
    federation = SimpleNamespace(ask_all=ask_all, min_group=5, scoring=budget, rows=examples.size)
    measures = measures_for(model, Setting(examples.size, rho, **setting))
    return score(federation, measures, "given", dict(subgroups))


def compared(model, rival, examples, rng=None, rho=math.inf, subgroups=(), asked=None, at=None):
    """The comparison of two models whose schemas are alike."""
    against, ask_all = model_file.dumps(rival).decode(), _asking(examples, rng, asked)
    spec = RunSpec(target="y", sites=("a",), strategy="validate", against=against, at=at)
    line = SimpleNamespace(ask=lambda questions, _: ask_all(questions["a"]))
    sites, budget = {"a": SimpleNamespace(min_group=5)}, Mechanism(rho)
    federation = Federation(
        spec, model.schema, sites, line, None, rows=examples.size, scoring=budget
    )
    return compare(federation, model, dict(subgroups)).validation.comparison
