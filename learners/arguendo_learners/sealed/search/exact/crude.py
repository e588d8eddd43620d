"""Crude effects: which way a term would point if it were the only one."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.lockstep import both
from arguendo_core.messages.queries import Slope
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.hierarchy import own_column
from arguendo_learners.sealed.search.joint import Admission, Joint, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import Term


class CrudeEffects:
    """A term alone takes the sign of its score statistic at the `null` fit.

    Its questions are meant for round trips that others make anyway.
    """

    def __init__(self, null: Fitting) -> None:
        self._null = null.beside()
        self._null.joint = null.joint.only([0])
        self._null.sites.family = null.sites.family.coarsened()
        self._pulls: dict[Term, Floats] = {(): np.zeros(null.sites.layout.free)}

    def measure(self, terms: Iterable[Term]) -> None:
        if new := [term for term in dict.fromkeys(terms) if term not in self._pulls]:
            rules = [term for term in new if not isinstance(term, Slope)]
            slopes = [term for term in new if isinstance(term, Slope)]
            both(lambda: self._of_rules(rules), lambda: self._of_slopes(slopes))

    def _of_rules(self, rules: Sequence[Clause]) -> None:
        """They are many, and probes give their sums without those of every pair."""
        if rules:
            sites = self._null.sites
            sums = sites.histograms(self._null.joint, [], [(), *rules]).probes
            gradient, curvature = np.split(sums, 2, axis=1)
            self._record(rules, sites.layout.free_gradient(gradient), curvature.sum(axis=1))

    def _of_slopes(self, slopes: Sequence[Slope]) -> None:
        if slopes:
            found = self._null.derivatives([*map(JointTerm, slopes)])
            self._record(slopes, found.gradient, found.curvature[:, 0].sum(axis=0))

    def _record(self, terms: Sequence[Term], gradient: Floats, shared: Floats) -> None:
        """The sums begin with the intercept's, which has a gradient too in a sample of the rows."""
        pulls = np.outer(shared / max(shared[0], 1), gradient[0]) - gradient
        self._pulls.update(zip(terms, pulls[1:], strict=True))

    def oppose(self, term: Term, weights: Floats) -> bool:
        """Of a term that has been measured."""
        return rounded(float(self._pulls[term] @ weights)) < 0

    def on_every_row(self, joint: Joint) -> Quadratic | None:
        """The null fit's quadratic in a model's terms, if a search chose any."""
        if len(joint.places(Admission.NAMED)) == len(joint.entries):
            return None
        entries = [JointTerm(term, Admission.NAMED) for term in joint.terms[1:]]
        return self._null.quadratic(self._null.derivatives(entries, every_row=True))

    def marked(self, model: RuleModel, joint: Joint, crude: Quadratic) -> RuleModel:
        """The published model, which says which of the terms that were found are reversals.

        One arm of a U, or a middling category, may only seem so. A reversal also holds beside the
        column's other terms.
        """
        grid, columns = self._null.sites.grid, [*map(own_column, joint.terms)]
        found: set[Hashable] = set()
        for place, (entry, weights) in enumerate(zip(joint.entries, joint.weights, strict=True)):
            if entry.admission is Admission.NAMED:
                continue
            own = columns[place]
            kin = [
                at for at, c in enumerate(columns) if own is not None and c == own and at != place
            ]
            alone = (crude.solved(np.array([0, *beside, place]))[-1] for beside in ([], kin))
            if all(rounded(float(unadjusted @ weights)) < 0 for unadjusted in alone):
                if isinstance(term := entry.term, Slope):
                    found.add((grid.binnings[term.column].column, term.low, term.high, term.shift))
                else:
                    found.add(grid.body(term))
        rules = (replace(rated, reverses=rated.rule.body in found) for rated in model.rules)
        linear = (
            replace(t, reverses=(t.column, t.low, t.high, t.shift) in found) for t in model.linear
        )
        return replace(model, rules=tuple(rules), linear=tuple(linear))
