"""From the full model to a card's lines, by least squares on its score.

Rows weigh as in a Newton step halfway between that model and its mean score. At the full model
itself, the rows of which it is sure would count for nothing, though a card may get them wrong. With
exact sums they are the sites' rows. Under noise they are made up from the histograms, for free.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from arguendo_core import bits
from arguendo_core.arrays import Floats
from arguendo_core.data.table import Categories, Cells, Numbers, Table
from arguendo_core.families.arithmetic import chance_of
from arguendo_core.messages.queries import Slope
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.card.bands import in_bands
from arguendo_learners.sealed.search.card.choosing import WHOLE, Chooser
from arguendo_learners.sealed.search.card.scores import score_of, towards_event
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.formula.made_up import made_up
from arguendo_learners.sealed.search.joint import INTERCEPT, Derivatives, Joint, JointTerm
from arguendo_learners.sealed.search.quadratic import Quadratic
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.bins import Clause
from arguendo_learners.sealed.shared.layout import ScoreLayout
from arguendo_learners.sealed.shared.rounding import rounded
from arguendo_learners.sealed.shared.slopes import heights

_RIDGE = 0.25  # a few rows are not to earn many points
_MOST_POINTS = 9
# Of each point on the heaviest line, as a share of what the full model explains.
_POINT_PRICE = 0.002
_FIRST = 2  # the place of the first condition, after the intercept and the full model's score


@dataclass(frozen=True, eq=False)
class Lines:
    """A card's `points`, and what the full model expects of them.

    The total has this `mean` and `variance`. At its mean the event's score is `level`, and each
    point adds a `step`. That leaves some of the score's variance `unexplained`.
    """

    points: dict[Clause, int]
    mean: float
    variance: float
    level: float
    step: float
    unexplained: float


def rows_like(columns: Sequence[Column]) -> Table:
    """Made-up rows, with each column's share of gaps."""
    table, draws = made_up(columns), np.random.default_rng(1)

    def with_gaps(cells: Cells, share: float) -> Cells:
        gaps = draws.random(table.size) < share
        if isinstance(cells, Numbers):
            return Numbers(np.where(gaps, np.nan, cells.values))
        return Categories(np.where(gaps, -1, cells.codes).astype(np.int32), cells.names)

    shares = {column.binning.column: column.missing for column in columns}
    return Table({n: with_gaps(table.columns[n], own) for n, own in shares.items()}, table.size)


def moments(
    sites: Sites, full: RuleModel, entries: Sequence[JointTerm], rows: Table
) -> Derivatives:
    """The sums of products of 1, the event's score and the entries, as a loss of one output."""
    slope, towards = score_of(full, rows), towards_event(full)
    first = (INTERCEPT, JointTerm(slope))
    if sites.mechanism.exact:
        asked = copy(sites)
        asked.family = full.family
        halfway = towards * np.array([[slope.reference], [slope.unit / 2]])
        found = asked.derivatives(Joint(first, sites.layout.from_log_odds(halfway)), entries)
    else:
        found = _on_made_up(sites, full, slope, (*first, *entries), rows)
    change = np.eye(len(found.entries))
    change[1, :2] = slope.reference, slope.unit
    # A sign is that of a fit's coordinate, which for two classes is the first one's.
    flip = -towards if full.event else 1
    return replace(
        found,
        entries=tuple(replace(entry, sign=flip * entry.sign) for entry in found.entries),
        gradient=np.zeros((len(change), 1)),
        curvature=change @ found.curvature @ change.T,
    )


