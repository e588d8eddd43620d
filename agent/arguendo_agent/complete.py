"""Which of a site's rows a run can use."""

import numpy as np

from arguendo_core import text
from arguendo_core.data.complete import lacking, undefined
from arguendo_core.data.table import Examples
from arguendo_core.errors import DataError, ProtocolError
from arguendo_core.messages.session import Begin
from arguendo_core.rules.wording import visible
from arguendo_core.settings.spec import RunSpec


def split(examples: Examples, begin: Begin, spec: RunSpec, site: str) -> tuple[Examples, Examples]:
    """The complete rows, and the others.

    Under noise no refusal may depend on a cell, so a row in which a term is undefined is one of
    the others. With exact sums it is an error.
    """
    _check(begin, spec)
    out = lacking(examples.table, begin.complete)
    for label, expression in zip(begin.labels, begin.defined, strict=True):
        rows = undefined(examples.table, expression) & ~out
        if rows.any() and not spec.epsilon:
            fault = f"{visible(label[:200])} is undefined"
            advice = (
                "as the logarithm of 0 is, or a division by 0. Write a term that has a value in "
                "every row, such as log(x + 1), or list the value under missing in a study schema"
            )
            count, first = text.count(int(rows.sum()), "row"), examples.ids[rows][0]
            raise DataError(
                f"site {site}: {fault} in {count}, the first of them row {first}, {advice}.",
                f"{fault} in some of its rows, {advice}",
            )
        out |= rows
    kept = examples.take(np.flatnonzero(~out)) if out.any() else examples
    return kept, examples.take(np.flatnonzero(out))


def _check(begin: Begin, spec: RunSpec) -> None:
    try:
        if not set(begin.complete) <= begin.schema.by_name.keys():
            raise ValueError
        if len(begin.labels) != len(begin.defined) or (begin.complete and not spec.drops):
            raise ValueError
        if begin.defined and spec.strategy not in ("sealed", "validate"):
            raise ValueError
        for expression in begin.defined:
            expression.check(begin.schema)
    except ValueError:
        raise ProtocolError("the coordinator sent a malformed Begin") from None
