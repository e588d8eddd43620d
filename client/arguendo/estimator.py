"""`RuleClassifier` and `RuleRegressor`: the same learning, behind scikit-learn's interface."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import (
    Tags,
    assert_all_finite,
    check_array,
    check_consistent_length,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from arguendo.api import Result, learn
from arguendo.public_model import FilePath, Model, Study, is_frame, study_of
from arguendo_core import text
from arguendo_core.data.study import ColumnSettings, StudySchema
from arguendo_core.errors import InputError
from arguendo_core.reading import identifiers, notation, vocabulary
from arguendo_core.reading.typed import as_pandas
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, DEFAULTS

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_MOST_COPIES = 100


@contextmanager
def _as_value_errors() -> Iterator[None]:
    """scikit-learn's callers expect this type for bad data and bad parameters."""
    try:
        yield
    except InputError as error:
        raise ValueError(str(error)) from error


def _class_names(labels: NDArray[Any]) -> list[str]:
    """A name for each label that reading a table leaves as it is: `NA`, or `a` beside `A`."""
    names = [notation.cleaned(notation.written(label)) for label in labels]
    keys = set(map(text.key, names))
    kept = all(notation.canonical(name, mark) == name for name in names for mark in ".,")
    kept &= {*vocabulary.pair_of(keys).split("/")} >= keys or not vocabulary.pair_of(keys)
    if kept and len(keys) == len(names) and not keys & vocabulary.MISSING:
        return names
    return [f"{name} (class {code})".strip() for code, name in enumerate(names)]


def _distinct(names: Iterable[str]) -> list[str]:
    """Column names that differ in more than case and spacing, as one-hot features may not."""
    by_key: dict[str, str] = {}
    for name in map(notation.cleaned, names):
        while not name or text.key(name) in by_key:
            name += "_"
        by_key[text.key(name)] = name
    return list(by_key.values())


def _names(given: ArrayLike, rows: int, argument: str, noun: str) -> NDArray[np.str_]:
    """Each row's site or person."""
    names = np.asarray(given, dtype=object)
    if names.shape != (rows,):
        raise ValueError(f"{argument} must name the {noun} of each of the {rows:,} rows of X.")
    if pd.isna(names).any():
        raise ValueError(f"{argument} has a missing value. Name the {noun} of every row.")
    return names.astype(str)


def _sampling(
    rows: int, sample_weight: ArrayLike | None, person: ArrayLike | None
) -> dict[str, NDArray[Any]]:
    """The columns that these arguments of `fit` stand for, by the setting that names each."""
    columns: dict[str, NDArray[Any]] = {}
    if person is not None:
        names = _names(person, rows, "person", "person")
        columns["person"] = np.unique(names, return_inverse=True)[1] + 1
    if sample_weight is not None:
        weights = check_array(
            sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
        )
        if weights.shape != (rows,):
            raise ValueError(f"sample_weight must have one number for each of X's {rows:,} rows.")
        if weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight cannot be negative, or zero in every row.")
        columns["weights"] = weights
    return columns


def _are_repeats(sampling: Mapping[str, NDArray[Any]]) -> bool:
    """Whether the weights can be taken as copies of the rows, which is how bagging gives them."""
    weights = sampling.get("weights")
    return weights is not None and not (weights % 1).any() and weights.mean() <= _MOST_COPIES


class _Answering(Model):
    """scikit-learn takes no missing answer, and a fold may hold a value that training lacked.

    So a third value is an unseen one, but beside words for yes and no it is an error.
    """

    _must_answer = True


