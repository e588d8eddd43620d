"""`sealed` on studies of numbers, counts and times to an event, with and without noise.

Usage: python benchmarks/outcomes.py DATA_FOLDER [NAME[@EPSILON]...]

Row i is in fold i mod 5, and a figure is the mean over the folds, under noise with five draws each.
The sites are the real ones where the table names them. Otherwise, and under noise, the rows are
dealt to four. A name such as rotterdam:gbsg learns on one table and scores the other.

The peer has the pooled rows: ridge regression, Poisson's or Cox's (`lifelines`), on standardised
columns. Under noise the study has a codebook, as in noise.py.
"""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from numpy.typing import NDArray
from sklearn.linear_model import PoissonRegressor, RidgeCV
from sklearn.metrics import d2_tweedie_score, r2_score

from arguendo import Model
from arguendo.launch.local import run_in_process
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.reading.typed import read_frame
from arguendo_core.settings.spec import RunSpec
from noise import DRAWS, outwards

OUTCOMES = {
    **dict.fromkeys(["concrete", "ames"], "number"),
    **dict.fromkeys(["hospital-stay", "doctor-visits"], "count"),
    **dict.fromkeys(["lung", "rotterdam", "gbsg", "flchain", "rotterdam:gbsg"], "time"),
}
MEASURES = {"number": "R²", "count": "deviance explained", "time": "concordance"}
FOLDS, SITES = 5, 4


def splits(folder: Path, name: str) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    table, *others = (pd.read_csv(folder / "studies" / f"{part}.csv") for part in name.split(":"))
    if others:
        yield table, others[0]
        return
    for fold in range(FOLDS):
        yield table[table.index % FOLDS != fold], table[table.index % FOLDS == fold]


def score(outcome: str, test: pd.DataFrame, predicted: NDArray[np.float64]) -> float:
    if outcome == "time":
        return float(concordance_index(test["time"], -predicted, test["event"]))
    if outcome == "count":
        return float(d2_tweedie_score(test["outcome"], predicted, power=1))
    return float(r2_score(test["outcome"], predicted))


def codebook(table: pd.DataFrame) -> StudySchema:
    columns = {
        str(name): ColumnSettings(type="number", range=outwards(values.to_numpy(float)))
        if values.dtype.kind in "if"
        else ColumnSettings(categories=tuple(values.dropna().unique()))
        for name, values in table.drop(columns=["site", "event"], errors="ignore").items()
    }
    return StudySchema(columns=columns)


def sealed(outcome: str, train: pd.DataFrame, test: pd.DataFrame, epsilon: float | None) -> Model:
    target = "time" if outcome == "time" else "outcome"
    study = codebook(pd.concat([train, test])) if epsilon else StudySchema()
    real = "site" in train and not epsilon
    sites = train["site"] if real else np.arange(len(train)) % SITES
    data = {
        str(site): FlatSheet(read_frame(rows, study.read, "a site"), study)
        for site, rows in train.drop(columns="site", errors="ignore").groupby(sites)
    }
    settings = {"target": target, "sites": [*data], "outcome": outcome, "epsilon": epsilon}
    settings |= {"event": "event" if outcome == "time" else None, "study": study, "report": False}
    return Model(run_in_process(RunSpec.model_validate(settings), data).models["model.json"])


def pooled(outcome: str, train: pd.DataFrame, test: pd.DataFrame) -> NDArray[np.float64]:
    both = pd.concat([train, test], ignore_index=True)
    columns = both.drop(columns=["site", "outcome", "time", "event"], errors="ignore")
    coded = pd.get_dummies(columns).astype(float)
    known = coded[: len(train)]
    scaled = ((coded - known.mean()) / known.std().replace(0, 1)).fillna(0)
    inside, outside = scaled[: len(train)], scaled[len(train) :]
    if outcome == "time":
        rows, steps = inside.join(both[["time", "event"]]), {"step_size": 0.5}
        cox = CoxPHFitter(penalizer=0.05).fit(rows, "time", "event", fit_options=steps)
        return np.asarray(cox.predict_partial_hazard(outside))
    peer = RidgeCV(np.logspace(-1, 4, 11)) if outcome == "number" else PoissonRegressor(alpha=0.01)
    return np.asarray(peer.fit(inside, train["outcome"]).predict(outside))


def main(folder: str, *asked: str) -> None:
    logging.disable(logging.WARNING)
    for case in asked or [name + noise for name in OUTCOMES for noise in ("", "@1", "@4")]:
        name, _, given = case.partition("@")
        outcome, epsilon, found = OUTCOMES[name], float(given) if given else None, []
        for train, test in [*splits(Path(folder), name)] * (DRAWS if epsilon else 1):
            model = sealed(outcome, train, test, epsilon)
            own = score(outcome, test, model.predict(test).to_numpy())
            peer = np.nan if epsilon else score(outcome, test, pooled(outcome, train, test))
            found.append((own, model._model.terms, peer))
        own, terms, peer = np.mean(found, axis=0)
        beside = "" if epsilon else f"; pooled ridge {peer:.3f}"
        print(f"{case:18} {MEASURES[outcome]} {own:.3f} with {terms:.0f} terms{beside}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
