"""A site's part in scoring a model, whatever its outcome."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from arguendo_agent.admission import check_models
from arguendo_agent.roles.base import Site
from arguendo_core import bits
from arguendo_core.arrays import Floats
from arguendo_core.bits import Indices
from arguendo_core.data.table import Examples, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.session import Assess, Assessment, Beside
from arguendo_core.model import scoring
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.draft import Draft, OwnFigure, Part
from arguendo_core.statistics.statistic import Statistic
from arguendo_core.validation import design, levels, pairing
from arguendo_core.validation.histogram import Histogram, statistic
from arguendo_core.validation.measures import Measures
from arguendo_core.validation.registry import MEASURES, kind_of
from arguendo_core.validation.rival import as_term, has_score
from arguendo_core.validation.suppression import suppress

_MOST_CELLS = 2**25  # in one question

_Figures = dict[str, Statistic | OwnFigure]


class Scorer:
    """It scores the `held_out` rows or, if there are none, those that the site trained on.

    `left_out` are the rows that each fold has left out so far.
    """

    def __init__(self, site: Site, held_out: Examples | None, left_out: Sequence[Examples]) -> None:
        self._site, self._held_out, self._left_out = site, held_out, left_out
        self._rows = site.examples if held_out is None else held_out
        self._beside: Beside | None = None

    def answer(self, question: Assess, local_model: Callable[[], RuleModel]) -> Draft:
        """About the rows that the model, and any other side of a comparison, can score."""
        schema, scorer = self._site.schema, copy.copy(self)
        model, *folds = (replace(m, schema=schema) for m in (question.model, *question.folds))
        if beside := question.beside:
            scorer._beside = replace(beside, model=replace(beside.model, schema=schema))
        measures = scorer._checked(question, model, folds)
        scorer._rows, *scorer._left_out = (
            scorer._scorable(measures, rows) for rows in (self._rows, *self._left_out)
        )
        if question.beside and question.beside.pairings:
            products = scorer._products(measures, question)
            return Draft(Assessment(), {"products": statistic(products, measures.noisy)})
        return scorer._answer(question, measures, folds, local_model)

    def _answer(
        self,
        question: Assess,
        measures: Measures,
        folds: Sequence[RuleModel],
        local_model: Callable[[], RuleModel],
    ) -> Draft:
        site, model, figures = self._site, measures.model, _Figures()
        # A site tells of itself once, and not again for a rival. Its own scores, or the totals less
        # the others', are too many sums about a small site's outcomes for a coarse plan.
        last = bool(question.pilots) and not (self._beside and self._beside.is_first)
        last = last and not question.plan.coarse
        if folds and not question.plan.shifts:
            return Draft(
                Assessment(), {"levels": statistic([self._levels(measures, folds)], False)}
            )
        if site.spec.one_model:
            sets = self._sets(measures, model, folds, question.subgroups)
            pilots = question.pilots or (None,) * len(sets)
            made = [*map(measures.histograms, sets, pilots, question.parts)]
            figures |= {n: statistic([lot[n] for lot in made], measures.noisy) for n in made[0]}
            if last and site.spec.report and not measures.noisy:
                figures["figures"] = self._own(measures, sets[0], folds)
        if model.family.has_classes and not measures.noisy and last:
            figures |= self._accuracy(model.at_site(self._site.name), local_model)
        # A fold scores training rows.
        apart = self._held_out is not None and not folds
        return Draft(Assessment(), figures, Part.HELD_OUT if apart else None)

    def _checked(self, question: Assess, model: RuleModel, folds: Sequence[RuleModel]) -> Measures:
        """The question is tried on no rows, so that no refusal can depend on one."""
        family, sets, plan = self._site.spec.family, len(question.parts), question.plan
        models = [model, *folds, *([self._beside.model] if self._beside else [])]
        check_models(models)
        malformed = ProtocolError("a malformed Assess")
        if (
            {(m.family.name, m.weighted) for m in models} != {(family.name, model.weighted)}
            or len(folds) not in (0, len(self._left_out))
            or len(question.plan.shifts) not in (0, len(folds))
            or any(len(shift) not in (0, len(model.intercepts)) for shift in question.plan.shifts)
            or len(question.pilots) not in (0, sets)
            # The policy has judged the run's own settings.
            or (question.subgroups and not self._site.spec.subgroups)
            or (self._beside and (self._site.spec.strategy != "validate" or not model.weighted))
            or plan.clustered != (self._rows.people is not None)
            or (plan.clustered and not plan.groups)
            or (plan.groups and question.rho)
            or (plan.coarse and not self._site.spec.scores_coarsely)
            or sets * question.plan.cells > _MOST_CELLS
        ):
            raise malformed
        try:
            measures = kind_of(model, plan.coarse)(model, plan, bool(question.rho))
            none = self._scored(measures, model, self._rows.take(np.arange(0)))
            empty = copy.copy(self)
            empty._rows = empty._scorable(measures, self._rows.take(np.arange(0)))
            if self._beside and self._beside.pairings:
                empty._products(measures, question)
            pilots = question.pilots or (None,) * sets
            made = [*map(partial(measures.histograms, none), pilots, question.parts)]
        except (ValueError, IndexError, ArithmeticError) as error:
            raise malformed from error
        if sum(lot.entries for lots in made for lot in lots.values()) > _MOST_CELLS:
            raise malformed
        return measures

    def _table(self, model: RuleModel, rows: Examples, horizon: float) -> Table:
        """What the model scores: the rows' own, unless it stands in for a column."""
        beside, spec = self._beside, self._site.spec
        if not (beside and spec.against_column) or (model is beside.model) == beside.is_first:
            return rows.table
        targets = np.zeros(0) if rows.outcomes is None else rows.outcomes
        return as_term(
            model, rows.table, targets, spec.column_holds, beside.centre, beside.scale, horizon
        )

    @np.errstate(all="ignore")
    def _scorable(self, measures: Measures, rows: Examples) -> Examples:
        known = np.ones(rows.size, np.bool_)
        for model in measures.model, *([self._beside.model] if self._beside else []):
            table = self._table(model, rows, measures.plan.horizon)
            known &= ~model.incomplete(table) if table is rows.table else has_score(model, table)
        return rows if known.all() else rows.take(np.flatnonzero(known))

    @np.errstate(all="ignore")
    def _products(self, measures: Measures, question: Assess) -> list[Histogram]:
        assert self._beside
        other, plan, found = self._beside.model, self._beside.plan, []
        sides = measures, MEASURES[other.family.measures](other, plan, measures.noisy)
        sets = [self._sets(side, side.model, (), question.subgroups) for side in sides]
        for *rows, pilot, asked in zip(*sets, question.pilots, self._beside.pairings, strict=True):
            found.append(pairing.products(sides, rows, pilot, asked))
        if not measures.noisy or len({len(lot.cells) for lot in found}) > 1 or plan.groups:
            raise ValueError("a pairing is under noise, and of the same measures in every set")
        return found

    def _scored(self, measures: Measures, model: RuleModel, rows: Examples) -> Floats:
        classes = model.schema.classes
        targets = rows.labels.recoded(classes) if rows.outcomes is None else rows.outcomes
        with np.errstate(all="ignore"):
            table = self._table(model, rows, measures.plan.horizon)
            scored = measures.scored(model.at_site(self._site.name), table, targets)
        if not measures.plan.has_design:
            return scored
        spec, whole = self._site.spec, self._rows
        start = spec.sites.index(self._site.name) / len(spec.sites)
        lines = design.lines(whole, measures.plan.groups, spec.seed, start)
        return np.vstack([scored, lines[:, np.isin(whole.ids, rows.ids)]])

    def _sets(
        self,
        measures: Measures,
        model: RuleModel,
        folds: Sequence[RuleModel],
        subgroups: Sequence[Conjunction],
    ) -> list[Floats]:
        """As any folds score them, as learned and on one level. Then all, and the subgroups'."""
        shifts = measures.plan.shifts
        unshifted = [(0.0,) * len(shift) for shift in shifts]
        sets = [self._by_folds(measures, folds, by) for by in (unshifted, shifts) if folds]
        sets.append(self._scored(measures, model, self._rows))
        tables = [rows.table for rows, shift in zip(self._left_out, shifts, strict=False) if shift]
        places = [_places(subgroups, table) for table in (tables if folds else [self._rows.table])]
        place = np.concatenate([np.zeros(0), *places])
        return sets + [rows[:, place == at] for rows in sets[:2] for at in range(len(subgroups))]

    def _levels(self, measures: Measures, folds: Sequence[RuleModel]) -> Histogram:
        models = [model.at_site(self._site.name) for model in (measures.model, *folds)]
        horizon = measures.plan.horizon
        with np.errstate(all="ignore"):
            predictions = [levels.predicted(model, self._rows.table, horizon) for model in models]
            return levels.histogram(measures.model, predictions)

    def _by_folds(
        self, measures: Measures, folds: Sequence[RuleModel], shifts: Sequence[Sequence[float]]
    ) -> Floats:
        """The rows that were left out, but for those of a fold that has no model."""
        parts = [
            self._scored(measures, fold.shifted(shift), rows)
            for fold, shift, rows in zip(folds, shifts, self._left_out, strict=True)
            if shift
        ]
        return np.hstack([measures.no_rows(), *parts])

    def _own(self, measures: Measures, rows: Floats, folds: Sequence[RuleModel]) -> OwnFigure:
        least = self._site.allowance.min_group
        finest, totals = measures.alone(rows)
        figures = finest.counted(totals)
        if folds:  # its own rows set the level, since each fold may have a baseline for it
            own = levels.shifts(measures.model, self._levels(measures, folds).total())
            shifts = [
                given and shift for given, shift in zip(measures.plan.shifts, own, strict=True)
            ]
            levelled, sums = measures.alone(self._by_folds(measures, folds, shifts))
            levels.rank_by(figures, levelled.figures(sums))
        told = suppress([finest.claim(figures, totals.rows, least)], least)
        return OwnFigure(figures, (np.rint(told).astype(np.int64),))

    def _accuracy(self, model: RuleModel, local_model: Callable[[], RuleModel]) -> _Figures:
        """The site's scores and, on held-out rows, those of the model that it learns alone."""
        rows, about, right = self._rows, (np.array(self._rows.size),), 0
        truth, predictions = rows.labels.recoded(model.schema.classes), model.predict(rows.table)
        figures: _Figures = {"rows": OwnFigure(rows.size, about)}
        if rows.size:
            figures["joint"] = OwnFigure(scoring.score_predictions(predictions, truth), about)
        if rows.size and self._held_out is not None:
            local = scoring.score(local_model(), rows)
            figures["local"], right = OwnFigure(local, about), round(local.accuracy * rows.size)
        if self._site.spec.one_model:
            return figures | {"right alone": Statistic(np.array([right]))}
        cells = scoring.confusion(truth, predictions.labels.codes, len(model.schema.classes))
        return figures | {"confusion": Statistic(cells, (cells,))}


def _places(subgroups: Sequence[Conjunction], table: Table) -> Indices:
    """The first subgroup that each row fits, or −1."""
    places = np.full(table.size, -1)
    for at, body in reversed([*enumerate(subgroups)]):
        places[bits.to_indices(body.covers(table))] = at
    return places
