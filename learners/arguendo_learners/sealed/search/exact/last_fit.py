"""The last fit with exact sums, and the closing questions, which share their round trips."""

from collections.abc import Sequence
from dataclasses import replace

from arguendo_core.formats.effects import Reason
from arguendo_core.lockstep import at_once
from arguendo_core.model.training import SiteEffects
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.covariance import Uncertainty
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.unadjusted import estimates
from arguendo_learners.sealed.search.effects.whole_terms import WholeTerm
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.joint import Joint
from arguendo_learners.sealed.search.proportional import exact_check
from arguendo_learners.sealed.search.publishing import published, rule_counts
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.result import Fit, Stop
from arguendo_learners.sealed.search.robust import covariance
from arguendo_learners.sealed.search.sampling import sampling_of
from arguendo_learners.sealed.search.site_effects import between_sites, with_common_baseline
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.search.undetermined import remarks, settled, undetermined
from arguendo_learners.sealed.shared.slopes import Term

_UNEVEN = (
    "Warning: the residuals vary more in some rows than in others (White's test), so the standard "
    "errors, which are the usual ones, may be too small or too large. The model file also has the "
    "robust (HC3) covariance, as `sandwich`."
)


def last_fit(
    opening: Opening,
    fitting: Fitting,
    allowed: AllowedTerms,
    columns: Sequence[Column],
    aliased: Sequence[Term],
    wholes: Sequence[WholeTerm],
) -> tuple[Fit, Estimates | Reason]:
    """Fit the terms that are left, of which the `aliased` are not, and publish the model."""
    sites, spec = fitting.sites, opening.spec
    quadratic = settled(fitting)
    new_site = fitting.beside()
    suspects, counts, found, check, finished = at_once(
        lambda: _suspects(fitting, quadratic),
        lambda: rule_counts(sites, fitting.joint),
        lambda: covariance(fitting, quadratic),
        lambda: exact_check(fitting, allowed, wholes),
        lambda: _finished(new_site),
    )
    joint, site_effects = finished
    known, cautions = Uncertainty(of_level=not site_effects), []
    if allowed.basis and found and found.belied is not None:
        known, cautions = replace(known, sandwich=found.matrix), [_UNEVEN]
        found = found.usual
    if found:
        known = replace(known, errors=found.errors(sites.layout), covariance=found.matrix)
    model = published(new_site.sites, opening.schema, columns, joint, counts, known, allowed.basis)
    if found and found.robust:
        family, sampling = model.family.replace(robust=True), sampling_of(sites, found.widened)
        model = replace(model, family=family, sampling=sampling)
    model = replace(model, site_effects=site_effects)
    loose = [joint.terms[place] for place in undetermined(fitting, quadratic)]
    between, unknown, dropped, held = (
        tuple(dict.fromkeys(map(allowed.worded, terms)))
        for terms in (suspects, loose, aliased, fitting.ridges.unbounded)
    )
    said = *remarks(dropped, held, spec.site_effects), *cautions
    fit = Fit(model, Stop.NO_SEARCH, between_sites=between, undetermined=unknown, remarks=said)
    return replace(fit, proportional=check), estimates(fitting, quadratic, found)


def _suspects(fitting: Fitting, quadratic: Quadratic) -> list[Term]:
    spec, joint = fitting.sites.spec, fitting.joint
    if len(spec.sites) == 1 or len(joint.entries) == 1 or spec.site_effects or spec.recalibrate:
        return []
    return between_sites(fitting.sites, joint, fitting.ridges, quadratic)


def _finished(fitting: Fitting) -> tuple[Joint, SiteEffects | None]:
    if fitting.sites.spec.site_effects:
        return with_common_baseline(fitting)
    return fitting.finish(), None
