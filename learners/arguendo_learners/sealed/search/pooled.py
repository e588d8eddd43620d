"""The sites as the search sees them: each question is a round trip, and it is shown only totals."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core.data.schema import Schema
from arguendo_core.errors import InputError
from arguendo_core.losses.choice import first_loss
from arguendo_core.losses.loss import Floats
from arguendo_core.messages import sealed as messages
from arguendo_core.messages.outcomes import SumResiduals
from arguendo_core.messages.sealed import MOMENT_STEPS, ROW_STEPS, SURVEY_STEPS, Ramp, Terms
from arguendo_core.messages.statistics import Integers
from arguendo_core.rules.rule import Conjunction
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.totals import Total
from arguendo_learners.sealed.search.agreement import agree
from arguendo_learners.sealed.search.joint import INTERCEPT, Admission, Joint, JointTerm
from arguendo_learners.sealed.search.outcomes import tuner_for
from arguendo_learners.sealed.shared.bins import CellGrid, Clause, pack
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.ramps import Term


@dataclass(frozen=True, eq=False)
class Findings:
    histograms: Floats  # parent × channel × bin
    totals: Floats  # probe × channel
    objections: list[Clause]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The pooled loss to second order, around the joint model, in the weights of `entries`.

    With site effects, `baselines` has the sums of the baselines' squares and of their freedom.
    """

    entries: tuple[JointTerm, ...]
    support: Integers
    gradient: Floats  # entry × coordinate
    curvature: Floats  # contrast × entry × entry
    baselines: tuple[float, ...] = (0, 0)


