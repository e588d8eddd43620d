"""Late entry, competing risks and the check of proportional hazards."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

import arguendo
from support import event_histories as histories
from truth.entries import Agrees, Estimated, Trial, entry
from truth.fit_entries import WEIGHTS, Z
from truth.r import r

_AT = 1000
_CASES = pd.DataFrame({"x": [0.0, 1.0], "z": [0, 1]})


@dataclass
class Followed:
    table: pd.DataFrame
    result: arguendo.Result
    noisy: bool


def _trial(name, draw, rows, draws, quick=0, epsilon=None, **settings):
    """A shape's own rows have no entry and one cause, so only the draw's number is used."""

    def run(study):
        table = draw(rows, study.number).drop(columns="who", errors="ignore")
        codebook = histories.CODEBOOK if epsilon else None
        result = histories.learned(table, epsilon=epsilon, schema=codebook, **settings)
        return Followed(table, result, bool(epsilon))

    return Trial(name, run, ["time/plain"], draws, {"time/plain": quick} if quick else {})


LATE = [
    _trial("entry by age", histories.by_age, 600, 60, quick=1),
    _trial("start and stop rows", histories.start_stop, 400, 60),
    _trial("noisy entry by age", histories.by_age, 4000, 40, epsilon=4),
    _trial("noisy, a term that goes with the entry", histories.aged, 4000, 40, epsilon=4),
    _trial("noisy start and stop rows", histories.start_stop, 3000, 40, epsilon=4),
]
COMPETING = [
    _trial("causes", histories.competing, 500, 40, quick=1, cause="relapse", at=_AT),
    _trial("noisy causes", histories.competing, 4000, 40, epsilon=4, cause="relapse"),
]
STEADY = _trial("noisy steady hazard ratios", histories.fading, 3000, 60, epsilon=4)


@entry(*WEIGHTS, trials=[*LATE, *COMPETING])
def weights_hold_the_truth_with_entry_and_causes(study, fit):
    weights, errors = histories.weights_of(fit.result.model._model)
    for (name, truth), value, error in zip(histories.EFFECTS.items(), weights, errors, strict=True):
        yield Estimated(
            name, value, truth, value - Z * error, value + Z * error, cautious=fit.noisy
        )


@entry("Model.predict_risk", trials=COMPETING)
def incidences_hold_the_truth(study, fit):
    risks = fit.result.model.predict_risk(_CASES, _AT).to_numpy()[:, 0]
    for case, pair in enumerate(
        zip(risks, histories.true_incidence(_CASES, "relapse", _AT), strict=True)
    ):
        yield Estimated(f"incidence of case {case}", *pair, bias=0.01 * fit.noisy)
    if not fit.noisy:
        wanted = r(
            "d$event <- relevel(factor(d$event), 'censored'); d$id <- seq_len(nrow(d));"
            "f <- coxph(Surv(time, event) ~ x + z, d, id = id, ties = 'breslow');"
            "s <- survfit(f, newdata = data.frame(x = 0:1, z = 0:1));"
            f"s$pstate[findInterval({_AT}, s$time), 2, match('relapse', s$states)]",
            fit.table,
        )
        yield Agrees("incidence beside R's", risks[1], wanted[0], 0.01)


@entry("Trend.chi_square", "Trend.df", "Trend.p", trials=[*LATE, COMPETING[0], STEADY])
def steady_hazard_ratios_pass_the_check(study, fit):
    """A term's signed root is about standard normal, so its interval holds 0 unless p is small."""
    check = fit.result.metrics["proportional_hazards"][0]
    for trend in check["terms"]:
        root = math.copysign(math.sqrt(trend["chi_square"]), trend["rising"] - 0.5)
        yield Estimated(
            f"trend of {trend['term']}", root, 0, root - Z, root + Z, cautious=fit.noisy
        )
    if not fit.noisy:
        outcome = "entry, time, event" if "entry" in fit.table else "time, event == 'relapse'"
        wanted = r(f"cox.zph(coxph(Surv({outcome}) ~ x + z, d))$table[3, ]", fit.table)
        for name, oracle in zip(("chi_square", "df", "p"), wanted, strict=True):
            yield Agrees(
                f"overall {name}", check["overall"][name], oracle, 0.02 * np.maximum(oracle, 1)
            )
