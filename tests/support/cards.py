"""A card of points that is written by hand."""

from dataclasses import replace

from arguendo_core.data.conditions import Interval, Values
from arguendo_core.model.card import Card
from support.models import rule, schema_of, weighted

STEP = 0.5
LINES = (
    (1, Interval("age", 50, 70)),
    (3, Interval("age", 70)),
    (2, Values("smoker", frozenset(["yes"]), missing=True)),
    (-1, Interval("age", high=50), Interval("bmi", high=25)),
)


def written_card():
    """A total of t has log odds of t / 2 − 2."""
    schema = schema_of({"age": "number", "bmi": "number", "smoker": "category"})
    rules = [rule("yes", *tests, weights=(-p * STEP / 2, p * STEP / 2)) for p, *tests in LINES]
    card = Card(points=[p for p, *_ in LINES], step=STEP, centre=2, error=0.1, step_error=0.05)
    return replace(weighted(schema, rules, (1.0, -1.0)), card=card, shares=(0.7, 0.3))
