"""Which of its class names a site tells in a run with exact sums."""

from dataclasses import replace
from itertools import compress

import numpy as np

from arguendo_core import text
from arguendo_core.data.profile import RARE_CLASSES, Profile
from arguendo_core.data.site_data import SiteData
from arguendo_core.data.table import Categories, Examples
from arguendo_core.errors import PolicyError
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.statistic import is_small

# A model needs even its rare classes. More of them than this are rather the names of the rows.
_MOST_RARE = 20


def keyed(names: Categories) -> Categories:
    keys = Categories.of([*map(text.key, names.names), None])
    return Categories(keys.codes[names.codes], keys.names)


def pooled(examples: Examples, classes: tuple[str, ...]) -> Examples:
    """With one class for all the rows whose own the schema does not name."""
    own = examples.labels
    names = Categories.of(name if name in classes else RARE_CLASSES for name in own.names)
    return replace(examples, labels=Categories(names.codes[own.codes], names.names))


def told(profile: Profile, data: SiteData, spec: RunSpec, min_group: int) -> Profile:
    """A description names only the classes that have a group of rows, or that the study lists."""
    few = spec.strategy != "describe" and len(profile.classes) <= _MOST_RARE
    if few or spec.response or spec.study.column(spec.target)[1].categories:
        return profile
    cells = keyed(data.by_row().names(spec.target))
    places = cells.recoded([*map(text.key, profile.classes)])
    rows = np.bincount(places + 1, minlength=len(profile.classes) + 1)[1:]
    common = (~is_small(rows, min_group)).tolist()
    classes, codes = (tuple(compress(names, common)) for names in (profile.classes, profile.codes))
    rare = len(profile.classes) - len(classes)
    if spec.strategy == "describe":
        return replace(profile, classes=classes, codes=codes, rare_classes=rare > 0)
    if rare > _MOST_RARE:
        raise PolicyError(
            f"many classes of {spec.target!r} have fewer rows than policy.min_group, so their "
            "names may not leave. Choose another target, or list its categories in a study schema"
        )
    return profile
