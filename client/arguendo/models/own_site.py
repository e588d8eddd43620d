"""A model that was learned with site effects, as one of its sites would use it."""

import re
from dataclasses import replace

from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.model.model import RuleModel


def for_site(model: RuleModel, site: str | None) -> RuleModel:
    """With that site's baseline in place of the common one, if a site is named."""
    if site is None:
        return model
    known = [own.site for own in model.site_effects.baselines] if model.site_effects else []
    if site not in known:
        has = f"It has those of {text.listed(known)}." if known else "It has none."
        raise InputError(f"the model has no baseline for site {site!r}. {has}")
    return replace(model.at_site(site), site_effects=None)


def without_numbered_sites(model: RuleModel) -> RuleModel:
    """A table's place in a list does not make it that of the training site in the same place."""
    if not model.site_effects:
        return model
    named = (b for b in model.site_effects.baselines if not re.fullmatch(r"site-\d+", b.site))
    return replace(model, site_effects=replace(model.site_effects, baselines=tuple(named)))
