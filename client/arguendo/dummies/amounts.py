"""The range, the law and the rounding of a dummy column of numbers or dates."""

import math
from decimal import Decimal

import numpy as np

from arguendo.dummies import laws
from arguendo.dummies.facts import AMOUNTS, Facts
from arguendo.dummies.laws import Law
from arguendo_core.data import durations
from arguendo_core.data.schema import Kind
from arguendo_core.errors import InputError

_MOST_CODES = 6  # a range of so few whole numbers holds no fractions
# In deviates from the median. A declared range holds every row with room to spare, and a model's
# limits hold all but 2%. Intervals widen as a predictor's spread falls, and as an outcome's grows.
_RANGE_REACH, _OUTCOME_REACH, _LIMITS_REACH = 4, 3, 2.4
_WIDEST_RATIO = 200  # of the ends of an amount that starts at 0
# For columns that declare no range: by a word of their name, or by their part in the outcome.
_BODILY = {"bmi": (14, 45), "height": (140, 205), "weight": (35, 135), "age": (15, 100)}
_USUAL = {
    "weights": (0.5, 5.5),
    "exposure": (0.5, 10),
    "count": (0, 20),
    **_BODILY,
}
_DATES, _BIRTHS = (16436, 20088), (-14610, 10957)  # 2015 to 2024, and 1930 to 1999
_FOLLOW_UP_HOURS = 10 * durations.HOURS["years"]


def range_of(facts: Facts) -> tuple[float, float]:
    """The declared one, or a guess that reaches past whatever the column is compared with."""
    if declared := facts.settings.range:
        if not 1 / laws.VAST < declared[1] - declared[0] < laws.VAST:
            raise InputError(f"the range of {facts.name!r} is too wide or narrow. Correct it.")
        return declared
    usual = next((own for word, own in _USUAL.items() if word in {facts.part, *facts.words}), None)
    if facts.kind is Kind.DATE:
        usual = _BIRTHS if facts.words & {"birth", "born", "dob"} else _DATES
    elif facts.part in ("time", "entry"):
        unit = durations.stated(*facts.brief.study.column(facts.outcome["target"])) or "days"
        end = round(_FOLLOW_UP_HOURS / durations.HOURS[unit])
        times = facts.brief.model.family.baseline_times if facts.brief.model else ()
        usual = 0, max(times, default=end) / (1 if facts.part == "time" else 5)
    elif facts.predicted_by and (ends := facts.predicted_by.family.residuals):
        return min(ends[0], -1e-9), ends[1]  # the model gives the values, and this their scale
    if not facts.cuts:
        return usual or ((1, 3) if facts.factors else (0, 100))
    low, high = min(facts.cuts), max(facts.cuts)
    if usual:
        margin = (usual[1] - usual[0]) / 8
        least = min(usual[0], low - margin)
        return max(least, 0) if min(low, usual[0]) >= 0 else least, max(usual[1], high + margin)
    if {low, high} <= {0, 1} and facts.is_code:
        return 0, 1
    if facts.is_code:
        return low, high + 1
    return low - abs(low) / 2, high + (abs(high) or 10)


def ends_of(facts: Facts) -> tuple[float, float]:
    """That no cell passes. What is not known to be negative is taken not to be."""
    if facts.settings.range:
        return range_of(facts)
    told = (*(facts.overall.quartiles or ()), facts.summary.low, facts.summary.typical)
    least = next((value for value in told if value is not None), range_of(facts)[0])
    return 0 if least >= 0 and facts.kind is Kind.NUMBER else -math.inf, math.inf


def _is_code(facts: Facts) -> bool:
    low, high = range_of(facts)
    is_amount = facts.part in AMOUNTS or not facts.is_bare
    return high - low < _MOST_CODES and not (low % 1 or high % 1 or is_amount)


def law_of(facts: Facts) -> Law:
    """With no description: from a model's summary, or else from the range."""
    low, middle, high = facts.summary.low, facts.summary.typical, facts.summary.high
    if low is not None and middle is not None and high is not None:
        if high - low == 1 and middle in (low, high):
            upper = np.nan_to_num(facts.counted(), nan=0.7 if middle == high else 0.3)
            return laws.levels([low, high], [1 - upper, upper])
        return laws.through(low, middle, high, _LIMITS_REACH)
    low, high = range_of(facts)
    if _is_code(facts):
        codes = np.arange(low, high + 1).tolist()
        return laws.levels(codes, laws.falling(len(codes)))
    if middle is None:
        middle = _median(facts, low, high)
    elif not low <= middle <= high:
        low, high = sorted([middle / 2, middle * 2])
    return laws.through(low, middle, high, _OUTCOME_REACH if facts.part else _RANGE_REACH)


def _median(facts: Facts, low: float, high: float) -> float:
    """An amount is log-normal between its ends. An age, or what can be far below 0, is normal."""
    is_amount = facts.kind is Kind.NUMBER and -10 * low < high and "age" not in facts.words
    if is_amount and facts.part not in ("number", "time"):
        usual = (least for word, (least, _) in _BODILY.items() if word in facts.words)
        return math.sqrt(max(low, high / _WIDEST_RATIO, *(n for n in usual if n < high)) * high)
    return (low + high) / 2


def decimals_of(facts: Facts, law: Law) -> int:
    """As many as the exact published values have, or else enough to show the spread."""
    values, summary = law(laws.GRID).clip(*ends_of(facts)), facts.summary
    if facts.kind is Kind.DATE or facts.part == "count" or not (values % 1).any():
        return 0
    spread = float(values.std()) or 1
    enough = max(math.ceil(math.log10(3 / spread)), 0)
    told = None if facts.overall.margins else facts.overall.quartiles
    if summary.low is not None and summary.high is not None:
        told = told or (summary.low, summary.typical or 0, summary.high)
    if not told:
        return enough
    written = max(-int(Decimal(repr(float(own))).normalize().as_tuple().exponent) for own in told)
    return min(max(written, 0), enough + 1) if written > 0 or spread > 0.3 else enough