class _RuleEstimator(BaseEstimator):  # type: ignore[misc]
    schema: Study
    person: str | None
    random_state: int | np.random.RandomState | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _learn(
        self,
        frame: pd.DataFrame,
        values: pd.Series[Any],
        kind: Literal["category", "number"],
        sites: ArrayLike | None,
        sampling: Mapping[str, NDArray[Any]],
        parameters: Iterable[str],
    ) -> Result:
        """`parameters` are not those of `get_params`, which would include a subclass's own."""
        if self.person and "person" in sampling:
            raise ValueError("person is given twice. Name a column of X, or pass it to fit.")
        target, *apart = _distinct([*frame.columns, str(values.name), *sampling])[frame.shape[1] :]
        named = dict(zip(sampling, apart, strict=True))
        # The caller chose these features, so none is taken for a record number but by its name.
        types = {
            name: ColumnSettings(type="number")
            for name, cells in frame.items()
            if pd.api.types.infer_dtype(cells) in _NUMERIC and not identifiers.of_people(str(name))
        }
        types[target] = ColumnSettings(type=kind)
        labelled = pd.concat([frame, values.rename(target)], axis=1)
        for setting, name in named.items():
            labelled[name] = sampling[setting]
        given = ["local"] * len(frame) if sites is None else sites
        places = _names(given, len(frame), "sites", "site")
        if getattr(self, "strategy", "sealed") != "sealed" and _are_repeats(sampling):
            rows = np.repeat(np.arange(len(frame)), sampling["weights"].astype(np.intp))
            labelled, places = labelled.iloc[rows].drop(columns=named.pop("weights")), places[rows]
        with _as_value_errors():
            study = study_of(self.schema).over(StudySchema(columns=types))
            tables = dict(iter(labelled.groupby(places)))
            settings = {name: getattr(self, name) for name in parameters if name != "random_state"}
            settings |= {"seed": self._seed(), "schema": study.model_dump(), **named}
            result = learn(tables, target, **settings)
            self.model_ = result.model
        return result

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return self.random_state or 0

    def _frame(self, X: Any, y: object = "no_validation", reset: bool = False) -> pd.DataFrame:
        """X under the names that the rules use. A DataFrame keeps the type of each column."""
        X = as_pandas(X) if is_frame(X) else X
        if isinstance(X, pd.DataFrame) and not X.empty:
            validate_data(self, X, y, reset=reset, skip_check_array=True)
            frame = X
        else:
            if y is None:
                validate_data(self, X, y)  # raises scikit-learn's own message
            # In a list of mixed rows, numpy would turn the numbers and None into text.
            dtype = object if isinstance(X, list) else None
            array = validate_data(
                self,
                X,
                reset=reset,
                dtype=dtype,
                ensure_all_finite=False,
                ensure_min_samples=1 + reset,
            )
            frame = pd.DataFrame(array).infer_objects()
        names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(frame.shape[1])])
        return frame.set_axis(_distinct(names), axis="columns").reset_index(drop=True)


class RuleClassifier(ClassifierMixin, _RuleEstimator):  # type: ignore[misc]
    """A rule model learned as if the rows of each site stayed there.

    X may hold numbers, text and missing values. The parameters are those of `arguendo.learn`,
    whose `seed` is `random_state` here. `person` names a column of X.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted, in the type that `y` had.
    model_ : arguendo.Model
        The model.
    result_ : arguendo.Result
        The run, with its metrics.
    """

    def __init__(
        self,
        strategy: str = DEFAULTS.strategy,
        *,
        learner: str | None = None,
        max_rules: int = DEFAULTS.max_rules,
        max_conditions: int = DEFAULTS.max_conditions,
        min_group: int = DEFAULT_MIN_GROUP,
        balance: bool = DEFAULTS.balance,
        rules_only: bool = DEFAULTS.rules_only,
        points: int | None = DEFAULTS.points,
        site_effects: bool = DEFAULTS.site_effects,
        guidance: FilePath | Mapping[str, Any] | None = None,
        formula: str | None = None,
        missing: Literal["drop", "impute", "indicator"] | None = DEFAULTS.missing,
        epsilon: float | None = DEFAULTS.epsilon,
        delta: float | None = DEFAULTS.delta,
        person: str | None = DEFAULTS.person,
        schema: Study = None,
        random_state: int | np.random.RandomState | None = DEFAULTS.seed,
    ) -> None:
        self.strategy = strategy
        self.learner = learner
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_group = min_group
        self.balance = balance
        self.rules_only = rules_only
        self.points = points
        self.site_effects = site_effects
        self.guidance = guidance
        self.formula = formula
        self.missing = missing
        self.epsilon = epsilon
        self.delta = delta
        self.person = person
        self.schema = schema
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sites: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        person: ArrayLike | None = None,
    ) -> Self:
        """`sites` names the site of each row. Without it, one site holds them all.

        Only the ratios in `sample_weight` matter. `person` says whose each row is, if X does not.
        """
        frame = self._frame(X, y, reset=True)
        # scikit-learn would turn the nullable integers and booleans of pandas into floats.
        labels = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
        if pd.isna(labels).any():
            raise ValueError("y has a missing value (NaN). Leave out the rows without a class.")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        check_consistent_length(frame, labels)
        classes, codes = np.unique(labels, return_inverse=True)
        names = _class_names(classes)
        values = pd.Series(np.array(names)[codes], name=getattr(y, "name", None) or "class")
        sampling = _sampling(len(frame), sample_weight, person)
        result = self._learn(
            frame, values, "category", sites, sampling, RuleClassifier._get_param_names()
        )
        learned = self.model_._model.schema.classes
        if sorted(learned) != sorted(names):
            raise ValueError("schema changes the classes. Make that change in y instead.")
        self.result_, self.classes_ = result, classes
        # The model's own label for each of `classes_`.
        self._labels = self.model_._labels[[learned.index(name) for name in names]]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self, "classes_")
        with _as_value_errors():
            predicted = _Answering(self.model_._model).predict(self._frame(X))
        return np.asarray(self.classes_[self._labels.get_indexer(pd.Index(predicted))])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """One column for each of `classes_`. See `arguendo.Model.predict_proba`."""
        check_is_fitted(self, "classes_")
        with _as_value_errors():
            shares = _Answering(self.model_._model).predict_proba(self._frame(X))
        return shares.reindex(columns=self._labels).to_numpy(copy=True)


