"""One schema from the sites' profiles. This runs at the coordinator, which sees no row."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from arguendo_core import text
from arguendo_core.data import durations
from arguendo_core.data.guesses import NOUNS
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.reading import identifiers
from arguendo_core.reading.follow_up import follow_up_warnings
from arguendo_core.reading.vocabulary import booleans, pair_of

NOT_NESTED = "A study schema's `where` and `from` need flat tables: export a column for each value."


@dataclass(frozen=True)
class Agreement:
    """`notes` are sentences for the run's summary."""

    schema: Schema
    notes: tuple[str, ...]


def agree(
    profiles: Mapping[str, Profile],
    study: StudySchema,
    sorts: Mapping[str, str],
    response: Response | None = None,
) -> Agreement:
    """Raises `InputError`, naming the site and the column, where the sites' tables do not match."""
    profiles = dict(sorted(profiles.items()))
    notes: list[str] = []
    # JSON Lines that happen to be flat at one site are read there as nested rows too.
    nested = any(profile.nested for profile in profiles.values())
    if nested and study.derivations:
        raise InputError(f"the rows are nested. {NOT_NESTED}")
    if nested:
        from arguendo_core.reading.nested.flattening import agree_nested

        columns = agree_nested(profiles, notes)
    else:
        columns = _columns(profiles, study, notes)
        if sorts:
            notes.append("The sorts are unused, since every table is flat.")
            sorts = {}
    target = text.usual_spelling(profile.target for profile in profiles.values())
    classes = (target,) if response else agreed_classes(profiles, study, notes)
    if unlabelled := {site: p.unlabelled for site, p in profiles.items() if p.unlabelled}:
        where = text.listed(f"{rows:,} at {site}" for site, rows in unlabelled.items())
        rows = text.count(sum(unlabelled.values()), "unlabelled row")
        names = " or ".join(map(repr, [target, *(response.columns if response else ())]))
        if response and response.entry:
            names += ", or with no time at risk"
        notes.append(f"Left out {rows}, with no value for {names}: {where}.")
    measured = [column.name for column in columns if column.kind is Kind.NUMBER and not nested]
    units = durations.stated_in(study, [*measured, target] if response else measured)
    schema = Schema(target, classes, columns, nested, dict(sorts), study.shared(), units=units)
    if response and not response.predictors(schema).columns:
        raise InputError("there is no column to learn from besides the target and the exposure.")
    return Agreement(schema, (*notes, *follow_up_warnings(schema)))


def by_codes(profiles: Mapping[str, Profile], classes: Collection[str] = ()) -> dict[str, Profile]:
    """With codes for a target's labels, if a model's `classes` or other sites have those."""
    plain = classes or [name for p in profiles.values() if not p.codes for name in p.classes]
    known = {*map(text.key, plain)}
    pairs = {
        (code, text.key(label))
        for profile in profiles.values()
        for code, label in zip(profile.codes, profile.classes, strict=False)
    }
    codes, labels = {code for code, _ in pairs}, {label for _, label in pairs}
    one_to_one = len(pairs) == len(codes) == len(labels)
    alike = bool(known) and (codes <= known or known <= codes)
    if not (one_to_one and alike) or labels & {*known, *booleans(known, complete=True)}:
        return dict(profiles)
    return {site: replace(p, classes=p.codes or p.classes) for site, p in profiles.items()}


def agreed_classes(
    profiles: Mapping[str, Profile], study: StudySchema, notes: list[str]
) -> tuple[str, ...]:
    names = [name for profile in profiles.values() for name in profile.classes]
    pair = pair_of([*map(text.key, names)]).split("/")
    listed = any(study.column(profile.target)[1].categories for profile in profiles.values())
    meant = {} if listed else booleans(pair, complete=True)
    spellings = defaultdict(list)
    for name in names:
        word = meant.get(text.key(name), text.key(name))
        spellings[word].append(name if text.key(name) == word else None)
    classes = tuple(
        sorted(text.usual_spelling([*filter(None, s)] or [k]) for k, s in spellings.items())
    )
    if any(None in own for own in spellings.values()):
        notes.append(
            f"The target is written in several ways, and all are read as {'/'.join(pair)}."
        )
    apart = [
        site
        for site, profile in profiles.items()
        if len(profile.classes) > 1
        and not meant
        and all(len(spellings[text.key(name)]) == 1 for name in profile.classes)
    ]
    if apart and len(profiles) > 1:
        notes.append(
            f"No other site has any of the classes of {text.listed(apart)}. If the sites spell the "
            "same classes differently, list aliases for the target in a study schema."
        )
    if len(classes) == 1 and not any(profile.rare_classes for profile in profiles.values()):
        notes.append(f"Every row has the class {classes[0]!r}, so there is nothing to tell apart.")
    return classes


