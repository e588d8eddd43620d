"""`arguendo.Model`: a learned model, for callers who work with DataFrames."""

from __future__ import annotations

import html
import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arguendo.launch.times import Time, horizon, of_model
from arguendo.models import estimates, notes
from arguendo.models.effects import Scale, Z
from arguendo.models.listing import listing
from arguendo.models.own_site import for_site
from arguendo.models.predicting import open_rows, predict_blocks
from arguendo.models.scaling import Scaling
from arguendo.models.scorecard import reads_as_scorecard
from arguendo.models.terms import coefficients
from arguendo.models.threshold import Asked, Threshold
from arguendo_core import reading, text
from arguendo_core.data.study import StudySchema
from arguendo_core.data.table import Table
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.host import files
from arguendo_core.model import model as core
from arguendo_core.reading.familiar import check_answered
from arguendo_core.rules.wording import describe_body

FilePath: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = pd.DataFrame | FilePath
Study: TypeAlias = FilePath | Mapping[str, Any] | None
_Answers = TypeVar("_Answers", "pd.Series[Any]", pd.DataFrame)

_NOTEBOOK_RULES = 60
# Without these classes a notebook would set the text between two $ signs as mathematics.
_VERBATIM = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'
# How far the predicted class stays above an even share, so that it is always the likeliest.
_LEAD = 1e-6


def study_of(schema: Study) -> StudySchema:
    if isinstance(schema, str | os.PathLike):
        return reading.load_study(Path(schema))
    return files.validated(StudySchema, schema or {}, "schema")


def is_frame(table: object) -> bool:
    """From pandas, or from any library with the Arrow or the interchange protocol."""
    protocols = ("__arrow_c_stream__", "__dataframe__")
    column = hasattr(table, "dtype") and not isinstance(table, pd.DataFrame)
    return not column and any(hasattr(table, protocol) for protocol in protocols)


def source_of(table: object) -> pd.DataFrame | Path:
    if is_frame(table):
        return cast(pd.DataFrame, table)
    if isinstance(table, str | os.PathLike):
        return Path(table)
    raise InputError(
        f"a table is a DataFrame (pandas, polars or Arrow) or a path, not {type(table).__name__}."
    )


def _typed(classes: Sequence[str]) -> pd.Index[Any]:
    """A model file holds classes as text. They come back so as to equal the caller's own."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes):
        return pd.Index([int(name) for name in classes])
    if all(name.lower() in ("true", "false") for name in classes):
        return pd.Index([name.lower() == "true" for name in classes])
    return pd.Index(classes)


def _listed(at: Time | Sequence[Time]) -> list[Time]:
    return [*cast(Any, at)] if np.iterable(at) and not isinstance(at, str) else [at]


def _probabilities(block: core.Predictions) -> NDArray[np.float64]:
    """Without weights, the winning rule's confidence, and the rest in equal parts."""
    if block.probabilities is not None:
        return block.probabilities
    classes = len(block.labels.names)
    if classes == 1:
        return np.ones((len(block.covered), 1))
    winner = np.fmax(block.confidence, 1 / classes + _LEAD)[:, None]
    won = block.labels.codes[:, None] == np.arange(classes)
    return np.where(won, winner, (1 - winner) / (classes - 1))


