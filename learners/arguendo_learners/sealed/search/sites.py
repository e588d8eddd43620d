"""The sites as the search sees them: each question is a round trip, and it is shown only totals."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from arguendo_core.arrays import Floats, Integers, significant
from arguendo_core.data.schema import Schema
from arguendo_core.families import score_residuals
from arguendo_core.families.base import Family
from arguendo_core.families.fitting import Limits, ResidualSums
from arguendo_core.lockstep import Meeting
from arguendo_core.messages import Message
from arguendo_core.messages.queries import (
    MOST_FITS,
    RESIDUAL_BANDS,
    Binning,
    GradientAndHessian,
    GradientHistogram,
    LevelCounts,
    Losses,
    Objections,
    Predictor,
    Residuals,
    RuleCounts,
    Scaling,
    SetBins,
    Slope,
    Trends,
)
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.formula import Design
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.distribution import Marginal
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.statistic import from_halves, is_group, is_small
from arguendo_core.statistics.totals import Total, Totals
from arguendo_learners.sealed.search.joint import Admission, Derivatives, Joint, JointTerm, constant
from arguendo_learners.sealed.shared.bins import CellGrid, Clause, pack
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.site_column import predictors
from arguendo_learners.sealed.shared.slopes import Term


@dataclass(frozen=True)
class Opening:
    """All that a search knows before its first question. Under noise, `rows` is noisy.

    `categories` are those that are public under noise. The search adds to the exact `marginals`.
    Each `fit` of a run needs a number of its own, by which the sites keep them apart.
    """

    total: Total
    schema: Schema
    spec: RunSpec
    rows: int
    min_group: int
    mechanism: Mechanism = field(default_factory=Mechanism)
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    marginals: dict[str, Marginal] = field(default_factory=dict)
    fit: int = 0
    bare: bool = False  # it may have no terms at all
    # Under noise: the marginals that an earlier fit of the same rows has paid for, by column.
    counted: dict[str, object] = field(default_factory=dict)
    # Under noise: the most by which the likeness of a person's rows may multiply a variance.
    dependence: int = 1
    # The named terms are those of a model for which a search chose them.
    searched: bool = False
    design: Design | None = None  # that of a formula's model, which is to be fitted again
    is_main: bool = True  # and no further part of the outcome
    meeting: Meeting = field(default_factory=Meeting)  # of the fits of all those parts

    @property
    def with_effects(self) -> bool:
        """Whether the fit is to give the figures for a table of effects."""
        return self.spec.report and self.is_main and not self.spec.points


@dataclass(frozen=True, eq=False)
class Histograms:
    """Sums of the gradient, and then of the curvature, by channel. Each has its `noise`."""

    bins: Floats  # parent × channel × coarse bin
    noise: tuple[float, float]
    probes: Floats  # probe × channel
    counter_rules: list[Clause]


class Sites:
    """Puts the search's questions, about models of the present `family`.

    Under noise each takes a `share` of the budget, and rows are held to the present `limits`.
    If they are to answer `within` themselves, each site's baseline drops out of its likelihood.
    Given a `site_ridge`, each instead fits a baseline that is drawn towards the intercept.
    """

    def __init__(self, opening: Opening) -> None:
        self.spec, self.mechanism, self._total = opening.spec, opening.mechanism, opening.total
        self.rows, self.min_group, self._fit = opening.rows, opening.min_group, opening.fit
        schema, response, self.family = opening.schema, self.spec.response, self.spec.family
        self.schema = predictors(schema, self.spec)
        if exposure := response and response.exposure_in(schema):
            self.family = self.family.replace(exposure=exposure.name)
        self.layout = ScoreLayout(len(schema.classes), coupled=self.mechanism.exact)
        self.grid = CellGrid(self.schema, [*map(Binning, sorted(self.schema.by_name))])
        self.class_counts: Floats = np.array([float(self.rows)])
        self.class_noise = 0.0  # the deviation of each of those counts
        self.limits: Limits | None = None
        self.within, self.site_ridge = False, 0.0
        self.null_loss = 1.0
        self.asked = 0  # the questions that bear on the terms or their weights
        # Weighted rows hold less evidence than their sums suggest, by this factor.
        self.design_effect = 1.0
        self.dependence = opening.dependence
        # With exact sums and a column for them.
        self.people = 0
        # Under noise and weights, `rows` is the weights' total, and this is the number of rows.
        self.unweighted_rows = 0
        # A model that is only to be pooled with others keeps every step of a baseline over time.
        self.unpublished = False
        self._slopes: dict[Slope, int] = {}

    def ask(self, question: Message) -> Totals:
        return self._total(
            question, Objections if isinstance(question, GradientHistogram) else Sums
        )

    def set_bins(self, binnings: Sequence[Binning], weights: Sequence[float] = ()) -> Totals:
        self.grid = CellGrid(self.schema, binnings)
        return self.ask(SetBins(tuple(binnings), tuple(weights), fit=self._fit))

    def numbered(self, imputation: int) -> "Sites":
        """The same sites, as they answer for the rows of one imputation."""
        other = copy(self)
        other._fit += imputation - self._fit % MOST_FITS
        return other

    def to_impute_by(self, joint: Joint, family: Family) -> Predictor:
        return replace(self._predictor([joint], every_row=True), family=family)

    def per_row(self, loss: float) -> float:
        return loss * self.design_effect * self.family.scale / self.rows

    def _predictor(
        self, joints: Sequence[Joint], every_row: bool = False, others: Iterable[Term] = ()
    ) -> Predictor:
        """The models, over all their terms. It also brings the new slopes among the `others`."""
        place = _numbered(term for joint in joints for term in joint.terms)
        weights = np.zeros((len(joints), len(place), self.layout.free))
        for row, joint in zip(weights, joints, strict=True):
            np.add.at(row, [place[term] for term in joint.terms], joint.weights)
        slopes = (term for term in (*place, *others) if isinstance(term, Slope))
        fresh = tuple(slope for slope in slopes if slope not in self._slopes)
        self._slopes |= {slope: number for number, slope in enumerate(fresh, len(self._slopes))}
        return Predictor(
            pack(place, self._slopes),
            self.layout.to_wire(weights),
            self.family,
            fresh,
            every_row,
            # The sites' losses are not divided by the design effect.
            significant(self.site_ridge * self.design_effect, 4),
            self.limits,
            self.within,
            fit=self._fit,
        )

    def histograms(
        self,
        joint: Joint,
        parents: Sequence[Clause],
        probes: Sequence[Clause] = (),
        counter_rules: int = 0,
        curvature: bool = True,
        share: float = 0,
    ) -> Histograms:
        """The derivatives by bin inside each parent, and in all under each probe."""
        self.asked += 1
        predictor, rho = self._predictor([joint]), self.mechanism.spend(share)
        totals = self.ask(
            GradientHistogram(predictor, pack(parents), pack(probes), counter_rules, curvature, rho)
        )
        used, channels = np.concatenate(self.grid.used), self.layout.channels
        bins = np.zeros((len(parents), 2, channels, self.grid.coarse.size))
        for part, name in enumerate(("gradient", "curvature") if curvature else ("gradient",)):
            bins[:, part][..., used] = totals.real(name, len(parents), channels, len(used))
        sums = (
            totals.real("probes", len(probes), 2 * channels)
            if probes
            else np.zeros((0, 2 * channels))
        )
        proposed = totals.proposed("counter_rules")[: counter_rules * len(self.spec.sites)]
        return Histograms(
            bins.reshape(len(parents), 2 * channels, self.grid.coarse.size) / self.design_effect,
            (totals.noise("gradient"), totals.noise("curvature")),
            sums / self.design_effect,
            sorted({self.grid.clause(r.body) for r in proposed if isinstance(r.body, Conjunction)}),
        )

    def _gradient_and_hessian(self, totals: Totals, size: int) -> tuple[Floats, Floats]:
        """Term × channel, and contrast × term × term."""
        hessian, (first, second) = (
            np.zeros((len(self.layout.contrasts), size, size)),
            np.triu_indices(size),
        )
        pairs = totals.real("hessian", len(hessian), len(first))
        hessian[:, first, second] = hessian[:, second, first] = pairs
        return totals.real("gradient", size, self.layout.channels), hessian

    def scaled_derivatives(
        self, joint: Joint, scaling: Scaling, share: float
    ) -> tuple[Floats, Floats, Totals]:
        """Under noise: the gradient and the Hessian by the scaled terms, and their totals."""
        predictor, rho = self._predictor([joint]), self.mechanism.spend(share)
        totals = self.ask(GradientAndHessian(predictor, pack([]), scaling, rho))
        return *self._gradient_and_hessian(totals, len(joint.entries)), totals

    def derivatives(
        self,
        joint: Joint,
        candidates: Sequence[JointTerm] = (),
        every_row: bool = False,
        within: bool = False,
        tentative: bool = False,
    ) -> Derivatives:
        """With exact sums: the derivatives by the model's terms and the candidates.

        A term whose rows are no group gets none, and so can have no weight to publish. A
        `tentative` model may be absurd, and its derivatives hold only if its loss shows it is not.
        """
        self.asked += 1
        entries = (*joint.entries, *candidates)
        place = _numbered(entry.term for entry in entries)
        others = list(place)[len(set(joint.terms)) :]
        predictor = self._predictor([joint], every_row, others)
        predictor = replace(predictor, within=within or self.within)
        packed, cells = pack(others, self._slopes), None
        totals = self.ask(GradientAndHessian(predictor, packed, tentative=tentative))
        gradient, hessian = self._gradient_and_hessian(totals, len(place))
        if risk_sets := predictor.risk_sets:
            cells = totals.real("cells", len(place), risk_sets.size)
            gradient[:, 0], hessian[0] = risk_sets.partial(gradient[:, 0], hessian[0], cells)
        support = self._group_sizes(totals, list(place))
        places = [place[entry.term] for entry in entries]
        factor = (support[places] > 0)[:, None] / np.sqrt(self.design_effect)
        return Derivatives(
            entries,
            support[places],
            self.layout.free_gradient(gradient[places]) * factor**2,
            hessian[:, places][:, :, places] * factor * factor.T,
            tuple(totals.real("baselines", 2).tolist()) if predictor.site_ridge else (0, 0),
            cells=None if cells is None else cells[places],
        )

    def _group_sizes(self, totals: Totals, terms: Sequence[Term]) -> Integers:
        """The rows in which each term is not 0, or 0 if the term would set a few rows apart."""
        support = totals.whole("support", len(terms))
        slopes = np.array([isinstance(term, Slope) for term in terms])
        told = is_group(support, support[0], self.min_group)
        off_limits = totals.whole("off limits", int(slopes.sum()), 2)
        told[slopes] = ~is_small(np.c_[support[slopes], off_limits], self.min_group).any(axis=1)
        return np.where(told, support, 0)

    def losses(self, joints: Sequence[Joint], every_row: bool = False) -> Floats:
        """With exact sums: each model's total loss."""
        self.asked += len(joints) > 1
        predictor = self._predictor(joints, every_row)
        totals = self.ask(Losses(predictor))
        losses = totals.real("losses", len(joints))
        if risk_sets := predictor.risk_sets:
            losses += risk_sets.profiled(totals.real("cells", len(joints), risk_sets.size))
        return losses / self.design_effect

    def baselines(self, joint: Joint) -> tuple[Mapping[str, Floats], Mapping[str, Floats]]:
        """Of each site that may be told of: its own offset, and any times over their hazards.

        The offsets balance, so the sites that are left out must together have a group of rows.
        """
        totals = self.ask(Losses(self._predictor([joint], every_row=True), self.min_group))
        rows = {site: int(own[0]) for site, own in totals.by_site("rows", 1).items()}
        told = sorted((s for s in rows if rows[s] >= self.min_group), key=lambda s: (rows[s], s))
        if is_small(self.rows - sum(rows[site] for site in told), self.min_group):
            del told[:1]
        offsets = totals.by_site("baseline", self.layout.free)
        curves = {
            site: from_halves(halves).reshape(2, -1)
            for site, halves in totals.by_site("hazards", -1).items()
        }
        return {site: offsets[site] for site in told}, curves

    def residuals(
        self, joint: Joint, family: Family | None = None, share: float = 0
    ) -> ResidualSums:
        """The sums behind a family's own parameters. Choosing a term counts as two more weights."""
        predictor = replace(self._predictor([joint], every_row=True), family=family or self.family)
        totals = self.ask(Residuals(predictor, self.mechanism.spend(share)))
        freedom = len(joint.entries) + 2 * len(joint.places(Admission.PROVEN))
        if self.within:
            freedom += len(self.spec.sites) - 1
        least = 1 if self.unpublished and self.family.risk_sets else self.min_group
        return ResidualSums(totals, self.rows, freedom, least, self.spec.guidance.search)

    def influences(self, joint: Joint, covariance: Floats) -> tuple[Floats, Floats]:
        """With exact sums: 3 × term and term × term, as `Residuals.influence` has them."""
        lines = covariance / np.sqrt(covariance.diagonal())[:, None]
        influence = tuple(significant(entry, 7) for entry in lines.ravel().tolist())
        question = Residuals(self._predictor([joint], every_row=True), influence=influence)
        totals, size = self.ask(question), len(covariance)
        return totals.real("influence", 3, size), symmetric(totals, size)

    def score_products(self, joint: Joint) -> Floats:
        """With exact sums: the meat of a weighted or cluster-robust sandwich."""
        distinct, free = _numbered(joint.terms), self.layout.free
        predictor = self._predictor([joint], every_row=True)
        totals = self.ask(Residuals(predictor, products=True))
        if steps := predictor.risk_sets:
            meat = symmetric(totals, len(distinct) + score_residuals.part_count(steps))
            cells = totals.real("cells", len(distinct), steps.size)
            meat = score_residuals.netted(meat, steps, cells)
        else:
            meat = symmetric(totals, len(distinct) * free)
        places = [distinct[term] * free + at for term in joint.terms for at in range(free)]
        return meat[np.ix_(places, places)]

    def trends(self, joint: Joint, pace: Floats, products: bool) -> Totals:
        """With exact sums: those for the check of proportional hazards."""
        predictor = self._predictor([joint], every_row=True)
        return self.ask(Trends(predictor, tuple(pace.tolist()), products))

    def score_spread(self, joint: Joint) -> Floats:
        """With exact sums: the two sums of `Residuals.spread`, within the sites if the fit is."""
        predictor = replace(self._predictor([joint]), within=self.spec.site_effects)
        return self.ask(Residuals(predictor, spread=True)).real("spread", 2)

    def weighted_counts(self, share: float) -> Totals:
        """The `counts` of the classes, in which each row is its weight."""
        rho = self.mechanism.spend(share)
        return self.ask(RuleCounts(pack([()]), rho, self._fit, weighted=True))

    def bands(self, joint: Joint, share: float) -> tuple[Floats, float]:
        """Under noise: side × band, the counts of the residuals, and the noise on each."""
        rho = self.mechanism.spend(share)
        totals = self.ask(Residuals(self._predictor([joint], every_row=True), rho, bands=True))
        return totals.real("bands", 2, len(RESIDUAL_BANDS) + 1), totals.noise("bands")

    def level_counts(self, lots: Sequence[Sequence[Term]]) -> Integers:
        """With exact sums: set of rows × count, as `LevelCounts` has them."""
        levels = [level for lot in lots for level in lot]
        predictor = self._predictor(
            [constant(np.zeros(self.layout.free))], others=_numbered(levels)
        )
        question = LevelCounts(predictor, pack(levels, self._slopes), tuple(map(len, lots)))
        return self.ask(question).whole("levels", len(levels) + len(lots), -1)

    def counts(self, clauses: Sequence[Clause], share: float) -> tuple[Floats, float]:
        """Clause × class, and the noise on each count."""
        totals = self.ask(RuleCounts(pack(clauses), self.mechanism.spend(share), self._fit))
        return totals.real("counts", len(clauses), self.layout.outputs), totals.noise("counts")


def symmetric(totals: Totals, size: int) -> Floats:
    """The matrix of an answer's `products`."""
    matrix, (first, second) = np.zeros((size, size)), np.triu_indices(size)
    matrix[first, second] = matrix[second, first] = totals.real("products", len(first))
    return matrix


def _numbered(terms: Iterable[Term]) -> dict[Term, int]:
    return {term: number for number, term in enumerate(dict.fromkeys(terms))}
