"""The rows of a table of effects: each whole term, with its levels, counts and tests."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from arguendo.models.column_card import summary_of
from arguendo.models.contrasts import Contrast, Contrasts
from arguendo.models.effects import Effect
from arguendo.models.quantities import Level, Quantity
from arguendo.models.scorecard import Scorecard
from arguendo.models.weights import Weights, reference_class
from arguendo_core.arrays import Floats
from arguendo_core.data.conditions import Values, complement
from arguendo_core.data.table import Categories, Table
from arguendo_core.formats.effects import (
    Coefficient,
    Counts,
    Effects,
    Reason,
    TermEffects,
    WaldTest,
)
from arguendo_core.model.model import RuleModel
from arguendo_core.rules import wording
from arguendo_core.rules.rule import Body, Rule

WHOLE, WIDER, NONLINEAR = "whole term", "any effect", "nonlinear part"


@dataclass(frozen=True)
class Row:
    """Of an effect that `separates` the outcomes, only the near end of the interval holds.

    A level has no `adjusted` effect if it is the `reference`, or if an interaction's rows give it.
    """

    level: str
    where: str = ""
    counts: Counts | None = None
    adjusted: Effect | None = None
    unadjusted: Effect | None = None
    sandwich: Effect | None = None
    separates: bool = False
    reference: bool = False


@dataclass(frozen=True)
class Test:
    term: str
    kind: str
    adjusted: WaldTest | None
    unadjusted: WaldTest | None = None


@dataclass(frozen=True)
class Block:
    """A column's own whole `terms`, or one that joins columns.

    The own tests of the `conditional` ones hold only where other terms are 0.
    """

    label: str
    terms: Sequence[TermEffects]
    rows: Sequence[Row]
    conditional: Collection[str] = ()
    title: str = ""  # its label, with the columns' own labels

    @property
    def tests(self) -> Iterator[Test]:
        for term in self.terms:
            if term.test or term.unadjusted_test:
                yield Test(term.label, WHOLE, term.test, term.unadjusted_test)
            for kind, test in (WIDER, term.wider_test), (NONLINEAR, term.nonlinear_test):
                if test:
                    yield Test(term.label, kind, test)

    @property
    def gaps(self) -> Iterator[tuple[str, Reason]]:
        """What is not given, and why."""
        for term in self.terms:
            for own in term.coefficients:
                yield from (("unadjusted effect", why) for why in own.reasons.values())
            for name, why in term.reasons.items():
                yield "unadjusted test" if name == "unadjusted_test" else "test", why
        for counts in filter(None, (row.counts for row in self.rows)):
            for name, why in counts.reasons.items():
                yield "events" if name == "by_class" else name, why


class Blocks:
    """Without `effects`, a model's terms have only their adjusted figures."""

    def __init__(self, model: RuleModel, effects: Effects | None) -> None:
        self._model, self.against = model, reference_class(model)
        self._terms = effects.terms if effects else _terms(model)
        self._adjusted = Weights.of(model).against(self.against)
        self._sandwich = Weights.of(model, True).against(self.against) if model.sandwich else None
        self._coefficients = {self._place(c): c for t in self._terms for c in t.coefficients}

    def __iter__(self) -> Iterator[Block]:
        if self._model.formula:
            blocks = self._of_formula(Contrasts(self._model, as_coded=True))
        else:
            slopes = (line for line in Scorecard(self._model).lines if line.slope)
            steps = {line.numbers[0] - 1: (line.label, line.units) for line in slopes}
            blocks = (Block(t.label, [t], [*self._of_term(t, steps)]) for t in self._terms)
        return (replace(block, title=self._model.words.term(block.label)) for block in blocks)

    def _place(self, own: Coefficient) -> int:
        return own.position + (len(self._model.rules) if own.kind == "linear" else 0)

    def _alone(self, term: TermEffects) -> Weights:
        beside = (other for other in self._terms if other.label in term.beside)
        fitted = [self._place(own) for each in (*beside, term) for own in each.coefficients]
        return Weights.unadjusted(self._model, term.fit, fitted).against(self.against)

    def _row(self, contrast: Contrast, alone: Weights, counts: Counts | None = None) -> Row:
        row, change = Row(contrast.level.label, contrast.where, counts), contrast.change
        if change is None:
            return replace(row, reference=True)
        crude, used = alone.effect(change), np.flatnonzero(change).tolist()
        return replace(
            row,
            adjusted=self._adjusted.effect(change),
            unadjusted=crude if crude.errors and np.isfinite(crude.values).all() else None,
            sandwich=self._sandwich.effect(change) if self._sandwich else None,
            separates=any(self._coefficients[at].separates for at in used),
        )

    # Rules and linear terms.

    def _of_term(self, term: TermEffects, steps: dict[int, tuple[str, float]]) -> Iterator[Row]:
        model, alone = self._model, self._alone(term)
        opening = f"{model.words.name(term.label)} is "
        bodies = [model.rules[c.position].rule.body for c in term.coefficients if c.kind == "rule"]
        reference, rows = _uncovered(model, bodies) if bodies else "", []
        for own in sorted(term.coefficients, key=lambda own: own.kind):
            is_level = bool(own.kind == "rule" or own.counts or self._place(own) not in steps)
            if own.kind == "rule":
                words, units = model.words.body(model.rules[own.position].rule.body), 1.0
            elif is_level:  # its column has two values
                slope = model.linear[own.position]
                summary = summary_of(model, slope.column)
                ends = [summary.low or 0.0, 1.0 if summary.high is None else summary.high]
                reference, words = (model.words.value(slope.column, end) for end in ends)
                units = float(np.ptp(slope.distance(np.array(ends))))
            else:
                words, units = steps[self._place(own)]
            change = units * (np.arange(model.terms) == self._place(own))
            level = Level(words.removeprefix(opening), None)
            rows.append((is_level, self._row(Contrast(level, change), alone, own.counts)))
        yield from (row for is_level, row in rows if not is_level)
        if reference:
            yield Row(reference.removeprefix(opening), counts=term.reference, reference=True)
        yield from (row for is_level, row in rows if is_level)

    # A formula.

    def _of_formula(self, contrasts: Contrasts) -> Iterator[Block]:
        lots: dict[frozenset[str], list[TermEffects]] = defaultdict(list)
        for term in self._terms:
            lots[frozenset(contrasts.owners[term.label])].append(term)
        for terms in lots.values():
            names = contrasts.owners[terms[0].label]
            # The last of them was fitted with the others beside it.
            alone = self._alone(max(terms, key=lambda term: len(term.beside)))
            if names[1:]:
                rows = [self._row(own, alone) for own in _at_each_level(contrasts, names)]
            else:
                rows = [*self._of_quantity(contrasts, names[0], terms, alone)]
            labels = [term.label for term in terms]
            wide = (term.label for term in terms if term.wider_test)
            interacts = contrasts.modifiers(names[0])
            conditional = [own for own in wide if interacts or (own == names[0] and terms[1:])]
            yield Block(" + ".join(labels), terms, rows, conditional)

    def _of_quantity(
        self, contrasts: Contrasts, name: str, terms: Sequence[TermEffects], alone: Weights
    ) -> Iterator[Row]:
        def counts(value: float | str | None, among: Sequence[TermEffects]) -> Counts | None:
            if len(among) != 1:
                return None
            return self._counts(among[0], contrasts.rows([{name: value}])[0])

        own = contrasts.quantities[name]
        of_gap = [term for term in terms if term.label == f"is.na({name})"]
        others = [term for term in terms if term not in of_gap]
        missing = counts(None, of_gap)
        transformed = any(term.label != name for term in others)
        for contrast in contrasts.of(name, contrasts.settings(name)):
            found = counts(contrast.level.value, others or of_gap) if own.is_discrete else None
            if found and of_gap and others and found is counts(None, others):
                found = _less(found, missing)
            row = self._row(contrast, alone, found)
            if transformed and not isinstance(own.reference.value, str):
                row = replace(row, level=_named(own, row.level))
            yield replace(row, where="", adjusted=None, sandwich=None) if row.where else row
        for contrast in contrasts.gaps(name, contrasts.settings(name)):
            row = self._row(contrast, alone, missing)
            yield row if own.is_discrete else replace(row, level=_against(own, row.level))

    def _counts(self, term: TermEffects, row: Floats) -> Counts | None:
        """Those of the level that a row of the design is at."""
        at = [own for own in term.coefficients if row[self._place(own)]]
        return at[0].counts if at else term.reference


