"""Cards of points: each total's risk, and its interval."""

import numpy as np

import arguendo
from arguendo_core.model.card_table import card_table
from truth.entries import Estimated, Trial, entry, no_estimate
from truth.shapes import matching

no_estimate("a setting", "Card.at")

_AT, _NEW_ROWS = 1000, 20_000
_SHAPES = matching(
    *(f"{outcome}/{shape}" for outcome in ("class", "time") for shape in ("plain", "absent")),
    *("class/strong", "time/strong", "class/correlated", "time/correlated", "class/gaps"),
    *("class/rare", "class/many-weak", "class/large"),
)


def carding(epsilon=None):
    def run(study):
        shape = study.shape
        settings = shape.settings | ({"at": _AT} if shape.outcome == "time" else {})
        schema = shape.codebook if epsilon else None
        return arguendo.learn(study.sites, **settings, points=6, epsilon=epsilon, schema=schema)

    return run


CARD = Trial("card", carding(), [*_SHAPES, "class/small"], 20, {"class/small": 1})
NOISY_CARD = Trial("noisy card", carding(4), _SHAPES, 20, {"time/plain": 1}, may_refuse=True)


@entry(
    *(f"Card.{name}" for name in ("points", "step", "centre", "error", "step_error", "spread")),
    trials=[CARD, NOISY_CARD],
)
def the_risks_of_totals(study, result):
    """The truth is the mean of the true risks of a population's rows that have the total."""
    shape, model = study.shape, result.model
    rows = shape.population.iloc[:: len(shape.population) // _NEW_ROWS]
    if shape.outcome == "time":
        given, true = model.predict_risk(rows, _AT), shape.law.risk(shape.score(rows), _AT)
    else:
        given, true = model.predict_proba(rows), shape.law.mean(shape.score(rows))
    given, table = given.iloc[:, -1].to_numpy(), card_table(model._model)
    if shape.outcome == "class" and model._model.event != model._model.schema.classes[-1]:
        given, true = 1 - given, 1 - true
    for label, share in ("low", 0.1), ("middle", 0.5), ("high", 0.9):
        risk = np.quantile(given, share, method="nearest")
        total = min(table, key=lambda own: abs(own.risk - risk))
        truth = float(true[given == risk].mean())
        yield Estimated(
            f"a {label} total's risk", total.risk, truth, total.low, total.high, 0.02, True
        )
