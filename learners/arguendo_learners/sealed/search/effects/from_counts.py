"""Under noise: what the rules' counts, which a model has anyway, tell of each whole term."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from arguendo_core.arrays import Floats
from arguendo_core.formats.effects import Counts, Reason
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.table import Findings
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm
from arguendo_learners.sealed.search.noisy.hessian import disjoint
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.slopes import Term

_LEGIBLE = 4  # the logarithm of a count is about normal if the count is so many times its noise


def noisy_findings(
    sites: Sites,
    wholes: Sequence[WholeTerm],
    alone: Sequence[Estimates | Reason],
    counts: Mapping[Term, Floats],
    share: float,
) -> Findings:
    """Each rule's `counts` had a `share` of the budget. They stand in where no term was `alone`."""
    noise = sites.mechanism.noise(max(share, 1e-9), len(counts))
    fits = [
        fit if isinstance(fit, Estimates) else _odds_ratios(sites, whole, counts, noise)
        for whole, fit in zip(wholes, alone or ["noise"] * len(wholes), strict=True)
    ]
    lots = ([part.level for part in whole.parts if part.level is not None] for whole in wholes)
    levels = [[_counts(sites, counts.get(term)) for term in lot] for lot in lots]
    # The other rows were not counted, and a difference would have the noise of all the levels.
    levels = [[*own, _counts(sites, None)] if own else [] for own in levels]
    rows = sites.unweighted_rows or sites.rows
    by_class = sites.family.has_classes and not sites.spec.weights  # else they were weighted
    overall = _counts(sites, sites.class_counts if by_class else np.array([rows]))
    overall.rows = rows
    return Findings(wholes, fits, overall, levels)


def _counts(sites: Sites, counts: Floats | None) -> Counts:
    """From rows by class, which are all 0 if the noise hid them."""
    if counts is None or not counts.any():
        return Counts(reasons={"rows": "noise"})
    rows = round(counts.sum())
    if len(counts) > 1:
        return Counts(rows=rows, by_class=tuple(map(round, counts.tolist())))
    untold = "by_class" if sites.family.has_classes else "events"
    return Counts(rows=rows, reasons={} if sites.family.link == "identity" else {untold: "noise"})


def _odds_ratios(
    sites: Sites, whole: WholeTerm, counts: Mapping[Term, Floats], noise: float
) -> Estimates | Reason:
    """The log odds ratios of a table of levels by classes, whose cells each have this `noise`."""
    terms: Sequence[Term] = whole.terms
    plain = sites.family.has_classes and not (sites.spec.site_effects or sites.spec.weights)
    if not (
        plain and counts.keys() >= {*terms} and all(disjoint(*p) for p in combinations(terms, 2))
    ):
        return "noise"
    cells, basis = np.array([counts[term] for term in terms]), sites.layout.basis
    others = sites.class_counts - cells.sum(axis=0)
    their_noise = np.sqrt(sites.class_noise**2 + len(terms) * noise**2)
    if cells.min() < max(_LEGIBLE * noise, 1) or others.min() < max(_LEGIBLE * their_noise, 1):
        return "noise"
    covariance = np.zeros((cells.shape[0] * sites.layout.free,) * 2)
    for own, rest, axis in zip(cells.T, others, basis, strict=True):
        # Chance gives this much, and the noise on a level also moves the other rows' count.
        chance = np.diag(1 / own) + 1 / rest
        variance = chance + noise**2 * chance @ chance + (sites.class_noise / rest) ** 2
        covariance += np.kron(variance, np.outer(axis, axis))
    return Estimates(terms, np.log(cells / others) @ basis, covariance)
