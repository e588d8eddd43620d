"""Learns again without a few wild rows, so that the model and the scores are the others'.

A row is wild if a number that a slope follows all the way lies far beyond all the others. It is
also wild if its target is among the furthest out, and lies far beyond the others from the model.
"""

from collections.abc import Iterator
from dataclasses import replace

from arguendo_coordinator import strategies
from arguendo_coordinator.runs.federation import Federation, Outcome
from arguendo_coordinator.validation.review import table_faults
from arguendo_core import text
from arguendo_core.arrays import Integers
from arguendo_core.lockstep import both
from arguendo_core.messages.session import Begun, Headcount
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.wild_rows import STRATEGIES, CountMisfits, Fences, Gauge, LeaveOut
from arguendo_core.model.model import RuleModel
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.statistics.statistic import is_small
from arguendo_core.statistics.totals import Totals
from arguendo_core.statistics.wild import BANDS, FEW, beyond, fence, furthest, gaps

_ALL_THE_WAY = 1e6  # ranges of a column
_APART = 8  # times as far out as the next row
_EXPLAINED = 16  # bands by which a model brings a row nearer: to a sixteenth


def learn(federation: Federation) -> Outcome:
    """The strategy's outcome. Under noise every row's pull is bounded, and none is looked for."""
    if federation.spec.strategy not in STRATEGIES or federation.privacy:
        return strategies.learn(federation)
    return _Fits(federation).tamed()


class _Fits:
    """The latest fit. The federation's rows, notes and rounds are those of that fit."""

    def __init__(self, federation: Federation) -> None:
        self._federation, self._notes = federation, list(federation.notes)
        self._rows, self._sites = federation.rows + federation.rows_held_out, federation.sites
        # A fit with no search takes so few round trips that the checks should add none.
        early = federation.spec.report and not federation.spec.guidance.search
        self._outcome, _ = both(
            lambda: strategies.learn(federation), lambda: early and table_faults(federation)
        )

    @property
    def _model(self) -> RuleModel:
        (model,) = self._outcome.models.values()
        model, given = self._outcome.full or model, self._federation.given
        return replace(model, summaries=given.summaries) if given and not model.summaries else model

    def tamed(self) -> Outcome:
        target = self._federation.schema.target
        guess = self._model.family.guess(self._distribution, target)
        fences = Fences(tuple(_gauges(self._model)), guess)
        if not (fences.gauges or guess):
            return self._outcome
        counts, varied = self._count(fences), self._distribution(target).varied if guess else 0
        lines = zip(fences.gauges, counts, strict=False)
        gauges = tuple(replace(gauge, fence=fence(line)) for gauge, line in lines)
        # A very wild row draws the model to itself, so it is judged by a model of the other rows.
        suspected = Fences(
            gauges, guess, _suspects(counts[-2], counts[-1], varied) if guess else BANDS
        )
        if suspected != fences:
            self._refit(fences := suspected)
            counts = self._count(fences)
        if guess:
            outermost, unexplained = _verdict(counts[-2], counts[-1], varied, fences.guess_fence)
            if min(unexplained, fences.guess_fence) < BANDS:
                self._refit(fences := Fences(gauges, guess, outermost, unexplained))
        self._federation.warnings += [*self._left_out(fences), *self._kept(fences, counts, varied)]
        return self._outcome

    def _distribution(self, column: str) -> Distribution:
        found = self._federation.distributions([column])[column]
        assert isinstance(found, Distribution)
        return found

    def _asked(self, fences: Fences) -> Totals:
        question = CountMisfits(fences, _ways(self._model) if fences.guess else ())
        return self._federation.total(question, Sums)

    def _count(self, fences: Fences) -> Integers:
        return self._asked(fences).whole("bands", -1, 2, BANDS)

    def _refit(self, fences: Fences) -> None:
        """Have the sites leave out the rows beyond these fences, and learn again if that is new."""
        federation, moved = self._federation, self._asked(fences).whole("moved", 2)
        if not moved.any():
            return
        request = LeaveOut(fences, _ways(self._model) if fences.guess else ())
        federation.sites, federation.table_faults = federation.ask_all(request, Begun), None
        rows = federation.total(Headcount(), Sums).whole("rows", -1).tolist()
        federation.rows, federation.rows_held_out, *_ = rows
        if moved[0]:
            federation.notes = list(self._notes)
            federation.history, federation.marginals = [], {}
            self._outcome = strategies.learn(federation)

    @property
    def _outcome_words(self) -> str:
        exposure = self._model.family.exposure
        return repr(self._federation.schema.target) + (f" for its {exposure!r}" if exposure else "")

    def _left_out(self, fences: Fences) -> Iterator[str]:
        federation = self._federation
        if not (left_out := self._rows - federation.rows - federation.rows_held_out):
            return
        columns = [repr(gauge.column) for gauge in fences.gauges if gauge.fence < BANDS]
        if max(fences.guess_fence, fences.model_fence) < BANDS:
            columns.append(self._outcome_words)
        lost = {
            name: _size(self._sites[name]) - _size(own) for name, own in federation.sites.items()
        }
        places = [name for name, rows in lost.items() if rows]
        if sum(lost.values()) < left_out:
            places.append("a site that keeps its own figures")
        rows, federation.rows_wild = text.count(left_out, "wild row"), left_out
        if is_small(left_out, federation.min_group):
            rows, federation.rows_wild = f"fewer than {federation.min_group} wild rows", None
        yield (
            f"Left out {rows} at {text.listed(places)}, where {' or '.join(columns)} lies far "
            "beyond all the others. The results are those of the other rows. A site's own log has "
            "the row's number, so that its owner can check it."
        )

    def _kept(self, fences: Fences, counts: Integers, varied: float) -> Iterator[str]:
        """Of rows that stand apart, but are too many to be taken for accidents."""
        lines = zip(fences.gauges, counts, strict=False)
        apart = [
            repr(gauge.column) for gauge, line in lines if fence(line, far=_APART) < gauge.fence
        ]
        if fences.guess:
            band = fence(counts[-1], varied, fence(counts[-2], varied, far=_APART), _APART)
            if band < (fences.model_fence or BANDS):
                apart.append(self._outcome_words)
        for column in apart:
            yield (
                f"In a small group of rows, {column} lies far beyond all the others. They are too "
                "many to be taken for accidents, so they count, and weigh heavily. "
                "If they hold a code or another unit, correct them or list the code as missing."
            )


