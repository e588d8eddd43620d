"""`sealed` beside pooled and local-only models, on public data sets.

Usage: python benchmarks/accuracy.py DATA_FOLDER [NAME...]

A NAME is a data set, `shuffled` or `admissions`. NAME/8 deals the rows to 8 sites, and NAME/COLUMN
divides them by a column.

Row i of a file is in test fold i mod 5. Rows stay at their real sites, and are otherwise dealt in
turn to 4. The studies and files under 2,000 rows average all five folds; larger ones use fold 0.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from arguendo.launch.local import run_in_process
from arguendo_coordinator.runs.run import RunOutputs
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import Prepared
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.model.scoring import score
from arguendo_core.reading import load
from arguendo_core.settings.spec import DEFAULTS, RunSpec
from arguendo_learners.sealed.alone import learn_alone

HOSPITALS = ("cleveland", "hungarian", "switzerland", "va")
MAIN = ("heart", "credit-g", "student-por", "car", "tic-tac-toe", "adult")
STUDIES = ("indomethacin", "lung-1-year", "birth-weight", "contraception", "churn", "lending")
SHUFFLED = (*STUDIES[:3], "credit-g")
FILES = {
    "heart": [f"heart-{hospital}" for hospital in HOSPITALS],
    "adult": ["adult-48842"],
    "soybean": ["soybean-307"],
    **{name: [f"studies/{name}"] for name in (*STUDIES, "admissions")},
}


@dataclass(frozen=True)
class Fold:
    schema: Schema
    sites: list[Examples]
    train: Examples
    test: Examples


def folds(folder: Path, name: str, every: bool = False) -> Iterator[Fold]:
    """After a slash, `name` may give a number of sites, or a column to split by."""
    stem, _, split = name.partition("/")
    paths = [folder / f"{file}.csv" for file in FILES.get(stem, [stem])]
    parts = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths]
    frame = pd.concat(parts, ignore_index=True)
    real = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    if "site" in frame:
        real = pd.factorize(frame.pop("site"))[0]
    schema, examples = load(frame, "class")
    rows = np.arange(examples.size)
    for fold in range(5 if every or examples.size < 2000 or stem in STUDIES else 1):
        train = rows[rows % 5 != fold]
        if real.any() and not split:
            owner = real[train]
        elif split in frame:
            owner = pd.factorize(frame[split])[0][train]
        else:
            owner = np.arange(len(train)) % int(split or 4)
        sites = [examples.take(train[owner == site]) for site in np.unique(owner)]
        yield Fold(schema, sites, examples.take(train), examples.take(rows[rows % 5 == fold]))


def sealed(schema: Schema, sites: list[Examples], **settings: Any) -> RunOutputs:
    data = {f"site-{number:02}": Prepared(schema, rows) for number, rows in enumerate(sites)}
    return run_in_process(RunSpec(target="class", sites=tuple(data), **settings), data)


def one_hot(examples: Examples) -> NDArray[np.float64]:
    columns = [
        cells.values
        if isinstance(cells, Numbers)
        else cells.codes[:, None] == np.arange(len(cells.names))
        for cells in examples.table.columns.values()
    ]
    return np.column_stack(columns).astype(np.float64)


def pooled_chances(model: Any, fold: Fold) -> NDArray[np.float64]:
    """Row × class, from a scikit-learn classifier that sees all the training rows."""
    model.fit(one_hot(fold.train), fold.train.labels.recoded(fold.schema.classes))
    chances = np.zeros((fold.test.size, len(fold.schema.classes)))
    chances[:, model.classes_] = model.predict_proba(one_hot(fold.test))
    return chances


def rivals() -> dict[str, Any]:
    # Late, so that the benchmarks which only borrow the folds do not need it.
    from interpret.glassbox import ExplainableBoostingClassifier

    ridge = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": np.logspace(-3, 1, 5)},
        scoring="neg_log_loss",
        cv=3,
    )
    filled = SimpleImputer(strategy="median", add_indicator=True)
    return {
        "ridge": make_pipeline(filled, StandardScaler(), ridge),
        "boosting": HistGradientBoostingClassifier(random_state=0),
        "EBM": ExplainableBoostingClassifier(
            outer_bags=1, interactions=5, n_jobs=1, random_state=0
        ),
    }


def measure(fold: Fold, is_study: bool) -> dict[str, float]:
    """AUC for a study, and otherwise accuracy; then log loss, and what the run took."""
    result, schema = sealed(fold.schema, fold.sites), fold.schema
    model, metrics = result.models["model.json"], result.metrics
    chances = {"sealed": model.predict(fold.test.table).probabilities}
    chances |= {name: pooled_chances(rival, fold) for name, rival in rivals().items()}
    truth, classes = fold.test.labels.recoded(schema.classes), range(len(schema.classes))
    if is_study:
        figures = {name: roc_auc_score(truth, p[:, 1]) for name, p in chances.items()}
    else:
        figures = {name: 100 * np.mean(p.argmax(axis=1) == truth) for name, p in chances.items()}
        local = [score(learn_alone(schema, site, DEFAULTS), fold.test) for site in fold.sites]
        figures["local only"] = 100 * np.mean([scores.accuracy for scores in local])
    figures |= {f"{name} loss": log_loss(truth, p, labels=classes) for name, p in chances.items()}
    sent = metrics.bytes_sent + metrics.coordinator_bytes_sent
    return figures | {"terms": model.terms, "trips": metrics.round_trips, "MB": sent / 1e6}


def print_table(folder: Path, names: list[str], is_study: bool) -> None:
    table: dict[str, pd.Series[float]] = {}
    for name in names:
        table[name] = pd.DataFrame(measure(f, is_study) for f in folds(folder, name)).mean()
        if len(table) == 1:
            print(f"\n| | {' | '.join(table[name].index)} |\n|---{'|---:' * len(table[name])}|")
        print(line(name, table[name]), flush=True)
        if tuple(name.partition("/")[0] for name in table) in (STUDIES, MAIN):
            print(line("**mean**", pd.DataFrame(table).mean(axis=1)), flush=True)


def line(name: str, figures: "pd.Series[float]") -> str:
    places = {"MB": 1, "terms": 1, "trips": 0}
    cells = (
        f"{value:.{places.get(str(column), 1 if value > 10 else 3)}f}"
        for column, value in figures.items()
    )
    return f"| {name} | {' | '.join(cells)} |"


def print_shuffled(folder: Path) -> None:
    """Each fold of four small tables, with the classes of all its rows shuffled."""
    rng, excess, warned = np.random.default_rng(0), [], []
    for fold in (fold for name in SHUFFLED for fold in folds(folder, name)):
        train, test = (
            Examples.of(rows.table, rows.labels.take(rng.permutation(rows.size)))
            for rows in (fold.train, fold.test)
        )
        result = sealed(fold.schema, [train])
        shares = np.bincount(train.labels.recoded(fold.schema.classes)) / train.size
        constant = -np.log(shares[test.labels.recoded(fold.schema.classes)]).mean()
        excess.append(score(result.models["model.json"], test).log_loss - constant)
        warned.append(any("no signal was established" in note for note in result.metrics.notes))
    print(
        f"\nShuffled: no signal in {sum(warned)} of {len(warned)} runs. Test log loss over a "
        f"constant's: {np.mean(excess):.4f} on average, and at most {max(excess):.4f}."
    )


def print_admissions(folder: Path) -> None:
    fold = next(folds(folder, "admissions"))
    for site_effects in (False, True):
        result = sealed(fold.schema, fold.sites, site_effects=site_effects)
        risks = result.models["model.json"].predict(fold.test.table).probabilities[:, 1]
        warned = any("difference between sites" in note for note in result.metrics.notes)
        print(
            f"\nAdmissions {'with' if site_effects else 'without'} site effects: the genders "
            f"differ by {100 * np.ptp(risks):.1f} points, with {'a' if warned else 'no'} warning."
        )


def main(folder: Path, names: tuple[str, ...]) -> None:
    checks = {"shuffled": print_shuffled, "admissions": print_admissions}
    studies = [name for name in names if name.partition("/")[0] in STUDIES]
    print_table(folder, studies, is_study=True)
    print_table(folder, [n for n in names if n not in (*studies, *checks)], is_study=False)
    for name in filter(checks.__contains__, names):
        checks[name](folder)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), tuple(sys.argv[2:]) or (*STUDIES, *MAIN, "shuffled", "admissions"))
