"""What a fit must know of rows that have weights, or that belong to people."""

from arguendo_core.arrays import significant
from arguendo_core.model.training import Sampling
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.sites import Sites

_MASS_SHARE = 0.02  # of a budget, for the weights' total
_RISE = 1.1  # a design effect that has risen by less would change few choices


def count_sample(sites: Sites) -> float:
    """With exact sums: count the people, and give the rows' mean weight. At most one question."""
    if not (sites.spec.person or sites.spec.weights):
        return 1.0
    totals = sites.weighted_counts(0)
    if sites.spec.person:
        sites.people = int(totals.whole("people", 1)[0])
    return max(float(totals.real("counts", -1).sum()), 1e-6) / sites.rows


def count_as_weighted(sites: Sites) -> None:
    """Under noise no weight is over 1, and the fit is that of as many rows as they add up to.

    Chance moves it less than it would move a fit of so many whole rows, so intervals are cautious.
    """
    if sites.spec.weights:
        mass = float(sites.weighted_counts(_MASS_SHARE).real("counts", -1).sum())
        sites.unweighted_rows, sites.rows = sites.rows, min(max(round(mass), 1), sites.rows)


def raise_design_effect(sites: Sites, joint: Joint) -> bool:
    """Make it that of a term that is the same in all of a person's rows, if that is clearly more.

    It never falls: a model that had learned single people by heart would make them seem unrelated.
    """
    if not (sites.spec.person or sites.spec.weights):
        return False
    by_people, by_rows = sites.score_spread(joint).tolist()
    effect = significant(by_people / max(by_rows, 1e-3), 3)
    if risen := effect > _RISE * sites.design_effect:
        sites.design_effect = effect
    return risen


def sampling_of(sites: Sites, widened: float = 1.0) -> Sampling | None:
    spec = sites.spec
    if not (spec.person or spec.weights):
        return None
    return Sampling(spec.person, spec.weights, sites.people, widened)