class Model:
    """A rule model. Get one from `arguendo.learn` or `Model.load`.

    A table to predict is a DataFrame or a path. Its columns are found by name, and it needs only
    those that the model uses. `schema` is a study schema that says how to read it.

    With a `threshold` P, the event is predicted wherever its probability is at least P. The event
    is the class beside one such as `no`, or else the rarer of two. `{CLASS: P}` names another.
    """

    _must_answer = False

    def __init__(self, model: core.RuleModel) -> None:
        if not isinstance(model, core.RuleModel):
            raise TypeError("get a Model from arguendo.learn, or from Model.load(path)")
        self._model = model

    @classmethod
    def load(cls, path: FilePath) -> Model:
        """Read a model file, or the model in a run's output folder."""
        return cls(model_file.load(Path(path)))

    def save(self, path: FilePath) -> None:
        """Write the file that the `arguendo` command reads: in a folder, as model.json."""
        file = Path(path)
        if file.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            file /= "model.json"
        files.write_files(file.parent, {file.name: model_file.dumps(self._model)})

    def at_site(self, name: str) -> Model:
        """After `site_effects`: with that site's own baseline in place of the common one."""
        return Model(for_site(self._model, name))

    @property
    def target(self) -> str:
        """The name of the column that the model predicts."""
        return self._model.schema.target

    @property
    def unit(self) -> str | None:
        """The target's unit of time, such as "days", if its name or the study schema stated one."""
        return self._model.schema.units.get(self.target)

    @property
    def classes(self) -> list[Any]:
        """The classes, sorted: integers or booleans if all are written so, and otherwise text."""
        return sorted(self._labels) if self._model.family.has_classes else []

    @property
    def _labels(self) -> pd.Index[Any]:
        return _typed(self._model.schema.classes)

    @property
    def rules(self) -> pd.DataFrame:
        """One row for each rule, numbered from 1 as `arguendo show` numbers them.

        A withheld support is missing. `terms` also has the linear terms.
        """
        model = self._model
        labels = dict(zip(model.schema.classes, self._labels, strict=True))
        rules = pd.DataFrame(
            {
                "conditions": [describe_body(r.rule.body, model.schema) for r in model.rules],
                "prediction": [labels[rated.rule.label] for rated in model.rules],
                "support": np.array([rated.support for rated in model.rules], np.int64),
                "precision": np.array([rated.precision for rated in model.rules], np.float64),
            },
            index=pd.RangeIndex(1, len(model.rules) + 1, name="rule"),
        )
        if model.weighted:
            rules.insert(2, "weight", np.array([model.weight(rated) for rated in model.rules]))
        if not rules["support"].all():
            rules["support"] = rules["support"].astype("Int64").mask(rules["support"] == 0)
        if not model.family.has_classes:
            rules["prediction"], rules["precision"] = None, np.nan
        return rules

    @property
    def terms(self) -> pd.DataFrame:
        """A weighted model's intercept, rules and linear terms, numbered as by `arguendo show`.

        A `coefficient` is a log odds ratio for the `class`, a log rate or hazard ratio, or a change
        in a number. A linear term's is for one unit of its `formula`. `effect` is the ratio or the
        change, with its 95% interval from `low` to `high` where there are standard errors.
        """
        model = self._model
        if not model.weighted:
            raise InputError("only a model from the sealed strategy has coefficients. Use .rules.")
        scale = Scale(model)
        labels = dict(zip(model.schema.classes, self._labels, strict=True))
        records = [
            (term.number, term.kind, term.formula, labels[name], value, error)
            for term in coefficients(model)
            for name, value, error in zip(
                scale.names, term.effect.values, term.effect.errors or repeat(np.nan), strict=False
            )
        ]
        names = ["term", "kind", "formula", "class", "coefficient", "standard_error"]
        terms = pd.DataFrame(records, columns=names).set_index("term")
        for name, way in (("effect", 0), ("low", -Z), ("high", Z)):
            values = terms["coefficient"] + (way * terms["standard_error"] if way else 0)
            with np.errstate(over="ignore"):  # a ratio for one whole unit of a tiny column
                terms[name] = np.exp(values) if scale.ratios else values
        return terms if model.family.has_classes else terms.drop(columns="class")

    def predict(
        self, table: Rows, *, schema: Study = None, threshold: Asked = None
    ) -> pd.Series[Any]:
        """Each row's class, expected number or count, or hazard ratio, under the table's index."""
        chosen = Threshold.of(self._model, threshold)
        rows, answers = self._rows(table, schema)
        if not self._model.family.has_classes:
            return answers(pd.Series(estimates.expected(self._model, rows), name="prediction"))
        codes = [block.labels.codes for block in predict_blocks(self._model, rows, chosen)]
        return answers(pd.Series(self._labels[np.concatenate(codes)], name="prediction"))

    def predict_proba(self, table: Rows, *, schema: Study = None) -> pd.DataFrame:
        """One column for each class. Only a `sealed` model is fitted to give probabilities.

        Any other gives the predicted class its rule's confidence, and shares the rest equally.
        """
        if not self._model.family.has_classes:
            raise InputError(
                f"this model predicts a {self._model.family.name}, and has no classes. Use "
                "predict, with predict_interval for a number or count, or predict_risk for a time."
            )
        rows, answers = self._rows(table, schema)
        shares = np.concatenate(list(map(_probabilities, predict_blocks(self._model, rows))))
        return answers(pd.DataFrame(shares, columns=self._labels).sort_index(axis="columns"))

    def predict_interval(self, table: Rows, *, schema: Study = None) -> pd.DataFrame:
        """The 95% prediction interval of a number or count: `prediction_low`, `prediction_high`."""
        rows, answers = self._rows(table, schema)
        family = self._model.family
        means = None if family.has_classes else estimates.expected(self._model, rows)
        if means is None or not (bounds := estimates.interval(family, means)):
            raise InputError(
                f"this model of a {self._model.family.name} has no prediction interval."
            )
        return answers(pd.DataFrame(bounds))

    def predict_risk(
        self, table: Rows, at: Time | Sequence[Time], *, schema: Study = None
    ) -> pd.DataFrame:
        """For a time to an event: its chance by each of the times, as `risk_at_TIME`.

        A time is a number in the model's `unit`, a timedelta, or text such as "5 years".
        """
        times = of_model(self._model, _listed(at))
        if not times:
            raise InputError("at is empty. Give the time by which you want the risk.")
        rows, answers = self._rows(table, schema)
        return answers(pd.DataFrame(estimates.estimates(self._model, rows, times))[list(times)])

    def predict_score(
        self,
        table: Rows,
        *,
        base_score: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        bad: object = None,
        reasons: int | None = None,
        schema: Study = None,
    ) -> pd.DataFrame:
        """For two classes: a lender's `score`, and the columns that cost most, from `reason_1` on.

        At the `base_score` (600) the odds against the class `bad` are `base_odds` (50), and `pdo`
        (20) points more double them. There are up to so many `reasons` (4). `bad` is needed unless
        a class is called bad or good.
        """
        scaling = Scaling.of(self._model, base_score, base_odds, pdo, bad, reasons)
        rows, answers = self._rows(table, schema)
        named = np.array([*scaling.causes, None], dtype=object)[scaling.ranked(rows)]
        columns = dict(zip(scaling.reason_columns, named, strict=True))
        return answers(pd.DataFrame({"score": scaling.scores(rows), **columns}))

    def export(
        self,
        format: str,
        *,
        threshold: Asked = None,
        probabilities: bool = False,
        at: Time | Sequence[Time] = (),
        **scale: Any,
    ) -> str:
        """What `arguendo export` writes: "sql", "pmml", "html" or "csv". Save it as UTF-8.

        `scale` takes the settings of `predict_score`.
        """
        from arguendo.export import export_model

        return export_model(
            self._model,
            format,
            threshold=threshold,
            probabilities=probabilities,
            at=_listed(at),
            **scale,
        )

    def evaluate(
        self,
        table: Rows,
        *,
        schema: Study = None,
        threshold: Asked = None,
        at: Time | None = None,
        weights: str | None = None,
        person: str | None = None,
    ) -> dict[str, Any]:
        """Scores on a table that has the target column, as `arguendo evaluate --json` gives.

        For a time to an event, the risks are judged `at` a time: by default as `validate` does.
        The scores are weighted by any column of `weights`, and a row with no `person` is left out.
        """
        from arguendo.models import evaluation

        model, chosen = self._model, Threshold.of(self._model, threshold)
        sheet, rows, unanswered = open_rows(
            model, source_of(table), study_of(schema), every_row=False
        )
        check_answered(unanswered)
        return evaluation.evaluate(
            model,
            sheet,
            rows,
            threshold=chosen,
            at=horizon(model, at),
            weights=weights,
            person=person,
        )

    def _rows(self, table: Rows, schema: Study) -> tuple[Table, Callable[[_Answers], _Answers]]:
        """The rows, and what puts answers under the table's index, missing where there is none."""
        _, rows, unanswered = open_rows(
            self._model, source_of(table), study_of(schema), worded=self._must_answer
        )
        if self._must_answer:
            check_answered(unanswered, "X")
        incomplete = self._model.incomplete(rows)
        if self._must_answer and incomplete.any():
            raise InputError(
                f"X has {text.count(int(incomplete.sum()), 'row')} with a missing value, or one "
                "for which a term is undefined. Leave such rows out, fit with "
                'missing="indicator", or use model_.predict, which gives them NaN.'
            )
        unanswered = unanswered | incomplete

        def placed(answers: _Answers) -> _Answers:
            if unanswered.any():
                answers = answers[~unanswered].reindex(answers.index)
            return answers.set_axis(table.index) if isinstance(table, pd.DataFrame) else answers

        return rows, placed

    # A pickle holds the versioned model file, so that it outlives changes to the classes inside.
    def __getstate__(self) -> bytes:
        return model_file.dumps(self._model)

    def __setstate__(self, state: bytes) -> None:
        self._model = model_file.loads(state)

    def __str__(self) -> str:
        return "\n".join(listing(self._model))

    def __repr__(self) -> str:
        mark = ", made up" if self._model.origin.made_up else ""
        return f"<arguendo.Model: {notes.size_of(self._model)} for {self.target!r}{mark}>"

    def _repr_html_(self) -> str:
        model = self._model
        if reads_as_scorecard(model):
            return _VERBATIM.format(f"<pre>{html.escape(chr(10).join(listing(model, 100)))}</pre>")
        caption = (
            f"{text.count(len(model.rules), 'rule')} for {self.target}. "
            f"A row that no rule covers gets {model.default}."
        )
        if len(model.rules) > _NOTEBOOK_RULES:
            caption += f" These are the first {_NOTEBOOK_RULES}; .rules has them all."
        table = self.rules.head(_NOTEBOOK_RULES).to_html(float_format="{:.2f}".format, na_rep="")
        return _VERBATIM.format(f"<p>{html.escape(caption)}</p>{table if model.rules else ''}")
