"""With exact sums: the classes that have a group of the study's rows, though of no one site's."""

from collections.abc import Mapping
from dataclasses import replace

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.data.profile import RARE_CLASSES, Profile
from arguendo_core.reading import Agreement
from arguendo_core.reading.agreement import agreed_classes
from arguendo_core.statistics.distribution import Frequencies
from arguendo_learners.sealed.search.exact.marginals import find_marginals


def with_shared_classes(federation: Federation, profiles: Mapping[str, Profile]) -> Agreement:
    """`profiles` have the classes that each site has a group of."""
    schema, group, notes = federation.schema, federation.min_group, list[str]()
    classes, unnamed = schema.classes, True
    if federation.spec.masked:
        found = find_marginals(federation.total, {schema.target: True}, 0, group)[schema.target]
        assert isinstance(found, Frequencies)
        told = (name for profile in profiles.values() for name in profile.classes)
        codes = {text.key(code) for profile in profiles.values() for code in profile.codes}
        names = (*told, *(found.spellings.get(key, key) for key in found.counts.keys() - codes))
        classes = agreed_classes(
            {"": Profile(schema.target, names, (), 0, rare_classes=True)}, schema.study, notes
        )
        unnamed = found.other > 0
    if unnamed:
        classes = tuple(sorted({*classes, RARE_CLASSES}))
        notes.append(
            f"Classes with fewer than {group} rows are not named, and count as {RARE_CLASSES}. To "
            "name them, list the target's categories in a study schema."
        )
    return Agreement(replace(schema, classes=classes), tuple(notes))
