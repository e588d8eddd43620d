"""Extract rules: base models become decision tables in one space."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from arguendo_coordinator.merging.space import Floats, Measure, Space, in_steps
from arguendo_coordinator.merging.table import BaseModel, DecisionTable, shared
from arguendo_core.bits import Mask
from arguendo_core.data.conditions import complement
from arguendo_core.data.schema import Schema
from arguendo_core.rules.rule import Body, Conjunction, Remainder, Rule

FIT_ROUNDS = 5
PRIOR_WEIGHT = 0.05

Density = Callable[[Space, Mask, Floats], Measure]


@dataclass(frozen=True)
class Extracted:
    """A model's table, the regions that its rules state, and how many the cap left out."""

    table: DecisionTable
    stated: Mask
    capped: int

    def meets(self, other: "Extracted") -> bool:
        """Whether any two rules overlap. A default overlaps everything, and does not count."""
        return bool(self.table.space.overlaps(self.stated, other.stated, self.table.density).any())


def fit_density(space: Space, regions: Mask, examples: Floats) -> Measure:
    """How rows spread along each column, as far as the base rules' counts tell.

    Volume is a poor guide: `income > 50,000` may be most of a range and hold few of its rows. This
    is expectation-maximisation from the geometry, with the columns taken as independent. It stops
    early, because the counts leave much undecided.
    """
    density, counted = space.geometry.copy(), space.occupied(regions) & (examples > 0)
    for _, span in space.axes:
        testing = ~regions[:, span].all(axis=1) & counted
        if testing.any():
            sides, weights = regions[testing, span], examples[testing] / examples[testing].sum()
            shares = prior = density[span] / density[span].sum(dtype=np.float64)
            for _ in range(FIT_ROUNDS):
                inside = sides * shares
                expected = (inside * (weights / inside.sum(axis=1))[:, None]).sum(axis=0)
                shares = expected + PRIOR_WEIGHT * prior
            density[span] = in_steps(shares)
    return density


def extract(
    models: Mapping[str, BaseModel], schema: Schema, cap: int, density: Density = fit_density
) -> dict[str, Extracted]:
    space = Space((rule for model in models.values() for rule in model.rules), schema.study)
    outlines = {site: _outlines(space, model) for site, model in models.items()}
    examples = np.concatenate([model.counts.sum(axis=1) for model in models.values()])
    measure = density(space, np.vstack(list(outlines.values())), examples)
    return {
        site: _table(space, measure, model, outlines[site], schema.classes, cap)
        for site, model in models.items()
    }


def _parts(body: Body) -> tuple[Conjunction, tuple[Conjunction, ...]]:
    if isinstance(body, Remainder):
        return body.base, body.exceptions
    assert isinstance(body, Conjunction)
    return body, ()


def _outlines(space: Space, model: BaseModel) -> Mask:
    """Each rule's region, before its exceptions are cut out."""
    regions = [space.region(_parts(rule.body)[0]) for rule in model.rules]
    return np.array(regions, dtype=np.bool_).reshape(len(regions), space.size)


def subtract(space: Space, regions: Mask, body: Conjunction) -> Mask:
    """Disjoint regions that hold what `regions` do and `body` does not."""
    hit = space.occupied(regions & space.region(body))
    pieces, inside = [regions[~hit]], regions[hit]
    for condition in body.conditions if len(inside) else ():
        for outside in complement(condition):
            pieces.append(inside & space.region(Conjunction((outside,))))
        inside = inside & space.region(Conjunction((condition,)))
    remaining = np.vstack(pieces)
    return remaining[space.occupied(remaining)]


def _largest(sizes: Floats, cap: int) -> Mask:
    keep = np.zeros(len(sizes), dtype=np.bool_)
    keep[np.argsort(-sizes, kind="stable")[:cap]] = True
    return keep


def _disjoint(
    space: Space, measure: Measure, bodies: Sequence[Body], outlines: Mask, cap: int
) -> Iterator[tuple[Mask, int]]:
    """The regions in which each rule decides, and how many more the cap left out."""
    meets = space.overlaps(outlines, outlines, measure) > 0
    decided: list[Mask] = []

    def without(pieces: Mask, holes: Iterable[Conjunction]) -> tuple[Mask, int]:
        capped = 0
        for hole in holes:
            pieces = subtract(space, pieces, hole)
            if len(pieces) > cap:
                capped += len(pieces) - cap
                pieces = pieces[_largest(space.volumes(pieces, measure), cap)]
        return pieces, capped

    for index, body in enumerate(bodies):
        base, exceptions = _parts(body)
        pieces, capped = without(outlines[index : index + 1], exceptions)
        for other in np.flatnonzero(meets[index, :index]).tolist():
            their_base, their_exceptions = _parts(bodies[other])
            if their_base in exceptions or base in their_exceptions:
                continue  # two rules of one list, which are disjoint by now
            rivals = decided[other][space.occupied(decided[other] & outlines[index])]
            rivals = rivals[space.overlaps(pieces, rivals, measure).any(axis=0)]
            pieces, more = without(pieces, map(space.body, rivals))
            capped += more
        decided.append(pieces)
        yield pieces, capped


def _table(
    space: Space,
    measure: Measure,
    model: BaseModel,
    outlines: Mask,
    classes: tuple[str, ...],
    cap: int,
) -> Extracted:
    """A rule's counts are shared among its regions. The cap leaves out the emptiest regions."""
    rules, counts = list(model.rules), model.counts
    if model.default is not None:
        rules.append(Rule(Conjunction(), model.default))
        counts = np.pad(counts, ((0, 1), (0, 0)))
        outlines = np.vstack([outlines, space.region(Conjunction())])
    possible = np.flatnonzero(space.occupied(outlines))
    chosen = possible[_largest(counts[possible].sum(axis=1), cap)]
    bodies = [rules[index].body for index in chosen]
    parts = list(_disjoint(space, measure, bodies, outlines[chosen], cap))
    regions = np.vstack([outlines[:0], *(pieces for pieces, _ in parts)])
    owners = np.repeat(chosen, [len(pieces) for pieces, _ in parts])
    labels = np.array([classes.index(rule.label) for rule in rules], dtype=np.intp)[owners]
    counts = shared(counts, owners, space.volumes(regions, measure))
    kept = _largest(counts.sum(axis=1), cap)
    capped = len(possible) - len(chosen) + sum(lost for _, lost in parts) + int((~kept).sum())
    table = DecisionTable(space, measure, regions, labels, counts).take(kept)
    return Extracted(table, regions[kept & (owners < len(model.rules))], capped)
