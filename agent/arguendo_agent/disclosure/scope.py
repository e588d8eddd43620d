"""The questions that a run's settings call for. With exact sums a site answers no others.

They are judged by the settings and the earlier questions alone, so a refusal tells of no row.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from arguendo_agent.disclosure.form import Form
from arguendo_core.data.expression import column
from arguendo_core.data.schema import Schema
from arguendo_core.errors import PolicyError
from arguendo_core.messages import Message
from arguendo_core.messages.imputation import Impute
from arguendo_core.messages.queries import (
    MOST_FITS,
    GradientAndHessian,
    GradientHistogram,
    Histogram,
    LevelCounts,
    Losses,
    Predictor,
    Residuals,
    RuleCounts,
    SetBins,
    Slope,
    Trends,
)
from arguendo_core.messages.session import Assess, Begin
from arguendo_core.messages.study import study_of
from arguendo_core.messages.validation import FOLDS, BeginFold
from arguendo_core.messages.wild_rows import CountMisfits, LeaveOut
from arguendo_core.model.model import RuleModel
from arguendo_core.settings.plan import Analysis, Plan
from arguendo_core.settings.spec import RunSpec
from arguendo_core.validation.design import GROUPS
from arguendo_core.validation.plan import BANDS
from arguendo_learners.sealed.shared.bins import has_rules
from arguendo_learners.sealed.shared.site_column import predictors

# For each column of a design: its slope, again once aliased columns are out, and two levels.
_SLOPES_PER_COLUMN = 4
# Besides a sandwich for each term alone: the whole model's, the design effect and the trends.
_FURTHER_SQUARES = 3
_MISFIT_COUNTS = 4  # two before each of the two times that wild rows may be left out
_RISK_MARKS = 3  # the two ends of the scale of risks, and where the predicted class changes


def sources(spec: RunSpec, plan: Plan | None, run: str) -> list[RunSpec | None]:
    """For each model that a run may score: the settings that learn it, if the site knows them."""
    if plan:
        return planned_sources(plan, plan.runs(study_of(run))[run])
    if spec.strategy == "validate":
        return [None, None]  # the site is not told whether there is a rival
    return [spec] if spec.strategy == "sealed" else []


def planned_sources(plan: Plan, analysis: Analysis) -> list[RunSpec | None]:
    if analysis.spec.strategy != "validate":
        return sources(analysis.spec, None, "")
    earlier = {other.name: other.spec for other in plan.analyses}
    names = [analysis.model]
    if analysis.job == "compare" and not analysis.spec.against_column:
        names.append(analysis.against)
    return [earlier.get(name or "") for name in names]


def _is_coarse(question: Assess) -> bool:
    plan, cuts = question.plan, (own for p in question.pilots for own in (p.edges, *p.bands))
    few = all(len(own) < 2 * BANDS for own in cuts)
    return few and plan.coarse and not (plan.groups or plan.grids)


class Scope:
    """That of one run with exact sums and no learner at the sites. `sources` are its models'."""

    def __init__(self, spec: RunSpec, sources: Sequence[RunSpec | None]) -> None:
        self._spec, self._sources = spec, sources
        # None unless every model is a formula's.
        self._forms: list[Form] | None = None
        self._columns: dict[int, str] = {}  # as slopes number them
        self._fits = 1  # the model is learned anew in each fold, and without wild rows
        self._width = 0
        self._asked: Counter[Hashable] = Counter()
        self._slopes: dict[int, set[Slope]] = defaultdict(set)  # by part of the outcome

    def admit(self, question: Message) -> None:
        """Raises unless the settings call for it. It then counts towards their limits."""
        if excess := next(self._excesses(question), None):
            raise PolicyError(
                f"the run's settings do not call for this {type(question).__name__}, which asks "
                f"for {excess}. Tell the study's operator: a sound coordinator asks no such thing"
            )

    def _excesses(self, question: Message) -> Iterator[str]:
        spec = self._spec
        match question:
            case Begin():
                yield from self._begin(question.schema)
            case Assess():
                yield from self._scores(question)
            case GradientHistogram() if not spec.guidance.search:
                yield "a search's sums"
            case BeginFold():
                self._fits += 1
                if question.number >= (len(spec.sites) if spec.validation == "sites" else FOLDS):
                    yield "one fold too many"
            case LeaveOut():
                self._fits += 1
                yield from self._models(question.models)
            case CountMisfits():
                yield from self._again(CountMisfits, _MISFIT_COUNTS)
                yield from self._models(question.models)
            case Losses() if question.baseline_group and not spec.site_effects:
                yield "this site's own baseline"
            case _ if spec.formula and self._forms:
                yield from self._fitting(question, self._forms[0])
        if not all(form.has_knots_for(self._fits) for form in self._forms or ()):
            yield "more knots than the formula has"

    def _again(self, kind: Hashable, most: int) -> Iterator[str]:
        self._asked[kind] += 1
        if self._asked[kind] > most:
            yield "more such sums than the run needs"

    def _begin(self, schema: Schema) -> Iterator[str]:
        spec, learned = self._spec, [own for own in self._sources if own and own.formula]
        if not learned or len(learned) < len(self._sources):
            return
        # Their columns go by this run's study schema, as its owner was shown them.
        formulas = [
            spec.model_copy(update={"formula": own.formula, "missing": own.missing})
            for own in learned
        ]
        unnamed = (name for name in schema.by_name if all(f.leaves_out(name) for f in formulas))
        if not all(spec.study.is_any(n, spec.subgroups, spec.against_column) for n in unnamed):
            yield "a column that the formula does not name"
        if any(own.points for own in learned):  # a card's conditions are searched for
            return
        self._forms = [Form(own, schema) for own in formulas]
        self._columns = dict(enumerate(sorted(predictors(schema, spec).by_name)))

    def _scores(self, question: Assess) -> Iterator[str]:
        spec, plan, classes = self._spec, question.plan, self._spec.family.has_classes
        # A look at a time, a pass that finds the bands, and the folds' levels. Then the scores.
        coarse, last = spec.scores_coarsely, bool(question.pilots)
        passes = 1 if last else bool(spec.event) + (coarse or not classes) + bool(spec.validation)
        sides = max(len(self._sources), 2 * bool(spec.against_column or spec.points))
        yield from self._again((Assess, last), passes * sides)
        views = len(set(plan.classes))
        finer = plan.edges or len(plan.marks) > _RISK_MARKS or len(plan.classes) > views
        finer = finer or len(plan.thresholds) > max(len(spec.thresholds), 1)
        if plan.groups > GROUPS or (classes and finer) or (coarse and not _is_coarse(question)):
            yield "finer counts than scores need"
        tested = {name for body in question.subgroups for name in body.by_column}
        if not all(spec.study.is_any(name, spec.subgroups) for name in tested):
            yield "subgroups of another column"
        beside = [question.beside.model] if question.beside else []
        yield from self._models([question.model, *question.folds, *beside])

    def _models(self, models: Sequence[RuleModel]) -> Iterator[str]:
        for model in models if self._forms else ():
            own = model.tested_columns() - {model.family.exposure}
            stands_in = model.terms == len(model.linear) == 1 and not model.parts
            scores = (self._spec.study.is_any(name, self._spec.against_column) for name in own)
            if stands_in and all(scores):
                continue
            if not any(form.has_model(model) for form in self._forms or ()):
                yield "a model with other terms than the formula's"

    def _fitting(self, question: Message, form: Form) -> Iterator[str]:
        """A question of a formula's fit."""
        match question:
            case SetBins():
                levels = {own.column: len(own.categories) + 1 for own in question.binnings}
                self._width = max(self._width, form.width(levels))
                if len(set(question.class_weights)) > 1 and not self._spec.balance:
                    yield "sums in which the classes weigh differently"
            case Histogram():
                computed = (own.expression for own in question.binnings if own.expression)
                if not all(expression.columns <= form.inputs for expression in computed):
                    yield "counts that cross the outcome with other columns"
            case RuleCounts() if has_rules(question.rules):
                yield "a search's sums"
            case GradientAndHessian(candidates=terms) | LevelCounts(levels=terms):
                if has_rules(terms):
                    yield "a search's sums"
            case Residuals() | Trends():
                yield from self._squares(question)
            case Impute():
                yield from self._imputation(question, form)
        if predictor := getattr(question, "predictor", None):
            yield from self._terms(predictor, form)

    def _terms(self, predictor: Predictor, form: Form) -> Iterator[str]:
        part, imputation = divmod(predictor.fit, MOST_FITS)
        if has_rules(predictor.terms):
            yield "a search's sums"
        if imputation and not self._spec.imputes:
            yield "a second fit"
        # Each is held to limits of its own, which could make a threshold of it.
        self._slopes[part].update(predictor.slopes)
        if len(self._slopes[part]) > _SLOPES_PER_COLUMN * self._width * self._fits:
            yield "more slopes than the formula has"
        for slope in predictor.slopes:
            if not form.spans(slope.expression or column(self._columns.get(slope.column, ""))):
                yield "a term that the formula does not have"

    def _squares(self, question: Residuals | Trends) -> Iterator[str]:
        """Sums of squared residuals tell something new about the outcomes at any other weights."""
        spec = self._spec
        if isinstance(question, Residuals):
            if not (question.influence or question.products or question.spread):
                return
            sampled = spec.person or spec.weights
            if not (spec.family.has_dispersion if question.influence else sampled):
                yield "a robust covariance"
        most = (self._width + _FURTHER_SQUARES) * self._fits
        yield from self._again((Residuals, question.predictor.fit), most)

    def _imputation(self, question: Impute, form: Form) -> Iterator[str]:
        spec = self._spec
        for predictor in question.outcomes:
            yield from self._terms(predictor, form)
        for model in question.models:
            used = {n for s in model.predictors if s.expression for n in s.expression.columns}
            others = used - form.inputs
            given = all(spec.study.is_any(n, spec.entry, spec.exposure) for n in others)
            if not (given and model.binning.column in form.inputs):
                yield "a column that the formula does not name"
