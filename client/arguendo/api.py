"""`arguendo.learn`: a whole run in the caller's process."""

from __future__ import annotations

import html
import json
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from arguendo.launch.settings import run_spec
from arguendo.launch.times import Time
from arguendo.public_model import FilePath, Model, Study, study_of
from arguendo.results import output, remarks
from arguendo.results.documents import Documents
from arguendo.results.manuscript import Manuscript
from arguendo.sites import Deployment, Sites, reach
from arguendo_core import text
from arguendo_core.data.sorts import load_sorts
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.formats.metrics import Metrics
from arguendo_core.model.card import FULL_MODEL_FILE
from arguendo_core.settings.guidance import read_guidance
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, DEFAULTS
from arguendo_core.settings.strategies import ignored


class Result:
    """What `learn`, `validate` and `describe` return: the findings, and what they cost."""

    def __init__(self, outputs: Mapping[str, bytes]) -> None:
        self._outputs = dict(outputs)

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of metrics.json."""
        return dict(json.loads(self._outputs["metrics.json"]))

    @property
    def validation(self) -> dict[str, Any] | None:
        """The contents of validation.json: AUC, calibration and the rest, with their intervals."""
        return self._document("validation.json")

    @property
    def description(self) -> dict[str, Any] | None:
        """From `describe`, the contents of description.json."""
        return self._document("description.json")

    @property
    def effects(self) -> dict[str, Any] | None:
        """The contents of effects.json: unadjusted effects, tests of whole terms, and counts."""
        return self._document("effects.json")

    def _document(self, name: str) -> dict[str, Any] | None:
        return dict(json.loads(self._outputs[name])) if name in self._outputs else None

    @property
    def warnings(self) -> list[str]:
        """Likely faults in the study, such as other units at one site, or no signal at all."""
        return remarks.warnings(Metrics.model_validate_json(self._outputs["metrics.json"]))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By name, the validation's or the description's tables, as the report prints them.

        A model's `effects`, `equation`, `baseline`, `notes` or `rules` are as in their CSV files.
        """
        sheets = {
            sheet.name: pd.DataFrame([*sheet.records]).reindex(columns=sheet.header)
            for sheet in Manuscript(self._outputs).sheets
        }
        return sheets | {
            name: pd.DataFrame([*table.rows], columns=[*table.header]).set_index(table.header[0])
            for name, table in Documents.of(self._outputs).tables.items()
        }

    @cached_property
    def models(self) -> dict[str, Model]:
        """Each site's model. They are all the same one, except under `individual`."""
        assigned: dict[str, str] = self.metrics["models"]
        loaded = {
            name: Model(model_file.loads(self._outputs[name])) for name in {*assigned.values()}
        }
        return {site: loaded[name] for site, name in assigned.items()}

    @property
    def model(self) -> Model:
        """The joint model."""
        if not self.models:
            raise InputError("describe learns no model. Use arguendo.learn.")
        model, *others = set(self.models.values())
        if others:
            raise InputError(
                f"{self.metrics['strategy']} gives each site a model of its own. Take one from "
                "the `models` of arguendo.learn's result, or choose another strategy."
            )
        return model

    @property
    def full_model(self) -> Model | None:
        """With `points`, the model that the card was made from."""
        content = self._outputs.get(FULL_MODEL_FILE)
        return Model(model_file.loads(content)) if content else None

    def save(self, folder: FilePath) -> None:
        """Write what `arguendo run --out` writes: the documents, the report and its tables."""
        output.save(Path(folder), self._outputs)

    def __repr__(self) -> str:
        metrics = self.metrics
        epsilon = metrics.get("privacy", {}).get("epsilon")
        noise = f", with noise at ε = {epsilon:g}" if epsilon else ""
        noise += ", made up" if metrics.get("made_up") else ""
        if (job := metrics["strategy"]) in ("describe", "validate"):
            sites, found = len(metrics["sites"]), text.count(len(self.warnings), "warning")
            return f"<arguendo.Result: {job} at {text.count(sites, 'site')}, {found}{noise}>"
        terms = max(metrics.get("terms", 0), metrics["rules"])
        learned = text.count(terms, "rule" if terms == metrics["rules"] else "term")
        return (
            f"<arguendo.Result: {learned} by {metrics['strategy']} "
            f"at {text.count(len(metrics['sites']), 'site')}, "
            f"{metrics['rows_shared']:,} of {text.count(metrics['rows_total'], 'row')} shared"
            f"{noise}>"
        )

    def _repr_html_(self) -> str:
        from arguendo.report import render

        page = html.escape(render(self._outputs).decode())
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{page}" width="100%" height="600"></iframe>'
        )


