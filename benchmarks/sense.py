"""Whether default models make sense: the signs of their terms, and how many recur across folds.

Usage: python benchmarks/sense.py DATA_FOLDER [NAME...]

Each study of accuracy.py and outcomes.py is learned in five folds, with exact sums at 4 sites.

A term is *opposed* if its weight has the other sign than it would have as the only term, on the
fold's pooled rows. It *recurs* if four of the five models have a term of the same kind (rule or
slope), on the same columns, in the same direction. A direction is the weight's sign, with the side
of each threshold or the categories named. Where a threshold or a bend lies does not count.
"""

import logging
import math
import sys
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import accuracy
import outcomes
from arguendo_core import bits
from arguendo_core.arrays import Floats
from arguendo_core.data.conditions import Condition, Values
from arguendo_core.data.table import Numbers, Table
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import load

CLASSES = (*accuracy.STUDIES, *accuracy.MAIN)
OTHERS = tuple(name for name in outcomes.OUTCOMES if ":" not in name)
RECURS = 4


@dataclass(frozen=True)
class Learned:
    """One fold's model, its training rows, and its test score.

    `residuals` are class × row, under the model with no terms.
    """

    model: RuleModel
    table: Table
    residuals: Floats
    score: float


def of_classes(folder: Path, name: str) -> Iterator[Learned]:
    """With over two classes, the AUC is the mean of each against the rest."""
    for fold in accuracy.folds(folder, f"{name}/4", every=True):
        model = accuracy.sealed(fold.schema, fold.sites, report=False).models["model.json"]
        train, test = (
            np.eye(len(fold.schema.classes))[rows.labels.recoded(fold.schema.classes)]
            for rows in (fold.train, fold.test)
        )
        auc = roc_auc_score(test, model.predict(fold.test.table).probabilities)
        yield Learned(model, fold.train.table, (train - train.mean(axis=0)).T, auc)


def of_others(folder: Path, name: str) -> Iterator[Learned]:
    outcome = outcomes.OUTCOMES[name]
    for train, test in outcomes.splits(folder, name):
        train = train.drop(columns="site", errors="ignore")
        model = outcomes.sealed(outcome, train, test, None)
        if outcome == "time":  # martingale residuals, whose sum is the log-rank statistic
            times, events = train["time"].to_numpy(), train["event"].to_numpy()
            at_risk = times[:, None] >= times
            residuals = events - at_risk @ (events / at_risk.sum(axis=0))
        else:
            residuals = (train["outcome"] - train["outcome"].mean()).to_numpy()
        table = load(train.assign(row=np.arange(len(train)) % 2), "row")[1].table
        score = outcomes.score(outcome, test, model.predict(test).to_numpy())
        yield Learned(model._model, table, residuals[None], score)


def opposed(own: Learned) -> list[bool]:
    """For each rule, and then each slope. Alone, a term takes the sign of its score statistic."""
    model, table = own.model, own.table
    terms: list[tuple[Sequence[float], Floats]] = [
        (rated.weights, bits.to_mask(rated.rule.body.covers(table), table.size) * 1.0)
        for rated in model.rules
    ]
    for term in model.linear:
        cells = table.columns[term.column]
        assert isinstance(cells, Numbers)
        terms.append((term.weights, np.nan_to_num(term.distance(cells.values))))
    return [bool(np.dot(weights, own.residuals @ values) < 0) for weights, values in terms]


def _side(test: Condition) -> tuple[Hashable, bool]:
    """What a condition asks, and whether it takes the rows that say no."""
    if test.no_value or test.any_value:
        return (test.column, "missing"), test.any_value
    if isinstance(test, Values):
        return (test.column, test.values), test.negated
    is_band = math.isfinite(test.low) and math.isfinite(test.high)
    return (test.column, "band" if is_band else "above"), test.low == -math.inf


def directions(model: RuleModel) -> list[Hashable]:
    """For each term, what must be the same for it to recur. It names the class that gains most."""

    def gaining(weights: Sequence[float], flipped: bool = False) -> Hashable:
        signed = np.array(weights) * (-1 if flipped else 1)
        return int(signed.argmax()) if len(signed) > 1 else bool(signed[0] > 0)

    found: list[Hashable] = []
    for rated in model.rules:
        sides = [_side(test) for test in rated.rule.conditions()]
        if len(sides) == 1:  # to lower the rows below a threshold is to raise those above it
            found.append((sides[0][0], gaining(rated.weights, flipped=sides[0][1])))
        else:
            found.append((frozenset(sides), gaining(rated.weights)))
    return found + [(term.column, gaining(term.weights)) for term in model.linear]


def figures(folds: Sequence[Learned]) -> dict[str, float]:
    """Terms are counted over all five models."""
    terms = [directions(own.model) for own in folds]
    seen = Counter(term for own in terms for term in set(own))
    return {
        "score": float(np.mean([own.score for own in folds])),
        "terms": sum(map(len, terms)),
        "opposed": sum(sum(opposed(own)) for own in folds),
        "recurring": sum(seen[term] >= RECURS for own in terms for term in own),
    }


def learned(folder: Path, name: str) -> list[Learned]:
    return list(of_others(folder, name) if name in OTHERS else of_classes(folder, name))


def line(name: str, studies: Sequence[dict[str, float]]) -> str:
    table = pd.DataFrame(studies)
    terms, against, recurring = table[["terms", "opposed", "recurring"]].sum()
    share = recurring / max(terms, 1)
    return f"| {name} | {table['score'].mean():.4f} | {terms:.0f} | {against:.0f} | {share:.1%} |"


def main(folder: str, *asked: str) -> None:
    logging.disable(logging.WARNING)
    print(
        "| Study | AUC, or its measure | Terms | Opposed | Recurring |\n|---|---:|---:|---:|---:|"
    )
    found = {}
    for name in asked or (*CLASSES, *OTHERS):
        found[name] = figures(learned(Path(folder), name))
        print(line(name, [found[name]]), flush=True)
    groups = {"six studies": accuracy.STUDIES, "classes": CLASSES, "others": OTHERS}
    for title, names in (groups | {"all": (*CLASSES, *OTHERS)}).items():
        if found.keys() >= {*names}:
            print(line(f"**{title}**", [found[name] for name in names]))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
