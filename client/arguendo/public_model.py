"""`arguendo.Model`: a learned model, for callers who work with DataFrames."""

from __future__ import annotations

import html
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arguendo.models.listing import listing
from arguendo.models.predicting import open_rows, predict_blocks
from arguendo_core import reading, text
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.host import files
from arguendo_core.model import model as core
from arguendo_core.rules.wording import describe_body

FilePath: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = pd.DataFrame | FilePath
Study: TypeAlias = FilePath | Mapping[str, Any] | None

_NOTEBOOK_RULES = 60
# How far the predicted class stays above an even share, so that it is always the likeliest.
_LEAD = 1e-6


def study_of(schema: Study) -> StudySchema:
    if isinstance(schema, str | os.PathLike):
        return reading.load_study(Path(schema))
    return files.validated(StudySchema, schema or {}, "schema")


def source_of(table: object) -> pd.DataFrame | Path:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, str | os.PathLike):
        return Path(table)
    raise InputError(f"a table is a pandas DataFrame or a path, not {type(table).__name__}.")


def _typed(classes: Sequence[str]) -> pd.Index[Any]:
    """A model file holds classes as text. They come back so as to equal the caller's own."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes):
        return pd.Index([int(name) for name in classes])
    if all(name.lower() in ("true", "false") for name in classes):
        return pd.Index([name.lower() == "true" for name in classes])
    return pd.Index(classes)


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
    those that the rules test. `schema` is a study schema that says how to read it.
    """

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

    @property
    def target(self) -> str:
        """The name of the column that the model predicts."""
        return self._model.schema.target

    @property
    def classes(self) -> list[Any]:
        """The classes, sorted: integers or booleans if all are written so, and otherwise text."""
        return sorted(self._labels)

    @property
    def _labels(self) -> pd.Index[Any]:
        return _typed(self._model.schema.classes)

    @property
    def rules(self) -> pd.DataFrame:
        """One row for each rule, numbered from 1 as `arguendo show` numbers them."""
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
        return rules

    def predict(self, table: Rows, *, schema: Study = None) -> pd.Series[Any]:
        """Each row's class, under the DataFrame's own index."""
        codes, index = self._answer(table, schema, lambda block: block.labels.codes)
        return pd.Series(self._labels[codes], index=index, name="prediction")

    def predict_proba(self, table: Rows, *, schema: Study = None) -> pd.DataFrame:
        """One column for each class. Only a `sealed` model is fitted to give probabilities.

        Any other gives the predicted class its rule's confidence, and shares the rest equally.
        """
        shares, index = self._answer(table, schema, _probabilities)
        return pd.DataFrame(shares, index=index, columns=self._labels).sort_index(axis="columns")

    def evaluate(self, table: Rows, *, schema: Study = None) -> dict[str, Any]:
        """Scores on a table that has the target column, as `arguendo evaluate --json` gives."""
        from arguendo.models import evaluation  # scikit-learn is slow to import

        sheet, rows = open_rows(self._model, source_of(table), study_of(schema))
        return evaluation.evaluate(self._model, rows, sheet.labels(self._model.schema)).as_json()

    def _answer(
        self, table: Rows, schema: Study, part: Callable[[core.Predictions], NDArray[Any]]
    ) -> tuple[NDArray[Any], pd.Index[Any] | None]:
        _, rows = open_rows(self._model, source_of(table), study_of(schema))
        answers = np.concatenate([part(block) for block in predict_blocks(self._model, rows)])
        return answers, table.index if isinstance(table, pd.DataFrame) else None

    # A pickle holds the versioned model file, so that it outlives changes to the classes inside.
    def __getstate__(self) -> bytes:
        return model_file.dumps(self._model)

    def __setstate__(self, state: bytes) -> None:
        self._model = model_file.loads(state)

    def __str__(self) -> str:
        return "\n".join(listing(self._model))

    def __repr__(self) -> str:
        return f"<arguendo.Model: {text.count(len(self._model.rules), 'rule')} for {self.target!r}>"

    def _repr_html_(self) -> str:
        model = self._model
        caption = (
            f"{text.count(len(model.rules), 'rule')} for {self.target}. "
            f"A row that no rule covers gets {model.default}."
        )
        if len(model.rules) > _NOTEBOOK_RULES:
            caption += f" These are the first {_NOTEBOOK_RULES}; .rules has them all."
        table = self.rules.head(_NOTEBOOK_RULES).to_html(float_format="{:.2f}".format, na_rep="")
        # Without these classes a notebook would set the text between two $ signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{html.escape(caption)}</p>{table if model.rules else ''}</div>"
        )
