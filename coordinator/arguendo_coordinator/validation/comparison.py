"""Scores a model and its rival on the same rows, and gives the differences between them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from arguendo_coordinator.description.noisy_numbers import look_at
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.validation.scoring import Scores, planned, score
from arguendo_core import text
from arguendo_core.arrays import significant
from arguendo_core.errors import InputError
from arguendo_core.formats import model_file
from arguendo_core.formats.validation import Comparison, Contrast, Estimate, Figures
from arguendo_core.messages.session import Assessment, Beside
from arguendo_core.model.model import RuleModel
from arguendo_core.rules.rule import Conjunction
from arguendo_core.statistics.distribution import Distribution
from arguendo_core.validation import pairing
from arguendo_core.validation.pairing import Side
from arguendo_core.validation.plan import Pairing

# Under noise: the look at a score, as a part of Table 1's. Then the shares of the two sides in what
# is left, of which their pairing has the rest.
_LOOK, _EACH_SIDE = 0.2, 0.44


def compare(
    federation: Federation, model: RuleModel, subgroups: Mapping[str, Conjunction]
) -> Scores:
    """The model's scores, with the comparison in their validation."""
    spec = federation.spec
    rival = model_file.loads(spec.against or "")
    if not spec.against_column:
        federation.notes += seen_before(federation, rival, "The other model")
    rival = replace(rival, schema=federation.schema, summaries=())
    beside = Beside(rival, False, *_standard(federation, rival))
    share = _EACH_SIDE * federation.scoring.left
    first, second = (replace(federation, scoring=federation.scoring.part(share)) for _ in range(2))
    own = score(first, planned(first, model), "given", subgroups, beside=beside)
    assert own.validation
    assert own.measures
    alike = {"at": own.validation.horizon, "positive": spec.positive or model.event}
    second.spec = spec.model_copy(update=alike | {"thresholds": ()})
    swapped = replace(beside, model=model, is_first=True)
    other = score(second, planned(second, rival), "given", subgroups, beside=swapped)
    assert other.validation

    ranked = bool(spec.against_column) and spec.column_holds != "prediction"
    names = (*own.measures.ranking, *(() if ranked else own.measures.losses))
    figures = [
        [v.overall, *(v.subgroups.get(name, Figures()) for name in subgroups)]
        for v in (own.validation, other.validation)
    ]
    contrasts = [{n: _contrast(n, *two) for n in names} for two in zip(*figures, strict=True)]
    _pair(federation, own, other, contrasts)
    own.validation.comparison = Comparison(
        column=spec.against_column,
        holds=spec.column_holds if spec.against_column else None,
        overall=contrasts[0],
        subgroups={
            name: lot
            for name, lot in zip(subgroups, contrasts[1:], strict=True)
            if name in own.validation.subgroups
        },
    )
    if spec.against_column and own.measures.ranking:
        own.warnings += _backwards(federation, contrasts[0][own.measures.ranking[0]].against)
    return own


def seen_before(federation: Federation, model: RuleModel, called: str) -> Iterator[str]:
    fits = model.origin.fits
    if seen := [site for site in federation.spec.sites if any(site in fit.sites for fit in fits)]:
        yield (
            f"{called} was learned at {text.listed(seen)}. If these are the rows that it "
            "learned from, the figures flatter it."
        )


def _standard(federation: Federation, rival: RuleModel) -> tuple[float, float]:
    """A score's centre and scale, which need only be rough."""
    spec = federation.spec
    if not spec.against_column or (federation.privacy and spec.column_holds == "prediction"):
        return 0, 1
    name = rival.linear[0].column
    if federation.privacy:
        look = look_at(federation, [name], _LOOK)[name]
        if not look.found:
            return 0, 1
        low, centre, high = look.quantiles(np.array([0.1, 0.5, 0.9]))
        return significant(centre, 6), significant((high - low) / 2 or abs(centre) or 1, 2)
    found = federation.distributions([name])[name]
    assert isinstance(found, Distribution)
    if not found.counts.any():
        raise InputError(f"column {name!r} has no score in any row. Name another column.")
    family, (low, high) = rival.family, found.limits or (0, 0)
    risks = family.has_classes or bool(family.baseline_times)
    if spec.column_holds == "prediction" and risks and not 0 <= low <= high <= 1:
        raise InputError(
            f"column {name!r} cannot hold risks, since its values are not between 0 and 1. Divide "
            "percentages by 100, or leave out --column-holds to compare only how it ranks the rows."
        )
    centre, scale = found.winsorised()
    centre = centre if found.typical is None else found.typical
    return centre, significant(min(found.distance_from(centre) or scale, scale), 2)


