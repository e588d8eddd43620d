"""The time by which a card gives its risk."""

from arguendo_core.errors import InputError
from arguendo_core.families.base import Family
from arguendo_learners.sealed.search.sites import Sites


def check_time(sites: Sites, family: Family) -> None:
    """Refuse a time for which a baseline has no risk. Under noise, that of the null fit tells."""
    at, times, worded = sites.spec.at or 0, family.baseline_times, sites.schema.time
    if not times or (at <= times[-1] and family.cumulative_hazard(at) > 0):
        return
    cause, remedy = f"The rows are followed up to {worded(times[-1])}", "Choose another --at"
    if not sites.mechanism.exact:
        cause = f"The noise hides any follow-up after {worded(times[-1])}"
        remedy += ". The rest of the budget is not spent"
    raise InputError(
        f"a card cannot give the risk by {worded(at)}. "
        f"{cause if at > times[-1] else 'No events show by then'}. {remedy}."
    )
