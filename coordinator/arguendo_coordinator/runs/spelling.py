"""How the sites write the categories that a run's results name."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import text
from arguendo_core.data import declared
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.messages.session import Spell, Spellings
from arguendo_core.statistics.distribution import Frequencies


def spelled(federation: Federation, named: Mapping[str, set[str]]) -> Schema:
    """The schema, with the sites' usual spelling of these categories, which are by column."""
    if not named:
        return federation.schema
    written: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, keys in named.items():
        if isinstance(found := federation.marginals.get(name), Frequencies):
            written[name] |= {key: [found.spellings[key]] for key in keys & found.spellings.keys()}
    unsure = {name: keys - written[name].keys() for name, keys in sorted(named.items())}
    asked = [Column(n, Kind.CATEGORY, tuple(sorted(keys))) for n, keys in unsure.items() if keys]
    if asked and not federation.privacy:
        for reply in federation.ask_all(Spell(tuple(asked)), Spellings).values():
            for column in reply.columns:
                for spelling in column.spellings:
                    if text.key(spelling) in unsure.get(column.name, ()):
                        written[column.name][text.key(spelling)].append(spelling)
    for name, keys in named.items():
        listed = declared.categories_of(federation.spec.study, name)
        if federation.privacy and not listed:  # the sites spell nothing but through the noise
            listed = federation.schema.by_name[name].spellings
        written[name] |= {text.key(word): [word] for word in listed if text.key(word) in keys}
    columns = (
        replace(c, spellings=tuple(sorted(map(text.usual_spelling, written[c.name].values()))))
        for c in federation.schema.columns
    )
    return replace(federation.schema, columns=tuple(columns))
