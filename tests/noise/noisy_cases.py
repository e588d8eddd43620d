"""The search under noise, on pooled rows. Its noise is seeded, which the real noise never is."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Categories, Examples, Numbers, Table
from arguendo_core.messages.statistics import Vector
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.totals import Totals
from arguendo_core.wire.codec import decode, encode
from arguendo_learners.sealed.search.learning import learn
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.site.answers import SiteAnswers


def patients(size, seed=0):
    """The columns, and the true score: age, smoking, and a drug that helps only at stage III."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 10, size).round(),
            "drug": rng.choice(["no", "yes"], size),
            "height": rng.normal(1.7, 0.1, size),
            "smoker": rng.choice(["no", "yes"], size, p=[0.7, 0.3]),
            "stage": rng.choice(["i", "ii", "iii"], size),
            "ward": rng.choice(list("abcde"), size),
        }
    )
    score = 0.05 * (frame.age - 60) + 1.0 * (frame.smoker == "yes") - 1
    score += (frame.stage == "iii") * np.where(frame.drug == "yes", 0, 1.5)
    return frame, score.to_numpy()


def ill(score, seed=1):
    happens = np.random.default_rng(seed).random(len(score)) < 1 / (1 + np.exp(-score))
    return np.where(happens, "yes", "no")


def study(frame, labels=None, outcomes=None, dates=(), **declared):
    cells = {
        name: Numbers(values.to_numpy(float))
        if values.dtype.kind in "if"
        else Categories.of(values)
        for name, values in sorted(frame.items())
    }
    kinds = {n: Kind.NUMBER if isinstance(c, Numbers) else Kind.CATEGORY for n, c in cells.items()}
    columns = tuple(Column(n, Kind.DATE if n in dates else kind) for n, kind in kinds.items())
    labels = Categories.of(["y"] * len(frame) if labels is None else labels.tolist())
    schema = Schema("y", labels.names, columns, study=StudySchema(columns=declared))
    lines = None if outcomes is None else np.array(outcomes, dtype=float)
    return schema, Examples(Table(cells, len(frame)), labels, np.arange(len(frame)), None, lines)


def learned(schema, examples, epsilon=1, seed=0, asked=None, named=(), **settings):
    """`asked` collects the questions."""
    spec = RunSpec(target="y", sites=("a",), epsilon=epsilon, **settings)
    rng, asked = np.random.default_rng(seed), [] if asked is None else asked
    site = SiteAnswers(schema, examples, spec, DEFAULT_MIN_GROUP, rng)

    def total(question, _):
        asked.append(question)
        draft = site.answer(decode(encode(question).packet))
        figures, vectors = draft.figures, []
        for name, statistic in figures.items():
            rho = question.rho * statistic.share / sum(s.share for s in figures.values())
            variance = statistic.sensitivity**2 / (2 * rho)
            noise = rng.normal(0, math.sqrt(variance), statistic.values.size).round().astype(int)
            values = statistic.values.ravel() + noise
            vectors.append(Vector(name, statistic.steps, values, variance=variance))
        return Totals({"a": replace(draft.reply, vectors=tuple(vectors))})

    listed = {n: c.names for n, c in examples.table.columns.items() if isinstance(c, Categories)}
    mechanism = Mechanism(rho_for(epsilon, 1e-6))
    opening = Opening(
        total, schema, spec, max(examples.size, 1), DEFAULT_MIN_GROUP, mechanism, listed
    )
    return learn(opening, named=named)
