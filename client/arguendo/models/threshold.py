"""Predicting a class from a chosen risk upwards, where it need not be the likeliest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from arguendo_core import text
from arguendo_core.data.table import Categories
from arguendo_core.errors import InputError
from arguendo_core.model.model import Predictions, RuleModel

# P, "CLASS=P" or {CLASS: P}.
Asked: TypeAlias = float | str | Mapping[Any, float] | None

# Each language's exp rounds in its own way. A risk at the threshold must pass it in all of them.
_SLACK = 1e-12


@dataclass(frozen=True)
class Threshold:
    """A row gets `label` if its probability is at least `risk`, or else the likeliest other."""

    label: str
    risk: float

    @classmethod
    def of(cls, model: RuleModel, asked: Asked) -> Threshold | None:
        if asked is None:
            return None
        classes = model.schema.classes
        if not model.family.has_classes:
            raise InputError(
                f"a threshold chooses a class, and this model predicts a {model.family.name}. "
                "Leave it out."
            )
        if not model.weighted or len(classes) < 2:
            raise InputError(
                "a threshold needs the probabilities of two classes or more, which only the sealed "
                "strategy fits. Leave it out, or learn the model with --strategy sealed."
            )
        if isinstance(asked, Mapping):
            if len(asked) != 1:
                raise InputError("a threshold is for one class. Give it as {CLASS: P}.")
            (asked,) = (f"{name}={risk}" for name, risk in asked.items())
        name, named, written = str(asked).rpartition("=")
        label = {text.key(c): c for c in classes}.get(text.key(name)) if named else model.event
        if label is None:
            problem = f"the model has no class {name!r}" if named else "the threshold needs a class"
            raise InputError(
                f"{problem}. Give it as CLASS=P, or in Python as {{CLASS: P}}, with one of: "
                f"{', '.join(classes)}."
            )
        try:
            risk = float(written)
        except ValueError:
            risk = float("nan")
        if not 0 <= risk <= 1:
            raise InputError(
                f"a threshold is a probability from 0 to 1, such as 0.1 for 10%, not {written!r}."
            )
        return cls(label, risk)

    @property
    def least(self) -> float:
        """The least probability that passes."""
        return self.risk * (1 - _SLACK)

    def __str__(self) -> str:
        return f"{self.label} is predicted where its probability is at least {self.risk:g}"

    def applied(self, block: Predictions) -> Predictions:
        assert block.probabilities is not None
        shares, code = block.probabilities, block.labels.names.index(self.label)
        ranks = shares.copy()
        ranks[:, code] = np.where(shares[:, code] >= self.least, np.inf, -np.inf)
        codes = ranks.argmax(axis=1).astype(np.int32)
        confidence = shares[np.arange(len(codes)), codes]
        return replace(block, labels=Categories(codes, block.labels.names), confidence=confidence)
