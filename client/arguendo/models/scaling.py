"""A model of two classes as a lender's score, and the reasons why a row's is not higher."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arguendo.models import notes
from arguendo.models.effects import Effect, percent
from arguendo.models.lines import labelled, wrapped
from arguendo.models.listing import introduction
from arguendo.models.shares import Shares
from arguendo_core import text
from arguendo_core.arrays import Floats
from arguendo_core.data.table import Table
from arguendo_core.errors import InputError
from arguendo_core.model.expressions import weighted_sum
from arguendo_core.model.model import RuleModel

BASE_SCORE, BASE_ODDS, PDO, REASONS = 600.0, 50.0, 20.0, 4
# Costs are compared in so many parts of a point, so that no language's rounding breaks a tie.
PARTS = 100
_LARGEST = 1e9


@dataclass(frozen=True)
class Scaling:
    """At `base_score` the odds against the class `bad` are `base_odds`. `pdo` more doubles them.

    A row is given so many `reasons` at most.
    """

    model: RuleModel
    bad: str
    base_score: float
    base_odds: float
    pdo: float
    reasons: int

    @classmethod
    def of(
        cls,
        model: RuleModel,
        base_score: float | None = None,
        base_odds: float | None = None,
        pdo: float | None = None,
        bad: object = None,
        reasons: int | None = None,
    ) -> Scaling:
        """Each setting that is left out has its usual value."""
        if not (model.weighted and model.event) or model.schema.nested:
            raise InputError(
                "a score needs the odds of two classes, from a sealed model of flat rows. Leave "
                "out --base-score, --base-odds, --pdo, --bad and --reasons."
            )
        scaling = cls(
            model,
            _bad_class(model, bad),
            BASE_SCORE if base_score is None else base_score,
            BASE_ODDS if base_odds is None else base_odds,
            PDO if pdo is None else pdo,
            REASONS if reasons is None else reasons,
        )
        for option, value, least in (
            ("--base-score", scaling.base_score, -_LARGEST),
            ("--base-odds", scaling.base_odds, 0),
            ("--pdo", scaling.pdo, 0),
        ):
            if not least < value < _LARGEST:
                raise InputError(
                    f"{option} is above {least:,.0f} and below {_LARGEST:,.0f}, not {value:g}."
                )
        if scaling.reasons < 0:
            raise InputError(f"--reasons is 0 or more, not {scaling.reasons}.")
        return scaling

    @classmethod
    def if_asked(cls, model: RuleModel, **settings: Any) -> Scaling | None:
        asked = any(value is not None for value in settings.values())
        return cls.of(model, **settings) if asked else None

    @cached_property
    def shares(self) -> Shares:
        return Shares(self.model)

    @property
    def by_class(self) -> Floats:
        """The points for each unit of a class's score."""
        signs = [-1 if name == self.bad else 1 for name in self.model.schema.classes]
        return np.asarray(np.array(signs) * self.pdo / math.log(2))

    @property
    def offset(self) -> float:
        """The points of a row whose classes score alike."""
        even = self.base_score - self.pdo * math.log2(self.base_odds)
        return even + float(self.by_class @ self.model.risk_offsets)

    @property
    def causes(self) -> list[str]:
        """The reason that each column gives, in the order in which they win a tie."""
        return [*map(self.model.words.name, self.shares.by_column)]

    @property
    def reason_columns(self) -> list[str]:
        return [f"reason_{rank + 1}" for rank in range(min(self.reasons, len(self.causes)))]

    def scores(self, table: Table) -> Floats:
        return np.asarray(self.offset + self.by_class @ self.model.scores(table))

    def ranked(self, table: Table) -> NDArray[np.intp]:
        """Rank × row: the place among `causes` of each reason, or −1 where no more cost points."""
        shares = self.shares.by_column.values() if self.reasons else ()
        costs = [weighted_sum(0, terms, -self.by_class).on(table) for terms in shares]
        parts = np.floor(np.reshape(costs, (len(costs), table.size)) * PARTS + 0.5)
        order = np.argsort(-parts, axis=0, kind="stable")[: self.reasons]
        return np.where(np.take_along_axis(parts, order, axis=0) > 0, order, -1)

    def __str__(self) -> str:
        odds, target = text.number(self.base_odds), self.model.words.name(self.model.schema.target)
        return (
            f"The bad outcome is {target} = {self.bad}, and a higher score means less risk of it. "
            f"At {text.number(self.base_score)} the odds against it are {odds} to 1 (a risk of "
            f"{percent(1 / (1 + self.base_odds))}), and they double with every "
            f"{text.number(self.pdo)} points."
        )

    def statements(self) -> list[str]:
        """What a reader of scores and reasons must know."""
        case = "; ".join(
            map("{} is {}".format, self.causes, map(self.shares.usual, self.shares.by_column))
        )
        against = f"Reasons are the columns that cost the most points against this case: {case}."
        return [str(self), against] if self.reason_columns else [str(self)]

    def _points(self, effect: Effect | None) -> float:
        event = self.model.schema.classes.index(self.model.event or "")
        return float(self.by_class[event] * effect.values[0]) + 0.0 if effect else 0.0

    def attributes(self) -> Iterator[tuple[str, str, float, float | None]]:
        """The scorecard's lines: a column, an attribute, its points, and those at its upper end."""
        card = self.shares.card
        yield "", "Starting points", self.offset + float(self.by_class @ card.start), None
        worded = [(b.name, b.worded(line), line) for b in card.blocks for line in b.lines]
        for name, words, line in worded + [("", f"IF {own.label}", own) for own in card.joint]:
            until = self._points(line.until) if line.until else None
            yield name, words, self._points(line.effect), until

    def lines(self, width: int | None) -> Iterator[str]:
        """The table of points by attribute."""
        how = f"{self} Add the points of each line that fits a row."
        for paragraph in (*introduction(self.model), "", how):
            yield from wrapped(paragraph, width)
        yield ""
        (_, label, start, _), *attributes = self.attributes()
        rows, last = [["", "Attribute", "", "Points"], ["", label, "", f"{start:.1f}"]], None
        for name, words, *points in attributes:
            rows += [[]] if name != last else []
            ends = (f"{end:+z.1f}" if end else "0" for end in points if end is not None)
            rows.append(["", words, "", " to ".join(ends)])
            last = name
        yield from labelled(rows, width)
        yield ""
        for paragraph in notes.how_to_read(self.shares.card):
            yield from wrapped(paragraph, width)

    def explained(self, table: Table, row: int, width: int | None) -> Iterator[str]:
        one = table.take(np.array([row]))
        reasons = text.listed((self.causes[at] for at in self.ranked(one)[:, 0] if at >= 0), None)
        why = f", and its reasons are {reasons}" if reasons else ""
        for paragraph in (f"Its score is {self.scores(one)[0]:.2f}{why}.", *self.statements()):
            yield from wrapped(paragraph, width)


def _bad_class(model: RuleModel, asked: object) -> str:
    """The one that is named, or is called bad, or stands beside good.

    No other is guessed: the event is as often `repaid` as `late`, and would turn the score over.
    """
    classes = {text.key(name): name for name in model.schema.classes}
    key = "bad" if asked is None else text.key(str(asked))
    if key in classes:
        return classes[key]
    if asked is None and "good" in classes:
        return next(name for key, name in classes.items() if key != "good")
    fault = f"the model has no class {str(asked)!r}"
    if asked is None:
        fault = f"a score needs to know which class of {model.schema.target!r} is the bad one"
    raise InputError(f"{fault}. Give --bad {' or '.join(classes.values())}.")