class PooledLoss:
    """Making one takes two round trips, which agree the terms, as `amended`.

    Given a `site_ridge`, each site fits a baseline of its own before it answers. An outcome other
    than a class has a `tuner`, which takes a few more.
    """

    def __init__(
        self,
        total: Total,
        schema: Schema,
        spec: RunSpec,
        amended: Callable[[Terms], Terms] = lambda terms: terms,
    ) -> None:
        self._total, self._signed = total, not spec.rules_only
        self._ramps: dict[Ramp, int] = {}
        self.site_ridge: float | None = None
        self.asked = 0  # the questions that bear on the terms or their weights
        self.layout = ScoreLayout(first_loss(schema, spec.response))
        self.tuner, classes = tuner_for(total, schema, spec), self.layout.loss.strata
        offers = total(messages.Canvass(not spec.rules_only), messages.Vocabulary)
        self.class_counts = counts = offers.whole("class_counts", classes)
        self.sites, self.rows = offers.sites, int(counts.sum())
        # Where each site has its own groups, a total may lack the rows of a silent one.
        self.partial = offers.parts > 1 and not spec.rules_only
        if not self.rows:
            raise InputError(
                "the sites are too small to say anything: each has fewer rows than its minimum "
                "group size. Add rows, join sites together, or lower --min-group (policy.min_group)"
            )
        terms = agree(offers.proposed("terms"), self.rows, offers.parts)
        cuts = [cut for t in terms if t.column == schema.target for cut in t.thresholds]
        terms = tuple(amended(t) for t in terms if t.column != schema.target)
        self.grid = CellGrid(schema, terms)

        weights = np.ones(classes)
        if spec.balance:
            weights = self.rows / np.count_nonzero(counts) / np.maximum(counts, 1)
        self.class_mass: Floats = counts * weights
        convene = messages.Convene(terms, tuple(weights.tolist()), self._signed)
        samples = total(convene, messages.Sample)
        squares = samples.whole("squares", classes) / MOMENT_STEPS
        # Weighted rows hold less evidence than their sums suggest: this is the design effect.
        surprise = (1 - (self.class_mass + 1) / (self.rows + classes)) ** 2 + (classes == 1)
        self._dispersion = float((squares @ surprise + 1) / (self.class_mass @ surprise + 1))
        # The intercept and the loss of a model with no terms.
        if self.tuner:
            self.tuner.open(cuts, offers.parts)
            self.intercept: Floats = np.zeros(1)
            self.stake = self._stake()
        else:
            shares = (self.class_mass + 0.5) / (self.class_mass + 0.5).sum()
            self.intercept = self.layout.loss.baseline(self.class_mass) @ self.layout.basis
            self.stake = float(-self.class_mass @ np.log(shares)) / self._dispersion

    def per_row(self, loss: float) -> float:
        return loss * self._dispersion * (self.tuner.dispersion if self.tuner else 1) / self.rows

    def _stake(self) -> float:
        return max(float(self.losses([Joint((INTERCEPT,), self.intercept[None])])[0]), 1)

    def _residuals(self, joint: Joint, site_ridge: float | None) -> tuple[SumResiduals, int]:
        """The question, and the weights that it has fitted. Choosing a term counts as two more."""
        trial = self._trial([joint], every_row=True)
        freedom = len(joint.entries) + 2 * len(joint.places(Admission.PROVEN))
        return SumResiduals(trial.rules, trial.weights, self._sent(site_ridge)), freedom

    def retune(self, joint: Joint, tolerance: float) -> bool:
        """Suit the loss's dispersion or baseline to a model. If so, earlier losses are void."""
        if not self.tuner:
            return False
        if changed := self.tuner.retune(*self._residuals(joint, self.site_ridge), tolerance):
            self.stake = self._stake()
        return changed

    def coverage(self, joint: Joint) -> tuple[float, ...]:
        """The ends of a prediction's interval, at a site whose own baseline is unknown."""
        return self.tuner.coverage(*self._residuals(joint, None)) if self.tuner else ()

    def _sent(self, site_ridge: float | None) -> float:
        """The sites' losses are not divided by the dispersion. 0 asks for no baseline."""
        return float(f"{(site_ridge or 0) * self._dispersion:.4g}")

    def survey(
        self, joint: Joint, parents: Sequence[Clause], probes: Sequence[Clause], objections: int
    ) -> Findings:
        weights = self.layout.to_wire(joint.weights)
        model, ridge = pack(joint.terms, self._ramps), self._sent(self.site_ridge)
        question = messages.Survey(model, weights, pack(parents), pack(probes), objections, ridge)
        self.asked += 1
        answers = self._total(question, messages.Objections)
        channels, scale = 2 * self.layout.channels, SURVEY_STEPS * self._dispersion
        raised = {
            self.grid.clause(counter.rule.body)
            for counter in answers.proposed("counter_rules")[: objections * self.sites]
            if isinstance(counter.rule.body, Conjunction)
        }
        return Findings(
            answers.whole("histograms", len(parents), channels, self.grid.coarse.size) / scale,
            answers.whole("totals", len(probes), channels) / scale,
            sorted(raised),
        )

    def weigh(
        self,
        joint: Joint,
        candidates: Sequence[JointTerm] = (),
        every_row: bool = False,
        site_ridge: float | None = None,
    ) -> Evidence:
        """A term that has several entries is asked about once."""
        entries = (*joint.entries, *candidates)
        place = _numbered(entry.term for entry in entries)
        fresh = tuple(term for term in place if isinstance(term, Ramp) and term not in self._ramps)
        self._ramps |= {ramp: number for number, ramp in enumerate(fresh, len(self._ramps))}
        weights, ridge = (
            self.layout.to_wire(joint.weights),
            self._sent(site_ridge or self.site_ridge),
        )
        question = messages.Weigh(pack(place, self._ramps), weights, every_row, fresh, ridge)
        self.asked += 1
        answers = self._total(question, messages.Moments)

        size, contrasts = len(place), len(self.layout.contrasts)
        first, second = np.triu_indices(size)
        pairs = answers.whole("hessian" if self._signed else "curvature", contrasts, len(first))
        curvature = np.zeros((contrasts, size, size))
        curvature[:, first, second] = curvature[:, second, first] = pairs
        gradient = answers.whole("gradient", size, self.layout.free)
        scale = (ROW_STEPS if self._signed and every_row else MOMENT_STEPS) * self._dispersion
        places = [place[entry.term] for entry in entries]
        return Evidence(
            entries,
            answers.whole("support", size)[places],
            self.layout.free_gradient(gradient[places] / scale),
            curvature[:, places][:, :, places] / scale,
            tuple((answers.whole("baselines", 2) / ROW_STEPS).tolist()) if ridge else (0, 0),
        )

    def _trial(self, trials: Sequence[Joint], every_row: bool) -> messages.Trial:
        place = _numbered(term for trial in trials for term in trial.terms)
        weights = np.zeros((len(trials), len(place), self.layout.free))
        for row, trial in zip(weights, trials, strict=True):
            np.add.at(row, [place[term] for term in trial.terms], trial.weights)
        terms, ridge = pack(place, self._ramps), self._sent(self.site_ridge)
        return messages.Trial(terms, self.layout.to_wire(weights), every_row, ridge)

    def losses(self, trials: Sequence[Joint], every_row: bool = False) -> Floats:
        self.asked += len(trials) > 1
        answers = self._total(self._trial(trials, every_row), messages.Losses)
        return answers.whole("losses", len(trials)) / (MOMENT_STEPS * self._dispersion)

    def baselines(self, joint: Joint) -> Mapping[str, Floats]:
        """By site, from those whose policy allows it."""
        question = replace(self._trial([joint], every_row=True), tell_baseline=True)
        return self._total(question, messages.Losses).by_site("baseline", self.layout.free)

    def counts(self, clauses: Sequence[Clause]) -> Integers:
        """Clause × class."""
        answers = self._total(messages.Census(pack(clauses)), messages.Counts)
        counts = answers.whole("counts", len(clauses), self.layout.loss.strata)
        return counts.sum(axis=1, keepdims=True) if self.tuner else counts


def _numbered(terms: Iterable[Term]) -> dict[Term, int]:
    return {term: number for number, term in enumerate(dict.fromkeys(terms))}
