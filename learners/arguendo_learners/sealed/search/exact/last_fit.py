"""The last fit with exact sums, and the closing questions, which share their round trips."""

from collections.abc import Sequence
from dataclasses import replace

from arguendo_core.formats.effects import Reason
from arguendo_core.lockstep import both
from arguendo_core.model.training import SiteEffects
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.unadjusted import estimates
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.publishing import published, rule_counts
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.result import Fit, Stop
from arguendo_learners.sealed.search.robust import covariance
from arguendo_learners.sealed.search.sampling import sampling_of
from arguendo_learners.sealed.search.site_effects import between_sites, with_common_baseline
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.search.undetermined import remarks, settled, undetermined
from arguendo_learners.sealed.shared.slopes import Term


def last_fit(
    opening: Opening,
    fitting: Fitting,
    allowed: AllowedTerms,
    columns: Sequence[Column],
    aliased: Sequence[Term],
) -> tuple[Fit, Estimates | Reason]:
    """Fit the terms that are left, of which the `aliased` are not, and publish the model."""
    sites, spec = fitting.sites, opening.spec
    quadratic = settled(fitting)
    new_site = fitting.beside()
    ((suspects, counts), found), (joint, site_effects) = both(
        lambda: both(
            lambda: both(
                lambda: _suspects(fitting, quadratic), lambda: rule_counts(sites, fitting.joint)
            ),
            lambda: covariance(fitting, quadratic),
        ),
        lambda: _finished(new_site),
    )
    errors = found.errors(sites.layout) if found else None
    model = published(new_site.sites, opening.schema, columns, joint, errors, counts)
    if found and found.robust:
        family, sampling = model.family.replace(robust=True), sampling_of(sites, found.widened)
        model = replace(model, family=family, sampling=sampling)
    if site_effects:  # no intercept was fitted with the terms
        model = replace(model, intercept_errors=(), site_effects=site_effects)
    loose = [joint.terms[place] for place in undetermined(fitting, quadratic)]
    between, unknown, dropped, held = (
        tuple(dict.fromkeys(map(allowed.worded, terms)))
        for terms in (suspects, loose, aliased, fitting.ridges.unbounded)
    )
    said = tuple(remarks(dropped, held, spec.site_effects))
    fit = Fit(model, Stop.NO_SEARCH, between_sites=between, undetermined=unknown, remarks=said)
    return fit, estimates(fitting, quadratic, found)


def _suspects(fitting: Fitting, quadratic: Quadratic) -> list[Term]:
    spec, joint = fitting.sites.spec, fitting.joint
    if len(spec.sites) == 1 or len(joint.entries) == 1 or spec.site_effects or spec.recalibrate:
        return []
    return between_sites(fitting.sites, joint, fitting.ridges, quadratic)


def _finished(fitting: Fitting) -> tuple[Joint, SiteEffects | None]:
    if fitting.sites.spec.site_effects:
        return with_common_baseline(fitting)
    return fitting.finish(), None
