"""One site's side of `sealed`: it answers each question from its own rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core import bits
from arguendo_core.arrays import Floats
from arguendo_core.data.response import countable
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Categories, Examples, Table
from arguendo_core.errors import ProtocolError
from arguendo_core.families.base import Targets
from arguendo_core.families.fitting import ROW_STEPS
from arguendo_core.messages.queries import (
    WEIGHT_STEPS,
    Binning,
    GradientAndHessian,
    GradientHistogram,
    Histogram,
    LevelCounts,
    Losses,
    Objections,
    Predictor,
    Query,
    Residuals,
    RuleCounts,
    SetBins,
    Slope,
    Trends,
)
from arguendo_core.messages.statistics import Sums
from arguendo_core.rules.rule import Rule
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.residues import MAX_ROWS
from arguendo_core.statistics.statistic import Statistic, as_halves, counted
from arguendo_learners.sealed.shared.bins import CellGrid
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.site_column import SITE, predictors
from arguendo_learners.sealed.shared.slopes import TALLEST, Term, ends
from arguendo_learners.sealed.site.clipping import Clipped, require
from arguendo_learners.sealed.site.counter_rules import BeamSearch
from arguendo_learners.sealed.site.histograms import MOST_ENTRIES, Histograms
from arguendo_learners.sealed.site.imputing import Outcome
from arguendo_learners.sealed.site.influence import influences
from arguendo_learners.sealed.site.levels import level_counts
from arguendo_learners.sealed.site.rows import Errors, Rows
from arguendo_learners.sealed.site.scores import products, spread
from arguendo_learners.sealed.site.trends import trend_sums

# The steps that make 1.0 in the exact sums that only steer the search. Fewer take fewer bytes.
_HISTOGRAM_STEPS = 32
_SEARCH_STEPS = 256
_INFLUENCE_STEPS = 2**30  # one of its sums is about 1 over the rows
_MOST_TOTAL = 2.0**62


class SiteAnswers:
    """Holds the run's bins and slopes. Under noise, neither they nor a refusal depend on a row."""

    def __init__(
        self,
        schema: Schema,
        examples: Examples,
        spec: RunSpec,
        min_group: int,
        rng: np.random.Generator,
        spellings: Callable[[str], Mapping[str, str]] = lambda column: {},
        site: str = "",
    ) -> None:
        self._schema = predictors(schema, spec)
        if SITE in self._schema.by_name:
            here = Categories(np.zeros(examples.size, np.int32), (site,))
            table = Table({**examples.table.columns, SITE: here}, examples.size)
            examples = replace(examples, table=table)
        self._spec, self._table, self._min_group, self._rng = spec, examples.table, min_group, rng
        self._histograms = Histograms(countable(schema, examples, spec.response), spellings)
        self._labels = examples.labels.recoded(schema.classes)
        self._targets: Targets = self._labels if examples.outcomes is None else examples.outcomes
        self._weights, self._units = examples.weights, examples.units
        self._layout = ScoreLayout(len(schema.classes))
        self._slopes: list[Slope] = []
        self._latest: tuple[object, Errors] | None = None
        # A null fit comes before the bins, and needs none.
        self._set_bins(SetBins(tuple(map(Binning, sorted(self._schema.by_name)))))

    @np.errstate(all="ignore")  # a wild question or value may overflow, and is then clipped
    def answer(self, question: Query) -> Draft:
        match question:
            case Histogram():
                return self._histograms.answer(question)
            case SetBins():
                return self._set_bins(question)
            case RuleCounts():
                return self._count(question)
            case Losses():
                return self._losses(question)
            case LevelCounts():
                return self._levels(question)
            case Trends():
                return self._trends(question)
        predictor = question.predictor
        model, limits = self._model(predictor), predictor.limits
        require(len(predictor.weights) == len(model) * self._layout.free)
        require(bool(question.rho) == bool(limits))
        if limits:
            return self._clipped(question, model, Clipped(self._whole, model, predictor, limits))
        rows = self._whole if predictor.every_row else self._sample
        match question:
            case GradientHistogram():
                return self._gradient_histogram(question, model)
            case GradientAndHessian():
                return self._derivatives(question, model, rows)
            case Residuals(influence=lines) if lines:
                require(len(lines) == len(model) ** 2 and self._layout.outputs == 1)
                sums, meat = influences(self._whole, model, predictor, np.array(lines))
                influence = self._sums(sums * ROW_STEPS, _INFLUENCE_STEPS, None)
                return Draft(Sums(), {"influence": influence, "products": self._triangle(meat)})
            case Residuals(products=True):
                return self._products(model, predictor)
            case Residuals(spread=True):
                sums = spread(rows, self._errors(rows, model, predictor).likelihood)
                return Draft(Sums(), {"spread": self._sums(sums * ROW_STEPS, _SEARCH_STEPS, None)})
            case Residuals():
                scores, _ = self._whole.fitted(model, predictor, predictor.weights)
                weights = None if self._weights is None else self._whole.weights
                return Draft(Sums(), predictor.family.sums(self._targets, scores, None, weights))

    def outcome(self, predictor: Predictor) -> Outcome:
        """The model by which the rows' gaps are to be drawn."""
        return Outcome(self._whole, self._model(predictor), predictor)

    def complete(self, table: Table) -> None:
        """From now on the slopes follow an imputed table."""
        self._whole: Rows = self._whole.with_table(table)
        self._sample: Rows = self._whole

    def _products(self, model: list[Term], predictor: Predictor) -> Draft:
        rows = self._whole
        require(self._layout.exact and predictor.every_row and not predictor.site_ridge)
        errors = self._errors(rows, model, predictor)
        figures = {"products": self._triangle(products(rows, model, predictor, errors))}
        if risk_sets := predictor.risk_sets:
            cells = rows.terms_by_cell(model, errors, risk_sets)
            figures["cells"] = self._sums(cells, ROW_STEPS, None)
        return Draft(Sums(), figures)

    def _trends(self, question: Trends) -> Draft:
        predictor, rows = question.predictor, self._whole
        model = self._model(predictor)
        require(len(predictor.weights) == len(model) and predictor.family.risk_sets)
        sums = trend_sums(rows, model, question, self._errors(rows, model, predictor))
        return Draft(
            Sums(), {n: self._sums(s * ROW_STEPS, ROW_STEPS, None) for n, s in sums.items()}
        )

    def _triangle(self, matrix: Floats) -> Statistic:
        return self._sums(matrix[np.triu_indices(len(matrix))] * ROW_STEPS, ROW_STEPS, None)

    def _set_bins(self, question: SetBins) -> Draft:
        require(not (question.class_weights and self._spec.epsilon))
        grid = CellGrid(self._schema, question.binnings)
        labels, count = self._labels, self._layout.outputs
        weights = np.array(question.class_weights or [1.0] * count)
        if len(weights) != count or weights.min() <= 0:
            raise ProtocolError("the class weights do not match the run's classes")
        cells, self._heaviest = grid.cells(self._table), float(weights.max())
        weights = weights[labels] * (1 if self._weights is None else self._weights)
        self._whole = Rows(
            grid, self._layout, cells, self._table, self._targets, weights, self._units
        )
        self._sample, figures = self._whole, {}
        if question.class_weights:
            strata = self._spec.family.strata(self._targets)
            self._sample, kept = self._whole.sampled(strata, self._min_group, self._rng)
            squares = np.bincount(labels[kept], self._sample.weights**2, count) * float(ROW_STEPS)
            figures["squares"] = self._sums(squares, _SEARCH_STEPS, None)
        self._beam = BeamSearch(self._sample, self._min_group, self._spec.max_conditions)
        return Draft(Sums(), figures)

    def _model(self, predictor: Predictor) -> list[Term]:
        """The predictor's terms, once it is known to be sound."""
        if not all(map(self._is_sound, predictor.slopes)):
            raise ProtocolError("a linear term does not fit the run's columns")
        self._slopes += predictor.slopes
        family, own = predictor.family, self._spec.family
        try:
            family.check()
        except ValueError:
            raise ProtocolError("the coordinator sent a malformed family") from None
        if family.name != own.name:
            raise ProtocolError("the question does not fit the run's outcome")
        model = self._whole.grid.unpack_terms(predictor.terms, self._slopes)
        require(model and predictor.site_ridge >= 0)
        # Under noise, no row may move what another adds.
        require(not (self._spec.epsilon and (predictor.within or family.risk_sets)))
        return model

    def _is_sound(self, slope: Slope) -> bool:
        require(not (slope.fine and self._spec.epsilon))  # its scores would not be exact
        ordered = slope.low <= slope.reference <= slope.high and slope.high - slope.low < np.inf
        positive = slope.unit > 0 and (slope.shift is None or slope.low + slope.shift > 0)
        try:
            self._whole.followed(slope).check(self._schema)
        except (ValueError, IndexError):
            return False
        return ordered and positive and float(np.abs(ends(slope)).max()) < TALLEST

    def _clipped(
        self,
        question: GradientHistogram | GradientAndHessian | Residuals,
        model: list[Term],
        clipped: Clipped,
    ) -> Draft:
        match question:
            case GradientHistogram():
                parents = self._whole.grid.unpack(question.parents)
                return Draft(Objections(), clipped.histograms(parents, question.curvature))
            case GradientAndHessian(scaling=scaling) if scaling and not len(question.candidates):
                return Draft(Sums(), clipped.derivatives(model, scaling))
            case Residuals():
                return Draft(Sums(), clipped.bands() if question.bands else clipped.residuals())
        raise ProtocolError("the coordinator sent a malformed question")

    def _sums(self, sums: Floats, steps: int, most: float | None = 1) -> Statistic:
        """A statistic from sums in ROW_STEPS, to which a row of weight 1 adds `most`."""
        values = np.asarray(np.rint(sums * (steps / ROW_STEPS)), dtype=np.int64)
        # Only classes have a bound, and weights have none.
        if most is None or self._spec.weights or not self._spec.family.has_classes:
            return Statistic(values, steps=steps, bound=None)
        # Where sites keep their row counts, a tall slope's bound would not fit a masked total.
        bound = most * steps * self._heaviest
        return Statistic(
            values, steps=steps, bound=bound if bound * MAX_ROWS < _MOST_TOTAL else None
        )

    def _errors(self, rows: Rows, model: list[Term], predictor: Predictor) -> Errors:
        """The model's derivatives, which are kept: a round's questions are all about one model."""
        baseline = predictor.site_ridge, predictor.within
        key = rows, model, predictor.weights.tobytes(), baseline, predictor.family
        if self._latest is None or self._latest[0] != key:
            self._latest = key, rows.errors(model, predictor)
        return self._latest[1]

    def _gradient_histogram(self, question: GradientHistogram, model: list[Term]) -> Draft:
        rows, grid = self._sample, self._sample.grid
        errors = self._errors(rows, model, question.predictor)
        sums = rows.histograms(grid.unpack(question.parents), errors.channels)
        gradient, curvature = np.split(sums[..., np.concatenate(grid.used)], 2, axis=1)
        probes = rows.totals(grid.unpack(question.probes), errors.channels)
        figures = {
            "gradient": self._sums(gradient, _HISTOGRAM_STEPS),
            "curvature": self._sums(curvature, _HISTOGRAM_STEPS, 1 / 4),
            "probes": self._sums(probes, _HISTOGRAM_STEPS),
        }
        found = self._beam.object_to(errors, model, question.counter_rules)
        labels = rows.totals(found, errors.gradient).argmin(axis=1).tolist()
        counter_rules = (
            Rule(grid.body(clause), self._schema.classes[label])
            for clause, label in zip(found, labels, strict=True)
        )
        return Draft(Objections(tuple(counter_rules)), figures)

    def _derivatives(self, question: GradientAndHessian, model: list[Term], rows: Rows) -> Draft:
        predictor = question.predictor
        terms = [*model, *rows.grid.unpack_terms(question.candidates, self._slopes)]
        errors = self._errors(rows, model, predictor)
        gradient, hessian = rows.derivatives(terms, errors, predictor)
        slopes: Sequence[Slope] = [term for term in terms if isinstance(term, Slope)]
        tallest = max([1, *(float(np.abs(ends(slope)).max()) for slope in slopes)])
        steps = ROW_STEPS if predictor.every_row else _SEARCH_STEPS
        most = _MOST_TOTAL / len(self._spec.sites) if question.tentative else np.inf
        gradient, hessian = gradient.clip(-most, most), hessian.clip(-most, most)
        figures = {
            "support": Statistic(rows.sizes(terms)),
            "off limits": Statistic(rows.off_limits(slopes)),
            "gradient": self._sums(gradient, steps, tallest),
            "hessian": self._sums(hessian, steps, tallest**2 / 4),
        }
        if risk_sets := predictor.risk_sets:
            cells = rows.terms_by_cell(terms, errors, risk_sets).clip(-most, most)
            figures["cells"] = self._sums(cells, ROW_STEPS, None)
        if predictor.site_ridge and (baseline := errors.baseline):
            sums = np.array([(baseline.offset**2).sum(), baseline.freedom]) * ROW_STEPS
            figures["baselines"] = self._sums(sums, ROW_STEPS, None)
        return Draft(Sums(), figures)

    def _losses(self, question: Losses) -> Draft:
        predictor = question.predictor
        model, weights = self._model(predictor), predictor.weights
        require(len(weights) and not len(weights) % (len(model) * self._layout.free))
        rows = self._whole if predictor.every_row else self._sample
        figures = {"losses": self._sums(rows.losses(model, predictor), _SEARCH_STEPS, None)}
        if risk_sets := predictor.risk_sets:
            cells = rows.expected_by_cell(model, predictor, risk_sets)
            figures["cells"] = self._sums(cells, ROW_STEPS, None)
        if question.baseline_group and (own := rows.fitted(model, predictor, weights)[1]):
            scores = rows.scores(model, weights) - weights[0] / WEIGHT_STEPS
            group = max(question.baseline_group, self._min_group)
            curve = predictor.family.own_baseline(rows.targets, scores, group, rows.weights)
            told = {
                "baseline": self._sums(own.offset * ROW_STEPS, WEIGHT_STEPS, None),
                "rows": Statistic(np.array([rows.size])),
                "hazards": Statistic(as_halves(curve.ravel())),
            }
            figures |= {n: replace(s, about=(rows.size,), own=True) for n, s in told.items()}
        return Draft(Sums(), figures)

    def _levels(self, question: LevelCounts) -> Draft:
        self._model(question.predictor)
        rows, lots = self._whole, question.lots
        levels = rows.grid.unpack_terms(question.levels, self._slopes)
        require(lots and min(lots) and sum(lots) == len(levels))
        people = self._units if self._spec.person else None
        counts = level_counts(rows, question.predictor.family, people, levels, lots)
        return Draft(Sums(), {"levels": Statistic(counts, bound=None)})

    def _count(self, question: RuleCounts) -> Draft:
        rows, outputs = self._whole, self._layout.outputs
        clauses = rows.grid.unpack(question.rules)
        require(0 < len(clauses) * outputs <= MOST_ENTRIES)
        if question.weighted and not question.rho:  # under noise, the agent weighs the answers
            classes_of = self._labels == np.arange(outputs)[:, None]
            sums = rows.totals(
                clauses, classes_of * (1 if self._weights is None else self._weights)
            )
            people = Statistic(np.array([self._units.max(initial=-1) + 1]))
            counts = self._sums(sums * ROW_STEPS, ROW_STEPS, None)
            return Draft(Sums(), {"counts": counts, "people": people})
        classes = [bits.from_mask(self._labels == label) for label in range(outputs)]
        sizes = bits.counts(rows.covered(c) & labelled for c in clauses for labelled in classes)
        return Draft(Sums(), {"counts": counted(sizes, bool(question.rho), len(clauses))})