class RuleRegressor(RegressorMixin, _RuleEstimator):  # type: ignore[misc]
    """A model of a number or a count, learned as if the rows of each site stayed there.

    X may hold numbers, text and missing values. The parameters are those of `arguendo.learn`,
    whose `seed` is `random_state` here. `person` and a count's `exposure` name columns of X.

    Attributes
    ----------
    model_ : arguendo.Model
        The model.
    result_ : arguendo.Result
        The run, with its metrics.
    """

    def __init__(
        self,
        outcome: Literal["number", "count"] = "number",
        *,
        exposure: str | None = DEFAULTS.exposure,
        max_rules: int = DEFAULTS.max_rules,
        max_conditions: int = DEFAULTS.max_conditions,
        min_group: int = DEFAULT_MIN_GROUP,
        rules_only: bool = DEFAULTS.rules_only,
        site_effects: bool = DEFAULTS.site_effects,
        guidance: FilePath | Mapping[str, Any] | None = None,
        formula: str | None = None,
        missing: Literal["drop", "impute", "indicator"] | None = DEFAULTS.missing,
        epsilon: float | None = DEFAULTS.epsilon,
        delta: float | None = DEFAULTS.delta,
        person: str | None = DEFAULTS.person,
        schema: Study = None,
        random_state: int | np.random.RandomState | None = DEFAULTS.seed,
    ) -> None:
        self.outcome = outcome
        self.exposure = exposure
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_group = min_group
        self.rules_only = rules_only
        self.site_effects = site_effects
        self.guidance = guidance
        self.formula = formula
        self.missing = missing
        self.epsilon = epsilon
        self.delta = delta
        self.person = person
        self.schema = schema
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sites: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        person: ArrayLike | None = None,
    ) -> Self:
        """The arguments are those of `RuleClassifier.fit`."""
        if self.outcome not in ("number", "count"):
            raise ValueError(
                f"outcome is 'number' or 'count', not {self.outcome!r}. For classes use "
                "RuleClassifier, and for a time to an event use arguendo.learn."
            )
        frame = self._frame(X, y, reset=True)
        numbers = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        values = pd.Series(column_or_1d(numbers, warn=True), name=getattr(y, "name", None) or "y")
        check_consistent_length(frame, values)
        if len(frame) == 1:
            raise ValueError("X has 1 sample, and nothing can be learned from that. Add rows.")
        sampling = _sampling(len(frame), sample_weight, person)
        self.result_ = self._learn(
            frame, values, "number", sites, sampling, RuleRegressor._get_param_names()
        )
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The expected number or count. `model_.predict_interval` gives its interval."""
        check_is_fitted(self, "model_")
        with _as_value_errors():
            answers = _Answering(self.model_._model).predict(self._frame(X))
        return answers.to_numpy(np.float64, copy=True)
