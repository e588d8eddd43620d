"""The group rule for scores, as one step after they have been worked out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from arguendo_core.arrays import Floats
from arguendo_core.bits import Mask
from arguendo_core.statistics.statistic import is_small


class Claim(NamedTuple):
    """These `fields` of a record tell of sets of rows with these `sizes`.

    The claims `within` it are withheld if it is.
    """

    record: BaseModel
    fields: Collection[str]
    sizes: Sequence[float]
    within: Sequence["Claim"] = ()


def hidden(sizes: Floats, least: int, already: ArrayLike = False) -> Mask:
    """Which parts of a published whole to withhold, given part × size.

    Those with a small size are, and then the smallest others, until no subtraction shows one.

    >>> hidden(np.array([[40], [2], [0], [9]]), least=5).tolist()
    [False, True, False, True]
    """
    hide: Mask = is_small(sizes, least).any(axis=1) | np.asarray(already)
    while True:
        cover = sizes[:, is_small(sizes[hide].sum(axis=0), least)].sum(axis=1)
        if not len(spare := np.flatnonzero(~hide & (cover > 0))):
            return hide
        hide[spare[cover[spare].argmin()]] = True


def suppress(parts: Sequence[Claim], least: int, already: ArrayLike = False) -> list[float]:
    """Clear what may not be published of one claim about each of some disjoint sets of rows.

    Gives the sizes behind all that remains.
    """
    if not parts:
        return []
    hide, told = hidden(np.array([part.sizes for part in parts]), least, already), list[float]()
    for (record, fields, sizes, _), withheld in zip(parts, hide, strict=True):
        told += () if withheld else sizes
        for name in fields if withheld else ():
            setattr(record, name, type(record).model_fields[name].get_default())
    for inner in zip(*(part.within for part in parts), strict=True):
        told += suppress(inner, least, hide)
    return told