def learn(
    sites: Sites,
    target: str,
    *,
    outcome: str = DEFAULTS.outcome,
    event: str | None = DEFAULTS.event,
    exposure: str | None = DEFAULTS.exposure,
    entry: str | None = DEFAULTS.entry,
    cause: str | int | None = DEFAULTS.cause,
    at: Time | None = DEFAULTS.at,
    strategy: str = DEFAULTS.strategy,
    learner: str | Mapping[Any, str] | None = None,
    holdout: float = DEFAULTS.holdout,
    validate: Literal["folds", "sites"] | None = None,
    subgroups: str | None = DEFAULTS.subgroups,
    seed: int = DEFAULTS.seed,
    max_rules: int = DEFAULTS.max_rules,
    max_conditions: int = DEFAULTS.max_conditions,
    min_group: int = DEFAULT_MIN_GROUP,
    balance: bool = DEFAULTS.balance,
    exact: bool = False,
    epsilon: float | None = DEFAULTS.epsilon,
    delta: float | None = DEFAULTS.delta,
    person: str | None = DEFAULTS.person,
    weights: str | None = DEFAULTS.weights,
    rules_only: bool = DEFAULTS.rules_only,
    points: int | None = DEFAULTS.points,
    site_effects: bool = DEFAULTS.site_effects,
    guidance: FilePath | Mapping[str, Any] | None = None,
    formula: str | None = None,
    missing: Literal["drop", "impute", "indicator"] | None = DEFAULTS.missing,
    schema: Study = None,
    sorts: FilePath | None = None,
) -> Result:
    """Learn one model from the sites' tables, as `arguendo run --in-process` does.

    This process holds every table, so it keeps nothing from its caller. The messages and their
    counts are those of a real run. For tables that must stay apart, pass a `Deployment`. A run
    there has noise, and spends a part of each site's privacy budget, unless it is `exact`.

    Args:
        sites: One DataFrame or path for each site, in a list or by the site's name. Or a
            `Deployment`.
        target: The column to predict.
        outcome: What the target holds: `class`, `number`, `count`, or the `time` to an event.
        event: For a time, the column that is 1 if it ended in the event, and 0 if censored.
        cause: Where `event` holds several kinds of event, the one to model. The others compete.
        entry: For a time, the column after which a row is at risk: for late entry, or for start
            and stop rows.
        exposure: For a count, the column to which it is proportional, such as years at risk.
        at: For a time, the one by which the model's risks are validated: a number in the target's
            unit, a timedelta, or text such as "5 years".
        strategy: What crosses sites. `sealed` sends rules and sums, and never a row.
        learner: `id3`, `cart`, `cn2` or `indie`, for all sites or by site. `sealed` uses none.
        holdout: The share of each site's rows to set aside for scoring.
        validate: Cross-validate `sealed`, in folds of each site's rows or by leaving sites out.
        subgroups: With `validate` or `holdout`, a column whose parts are also scored on their own.
        seed: The same seed on the same tables gives the same model.
        max_rules: The most rules in a `sealed` or `merge` model, linear terms included.
        max_conditions: The most conditions in a rule of a `sealed` model.
        min_group: The fewest rows about which a site gives a rule or a figure.
        balance: Under `sealed`, let every class count alike, however rare.
        exact: Ask a `Deployment` for exact sums, which each site must allow. Tables give them
            by default.
        epsilon: Add noise, so that the result is (ε, δ)-differentially private for each row. By
            default 4 on a `Deployment`, and no noise on tables.
        delta: With noise: by default 1e-6, or a tenth of 1/rows if that is less.
        person: The column that says whose a row is. Intervals are then cluster-robust, and a
            person's rows are held out together. With noise the bound is for each person at a site.
        weights: The column that says what a row weighs. Intervals are then sandwich ones.
        rules_only: Under `sealed`, use no linear terms.
        points: Under `sealed`, make a card of at most so many conditions, each worth a few whole
            points. It needs two classes, or a time and `at`.
        site_effects: Under `sealed`, give each site its own baseline.
        guidance: Under `sealed`, terms to include or exclude, and monotone columns: the path of a
            TOML file, or the same settings as a dict.
        formula: Fit these terms, with no search, as in "age + rcs(bmi, 4) + sex * treated".
        missing: `drop` leaves out a row that lacks a predictor, and is the default with a formula.
            `impute` pools a formula's fits to multiple imputations, and needs exact sums.
            `indicator` gives a column's gaps a term of their own, and is the default without.
        schema: A study schema: the path of its TOML file, or the same settings as a dict.
        sorts: The sorts file of nested rows.

    Warns:
        UserWarning: The strategy ignores a setting that is not at its default.

    Raises:
        InputError: A table or a setting cannot be used.
        RunError: The run started and could not finish.
    """
    apart = target, event, exposure, entry
    names, study, run = reach(sites, study_of(schema), min_group, apart, bool(epsilon))
    if isinstance(learner, Mapping):
        learners = {str(site): name for site, name in learner.items()}
    else:
        learners = dict.fromkeys(names, learner) if learner else {}
    settings = {
        "target": str(target),
        "sites": names,
        "outcome": outcome,
        "event": event,
        "exposure": exposure,
        "entry": entry,
        "cause": None if cause is None else str(cause),
        "at": at,
        "strategy": strategy,
        "holdout": holdout,
        "validation": validate,
        "subgroups": None if subgroups is None else str(subgroups),
        "seed": seed,
        "max_rules": max_rules,
        "max_conditions": max_conditions,
        "balance": balance,
        "epsilon": epsilon,
        "delta": delta,
        "person": person,
        "weights": weights,
        "rules_only": rules_only,
        "points": points,
        "site_effects": site_effects,
        "formula": formula,
        "missing": missing,
        "learners": learners,
        "study": study.shared(),
        "guidance": read_guidance(guidance),
        "sorts": load_sorts(Path(sorts)) if sorts else {},
    }
    spec = run_spec(settings, deployed=isinstance(sites, Deployment), exact=exact)
    changed = list(spec.model_dump(exclude_defaults=True))
    if learners:
        changed.append("learner")
    for name, warning in ignored(changed, strategy):
        warnings.warn(f"{name} {warning}", stacklevel=2)
    return Result(run(spec))
