"""The terms of a formula's fit, once it is known how its columns are spread."""

from collections.abc import Sequence

from arguendo_core import text
from arguendo_core.data.table import Table
from arguendo_core.errors import InputError
from arguendo_core.lockstep import both
from arguendo_core.model.formula import Design
from arguendo_core.settings.formula import Formula
from arguendo_learners.sealed.search.columns import CategoryColumn, Column, NumberColumn
from arguendo_learners.sealed.search.formula.basis import Basis
from arguendo_learners.sealed.search.formula.coding import Coder
from arguendo_learners.sealed.search.formula.groups import in_groups, passing
from arguendo_learners.sealed.search.formula.knots import exact_knots, noisy_knots
from arguendo_learners.sealed.search.formula.made_up import made_up, one_row
from arguendo_learners.sealed.search.sites import Opening


def inputs_of(opening: Opening) -> set[str]:
    """The columns of the run's formula, or of the design that it fits again."""
    if opening.design:
        return opening.design.inputs
    return opening.spec.formula.columns if opening.spec.formula else set()


def planned(opening: Opening, columns: Sequence[Column]) -> tuple[Basis | None, list[str]]:
    """The basis, if there is a formula, and what a reader must be told of it.

    With exact sums it takes one round trip, and one more for any knots. Under noise it takes none.
    """
    if not (inputs := inputs_of(opening)):
        return None, []
    exact, used = opening.mechanism.exact, [c for c in columns if c.binning.column in inputs]
    _check_placed(used, exact)
    rows, remarks = made_up(used), list[str]()
    if formula := opening.spec.formula:
        design, remarks = _coded(opening, formula, used, rows)
    else:
        assert opening.design
        design = _afresh(opening.design, opening.spec.recalibrate)
    basis = Basis(design, rows, [column.binning.column for column in columns], exact)
    if exact and not opening.spec.recalibrate:
        basis, warnings = _checked(opening, basis, rows)
        remarks += warnings
    if cancelling := basis.cancelling():
        remarks.append(
            f"Warning: {'; '.join(cancelling)} nearly repeats other terms, as a power of a "
            "calendar year does. Predictions hold, but bands and tests of whole terms may lack "
            "digits. Take the column from a value near its middle, as in I((year - 2010)^3)."
        )
    return basis, remarks


def _afresh(design: Design, recalibrate: bool) -> Design:
    """Without what the last fit found. Only a recalibration takes a gap as a prediction does."""
    unfitted = {"rows": 0, "missing_information": 0}
    design = design.with_columns(lambda column: column.model_copy(update=unfitted))
    if design.fills and not recalibrate:
        design = design.filled({}).model_copy(update={"fills": {}})
    return design.model_copy(update={"imputations": None})


def _checked(opening: Opening, basis: Basis, rows: Table) -> tuple[Basis, list[str]]:
    """With exact sums: the basis of the columns that keep to the group rule, and any warnings."""
    design, warnings = basis.design, []
    allowed, beyond = both(
        lambda: in_groups(opening, design, one_row(design.case), rows),
        lambda: passing(opening, basis.excesses()),
    )
    names, kept = [c.name for c in design.columns], {c.name for c in allowed.columns}
    if few := [name for name in names if name not in kept]:
        warnings.append(
            f"Warning: left out, as it would tell of fewer than {opening.min_group} rows: "
            f"{'; '.join(few)}. So this is not quite the formula's model. Join rare categories, "
            "simplify the term, or lower --min-group (policy.min_group)."
        )
    if far := [name for name, count in zip(names, beyond, strict=True) if count and name in kept]:
        warnings.append(
            f"Warning: in some rows {'; '.join(far)} lies thousands of standard deviations out. "
            "The fit held it to a limit there, so it is not the pooled fit. Check those values, "
            "or use a logarithm or a spline."
        )
    return basis.of(allowed), warnings


def _check_placed(columns: Sequence[Column], exact: bool) -> None:
    unplaced = [
        c.binning.column for c in columns if not isinstance(c, NumberColumn | CategoryColumn)
    ]
    if unplaced and exact:
        raise InputError(
            f"formula: {unplaced[0]!r} does not divide the rows that are used into two groups of "
            "the minimum size. Leave it out, or lower --min-group (policy.min_group)."
        )
    if unplaced:
        raise InputError(
            f"the noise hid the values of {text.listed(map(repr, unplaced))}, so the formula "
            "cannot be fitted, and the rest of the budget is not spent. Give each one's `range` or "
            "`categories` in the study schema, or raise --epsilon."
        )


def _coded(
    opening: Opening, formula: Formula, columns: Sequence[Column], rows: Table
) -> tuple[Design, list[str]]:
    terms = formula.terms()
    variables = dict.fromkeys(variable for term in terms for variable in term)
    unplaced = [variable for variable in variables if variable.knots and not variable.at]
    if unplaced and opening.mechanism.exact:
        knots = exact_knots(opening, unplaced)
    else:
        knots = {v: noisy_knots(v, v.expression.on(rows)) for v in unplaced}
    coder = Coder(opening.schema, columns, opening.marginals)
    places = {variable: knots.get(variable, variable.at) for variable in variables}
    design = coder.design(
        formula.text, terms, places, indicators=opening.spec.missing == "indicator"
    )
    told = (
        f"The knots of {variable.label} are at {', '.join(map(text.number, at))}."
        for variable, at in knots.items()
    )
    return design.with_columns(lambda column: column), [*told, *coder.remarks]
