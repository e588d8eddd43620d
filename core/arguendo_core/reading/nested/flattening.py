"""Feature terms as columns, for the learners that need a flat table.

A path is a column. Where a row can have several nodes at a path, `count(path)` says how many, and
`min(path)` and `max(path)` stand for its numbers. No column's name depends on a value.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from arguendo_core import text
from arguendo_core.data.feature_term import Term
from arguendo_core.data.profile import ColumnProfile, Profile
from arguendo_core.data.schema import Column, Kind
from arguendo_core.data.sorts import ROOT
from arguendo_core.data.table import Categories, Cells, Numbers
from arguendo_core.errors import InputError
from arguendo_core.reading.identifiers import is_identifier, size_of
from arguendo_core.reading.nested.parsing import SORT, joined

_SUMMARY = re.compile(r"(count|min|max)\((.+)\)")
_NOUNS = {Kind.NUMBER: "numbers", Kind.DATE: "dates", Kind.CATEGORY: "text or objects"}

_Nodes = dict[int, list[Term]]  # by row


def source_path(column: str) -> str:
    """The path that a column is computed from."""
    summary = _SUMMARY.fullmatch(column)
    return summary[2] if summary else column


def is_path(column: str) -> bool:
    """Whether a column's name says that it comes from under a record's top-level keys."""
    return "." in column or source_path(column) != column


def paths_to(columns: Iterable[str]) -> list[str]:
    """The paths that these columns are computed from, after those that lead to them."""
    steps = (source_path(column).split(".") for column in columns)
    return [".".join(path[:end]) for path in steps for end in range(1, len(path) + 1)]


class Flattened:
    def __init__(self, terms: Sequence[Term]) -> None:
        self._size = len(terms)
        self._paths: dict[str, _Nodes] = {}
        for row, term in enumerate(terms):
            if term.sort:
                self._paths.setdefault(SORT, {})[row] = [term]
            pending = [("", term)]
            for parent, node in pending:
                for name, members in node.features:
                    path = joined(parent, name)
                    self._paths.setdefault(path, {}).setdefault(row, []).extend(members)
                    pending += [(path, member) for member in members if member.features]
        self._by_key = {text.key(path): rows for path, rows in self._paths.items()}

    def profile(self, dated: Collection[str], typed: Collection[str]) -> tuple[ColumnProfile, ...]:
        """Paths are keyed. Those that the study has `typed` are not taken for identifiers."""
        columns: dict[str, ColumnProfile] = {}
        for path, rows in self._paths.items():
            nodes = [node for members in rows.values() for node in members]
            numeric = {bool(node.bounds) for node in nodes}
            several = len(nodes) > len(rows)
            measure = Kind.DATE if text.key(path) in dated else Kind.NUMBER
            unique = text.key(path) not in typed and _identifies(path, nodes)
            if False in numeric or not several:
                kind = Kind.CATEGORY if False in numeric else measure
                columns[path] = ColumnProfile(path, kind, unique, mixed=len(numeric) > 1)
            summaries = {"count": Kind.NUMBER} if several else {}
            if True in numeric and (several or False in numeric):
                summaries |= {"min": measure, "max": measure}
            for summary, kind in summaries.items():
                name = f"{summary}({path})"
                columns.setdefault(name, ColumnProfile(name, kind, unique and summary != "count"))
        return tuple(columns[name] for name in sorted(columns))

    def cells(self, column: Column) -> Cells:
        name = text.key(column.name)
        summary = None if name in self._by_key else _SUMMARY.fullmatch(name)
        rows = self._by_key.get(summary[2] if summary else name, {})
        if column.kind is Kind.CATEGORY:
            return Categories.of(_category(rows.get(row, ())) for row in range(self._size))
        counting = summary is not None and summary[1] == "count"
        pick = min if summary and summary[1] == "min" else max
        values = np.full(self._size, 0.0 if counting else np.nan)
        for row, nodes in rows.items():
            numbers = (node.bounds[0] for node in nodes if node.bounds)
            values[row] = len(nodes) if counting else pick(numbers, default=np.nan)
        return Numbers(values)


def _identifies(path: str, nodes: Sequence[Term]) -> bool:
    """Nearly every value differs, and they are words, or whole numbers under a name like `id`."""
    if any(node.features for node in nodes) or len(set(nodes)) < 0.9 * len(nodes):
        return False
    if len(nodes) < 2 or not all(bound.is_integer() for node in nodes for bound in node.bounds):
        return False
    # An income is unique too, so numbers count as one row: too few to decide without the name.
    evidence = [1 if nodes[0].bounds else len(nodes)]
    return is_identifier(path.rpartition(".")[2], evidence, evidence)


def _category(nodes: Iterable[Term]) -> str | None:
    names = (text.number(n.bounds[0]) if n.bounds else (ROOT, *n.sort)[-1] for n in nodes)
    return " + ".join(sorted(names)) or None


def agree_nested(
    profiles: Mapping[str, Profile], notes: list[str] | None = None
) -> tuple[Column, ...]:
    """Every site's columns. A path that a site lacks is unknown in its rows, which is no fault.

    What the user should hear of is added to `notes`.
    """
    views: dict[str, dict[str, ColumnProfile]] = defaultdict(dict)
    for site, profile in sorted(profiles.items()):
        for column in profile.columns:
            if column.kind:
                views[text.key(column.name)][site] = column
    identifiers = set()
    for name, by_site in views.items():
        rows = [size_of(profiles[site]) for site in by_site]
        unique = [size_of(profiles[site]) for site, view in by_site.items() if view.identifier]
        spelled = source_path(next(iter(by_site.values())).name)
        if is_identifier(spelled.rpartition(".")[2], unique, rows):
            identifiers.add(source_path(name))
    if notes is not None:
        notes += [
            f"Path {path!r} is likely an identifier, and is kept out. To use it, give it a type "
            "in a study schema."
            for path in sorted(identifiers)
        ]
    columns = []
    for keyed, by_site in sorted(views.items()):
        if source_path(keyed) in identifiers:
            continue
        name = text.usual_spelling(view.name for view in by_site.values())
        sites = {Kind(view.kind): site for site, view in reversed(by_site.items()) if view.kind}
        if len(sites) > 1 and not any(view.mixed for view in by_site.values()):
            found = " and ".join(f"{_NOUNS[kind]} at {sites[kind]}" for kind in sorted(sites))
            raise InputError(
                f"path {name!r} holds {found}. Correct the export, or give the path a type, "
                "missing codes or aliases in a study schema."
            )
        columns.append(Column(name, Kind.CATEGORY if len(sites) > 1 else next(iter(sites))))
    if not columns:
        raise InputError("there is no path to learn from besides the target.")
    return tuple(columns)
