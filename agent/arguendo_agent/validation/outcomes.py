"""The statistics that show how well a model predicts a number, a count or a time to an event."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from arguendo_agent.admission import check_models
from arguendo_agent.validation.scoring import at_site, row_sets
from arguendo_core.arrays import Floats, Integers
from arguendo_core.bits import Indices
from arguendo_core.data.response import Response
from arguendo_core.data.schema import Schema
from arguendo_core.data.table import Examples
from arguendo_core.errors import ProtocolError
from arguendo_core.messages.outcome_scores import LIMB, OutcomeScoring, RankOutcomes, ScoreOutcomes
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.validation import SUM_STEPS
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.bins import gathered
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, sides
from arguendo_core.validation import errors, survival
from arguendo_core.validation.measures import Measured

_MOST_CELLS = 2_000_000  # in one question
_FAR = 1e7  # in units. No value counts as further out, so that its square's sum fits in two limbs
_FAR_PLACE = 60
# Under noise: the most that a row's influence counts as, and the risks' budget beside the table's.
_MOST_INFLUENCE, _RISKS_SHARE = 3, 0.2
_SLACK = 1 + 2**-40  # covers the rounding of a square root
_OWN_BINS = 200  # of risk and of time, for the site's own concordance


class OutcomeScorer:
    """`parts` are the rows that each of the question's models scores."""

    def __init__(
        self,
        site: str,
        schema: Schema,
        response: Response | None,
        scoring: OutcomeScoring,
        parts: Sequence[Examples],
        min_group: int,
    ) -> None:
        models = [replace(model, schema=schema) for model in scoring.models]
        self._outcome = _checked(scoring, models, response, len(parts))
        self._scoring, self._min_group = scoring, min_group
        self._sets = row_sets(scoring.subgroups, parts)
        self._outcomes = np.hstack([rows.outcomes for rows in parts if rows.outcomes is not None])
        pairs = zip(models, parts, strict=True)
        with np.errstate(all="ignore"):
            scored = np.hstack([self._scored(at_site(site, m), rows) for m, rows in pairs])
        self._places = np.nan_to_num(scored[0]).clip(-_FAR_PLACE, _FAR_PLACE)
        self._features = np.nan_to_num(scored[1:]).clip(-(_FAR**2), _FAR**2)
        self._cells = np.searchsorted(scoring.edges, self._places, side="right")
        # Under noise, a row is among all the rows, and in one subgroup at most.
        self._memberships = min(len(self._sets), 2)

    def _scored(self, model: RuleModel, rows: Examples) -> Floats:
        """Each row's place, and then its features. Those start with 1, observed and predicted."""
        family, outcomes, scoring = model.family, rows.outcomes, self._scoring
        assert family and outcomes is not None
        expected, centre = family.expected(model.scores(rows.table)[0]), scoring.centre
        if family.name == "time":
            hazard = family.cumulative_hazard(scoring.horizon) * expected
            risk = -np.expm1(-hazard)
            return np.array([np.log(hazard) - centre, np.ones_like(risk), outcomes[1], risk])
        if family.name == "count":
            counts, exposures = outcomes
            values = np.array([counts, expected * exposures, np.exp(centre) * exposures])
            features = errors.of_counts(*(values / scoring.unit).clip(max=_FAR))
            return np.vstack([np.log(values[1]) - centre, features])
        low, high = family.residuals or (0, 0)
        covered = (expected + low <= outcomes[0]) & (outcomes[0] <= expected + high)
        values = ((np.array([outcomes[0], expected]) - centre) / scoring.unit).clip(-_FAR, _FAR)
        return np.vstack([values[1], errors.of_numbers(values[0], values[1], covered * 1.0)])

    def ranks(self, question: RankOutcomes) -> Draft:
        size = self._scoring.cells
        counts = np.array([np.bincount(self._cells[rows], minlength=size) for rows in self._sets])
        if question.rho and self._outcome == "time":
            noisy = Statistic(counts, (), sensitivity=math.sqrt(self._memberships) * _SLACK)
            return Draft(Sums(), {"cells": noisy})
        if question.rho:
            sums = self._noisy_sums([self._features[:, rows] for rows in self._sets], 1)
            return Draft(Sums(), {"sums": sums})
        below = counts.cumsum(axis=1)
        both = np.array([below, below[:, -1:] - below])
        figures = {
            "sides": Statistic(both, ((both[0]), (both[1]))),
            "sums": self._by_set([self._features[:, rows] for rows in self._sets]),
        }
        if len(question.around) == 3 and self._outcome == "time":
            times = self._outcomes[0, self._outcomes[1] == 1]
            places = np.searchsorted(np.sort(question.around), times)
            figures["around"] = Statistic(np.bincount(places, minlength=4)[1:3])
        return Draft(Sums(), figures)

    def _by_set(self, values: Sequence[Floats]) -> Statistic:
        sizes = np.array([rows.sum() for rows in self._sets])[:, None]
        sums = np.array([np.rint(lot * SUM_STEPS).sum(axis=-1) for lot in values])
        return _wide(sums, sides(sizes, len(self._cells)))

    def score(self, question: ScoreOutcomes) -> Draft:
        is_time, times = self._outcome == "time", np.array(question.times)
        size = sum(len(chosen.kept) + 1 for chosen in question.sets)
        means = [len(chosen.means) for chosen in question.sets]
        if (
            means != [0 if is_time else errors.FEATURES] * len(self._sets)
            or size * (len(times) + 1) > _MOST_CELLS
            or (np.diff(times, prepend=0) <= 0).any()
            or (is_time and self._scoring.horizon not in times)
        ):
            raise ProtocolError("a malformed ScoreOutcomes")
        if question.rho:
            question = replace(question, gather=False)
            noisy = self._noisy_table(question, size) if is_time else self._noisy_spreads(question)
            return Draft(Sums(), noisy)
        members, bins = self._binned(question)
        summed = *self._features[[0, 2]], self._places if is_time else self._features[1]
        sums = np.array([np.bincount(bins, np.rint(x[members] * SUM_STEPS), size) for x in summed])
        figures = {"bins": _wide(sums * 1.0, ((np.bincount(bins, minlength=size)),))}
        if is_time:
            events = ((np.array(int(self._outcomes[1].sum()))),)
            ties = Statistic(survival.tied_pairs(self._outcomes, times), events, bound=None)
            figures |= {"table": self._life_table(question, members, bins, size), "ties": ties}
        else:
            figures["influences"] = self._by_set(self._squared_influences(question, _FAR**2, _FAR))
        return Draft(Sums(), figures | self._own())

    def _binned(self, question: ScoreOutcomes) -> tuple[Indices, Indices]:
        """Each row once for each set that it is in, and its bin among those of all the sets."""
        binned, start = [], 0
        for rows, chosen in zip(self._sets, question.sets, strict=True):
            bins, size = (
                np.searchsorted(np.sort(chosen.kept), self._cells[rows]),
                len(chosen.kept) + 1,
            )
            binned.append(
                start + (gathered(bins, size, self._min_group) if question.gather else bins)
            )
            start += size
        return np.concatenate([*map(np.flatnonzero, self._sets)]), np.concatenate(binned)

    def _squared_influences(self, question: ScoreOutcomes, far: float, most: float) -> list[Floats]:
        """By set, measure × row. Features are clipped at `far`, and influences at `most`."""
        features, squares = self._features.clip(-far, far), []
        for rows, chosen in zip(self._sets, question.sets, strict=True):
            found = errors.influences(self._outcome, features[:, rows], np.array(chosen.means))
            squares.append(np.nan_to_num(found).clip(-most, most) ** 2)
        return squares

    def _noisy_sums(self, values: Sequence[Floats], most: float) -> Statistic:
        """By set, from values that are entry × row, and count as `most` at most."""
        stepped = [np.rint(lot.clip(-most, most) * SUM_STEPS).astype(np.int64) for lot in values]
        sums, bound = np.array([lot.sum(axis=1) for lot in stepped]), most * SUM_STEPS
        length = bound * math.sqrt(sums.shape[1] * self._memberships) * _SLACK
        return Statistic(sums, (), SUM_STEPS, bound, length)

    def _noisy_spreads(self, question: ScoreOutcomes) -> dict[str, Statistic]:
        squares = self._squared_influences(question, 1, _MOST_INFLUENCE)
        return {"influences": self._noisy_sums(squares, _MOST_INFLUENCE**2)}

    def _noisy_table(self, question: ScoreOutcomes, size: int) -> dict[str, Statistic]:
        (members, bins), most = self._binned(question), math.sqrt(self._memberships) * _SLACK
        table = self._life_table(question, members, bins, size).values
        risks = np.rint(self._features[2, members].clip(0, 1) * SUM_STEPS)
        sums = np.bincount(bins, risks, size).astype(np.int64)
        return {
            "table": Statistic(table, (), sensitivity=most),
            "risks": Statistic(sums, (), SUM_STEPS, SUM_STEPS, most * SUM_STEPS, _RISKS_SHARE),
        }

    def _life_table(
        self, question: ScoreOutcomes, members: Indices, bins: Indices, size: int
    ) -> Statistic:
        """Whatever the intervals, nothing is told of the events in one that has only a few."""
        events, length = self._outcomes[1], len(question.times) + 1
        places, happened = survival.intervals(self._outcomes, np.array(question.times)), events == 1
        if question.gather:
            wanted = [question.times.index(self._scoring.horizon)]
            places[happened] = gathered(places[happened], length, self._min_group, wanted)
        table = survival.life_table(bins, events[members], places[members], (size, length))
        alike = np.array(
            [np.zeros(length, np.int64), np.bincount(places[happened], minlength=length)]
        )
        return Statistic(table, ((table.sum(axis=(1, 2), keepdims=True)), (alike)))

    def _own(self) -> dict[str, Statistic]:
        """So many measures would give away the values of one group, so they need two."""
        rows, is_time = len(self._cells), self._outcome == "time"
        events = int(self._outcomes[1].sum()) if is_time else rows
        names = survival.NAMES if is_time else errors.NAMES[self._outcome]
        fits = np.zeros((len(names) + 1, 3))
        if rows >= 2 * self._min_group and events >= self._min_group:
            for at, found in enumerate(self._own_survival() if is_time else self._own_errors()):
                fits[at] = (1, *found) if found else 0
            fits[-1] = 1, *self._features[1:3].sum(axis=1)
        values = np.rint(fits.clip(-1e12, 1e12) * SUM_STEPS).astype(np.int64)
        everyone = ((np.array(rows)),)
        return {
            "own rows": Statistic(np.array([rows]), everyone, own=True),
            "own fits": Statistic(values, (*everyone, (np.array(events))), SUM_STEPS, own=True),
        }

    def _own_errors(self) -> list[Measured | None]:
        means, rows = self._features.mean(axis=1), len(self._cells)
        values, _ = errors.measures(self._outcome, means)
        spreads = np.linalg.norm(errors.influences(self._outcome, self._features, means), axis=1)
        pairs = zip(values.tolist(), (spreads / rows).tolist(), strict=True)
        return [None if math.isnan(value) else Measured(value, error) for value, error in pairs]

    def _own_survival(self) -> list[Measured | None]:
        horizon, outcomes = self._scoring.horizon, self._outcomes
        edges, tops = np.union1d(_spaced(outcomes[0]), [horizon]), _spaced(self._places)
        bins, places = np.searchsorted(tops, self._places), survival.intervals(outcomes, edges)
        table = survival.life_table(bins, outcomes[1], places, (len(tops), len(edges) + 1))
        sums = [np.bincount(bins, x, len(tops)) for x in (*self._features[[0, 2]], self._places)]
        tied, alike = survival.tied_pairs(outcomes, edges).tolist()
        edge, untied = int(np.searchsorted(edges, horizon)), 1 - tied / max(alike, 1)
        found = survival.measures(table * 1.0, np.array(sums), edge, untied)
        # The risk by a time that only a few events precede would tell of them.
        early = table[:, 1, : edge + 1].sum()
        few = any(0 < count < self._min_group for count in (early, table[:, 1].sum() - early))
        return [*found[:2], None if few else found[2]]


def _spaced(values: Floats) -> Floats:
    """All the different values, or as many evenly spread ones as there may be bins."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), _OWN_BINS)).round().astype(int)
    return np.unique(np.sort(values)[ranks])


def _wide(sums: Floats, about: tuple[ArrayLike, ...]) -> Statistic:
    """From sums in `SUM_STEPS`. The two limbs are on a new first axis."""
    high = np.trunc(sums / LIMB)
    limbs: Integers = np.array([high, sums - high * LIMB]).astype(np.int64)
    return Statistic(limbs, about, SUM_STEPS, None)


def _checked(
    scoring: OutcomeScoring, models: Sequence[RuleModel], response: Response | None, parts: int
) -> str:
    check_models(models)
    if (
        response is None
        or [model.family.name for model in models] != [response.outcome] * parts
        or not 2 < scoring.cells <= _MOST_CELLS // (1 + len(scoring.subgroups))
        or scoring.unit <= 0
    ):
        raise ProtocolError("a malformed question about predictions")
    return response.outcome