def _on_made_up(
    sites: Sites, full: RuleModel, slope: Slope, entries: Sequence[JointTerm], rows: Table
) -> Derivatives:
    assert slope.expression
    score = heights(slope, slope.expression.on(rows))
    bodies = (sites.grid.body(e.term) for e in entries[_FIRST:] if not isinstance(e.term, Slope))
    covered = (bits.to_mask(body.covers(rows), rows.size) for body in bodies)
    design = np.array([np.ones(rows.size), score, *covered])
    ratios = np.exp(slope.reference + score * slope.unit / 2)
    if full.event:
        weights = ratios / (1 + ratios) ** 2
    else:
        weights = chance_of(ratios * full.family.cumulative_hazard(sites.spec.at or 0))
    products = (design * weights) @ design.T * sites.rows / rows.size
    support = np.count_nonzero(design, axis=1)
    return Derivatives(tuple(entries), support, np.zeros(0), products[None])


def best_lines(
    found: Derivatives, columns: Sequence[Column], needed: Sequence[Collection[Clause]], most: int
) -> Lines:
    """At `most` so many, from the `moments`. There is one of each set of the `needed`."""
    size = len(found.entries)
    # The score is scaled to explain a fixed amount, so that a faint one is followed as closely.
    spread = _spread(found, [1])[0, 0]
    scale = math.sqrt(2 * WHOLE / max(spread * found.curvature[0, 0, 0], 1e-9))
    start = Joint(found.entries[:_FIRST], np.array([[0.0], [scale]]))
    ridges = np.append(np.full(_FIRST, 1e-9), np.full(size - _FIRST, _RIDGE))
    quadratic = Quadratic(found, start, ScoreLayout(1), ridges)
    clauses = {
        place: entry.term
        for place, entry in enumerate(found.entries)
        if place and found.support[place] and not isinstance(entry.term, Slope)
    }
    lots = [own for lot in needed if (own := {at for at in clauses if clauses[at] in lot})]
    members = Chooser(quadratic, clauses, columns, lots).chosen(most)
    weights = dict(zip(members, quadratic.solved(np.array([0, *members]))[1:, 0], strict=True))
    # One condition of each needed set has a point at least, of the sign that it must have.
    kept = (max(sorted(lot & {*members}), key=lambda at: abs(weights[at])) for lot in lots)
    least = {at: found.entries[at].sign or (-1 if weights[at] < 0 else 1) for at in kept}
    heaviest = max(map(abs, weights.values()), default=0) or 1

    def rounded_to(top: float) -> Lines:
        nearest = ((at, round(rounded(own * top / heaviest))) for at, own in weights.items())
        points = {clauses[at]: own or least[at] for at, own in nearest if own or at in least}
        lines, (bands, raised) = lines_of(found, points), in_bands(points, columns)
        return replace(lines, points=bands, mean=lines.mean + raised)

    def worth(lines: Lines) -> tuple[bool, float]:
        top = max(map(abs, lines.points.values()), default=0)
        explained = 1 - lines.unexplained / max(spread, 1e-12)
        return top <= _MOST_POINTS, rounded(float(explained) - _POINT_PRICE * top)

    return max(map(rounded_to, np.arange(0.6, _MOST_POINTS + 0.5, 0.1).tolist()), key=worth)


def lines_of(found: Derivatives, points: Mapping[Clause, int]) -> Lines:
    """Those in which some of the entries of the `moments` have these points."""
    terms = [entry.term for entry in found.entries]
    places, worth = [1, *map(terms.index, points)], np.array([0, *points.values()])
    means = found.curvature[0, 0, places] / found.curvature[0, 0, 0]
    spread = _spread(found, places)
    variance = float(worth @ spread @ worth)
    step = float(spread[0] @ worth) / max(variance, 1e-9)
    unexplained = max(spread[0, 0] - step**2 * variance, 0)
    return Lines(dict(points), float(means @ worth), variance, float(means[0]), step, unexplained)


def _spread(found: Derivatives, places: Sequence[int]) -> Floats:
    """The covariance of some entries, over the rows as they are weighed."""
    products = found.curvature[0][np.ix_([0, *places], [0, *places])] / found.curvature[0, 0, 0]
    return np.asarray(products - np.outer(products[0], products[0]))[1:, 1:]
