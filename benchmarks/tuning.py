"""What each of the search's tuned constants does: it is halved and doubled, with the others held.

Usage: python benchmarks/tuning.py DATA_FOLDER [CONSTANT[=VALUE]...]

The split is that of accuracy.py, with two folds of each table at 4 sites. Half of them are also
tried with their classes shuffled. A line gives the models that changed, and the mean change in test
log loss, in terms and in questions. Constants of the search under noise are tried at ε = 4, with
the same draws for every value.
"""

import logging
import sys
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path

import numpy as np

from accuracy import Fold, folds
from arguendo_core.messages import Message
from arguendo_core.model.model import RuleModel
from arguendo_core.model.scoring import score
from arguendo_core.settings.spec import DEFAULT_DELTA, DEFAULT_MIN_GROUP, RunSpec
from arguendo_core.statistics.accounting import rho_for
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.totals import Totals
from arguendo_learners.sealed.search.learning import learn
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.shared.tuning import TUNING
from arguendo_learners.sealed.site.answers import SiteAnswers

TABLES = (
    "indomethacin/4",
    "birth-weight",
    "contraception/4",
    "heart",
    "credit-g",
    "car",
    "tic-tac-toe",
    "churn/4",
)
NAMES = [field.name for field in fields(TUNING)]
UNDER_NOISE = NAMES[NAMES.index("least_share") :]


class Noisy:
    """Totals with the noise that the sites would add, from a seeded generator."""

    def __init__(self, totals: Totals, noise: dict[str, float], rng: np.random.Generator) -> None:
        self._totals, self._noise, self._rng = totals, noise, rng
        self.proposed = totals.proposed

    def noise(self, name: str) -> float:
        return self._noise.get(name, 0)

    def real(self, name: str, *shape: int) -> np.ndarray:
        exact = self._totals.real(name, *shape)
        return exact + self._rng.normal(0, self.noise(name), exact.shape)


def learned(fold: Fold, epsilon: float | None) -> tuple[RuleModel, int]:
    """The model and the number of questions, with no masks or ledgers to wait for."""
    names, rng = tuple(map(str, range(len(fold.sites)))), np.random.default_rng(0)
    spec, asked = RunSpec(target="class", sites=names, epsilon=epsilon), []
    sites = [SiteAnswers(fold.schema, rows, spec, DEFAULT_MIN_GROUP, rng) for rows in fold.sites]
    mechanism = Mechanism(rho_for(epsilon, DEFAULT_DELTA), excess=4 / 3) if epsilon else Mechanism()

    def total(question: Message, _: type[Message]) -> Totals | Noisy:
        asked.append(question)
        drafts = [site.answer(question) for site in sites]
        if not (rho := getattr(question, "rho", 0)):
            return Totals.of_drafts(drafts)
        figures = drafts[0].figures
        whole = sum(figure.share for figure in figures.values())
        noise = {
            name: f.sensitivity / f.steps * np.sqrt(mechanism.excess * whole / (2 * rho * f.share))
            for name, f in figures.items()
        }
        return Noisy(Totals.of_drafts(drafts), noise, np.random.default_rng(len(asked)))

    categories = {name: getattr(c, "names", ()) for name, c in fold.train.table.columns.items()}
    opening = Opening(
        total,
        fold.schema,
        spec,
        fold.train.size,
        DEFAULT_MIN_GROUP,
        mechanism,
        categories if epsilon else {},
    )
    return learn(opening).model, len(asked)


def shuffled(fold: Fold) -> Fold:
    rng = np.random.default_rng(0)
    test, *sites = (
        replace(rows, labels=rows.labels.take(rng.permutation(rows.size)))
        for rows in (fold.test, *fold.sites)
    )
    return replace(fold, sites=sites, test=test)


def measured(every: list[Fold], epsilon: float | None) -> tuple[list[RuleModel], np.ndarray]:
    runs = [learned(fold, epsilon) for fold in every]
    figures = [
        (score(model, fold.test).log_loss, model.terms, questions)
        for fold, (model, questions) in zip(every, runs, strict=True)
    ]
    return [model for model, _ in runs], np.mean(figures, axis=0)


def main(folder: Path, asked: list[str]) -> None:
    logging.disable(logging.WARNING)
    every, usual = [fold for name in TABLES for fold in islice(folds(folder, name), 2)], {}
    every += map(shuffled, every[::2])
    print(
        "| Constant | Value | Models changed | Log loss | Terms | Questions |\n|---"
        + "|---:" * 5
        + "|"
    )
    for case in asked or NAMES:
        name, _, given = case.partition("=")
        epsilon, default = 4 if name in UNDER_NOISE else None, getattr(TUNING, name)
        if epsilon not in usual:
            usual[epsilon] = measured(every, epsilon)
        for value in [float(given)] if given else [default / 2, default * 2]:
            vars(TUNING)[name] = value if value % 1 and isinstance(default, float) else int(value)
            models, figures = measured(every, epsilon)
            changed = sum(a != b for a, b in zip(models, usual[epsilon][0], strict=True))
            loss, terms, questions = figures - usual[epsilon][1]
            line = f"{name} | {getattr(TUNING, name):g} | {changed} of {len(every)} | {loss:+.4f}"
            print(f"| {line} | {terms:+.1f} | {questions:+.1f} |", flush=True)
        vars(TUNING)[name] = default


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2:])