def _named(own: Quantity, level: str) -> str:
    """So that it is not taken for a value of the term, such as a logarithm."""
    if not own.slope:
        return f"{own.title} is {level}"
    return level if f" of {own.title} " in level else f"{level} of {own.title}"


def _against(own: Quantity, level: str) -> str:
    return f"{level} against {own.reference.label}"


def _at_each_level(contrasts: Contrasts, names: Sequence[str]) -> Iterator[Contrast]:
    """Each quantity's effect, at each level of the others."""
    for name in names:
        own, settings = contrasts.quantities[name], contrasts.settings(name, names)
        gaps = (gap for gap in contrasts.gaps(name, settings) if gap.where)
        for contrast in (*contrasts.of(name, settings), *gaps):
            words = contrast.level.label
            if not own.slope or contrast.level.value is None:
                words = _against(own, words)
            if contrast.change is not None:
                yield replace(
                    contrast, level=contrast.level._replace(label=f"{own.title}: {words}")
                )


def _less(counts: Counts, missing: Counts | None) -> Counts:
    """A level without the rows whose gaps were filled with it."""
    missing = missing or Counts()

    def less(name: str) -> object:
        whole, part = getattr(counts, name), getattr(missing, name)
        return None if whole is None or part is None else np.subtract(whole, part).tolist()

    figures = {name: less(name) for name in ("rows", "events", "by_class")}
    return Counts.model_validate({**figures, "reasons": missing.reasons | counts.reasons})


