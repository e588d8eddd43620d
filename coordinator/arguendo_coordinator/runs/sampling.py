"""What the sites must agree about people and weights, before anything is learned or scored."""

import math
from collections.abc import Iterator

import numpy as np

from arguendo_coordinator.runs.federation import Federation
from arguendo_core import lockstep, text
from arguendo_core.arrays import Floats, significant
from arguendo_core.errors import InputError
from arguendo_core.messages.sampling import WEIGHT_EDGES, CountPeople, CountWeights, Rescale
from arguendo_core.messages.session import Begun
from arguendo_core.messages.statistics import Sums
from arguendo_core.statistics import long_sums
from arguendo_core.statistics.mechanism import Mechanism
from arguendo_core.statistics.statistic import group_of_people

# People are counted by their rows: exactly up to 16, and then to within a fifth.
_SIZES = (*range(1, 16), *(math.ceil(2 ** (quarter / 4)) for quarter in range(16, 160)))
_PERIODS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_WHOLE_PEOPLE = 0.9  # the share that should keep all their periods
_SHARE = 0.04  # of a budget, for each question
_CLEAR, _SEEN, _FAINT = 4.0, 3.0, 1.5  # counts, in deviations of their noise
_REACH = 20  # cells above the commonest weights in which a few heavy rows are believed: × 1000


def agree_sampling(federation: Federation, budget: Mechanism) -> None:
    """Two round trips in a run with weights, and at most that in one with people."""
    spec = federation.spec
    if spec.epsilon:
        periods = _periods(federation, budget) if spec.person and spec.entry else 0
        request = Rescale(_bound(federation, budget) if spec.weights else 1, periods)
    else:
        unit, _ = lockstep.both(lambda: _mean_weight(federation), lambda: _count(federation))
        request = Rescale(unit)
    if spec.weights or request.periods:
        federation.ask_all(request, Begun)
    federation.periods = request.periods
    federation.notes += _notes(federation)


def _notes(federation: Federation) -> Iterator[str]:
    spec, given = federation.spec, federation.given and federation.given.sampling
    if spec.weights:
        yield f"The rows are weighted by {spec.weights!r}, but not where they are counted."
    elif given and given.weights:
        yield (
            f"The model was fitted with the weights in {given.weights!r}, and this run has none. "
            "Add --weights if these rows have them too."
        )
    if spec.epsilon or not (spec.person or spec.weights):
        return
    if spec.strategy == "describe":
        yield "The comparisons of sites take rows as independent, so some may be chance."
    else:
        yield f"The intervals are {'cluster-robust' if spec.person else 'robust'}."


def _count(federation: Federation) -> None:
    """Count the people, and make a group so many rows that it must hold `min_group` of them."""
    if not (person := federation.spec.person):
        return
    people = federation.total(CountPeople(_SIZES), Sums).whole("people", len(_SIZES))
    least = federation.min_group
    federation.people = int(people.sum())
    federation.group_rows = group_of_people(np.repeat(_SIZES, people.clip(0, least)), least)
    note = f"The rows are those of {text.count(federation.people, 'person', 'people')}"
    note += f", by {person!r} at each site. Counts are of rows"
    if federation.group_rows > least:
        note += f", and a group is {federation.group_rows:,} of them, so that it holds {least} "
        note += "people or more"
    federation.notes.append(f"{note}.")


def _mean_weight(federation: Federation) -> float:
    if not federation.spec.weights:
        return 1
    least = federation.min_group
    sums = federation.total(CountWeights(), Sums).whole("weights", long_sums.LENGTH)
    if not (rows := int(sums[0])):
        raise InputError(
            f"no row has a weight above 0 in {federation.spec.weights!r}. Check that column."
        )
    mean, deviation = long_sums.mean_and_deviation(sums)
    if rows / (1 + (deviation / mean) ** 2) < min(least, rows / 2):  # Kish's effective size
        raise InputError(
            f"a few rows have most of the weight in {federation.spec.weights!r}, so the results "
            "would tell of those rows alone. Check the largest weights, or trim them."
        )
    return mean


def _bound(federation: Federation, budget: Mechanism) -> float:
    """Under noise, the most that a row may weigh: as declared, or just above the heaviest seen."""
    name, settings = federation.spec.study.column(federation.spec.weights or "")
    if settings.range and settings.range[1] > 0:
        return settings.range[1]
    totals = federation.total(CountWeights(budget.spend(_SHARE)), Sums)
    scores = totals.real("weights", len(WEIGHT_EDGES) + 1)[:-1] / totals.noise("weights")
    if (top := _heaviest(scores)) is None:
        raise InputError(
            f"the noise hid how large the weights in {name!r} are. Give their `range` in the study "
            "schema, or raise --epsilon. The rest of the budget is not spent."
        )
    # Rows too few to show may lie a little further, unless the noise could not hide one.
    spare = totals.noise("weights") * _FAINT > 1
    bound = significant(WEIGHT_EDGES[min(top + spare, len(WEIGHT_EDGES) - 1)] * 1.005, 3)
    federation.notes.append(
        f"A weight over {text.number(bound)} counts as that, since noise needs a bound. It was "
        f"found from noisy counts, which can miss a few heavy rows: give {name!r} a `range` in the "
        "study schema to set it."
    )
    return bound


def _heaviest(scores: Floats) -> int | None:
    """The last cell that seems to hold rows. `scores` are counts over their noise."""
    runs = np.convolve(scores, np.ones(3), "same") / math.sqrt(3)
    fullest = int(np.maximum(scores, runs).argmax())
    if max(scores[fullest], runs[fullest]) < _CLEAR:
        return None
    seen = (scores > _SEEN + 0.5) | ((runs > _SEEN + 0.5) & (scores > _FAINT))
    top = fullest + int(np.flatnonzero(seen[fullest : fullest + _REACH]).max(initial=0))
    while top + 1 < len(scores) and scores[top + 1] > _FAINT:
        top += 1
    return top


def _periods(federation: Federation, budget: Mechanism) -> int:
    """Under noise, the most periods of follow-up that count for one person. 0 if each has one.

    Those who live longer have more periods, so to divide a person's rows by their number would
    bias the hazards. To end their follow-up after so many does not: that rests on the past alone.
    """
    totals = federation.total(CountPeople(_PERIODS, budget.spend(_SHARE)), Sums)
    counts = totals.real("people", len(_PERIODS))
    upto = np.where(counts > _SEEN * totals.noise("people"), counts, 0).cumsum()
    if upto[0] == upto[-1] > 0:
        return 0
    periods = max(_PERIODS[int(np.searchsorted(upto, _WHOLE_PEOPLE * upto[-1]))], 2)
    if totals.real("dependent", 1)[0] > max(_SEEN * totals.noise("dependent"), 0.5):
        federation.dependence = periods
    federation.notes.append(
        f"Each person's follow-up counts for its first {text.count(periods, 'row')}, in order of "
        "entry. The noise is that of so many rows, and counts are of rows."
    )
    return periods