def nameable(profiles: Mapping[str, Profile], study: StudySchema) -> dict[str, Profile]:
    """The sites whose gaps a note may tell. Criteria may have left a row or two at any that keeps
    its count."""
    return {site: profile for site, profile in profiles.items() if profile.rows or not study.where}


def _columns(
    profiles: Mapping[str, Profile], study: StudySchema, notes: list[str]
) -> tuple[Column, ...]:
    by_key: dict[str, dict[str, ColumnProfile]] = defaultdict(dict)
    for site, profile in profiles.items():
        for column in profile.columns:
            by_key[text.key(column.name)][site] = column
    columns, differing = [], []
    sizes = {site: identifiers.size_of(profile) for site, profile in profiles.items()}
    named = nameable(profiles, study)
    for _, views in sorted(by_key.items()):
        name = text.usual_spelling(view.name for view in views.values())
        filled = {site: view for site, view in views.items() if view.kind}
        rows = [sizes[site] for site in filled]
        unique = [sizes[site] for site, view in filled.items() if view.identifier]
        if not filled:
            notes.append(f"Column {name!r} has no values, and is left out.")
        elif identifiers.is_identifier(name, unique, rows):
            notes.append(identifiers.note(name))
        elif absent := [site for site in profiles if site not in views]:
            differing.append(
                f"column {name!r} is at {text.listed(views)} but not at {text.listed(absent)}"
            )
        else:
            columns.append(_column(name, filled, notes))
            if empty := [site for site in views if site not in filled and site in named]:
                notes.append(f"Column {name!r} has no values at {text.listed(empty)}.")
    if differing:
        more = f"; {len(differing) - 4} more differ" if differing[4:] else ""
        raise InputError(
            f"the sites' columns differ: {'; '.join(differing[:4])}{more}. Add what is absent, or "
            'in a study schema give a column its other names or type = "ignore".'
        )
    if not columns:
        raise InputError(" ".join(["there is no column to learn from besides the target.", *notes]))
    return tuple(columns)


def _column(name: str, views: Mapping[str, ColumnProfile], notes: list[str]) -> Column:
    ways = [view.notation for view in views.values()]
    if all("/" in way for way in ways) and any(v.kind is Kind.CATEGORY for v in views.values()):
        pair = pair_of([*"/".join(way for way in ways if way != "1/0").split("/")]) or max(ways)
        if len({*ways}) > 1:
            notes.append(f"Column {name!r} is written in several ways, and all are read as {pair}.")
        return Column(name, Kind.CATEGORY, notation=pair)
    # A site that shows no decimal comma may write points, so that takes every site's word.
    found = {w for w in ways if w and ({*ways} == {w} or not ("/" in w or w == ","))}
    column = Column(name, _kind(name, views, notes))
    if column.kind is Kind.CATEGORY:
        return column
    return with_codes(
        replace(column, notation=found.pop() if len(found) == 1 else ""), views, notes
    )


def with_codes(column: Column, views: Mapping[str, ColumnProfile], notes: list[str]) -> Column:
    """A code for a missing value that one site finds is one at every site."""
    codes = sorted({code for view in views.values() for code in view.missing} - {*column.missing})
    if codes:
        notes.append(
            f"Column {column.name!r} holds {text.listed(map(text.number, codes))}, far from its "
            "other values: read as a code for a missing value. If it is real, give the column a "
            "range that includes it in a study schema."
        )
    return replace(column, missing=tuple(sorted([*column.missing, *codes])))


def _kind(name: str, views: Mapping[str, ColumnProfile], notes: list[str]) -> Kind:
    sites: dict[Kind, list[str]] = defaultdict(list)
    for site, view in views.items():
        assert view.kind is not None
        numeric = view.labelled and any(v.kind is Kind.NUMBER for v in views.values())
        sites[Kind.NUMBER if numeric else view.kind].append(site)
    mixed = [site for site, view in views.items() if view.mixed]
    if mixed and Kind.DATE not in sites:
        if not any(view.varied for view in views.values()):
            notes.append(f"Column {name!r} mixes a few numbers with words, so it is a category.")
            return Kind.CATEGORY
        if mixed == sites[Kind.CATEGORY]:
            # A measurement after all. Those sites will refuse their words, and can say where.
            return Kind.NUMBER
    if len(sites) > 1:
        kinds = text.listed(
            f"{NOUNS[kind]} at {text.listed(names)}" for kind, names in sites.items()
        )
        raise InputError(
            f"column {name!r} holds {kinds}. Correct the export, or give the column a type, "
            "missing codes or aliases in a study schema."
        )
    return next(iter(sites))
