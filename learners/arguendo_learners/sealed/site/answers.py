"""One site's side of `sealed`: it answers each question from its own rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arguendo_core import bits
from arguendo_core.data.response import Response, with_outcome
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples, Numbers
from arguendo_core.errors import ProtocolError
from arguendo_core.losses.choice import first_loss
from arguendo_core.losses.loss import Floats, Targets
from arguendo_core.messages.outcomes import Gauge, SetLoss, SumResiduals
from arguendo_core.messages.sealed import (
    MOMENT_STEPS,
    ROW_STEPS,
    SURVEY_STEPS,
    WEIGHT_STEPS,
    Canvass,
    Census,
    Convene,
    CounterRule,
    Counts,
    Losses,
    Moments,
    Objections,
    Question,
    Ramp,
    Sample,
    Survey,
    Trial,
    Vocabulary,
    Weigh,
)
from arguendo_core.messages.statistics import Integers, Sums
from arguendo_core.rules.rule import Rule
from arguendo_core.statistics.statistic import Draft, RowSets, Statistic, all_rows, sides
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.ramps import Term, ends
from arguendo_learners.sealed.site import outcomes
from arguendo_learners.sealed.site.counter_rules import BeamSearch
from arguendo_learners.sealed.site.offers import offer
from arguendo_learners.sealed.site.rows import Errors, Rows

SAMPLE_ROWS = 40_000
_TALLEST = 4096  # a ramp's heights are exact in single precision up to this
_NAME_BITS = 32  # two numbers make the name of a pair, or of a rule's bin


class SiteAnswers:
    def __init__(
        self,
        schema: Schema,
        examples: Examples,
        min_group: int,
        max_conditions: int,
        rng: np.random.Generator,
        response: Response | None = None,
    ) -> None:
        self._schema, self._response = response.predictors(schema) if response else schema, response
        self._table = with_outcome(schema, examples, response)
        labels = examples.labels.recoded(schema.classes)
        self._targets: Targets = labels if examples.outcomes is None else examples.outcomes
        self._layout = ScoreLayout(first_loss(schema, response))
        self._strata = self._layout.loss.stratum(self._targets)
        self._min_group, self._max_conditions, self._rng = min_group, max_conditions, rng
        self._everyone = all_rows(examples.size)
        self._numbers: dict[Term, int] = {}
        self._ramps: list[Ramp] = []
        self._signed = False
        self._heaviest = 1.0
        self._convened: tuple[Rows, Rows, BeamSearch] | None = None
        self._latest: tuple[object, Errors] | None = None

    def answer(self, question: Question) -> Draft:
        if isinstance(question, Canvass):
            counts = np.bincount(self._strata, minlength=self._layout.loss.strata)
            terms = offer(self._table, self._min_group, question.round_first)
            return Draft(Vocabulary(terms), {"class_counts": Statistic(counts, self._everyone)})
        if isinstance(question, Convene):
            return self._convene(question)
        if isinstance(question, Gauge):
            return outcomes.gauge(self._response, self._targets, question, self._min_group)
        if isinstance(question, SetLoss):
            self._layout.loss, self._latest = outcomes.checked(self._response, question), None
            return Draft(Sums(), {})
        if self._convened is None:
            raise ProtocolError("sums were asked for before the terms were agreed")
        if getattr(question, "site_ridge", 0) < 0:
            raise ProtocolError("the ridge on a site's baseline is below 0")
        sample, whole, beam = self._convened
        match question:
            case Survey():
                return self._survey(sample, beam, question)
            case Weigh():
                return self._weigh(whole if question.every_row else sample, question)
            case Trial():
                return self._try(whole if question.every_row else sample, question)
            case Census():
                return self._count(whole, question)
            case SumResiduals():
                model = whole.grid.unpack_terms(question.rules, self._ramps)
                predicted = self._errors(whole, model, question).predicted
                return outcomes.residuals(self._layout.loss, self._targets, predicted[0])

    def _convene(self, question: Convene) -> Draft:
        if self._convened:
            # The name of a set of rows must stand for the same rows all through the run.
            raise ProtocolError("the terms were agreed already")
        grid, layout = CellGrid(self._schema, question.terms), self._layout
        if len(question.class_weights) != layout.loss.strata or min(question.class_weights) <= 0:
            raise ProtocolError("the class weights do not match the run's classes")
        weights = np.array(question.class_weights)[self._strata]
        cells = grid.cells(self._table)
        columns = enumerate(self._table.columns[terms.column] for terms in grid.terms)
        numbers = {place: c.values for place, c in columns if isinstance(c, Numbers)}
        whole = Rows(grid, layout, cells, numbers, self._targets, weights)
        sample = _sampled(whole, self._min_group, self._rng) if whole.size > SAMPLE_ROWS else whole
        self._convened = sample, whole, BeamSearch(sample, self._min_group, self._max_conditions)
        squares = np.bincount(sample.strata, sample.weights**2, layout.loss.strata)
        self._heaviest, self._signed = max(question.class_weights), question.signed
        statistic = self._sums(squares * float(ROW_STEPS), self._everyone, MOMENT_STEPS, None)
        return Draft(Sample(), {"squares": statistic})

    def _sums(
        self, sums: Floats, about: tuple[RowSets, ...], steps: int, most: float | None = 1
    ) -> Statistic:
        """From sums in ROW_STEPS, to which a row of weight 1 adds `most`."""
        values = np.asarray(np.rint(sums * (steps / ROW_STEPS)), dtype=np.int64)
        most = None if self._response else most  # only a class's derivatives have a bound
        return Statistic(values, about, steps, most and most * steps * self._heaviest)

    def _names(self, terms: Sequence[Term]) -> Integers:
        """Terms are numbered as they are first asked about, and so alike at every site."""
        known = self._numbers
        return np.array([known.setdefault(c, len(known)) for c in terms], dtype=np.int64)

    def _about(
        self, rows: Rows, terms: Sequence[Term], every_row: bool, *shape: int
    ) -> tuple[RowSets, ...]:
        names, counts = self._names(terms).reshape(shape), rows.sides(terms)
        ramps = any(isinstance(term, Ramp) for term in terms)
        return tuple(
            RowSets(sizes.reshape(shape), f"terms {side} {every_row}", names)
            for side, sizes in enumerate(counts[: 2 + ramps])
        )

    def _errors(
        self, rows: Rows, model: list[Term], question: Survey | Weigh | SumResiduals
    ) -> Errors:
        """The questions of one round are all about the same model."""
        weights, site_ridge = question.weights, question.site_ridge
        if not model or len(weights) != len(model) * rows.layout.free:
            raise ProtocolError("the weights do not match the joint model's rules")
        key = rows, model, weights.tobytes(), site_ridge
        if self._latest is None or self._latest[0] != key:
            self._latest = key, rows.errors(model, weights, site_ridge)
        return self._latest[1]

    def _survey(self, rows: Rows, beam: BeamSearch, question: Survey) -> Draft:
        grid = rows.grid
        model = grid.unpack_terms(question.model, self._ramps)
        errors = self._errors(rows, model, question)
        parents, probes = grid.unpack(question.parents), grid.unpack(question.probes)
        counts, histograms = rows.survey(parents, errors.channels)
        bins = self._names(parents)[:, None, None] << _NAME_BITS | np.arange(grid.coarse.size)
        binned = (
            *self._about(rows, parents, False, -1, 1, 1),
            *sides(counts, rows.size, "bins", bins),
        )
        totals = rows.totals(probes, errors.channels)
        figures = {
            "histograms": self._sums(histograms, binned, SURVEY_STEPS),
            "totals": self._sums(totals, self._about(rows, probes, False, -1, 1), SURVEY_STEPS),
        }
        counter_rules = []
        if question.objections > 0:
            found = beam.object_to(errors, model, question.objections)
            for clause, gradient in zip(found, rows.totals(found, errors.gradient), strict=True):
                label = self._schema.classes[int(gradient.argmin())]
                counter_rules.append(CounterRule(Rule(grid.body(clause), label)))
        return Draft(Objections(counter_rules=tuple(counter_rules)), figures)

    def _weigh(self, rows: Rows, question: Weigh) -> Draft:
        if not all(self._signed and _is_sound(ramp, rows) for ramp in question.ramps):
            raise ProtocolError("a linear term does not fit the agreed columns")
        self._ramps += question.ramps
        terms = rows.grid.unpack_terms(question.rules, self._ramps)
        errors = self._errors(rows, terms[: len(question.weights) // rows.layout.free], question)
        shared, gradient, curvature = rows.moments(terms, errors, question.site_ridge)
        every_row, names = question.every_row, self._names(terms)
        singles = self._about(rows, terms, every_row, -1)
        pairs = np.array(np.triu_indices(len(terms)))
        low, high = np.sort(names[pairs], axis=0)
        # What two rules share is what a third, their conjunction, covers. It leaves out at least
        # what each of them does, so its complement needs no count of its own.
        paired = (
            RowSets(shared, f"pairs {every_row}", low << _NAME_BITS | high),
            *(RowSets(s.sizes[end], s.family, names[end]) for s in singles for end in pairs),
        )
        each = tuple(RowSets(s.sizes[:, None], s.family, names[:, None]) for s in singles)
        tallest = max([1, *(float(np.abs(ends(t)).max()) for t in terms if isinstance(t, Ramp))])
        steps = ROW_STEPS if self._signed and every_row else MOMENT_STEPS
        name = "hessian" if self._signed else "curvature"
        figures = {
            "support": Statistic(singles[0].sizes, singles),
            "gradient": self._sums(gradient, each, steps, tallest),
            name: self._sums(curvature, paired, steps, tallest**2 / 4),
        }
        if baseline := errors.baseline:
            sums = np.array([(baseline.offset**2).sum(), baseline.freedom]) * ROW_STEPS
            figures["baselines"] = self._sums(sums, self._everyone, ROW_STEPS, None)
        return Draft(Moments(), figures)

    def _try(self, rows: Rows, question: Trial) -> Draft:
        model = rows.grid.unpack_terms(question.rules, self._ramps)
        weights, size = question.weights, len(model) * rows.layout.free
        if not size or not len(weights) or len(weights) % size:
            raise ProtocolError("the trial weights do not match the trial's rules")
        losses = rows.losses(model, weights, question.site_ridge)
        figures = {"losses": self._sums(losses, self._everyone, MOMENT_STEPS, None)}
        if question.tell_baseline and (own := rows.fitted(model, weights, question.site_ridge)[1]):
            offset = self._sums(own.offset * ROW_STEPS, self._everyone, WEIGHT_STEPS, None)
            figures["baseline"] = replace(offset, own=True)
        return Draft(Losses(), figures)

    def _count(self, rows: Rows, question: Census) -> Draft:
        classes = [bits.from_mask(rows.strata == label) for label in range(rows.layout.loss.strata)]
        clauses = rows.grid.unpack(question.rules)
        counts = bits.counts(rows.covered(c) & labelled for c in clauses for labelled in classes)
        about = self._about(rows, clauses, True, -1, 1)
        return Draft(Counts(), {"counts": Statistic(counts.reshape(-1, len(classes)), about)})


def _is_sound(ramp: Ramp, rows: Rows) -> bool:
    ordered = ramp.low <= ramp.reference <= ramp.high and ramp.high - ramp.low < np.inf
    positive = ramp.unit > 0 and (ramp.shift is None or ramp.low + ramp.shift > 0)
    return (
        ramp.column in rows.numbers
        and ordered
        and positive
        and float(np.ptp(ends(ramp))) < _TALLEST
    )


def _sampled(whole: Rows, min_group: int, rng: np.random.Generator) -> Rows:
    """About SAMPLE_ROWS rows, weighted to stand for all. Rare classes are kept whole."""
    # With the rows of every tiny cell in the sample, a rule that covers the whole sample cannot
    # leave 1 to k − 1 rows of the site uncovered.
    kept = np.zeros(whole.size, dtype=np.bool_)
    for cells in whole.cells:
        kept |= (np.bincount(cells) < min_group).take(cells)
    classes = [np.flatnonzero((whole.strata == c) & ~kept) for c in range(whole.layout.loss.strata)]
    weights, room = whole.weights.copy(), SAMPLE_ROWS
    for done, rows in enumerate(sorted(classes, key=len)):
        share = min(len(rows), room // (len(classes) - done))
        if share:
            chosen = rng.choice(rows, share, replace=False)
            kept[chosen] = True
            weights[chosen] *= len(rows) / share
            room -= share
    cells = np.ascontiguousarray(whole.cells[:, kept])
    numbers = {column: values[kept] for column, values in whole.numbers.items()}
    return Rows(whole.grid, whole.layout, cells, numbers, whole.targets[..., kept], weights[kept])