def _uncovered(model: RuleModel, bodies: Sequence[Body]) -> str:
    """The rows that meet none of these rules, in words."""
    test, *others = (test for body in bodies for test in Rule(body, "").conditions())
    column, summary = model.schema.by_name[test.column], summary_of(model, test.column)
    if isinstance(test, Values) and all(other.column == test.column for other in others):
        keys = [*summary.categories, *([None] if summary.missing else [])]
        rows = Table({test.column: Categories.of(keys)}, len(keys))
        covered = reduce(or_, (body.covers(rows) for body in bodies))
        names = [
            "missing" if key is None else wording.unmistakable(wording.spelling(key, column))
            for at, key in enumerate(keys)
            if not covered >> at & 1
        ]
        if names:
            return " or ".join(names)
    if others:
        return "none of these" if bodies[1:] else "any other row"
    pieces = (p if summary.missing else replace(p, missing=False) for p in complement(test))
    return " or ".join(map(model.words.condition, pieces))


def _terms(model: RuleModel) -> list[TermEffects]:
    """A model's whole terms, with nothing found about them."""
    lots: dict[str, list[Coefficient]] = defaultdict(list)
    for at, term in enumerate(model.linear):
        lots[term.column].append(Coefficient(kind="linear", position=at))
    for at, rated in enumerate(model.rules):
        label = ":".join(test.column for test in rated.rule.conditions())
        lots[label].append(Coefficient(kind="rule", position=at))
    labels = (t.label for t in model.formula.terms for _ in t.columns) if model.formula else ()
    for at, label in enumerate(labels):
        lots[label].append(Coefficient(kind="design", position=at))
    return [TermEffects(label=label, coefficients=own) for label, own in lots.items()]
