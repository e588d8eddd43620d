"""What the author of a learner needs. docs/strategies.md shows how to plug one in."""

from arguendo_core.data.conditions import Interval, Values
from arguendo_core.data.table import Categories, Examples, Numbers
from arguendo_core.rules.rule import Conjunction, Rule
from arguendo_learners.base import LearnerSettings

__all__ = [
    "Categories",
    "Conjunction",
    "Examples",
    "Interval",
    "LearnerSettings",
    "Numbers",
    "Rule",
    "Values",
]
