"""A formula's last fit under `--missing impute`: one for each imputation, and then their pool."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from arguendo_core import text
from arguendo_core.data.expression import apply, known, negated
from arguendo_core.errors import InputError
from arguendo_core.formats.effects import Reason
from arguendo_core.lockstep import both, together
from arguendo_core.messages.queries import Slope
from arguendo_core.statistics.statistic import is_group
from arguendo_learners.sealed.search.allowed import AllowedTerms
from arguendo_learners.sealed.search.columns import Column
from arguendo_learners.sealed.search.effects.estimates import Estimates
from arguendo_learners.sealed.search.effects.levels import count_levels
from arguendo_learners.sealed.search.effects.table import Findings
from arguendo_learners.sealed.search.effects.unadjusted import unadjusted
from arguendo_learners.sealed.search.effects.whole_terms import Part, WholeTerm
from arguendo_learners.sealed.search.exact.last_fit import last_fit
from arguendo_learners.sealed.search.fitting import Fitting
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.formula.groups import passing
from arguendo_learners.sealed.search.imputation.chains import imputed
from arguendo_learners.sealed.search.imputation.column_models import column_models
from arguendo_learners.sealed.search.imputation.pooling import pooled_estimates, pooled_fit
from arguendo_learners.sealed.search.result import Fit
from arguendo_learners.sealed.search.sites import Opening
from arguendo_learners.sealed.shared.slopes import Term

# One for each percent of the rows that is incomplete (White, Royston and Wood, 2011).
_FEWEST_IMPUTATIONS, _PER_SHARE = 20, 100


@dataclass(frozen=True, eq=False)
class _Part:
    """A part of the outcome, at the start of its fit."""

    opening: Opening
    fitting: Fitting
    basis: Basis
    columns: Sequence[Column]


def gaps_of(opening: Opening, basis: Basis | None) -> list[str]:
    """The columns that are to be imputed."""
    names = sorted(basis.design.inputs) if basis and opening.spec.imputes else []
    return [name for name in names if opening.marginals[name].missing]


def imputed_fit(
    opening: Opening,
    null: Fitting,
    allowed: AllowedTerms,
    columns: Sequence[Column],
    aliased: Sequence[Term],
    wholes: Sequence[WholeTerm],
) -> tuple[tuple[Fit, Estimates | Reason], Findings | None]:
    """What `last_fit` and `find_effects` give where no row has a gap."""
    basis, sites = allowed.basis, null.sites
    assert basis
    if not sites.layout.exact:
        raise InputError(
            f"--missing impute pools standard errors, and with {sites.layout.outputs} classes "
            "there are none. Join some classes, or use --missing drop."
        )
    gaps, part = gaps_of(opening, basis), _Part(opening, null, basis, columns)
    counted = [_with_gaps(whole, basis, gaps) for whole in wholes]
    # The levels are counted first, while the sites still have the rows as they were observed.
    counts, found = both(
        lambda: count_levels(sites, counted) if opening.with_effects else None,
        lambda: opening.meeting.hold(part, _impute),
    )
    fittings, incomplete = found
    for own in fittings[1:]:
        own.sites.unpublished = True
    nulls = [null.numbered(number) for number in range(1, len(fittings) + 1)]
    lasts, alone = both(
        lambda: together(
            partial(last_fit, opening, own, allowed, columns, aliased, wholes) for own in fittings
        ),
        lambda: _unadjusted(nulls, wholes, basis, gaps) if counts else [],
    )
    fit = pooled_fit([fit for fit, _ in lasts])
    assert fit.model.formula
    assert fit.model.formula.imputations
    adjusted = pooled_estimates(
        [own for _, own in lasts], sites.rows, fit.model.formula.imputations.widened
    )
    said = f"Imputed {text.listed(map(repr, gaps))} {len(fittings)} times"
    if is_group(incomplete, sites.rows, sites.min_group):
        said += f", in {incomplete:,} incomplete rows of {sites.rows:,}"
    fit = replace(fit, remarks=(f"{said}.", *fit.remarks))
    return (fit, adjusted), Findings(wholes, alone, *counts) if counts else None


def _impute(parts: Sequence[_Part]) -> list[tuple[list[Fitting], int]]:
    """For each part: its fits, and the incomplete rows. A value must suit all the parts at once."""
    first = max(parts, key=lambda part: len(part.basis.design.inputs))
    opening = first.opening
    names = sorted(first.basis.design.inputs)
    columns = [own for own in first.columns if own.binning.column in names]
    models, incomplete = both(
        lambda: column_models(opening, first.basis, columns),
        lambda: passing(opening, [negated(apply("*", *map(known, names)))])[0],
    )
    count = max(math.ceil(_PER_SHARE * incomplete / opening.rows), _FEWEST_IMPUTATIONS)
    missing = max(opening.marginals[name].missing for name in names) / opening.rows
    fits = imputed([part.fitting for part in parts], models, count, missing)
    return [(own, incomplete) for own in fits]


def _lacking(whole: WholeTerm, basis: Basis, gaps: Sequence[str]) -> list[str]:
    """The incomplete columns of a term's unadjusted fit."""
    columns = (
        basis.design.columns[basis.slopes.index(t)] for t in whole.terms if isinstance(t, Slope)
    )
    return sorted({name for own in columns for name in own.expression.columns if name in gaps})


def _with_gaps(whole: WholeTerm, basis: Basis, gaps: Sequence[str]) -> WholeTerm:
    """With one more level to count, so that a row with a gap is not taken for the reference."""
    names = _lacking(whole, basis, gaps)
    if not (names and any(part.level for part in whole.parts)):
        return whole
    level = Slope(0, 0, 1, 0, 1, expression=negated(apply("*", *map(known, names))))
    return replace(whole, parts=(*whole.parts, Part(None, level, {}, level, is_gap=True)))


def _unadjusted(
    nulls: Sequence[Fitting], wholes: Sequence[WholeTerm], basis: Basis, gaps: Sequence[str]
) -> list[Estimates | Reason]:
    """A term with no gap has the same fit in every imputation, so only the first makes that."""
    varied = [whole for whole in wholes if _lacking(whole, basis, gaps)]
    first, *others = together(
        partial(unadjusted, null, varied if number else wholes, True)
        for number, null in enumerate(nulls)
    )
    further = dict(zip(varied, zip(*others, strict=True), strict=True))
    return [
        pooled_estimates([own, *further.get(whole, ())], nulls[0].sites.rows)
        for whole, own in zip(wholes, first, strict=True)
    ]
