"""One site's side of `sealed`: it answers each question from its own rows."""

import numpy as np

from arguendo_core import bits
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.sealed import (
    MOMENT_STEPS,
    SURVEY_STEPS,
    Answer,
    Canvass,
    Census,
    Convene,
    CounterRule,
    Counts,
    Integers,
    Losses,
    Moments,
    Objections,
    Question,
    Sample,
    Survey,
    Trial,
    Vocabulary,
    Weigh,
)
from arguendo_core.rules.rule import Rule
from arguendo_learners.sealed.shared import vocabulary
from arguendo_learners.sealed.shared.bins import CellGrid, Clause
from arguendo_learners.sealed.shared.softmax import Floats, Softmax
from arguendo_learners.sealed.site.counter_rules import BeamSearch
from arguendo_learners.sealed.site.rows import ROW_STEPS, Errors, Rows

SAMPLE_ROWS = 40_000


class SiteAnswers:
    def __init__(
        self,
        schema: Schema,
        examples: Examples,
        min_group: int,
        max_conditions: int,
        rng: np.random.Generator,
    ) -> None:
        self._schema, self._table = schema, examples.table
        self._labels = examples.labels.recoded(schema.classes)
        self._min_group, self._max_conditions, self._rng = min_group, max_conditions, rng
        self._audible = examples.size >= min_group
        self._convened: tuple[Rows, Rows, BeamSearch] | None = None
        self._latest: tuple[object, Errors] | None = None

    def answer(self, question: Question) -> Answer:
        if isinstance(question, Canvass):
            counts = np.bincount(self._labels, minlength=len(self._schema.classes))
            terms = vocabulary.offer(self._table, self._min_group)
            return Vocabulary(terms, counts * self._audible)
        if isinstance(question, Convene):
            return self._convene(question)
        if self._convened is None:
            raise ProtocolError("sums were asked for before the terms were agreed")
        sample, whole, beam = self._convened
        match question:
            case Survey():
                return self._survey(sample, beam, question)
            case Weigh():
                return self._weigh(whole if question.every_row else sample, question)
            case Trial():
                return self._try(whole if question.every_row else sample, question)
            case Census():
                return _count(whole, question)

    def _convene(self, question: Convene) -> Sample:
        grid, softmax = CellGrid(self._schema, question.terms), Softmax(len(self._schema.classes))
        if len(question.class_weights) != softmax.classes or min(question.class_weights) <= 0:
            raise ProtocolError("the class weights do not match the run's classes")
        weights = np.array(question.class_weights)[self._labels]
        cells = grid.cells(self._table)
        whole = Rows(grid, softmax, cells, self._labels, weights, self._min_group)
        sample = _sampled(whole, self._rng) if whole.size > SAMPLE_ROWS else whole
        self._convened = sample, whole, BeamSearch(sample, self._max_conditions)
        squares = np.bincount(sample.labels, sample.weights**2, softmax.classes)
        return Sample(_fixed(squares * ROW_STEPS, MOMENT_STEPS) * self._audible)

    def _errors(self, rows: Rows, model: list[Clause], weights: Integers) -> Errors:
        """The questions of one round are all about the same model."""
        if not model or len(weights) != len(model) * rows.softmax.free:
            raise ProtocolError("the weights do not match the joint model's rules")
        key = rows, model, weights.tobytes()
        if self._latest is None or self._latest[0] != key:
            self._latest = key, rows.errors(model, weights)
        return self._latest[1]

    def _survey(self, rows: Rows, beam: BeamSearch, question: Survey) -> Objections:
        grid = rows.grid
        model = grid.unpack(question.model)
        errors = self._errors(rows, model, question.weights)
        histograms = rows.survey(grid.unpack(question.parents), errors.channels)
        totals = rows.totals(grid.unpack(question.probes), errors.channels)
        counter_rules = []
        if question.objections > 0:
            found = beam.object_to(errors, model, question.objections)
            for clause, gradient in zip(found, rows.totals(found, errors.gradient), strict=True):
                label = self._schema.classes[int(gradient.argmin())]
                counter_rules.append(CounterRule(Rule(grid.body(clause), label)))
        return Objections(
            _fixed(histograms, SURVEY_STEPS), _fixed(totals, SURVEY_STEPS), tuple(counter_rules)
        )

    def _weigh(self, rows: Rows, question: Weigh) -> Moments:
        clauses = rows.grid.unpack(question.rules)
        model = clauses[: len(question.weights) // rows.softmax.free]
        errors = self._errors(rows, model, question.weights)
        support, gradient, curvature = rows.moments(clauses, errors)
        return Moments(support, _fixed(gradient, MOMENT_STEPS), _fixed(curvature, MOMENT_STEPS))

    def _try(self, rows: Rows, question: Trial) -> Losses:
        model = rows.grid.unpack(question.rules)
        size = len(model) * rows.softmax.free
        if not size or not len(question.weights) or len(question.weights) % size:
            raise ProtocolError("the trial weights do not match the trial's rules")
        return Losses(_fixed(rows.losses(model, question.weights), MOMENT_STEPS) * self._audible)


def _count(rows: Rows, question: Census) -> Counts:
    classes = [bits.from_mask(rows.labels == label) for label in range(rows.softmax.classes)]
    covers = rows.disclosable(rows.grid.unpack(question.rules))
    counts = [(covered & labelled).bit_count() for covered in covers for labelled in classes]
    return Counts(np.array(counts, dtype=np.int64))


def _fixed(sums: Floats, steps: int) -> Integers:
    return np.asarray(np.rint(sums * (steps / ROW_STEPS)), dtype=np.int64).ravel()


def _sampled(whole: Rows, rng: np.random.Generator) -> Rows:
    """About SAMPLE_ROWS rows, weighted to stand for all. Rare classes are kept whole."""
    # With the rows of every tiny cell in the sample, a rule that covers the whole sample cannot
    # leave 1 to k − 1 rows of the site uncovered.
    kept = np.zeros(whole.size, dtype=np.bool_)
    for cells in whole.cells:
        kept |= (np.bincount(cells) < whole.min_group).take(cells)
    classes = [np.flatnonzero((whole.labels == c) & ~kept) for c in range(whole.softmax.classes)]
    weights, room = whole.weights.copy(), SAMPLE_ROWS
    for done, rows in enumerate(sorted(classes, key=len)):
        share = min(len(rows), room // (len(classes) - done))
        if share:
            chosen = rng.choice(rows, share, replace=False)
            kept[chosen] = True
            weights[chosen] *= len(rows) / share
            room -= share
    cells = np.ascontiguousarray(whole.cells[:, kept])
    return Rows(
        whole.grid, whole.softmax, cells, whole.labels[kept], weights[kept], whole.min_group
    )
