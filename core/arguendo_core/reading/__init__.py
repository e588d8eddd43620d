"""Reading users' tables, and deciding what each column means in the same way at every site.

Importing this package is cheap: the readers are imported when a table is read.
"""

from arguendo_core.data.study import Source
from arguendo_core.reading.agreement import Agreement, agree
from arguendo_core.reading.faults import Faults
from arguendo_core.reading.opening import load, load_study, read
from arguendo_core.reading.problems import departures, problems
from arguendo_core.reading.sheet import Sheet

__all__ = [
    "Agreement",
    "Faults",
    "Sheet",
    "Source",
    "agree",
    "departures",
    "load",
    "load_study",
    "problems",
    "read",
]
