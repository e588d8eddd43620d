"""The schema of a run with noise: what is not public is asked of the sites, and paid for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from arguendo_coordinator.runs.discovery.headers import public_kind
from arguendo_coordinator.runs.discovery.kinds import count_kinds
from arguendo_coordinator.runs.discovery.names import find_names
from arguendo_coordinator.runs.discovery.surveyor import CLEAR, FAINT, TRIFLE, Surveyor
from arguendo_core import text
from arguendo_core.data import declared, durations
from arguendo_core.data.profile import CellKind, Profile, column_of
from arguendo_core.data.schema import Column, Kind, Schema
from arguendo_core.errors import InputError
from arguendo_core.messages.session import Headcount
from arguendo_core.messages.statistics import Sums
from arguendo_core.model.model import RuleModel
from arguendo_core.reading import Agreement, identifiers
from arguendo_core.reading.agreement import agreed_classes
from arguendo_core.reading.follow_up import follow_up_warnings
from arguendo_core.reading.vocabulary import are_codes, pair_of
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.totals import Total

# The most of the budget for the classes, without which there is no model, the kinds, and all.
_FOR_CLASSES, _FOR_KINDS, _FOR_ALL = 0.19, 0.08, 0.25
# The shares of the rows down to which a class and a category are worth more than a trifle.
_RARE_CLASS, _RARE_CATEGORY = 0.01, 0.05


@dataclass(frozen=True)
class Unknowns:
    """What a `draft` schema leaves to be found: its classes, and columns' kinds and names.

    `kinds` has a column's kind if only its notation is open.
    """

    draft: Schema
    kinds: Mapping[str, Kind | None]
    names: Sequence[str]

    @classmethod
    def of(cls, draft: Schema, spec: RunSpec, given: RuleModel | None) -> "Unknowns":
        kinds: dict[str, Kind | None] = {}
        names = []
        subgroups = spec.study.key(spec.subgroups or "")
        for column in draft.columns:
            if spec.strategy == "validate" and text.key(column.name) != subgroups:
                continue
            kind = public_kind(column.name, spec, given)
            listed = column.spellings or declared.categories_of(spec.study, column.name)
            if kind is None or (kind is Kind.DATE and not (given or spec.study.read.date_order)):
                kinds[column.name] = kind
            elif kind is Kind.CATEGORY and not listed:
                names.append(column.name)
        return cls(draft, kinds, names)

    def __bool__(self) -> bool:
        return bool(self.kinds or self.names or not self.draft.classes)


def discover(unknowns: Unknowns, total: Total, mechanism: Mechanism, min_group: int) -> Agreement:
    left = mechanism.left
    counted = total(Headcount(mechanism.spend(TRIFLE)), Sums)
    noise = counted.noise("rows")
    rows = max(float(counted.real("rows", 3)[0]), noise, 1)
    surveyor, draft = Surveyor(total, mechanism, rows, noise, min_group, left), unknowns.draft
    notes: list[str] = []
    classes = draft.classes or _classes(surveyor, draft, notes)
    found = _columns(surveyor, unknowns)
    # Under a header such as "phone", words may be categories, but numbers measure nothing.
    numbers = (name for name, column in found.items() if column and column.kind is Kind.NUMBER)
    kept_out = list(filter(identifiers.named, numbers))
    notes += map(identifiers.note, kept_out)
    kept = (found.get(c.name, c) for c in draft.columns if c.name not in kept_out)
    columns = tuple(filter(None, kept))
    if draft.columns and not columns:
        raise InputError(
            f"the noise hid what every column holds. {_spent(surveyor)} Give each column its "
            "`type` or `categories` in a study schema, or raise --epsilon."
        )
    measured = [c.name for c in columns if c.kind is Kind.NUMBER and not draft.nested]
    units = draft.units | durations.stated_in(draft.study, () if draft.trained else measured)
    schema = replace(draft, classes=classes, columns=columns, units=units)
    notes += _notes(surveyor, unknowns, found)
    return Agreement(schema, (*notes, *(() if draft.trained else follow_up_warnings(schema))))


def _spent(surveyor: Surveyor) -> str:
    return f"Looking took {surveyor.spent:.0%} of the run's budget."


def _classes(surveyor: Surveyor, draft: Schema, notes: list[str]) -> tuple[str, ...]:
    target = draft.target
    names = find_names(surveyor, [target], _FOR_CLASSES, _RARE_CLASS, fewest=2)[target]
    classes = agreed_classes({"": Profile(target, tuple(names), (), 0)}, draft.study, notes)
    if len(classes) < 2:
        seen = f"only the class {classes[0]!r}" if classes else "no class"
        raise InputError(
            f"{seen} of {target!r} has enough rows to show through the noise. {_spent(surveyor)} "
            f'List the classes in a study schema, as in categories = ["no", "yes"] under '
            f"[columns.{target}]. If the target is a measurement, add --outcome number."
        )
    return classes


def _columns(surveyor: Surveyor, unknowns: Unknowns) -> dict[str, Column | None]:
    """None for a column whose kind did not show."""
    counts = count_kinds(surveyor, [*unknowns.kinds], min(_FOR_KINDS, _FOR_ALL - surveyor.spent))
    columns = {}
    for name, kind in unknowns.kinds.items():
        cells = counts[name].above(FAINT)
        columns[name] = column_of(name, cells * (cells.sum().round() >= surveyor.min_group), kind)
    columns |= {name: Column(name, Kind.CATEGORY) for name in unknowns.names}
    # Numbers with many words among them may be categories, as 2, 3, 4 and 5more are.
    mixed = {
        name: float(counts[name].above(FAINT).sum())
        for name, column in columns.items()
        if column and column.kind is Kind.NUMBER
        if counts[name].above(CLEAR)[CellKind.WORD] > _RARE_CATEGORY * surveyor.rows
    }
    named = [n for n, c in columns.items() if n in mixed or (c and c.kind is Kind.CATEGORY)]
    most = _FOR_ALL - surveyor.spent
    for name, rows in find_names(surveyor, named, most, _RARE_CATEGORY).items():
        if name not in mixed or (are_codes(rows) and sum(rows.values()) > 0.75 * mixed[name]):
            columns[name] = _category(name, sorted(rows))
    return columns


def _category(name: str, spellings: Sequence[str]) -> Column:
    """Where the sites write yes and no in several ways, all are read as one of them."""
    keys = {text.key(spelling): spelling for spelling in spellings}
    pair = pair_of(keys)
    if not pair or keys.keys() <= set(pair.split("/")):
        return Column(name, Kind.CATEGORY, tuple(spellings))
    words = sorted(keys.get(word, word) for word in pair.split("/"))
    return Column(name, Kind.CATEGORY, tuple(words), pair)


def _notes(
    surveyor: Surveyor, unknowns: Unknowns, found: Mapping[str, Column | None]
) -> Iterator[str]:
    if hidden := [repr(name) for name, column in found.items() if column is None]:
        yield f"Left out, as too few values showed through the noise: {', '.join(hidden)}."
    categories = (column for column in found.values() if column and column.kind is Kind.CATEGORY)
    if nameless := [repr(column.name) for column in categories if not column.spellings]:
        yield f"Of no use, as no category showed through the noise: {', '.join(nameless)}."
    sought = [] if unknowns.draft.classes else ["the classes"]
    sought += [f"what {text.count(len(found), 'column holds', 'columns hold')}"] if found else []
    order = ", and the `date_order`" if Kind.DATE in unknowns.kinds.values() else ""
    yield (
        f"Finding {' and '.join(sought)} took {surveyor.spent:.0%} of the budget, and missed any "
        "name that few rows have. A study schema saves that, if it gives the target's "
        f"`categories`, and each column's `type` or `categories`{order}."
    )
