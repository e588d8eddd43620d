"""What a table offers once it has been read, whether its rows are flat or nested."""

from collections.abc import Collection
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import SiteData
from arguendo_core.data.table import Categories, Table


class Sheet(SiteData, Protocol):
    @property
    def size(self) -> int:
        """The number of rows, labelled or not."""

    def table(self, schema: Schema, needed: Collection[str] | None = None) -> Table:
        """Every row in input order. A column that is not `needed` may be absent or unreadable."""

    def labels(self, schema: Schema) -> Categories:
        """Each row's class, or -1. Classes that the schema lacks keep their own spelling."""

    def outcomes(self, schema: Schema, response: Response) -> NDArray[np.float64]:
        """Every row's number, count or time as in `Examples.outcomes`, or NaN."""

    def text(self, column: str) -> list[str]:
        """A column's cells as they are written."""
