"""What a site says about its table before a run: its shape, and no cell but the class names."""

from dataclasses import dataclass

from arguendo_core.data.schema import Kind


@dataclass(frozen=True)
class ColumnProfile:
    """`kind` is None for a column with no value at this site.

    A site may hold too few rows to tell what a column is, so it also says whether the column looks
    like an `identifier`, is a `mixed` category (2, 3, 4, 5more), or holds numbers too `varied` to
    be categories. A `labelled` one has a label for each of its codes, so it may be numbers too.
    `notation` and `missing` are as in `Column`.
    """

    name: str
    kind: Kind | None
    identifier: bool = False
    mixed: bool = False
    varied: bool = False
    labelled: bool = False
    notation: str = ""
    missing: tuple[float, ...] = ()


@dataclass(frozen=True)
class Profile:
    """`rows` counts the labelled rows. `target` is spelled as the site spells it.

    If the `classes` are the labels of a statistics package, `codes` has the code of each.
    """

    target: str
    classes: tuple[str, ...]
    columns: tuple[ColumnProfile, ...]
    rows: int
    unlabelled: int = 0
    nested: bool = False
    codes: tuple[str, ...] = ()