def _size(site: Begun) -> int:
    return site.rows + site.held_out


def _suspects(to_guess: Integers, to_model: Integers, varied: float) -> int:
    """The fence for the targets that lie far out. A group that the model has explained is none."""
    band = fence(to_guess, varied)
    rows = beyond(to_guess, band)
    return BANDS if rows > FEW and 2 * beyond(to_model, band - _EXPLAINED) < rows else band


def _verdict(
    to_guess: Integers, to_model: Integers, varied: float, suspected: int
) -> tuple[int, int]:
    """Both fences for the targets. Those that were suspected need only still stand apart."""
    outermost = furthest(to_guess)
    if suspected == BANDS:
        return outermost, fence(to_model, varied, outermost)
    if beyond(to_guess, suspected) > FEW:
        outermost = suspected - _EXPLAINED
    rows = beyond(to_guess, suspected)
    apart = (band for _, band in gaps(to_model, outermost) if beyond(to_model, band) <= rows)
    return outermost, min(fence(to_model, varied, outermost), next(apart, BANDS))


def _gauges(model: RuleModel) -> Iterator[Gauge]:
    """For the slopes that go on beyond their column's range, as named ones do."""
    for summary in model.summaries:
        low, high, typical = summary.low, summary.high, summary.typical
        if low is None or high is None or typical is None or low == high:
            continue
        parts = model.every_part
        own = [term for part in parts for term in part.linear if term.column == summary.column]
        followed = any(part.formula and summary.column in part.formula.followed for part in parts)
        if followed or any(term.low < low or term.high > high for term in own):
            yield Gauge(summary.column, typical, high - low)


def _ways(model: RuleModel) -> tuple[RuleModel, ...]:
    """The model, and the same with slopes that never level off: either may explain a far row."""
    ranges, linear = {s.column: (s.low, s.high) for s in model.summaries}, []
    for term in model.linear:
        low, high = ranges.get(term.column, (None, None))
        far = _ALL_THE_WAY * (term.high - term.low)
        down = far if term.low == low and term.shift is None else 0
        up = far if term.high == high else 0
        linear.append(replace(term, low=term.low - down, high=term.high + up))
    continued = replace(model, linear=tuple(linear))
    return (model,) if continued.linear == model.linear else (model, continued)
