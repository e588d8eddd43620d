"""The dummy sites' names and sizes."""

import re
from collections.abc import Iterable, Sequence
from itertools import count, islice
from operator import index

import numpy as np

from arguendo.dummies import wishes
from arguendo.dummies.brief import Brief
from arguendo_core.errors import InputError
from arguendo_core.settings.spec import check_name
from arguendo_core.settings.strategies import MAX_SITES

DEFAULT_SITES, DEFAULT_ROWS = 3, 1000
MOST_ROWS, MOST_CELLS = 1_000_000, 20_000_000
# Hidden, taken for an option, or refused by Windows.
_UNSAFE = re.compile(r'^[-. ]|[ .]$|[<>:"|?*]|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


def sizes_of(
    brief: Brief, sites: int | Iterable[str] | None, rows: int | Sequence[int] | None
) -> dict[str, int]:
    """By name. Sizes that were published count only the rows that met the criteria."""
    listed = list(map(index, rows)) if isinstance(rows, Iterable) else None
    names = _names(brief, len(listed) if sites is None and listed else sites)
    description = brief.description
    told = {name: own.rows or 0 for name, own in description.by_site.items()} if description else {}
    total = description.flow.used if description else brief.model.rows if brief.model else 0
    shares = 1 / np.arange(2, len(names) + 2)
    if any(own := np.array([told.get(name, 0) for name in names])):
        left = (total - sum(told.values())) / max(int((own == 0).sum()), 1)
        shares = np.where(own > 0, own, left if left >= 1 else own[own > 0].mean())
        total = int(shares.sum())
    if listed is None:
        passing = (1 - wishes.failing(len(brief.criteria))) ** len(brief.criteria)
        usual = max(round(total / passing), len(names)) if total > 0 else DEFAULT_ROWS
        rows = usual if rows is None or isinstance(rows, Iterable) else index(rows)
        _check(rows, rows // len(names), brief)
        ends = np.round(np.cumsum(shares) / shares.sum() * rows).astype(int)
        listed = np.diff(ends, prepend=0).tolist()
        while not all(listed):
            listed[listed.index(max(listed))] -= 1
            listed[listed.index(0)] = 1
    if len(listed) != len(names):
        raise InputError(f"rows has {len(listed)} numbers, for {len(names)} sites. Give one each.")
    _check(sum(listed), min(listed), brief)
    return dict(zip(names, listed, strict=True))


def _check(rows: int, fewest: int, brief: Brief) -> None:
    if fewest < 1:
        raise InputError("every site needs a row. Ask for more rows.")
    if rows > (most := min(MOST_ROWS, MOST_CELLS // len(brief.columns))):
        raise InputError(f"{rows:,} rows are too many. Ask for {most:,} rows in all, or fewer.")


def _names(brief: Brief, sites: int | Iterable[str] | None) -> list[str]:
    if not isinstance(sites, Iterable):
        plan, described = brief.plan, brief.description.by_site if brief.description else ()
        every = described or (brief.model.origin.sites if brief.model else ())
        every = plan.sites if plan and plan.lists_every_site else every
        known = [*dict.fromkeys([*every, *(plan.sites if plan else ())])]
        if sites is None:
            sites = len(known) if every else max(len(known), DEFAULT_SITES)
        spare = (name for n in count(1) if (name := f"site-{n}") not in known)
        names = [*known, *islice(spare, MAX_SITES + 1)][: max(sites, 0)]
    else:
        names = [sites] if isinstance(sites, str) else list(map(str, sites))
    if not 1 <= len(names) <= MAX_SITES:
        raise InputError(f"ask for 1 to {MAX_SITES} sites.")
    for name in names:
        try:
            check_name(name)
            if _UNSAFE.search(name) or len(name.encode()) > 200:
                raise ValueError("its file could not have that name everywhere")
        except ValueError as error:
            raise InputError(f"site {name!r}: {error}. Name the sites with --sites.") from None
    if len({name.casefold() for name in names}) < len(names):
        raise InputError("two sites have the same name (letter case aside). Give each its own.")
    return names
