"""The model while it is being learned, and the ridge that holds its weights back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np

from arguendo_core.arrays import Floats, Integers
from arguendo_core.messages.queries import Slope
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.slopes import Term


class Admission(Enum):
    """Why a term is in the model, which decides its price and its ridge."""

    PROVEN = auto()  # it has paid the price of the search that found it
    WEAK = auto()  # a main effect: no search chose it, so it costs little, but it is shrunk hard
    NAMED = auto()  # the user asked for it


@dataclass(frozen=True)
class JointTerm:
    """A term in a model. A `sign` of 1 or −1 is the one that its weight must have."""

    term: Term
    admission: Admission = Admission.PROVEN
    sign: int = 0


INTERCEPT = JointTerm((), Admission.NAMED)


@dataclass(frozen=True, eq=False)
class Joint:
    """The terms and their weights, entry × coordinate. The first entry is the intercept."""

    entries: tuple[JointTerm, ...]
    weights: Floats

    @property
    def terms(self) -> list[Term]:
        return [entry.term for entry in self.entries]

    @property
    def rules(self) -> dict[Clause, Floats]:
        """Each rule's weights, the intercept's first."""
        pairs = zip(self.terms, self.weights, strict=True)
        return {term: weights for term, weights in pairs if not isinstance(term, Slope)}

    def places(self, admission: Admission) -> list[int]:
        return [place for place, entry in enumerate(self.entries) if entry.admission is admission]

    def only(self, places: Sequence[int]) -> "Joint":
        return Joint(tuple(self.entries[place] for place in places), self.weights[list(places)])


def constant(weights: Floats) -> Joint:
    """The model with no terms, whose intercept has these weights."""
    return Joint((INTERCEPT,), weights[None])


@dataclass(frozen=True, eq=False)
class Derivatives:
    """The pooled loss to second order, around a model, in the weights of `entries`.

    With site effects, `baselines` has the sums of the baselines' squares and of their freedom.
    Chance gives the gradient a covariance of `dispersion` × the curvature, to which any `noise`
    adds, in the curvature's shape. `cells` are the sums behind any risk sets that span the sites.
    """

    entries: tuple[JointTerm, ...]
    support: Integers
    gradient: Floats  # entry × coordinate
    curvature: Floats  # contrast × entry × entry
    baselines: tuple[float, ...] = (0, 0)
    dispersion: float = 1.0
    noise: Floats | None = None
    cells: Floats | None = None  # entry × cell

    def only(self, places: Sequence[int]) -> "Derivatives":
        """Of exact ones, those by some of the entries."""
        at = list(places)
        return replace(
            self,
            entries=tuple(self.entries[place] for place in at),
            support=self.support[at],
            gradient=self.gradient[at],
            curvature=self.curvature[:, at][:, :, at],
            cells=None if self.cells is None else self.cells[at],
        )


@dataclass(frozen=True)
class Ridges:
    """The precision of each weight's prior. `weak` is for a term with a variance of 1."""

    proven: float = 1.0
    weak: float = 1.0
    named: float = 1e-4  # keeps a weight finite if its term separates the classes
    intercept: float = 0.01
    variances: Mapping[Term, float] = field(default_factory=dict)
    # Those of the named terms whose weights the rows would make infinite.
    unbounded: Mapping[Term, float] = field(default_factory=dict)

    def of(self, entries: Sequence[JointTerm]) -> Floats:
        return np.array([self.intercept, *map(self._of, entries[1:])])

    def _of(self, entry: JointTerm) -> float:
        if entry.admission is Admission.WEAK:
            return self.weak * self.variances[entry.term]
        if entry.admission is Admission.PROVEN:
            return self.proven
        return self.unbounded.get(entry.term, self.named)

    def penalty(self, joint: Joint) -> float:
        return float(self.of(joint.entries) @ (joint.weights**2).sum(axis=1)) / 2
