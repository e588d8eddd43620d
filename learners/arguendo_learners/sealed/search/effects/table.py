"""From the fits and the counts to the record that is published beside a model."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arguendo_core.formats.effects import (
    Coefficient,
    Counts,
    Effects,
    Reason,
    TermEffects,
    UnadjustedFit,
)
from arguendo_core.model.model import RuleModel
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.whole_terms import Part, WholeTerm
from arguendo_learners.sealed.search.publishing import digits
from arguendo_learners.sealed.search.sites import Sites
from arguendo_learners.sealed.shared.layout import ScoreLayout

_DIGITS = 12  # a formula's columns may nearly repeat each other


@dataclass(frozen=True, eq=False)
class Findings:
    """Of each whole term: its unadjusted fit, and any counts of its levels and the other rows."""

    wholes: Sequence[WholeTerm]
    alone: Sequence[Estimates | Reason]
    overall: Counts
    levels: Sequence[Sequence[Counts]]


def tabulated(
    sites: Sites, model: RuleModel, adjusted: Estimates | Reason, findings: Findings
) -> Effects:
    """`adjusted` are the model's own estimates. A term that it does not show is left out."""
    places, guidance, terms = dict(_places(model)), sites.spec.guidance, []
    numbers = {key: number for number, key in enumerate(places, 1)}
    # The other terms were picked, and shrunk, by the same outcomes, so no variance is the true one.
    if guidance.search:
        adjusted = "beside a search"
    elif guidance.penalty and not sites.spec.recalibrate:
        adjusted = "penalised"
    for whole, alone, levels in zip(findings.wholes, findings.alone, findings.levels, strict=True):
        if not (parts := [part for part in whole.parts if part.key in places]):
            continue
        counted = dict(zip((p for p in whole.parts if p.level is not None), levels, strict=False))
        record = TermEffects(
            label=whole.label,
            coefficients=[Coefficient(**places[p.key], counts=counted.get(p)) for p in parts],
            searched=whole.searched,
            beside=tuple(other.label for other in whole.beside),
            reference=levels[-1] if levels else None,
        )
        _add_unadjusted(record, parts, alone, sites.layout)
        if isinstance(alone, Estimates):
            record.robust, record.fit = alone.robust, _fit(whole, alone, numbers, sites.layout)
        tested = [part for part in parts if not part.is_gap] or parts
        _add_test(record, "test", adjusted, tested)
        _add_test(record, "unadjusted_test", alone, tested)
        if bends := [part for part in parts if part.nonlinear]:
            _add_test(record, "nonlinear_test", adjusted, bends)
        wider = _wider(model, whole.label)
        if more := [p for other in findings.wholes if other.label in wider for p in other.parts]:
            _add_test(record, "wider_test", adjusted, [*parts, *more])
        terms.append(record)
    return Effects(counts=findings.overall, terms=terms)


def with_counts(model: RuleModel, effects: Effects) -> RuleModel:
    """The model, with the counts that its table publishes for its slopes over two values."""
    linear = list(model.linear)
    for term in effects.terms:
        for own in (own for own in term.coefficients if own.kind == "linear" and own.counts):
            slope = linear[own.position]
            summary = next(s for s in model.summaries if s.column == slope.column)
            # The table's level is the higher value, and its reference has the gaps too.
            lower = None if summary.missing else term.reference
            if counts := own.counts if slope.reference == summary.low else lower:
                rows = () if model.family.has_classes or not counts.rows else (counts.rows,)
                linear[own.position] = replace(slope, counts=counts.by_class or rows)
    return replace(model, linear=tuple(linear))


def _places(model: RuleModel) -> Iterator[tuple[Hashable, dict[str, Any]]]:
    """Each coefficient's key, as a `Part` has it, and where the model holds it."""
    keys: dict[str, Sequence[Hashable]] = {
        "rule": [rated.rule.body for rated in model.rules],
        "linear": [(t.column, t.low, t.high, t.reference, t.shift) for t in model.linear],
        "design": [column.name for column in model.formula.columns] if model.formula else [],
    }
    for kind, own in keys.items():
        yield from ((key, {"kind": kind, "position": at}) for at, key in enumerate(own))


def _add_unadjusted(
    record: TermEffects, parts: Sequence[Part], alone: Estimates | Reason, layout: ScoreLayout
) -> None:
    for part, coefficient in zip(parts, record.coefficients, strict=True):
        fault = alone if isinstance(alone, str) else alone.fault(part)
        if isinstance(alone, Estimates) and fault in (None, "separated"):
            (weights,), covariance = alone.of([part])
            variances = (layout.effects @ covariance * layout.effects).sum(axis=1)
            coefficient.weights = digits(layout.basis @ weights)
            coefficient.errors, coefficient.separates = digits(np.sqrt(variances)), bool(fault)
        elif fault:
            coefficient.reasons["weights"] = fault


def _fit(
    whole: WholeTerm, alone: Estimates, numbers: Mapping[Hashable, int], layout: ScoreLayout
) -> UnadjustedFit | None:
    shown = (part for each in (*whole.beside, whole) for part in each.parts if part.key in numbers)
    if not (parts := [part for part in shown if alone.fault(part) in (None, "separated")]):
        return None
    weights, covariance = alone.of(parts)
    mapping = np.kron(np.eye(len(parts)), layout.effects[layout.reported])
    return UnadjustedFit(
        terms=tuple(numbers[part.key] for part in parts),
        weights=tuple(digits(layout.basis @ own, _DIGITS) for own in weights),
        covariance=tuple(digits(line, _DIGITS) for line in mapping @ covariance @ mapping.T),
    )


def _wider(model: RuleModel, label: str) -> set[str]:
    """A formula's other terms that have a function of the columns of each of its variables."""
    if not model.formula:
        return set()
    # A test for a gap is no function of its column's values.
    uses = {
        own.label: frozenset(n.name for n in own.expression.nodes() if n.op in ("column", "is"))
        or frozenset([own.label])
        for own in model.formula.variables
    }
    terms = {term.label: {uses[name] for name in term.variables} for term in model.formula.terms}
    return {
        other
        for other, own in terms.items()
        if other != label and all(any(used <= wider for wider in own) for used in terms[label])
    }


def _add_test(
    record: TermEffects, name: str, fit: Estimates | Reason, parts: Sequence[Part]
) -> None:
    found = "searched" if record.searched else fit
    test = found if isinstance(found, str) else found.test(parts)
    if isinstance(test, str):
        record.reasons[name] = test
    else:
        setattr(record, name, test)