def _contrast(name: str, own: Figures, other: Figures) -> Contrast:
    """The rows are the same, so what the group rule withholds of one side it does of both."""
    for side in own, other:
        if not getattr(side, name):
            reason = side.reasons.get(name) or side.reasons.get("rows", "noise")
            return Contrast(model=getattr(own, name), reason=reason)
    return Contrast(model=getattr(own, name), against=getattr(other, name))


def _pair(
    federation: Federation, own: Scores, other: Scores, contrasts: Sequence[Mapping[str, Contrast]]
) -> None:
    """Fill in the differences, for each set of rows."""
    assert own.measures
    assert other.measures
    names = list(contrasts[0])
    sides = [
        (Side(own.measures, first, names), Side(other.measures, second, names))
        for first, second in zip(own.sets, other.sets, strict=True)
    ]
    if own.measures.noisy:
        _pair_under_noise(federation, own, other, sides, contrasts)
        return
    for two, lot in zip(sides, contrasts, strict=True):
        if any(contrast.against for contrast in lot.values()):
            for contrast, gap in zip(lot.values(), pairing.jackknifed(names, *two), strict=True):
                if contrast.against:
                    contrast.difference, contrast.reason = gap, None if gap else "few rows"


def _pair_under_noise(
    federation: Federation,
    own: Scores,
    other: Scores,
    sides: Sequence[tuple[Side, Side]],
    contrasts: Sequence[Mapping[str, Contrast]],
) -> None:
    assert own.question
    assert own.question.beside
    assert other.question
    budget, lines, pairings = federation.scoring, 2 * len(contrasts[0]), list[Pairing]()
    noise = budget.noise(budget.left, lines * min(len(sides), 2))
    pilots = zip(own.question.pilots, other.question.pilots, strict=True)
    for (first, second), lot, (pilot, theirs) in zip(sides, contrasts, pilots, strict=True):
        rows = federation.rows / (max(len(sides) - 1, 1) if pairings else 1)
        limits = tuple(
            pairing.limit(c.model, c.against, rows, noise) if c.model and c.against else 1
            for c in lot.values()
        )
        slopes = first.slopes(pilot), second.slopes(theirs)
        pairings.append(Pairing(pilot=theirs, slopes=slopes, limits=limits))
    beside = replace(own.question.beside, plan=other.question.plan, pairings=tuple(pairings))
    totals = federation.total(replace(own.question, beside=beside, rho=budget.spend(1)), Assessment)
    products = totals.real("products", len(sides), 2, -1)
    for (first, second), lot, asked, sums in zip(sides, contrasts, pairings, products, strict=True):
        each = zip(lot.items(), first.again() - second.again(), sums.T, asked.limits, strict=True)
        for (name, c), draws, two, unit in each:
            if c.model and c.against:
                c.difference = pairing.under_noise(
                    name, c.model, c.against, draws, two * unit, totals.noise("products") * unit
                )


def _backwards(federation: Federation, ranking: Estimate | None) -> Iterator[str]:
    spec = federation.spec
    if ranking and ranking.value < 0.5:
        cure = {
            "score": "add --column-holds reversed-score",
            "reversed-score": "leave out --column-holds",
            "prediction": "it may be the chance of no event: take it from 1",
        }
        yield (
            f"{spec.against_column!r} ranks the rows worse than chance, so it may run the other "
            f"way, which would flatter the model. If so, {cure[spec.column_holds]}."
        )
