"""A site's counts of what would mislead a study, for the coordinator to judge by the totals."""

from typing import TypeAlias

import numpy as np

from arguendo_agent.admission import outline
from arguendo_agent.roles.base import out_of_turn
from arguendo_core import text
from arguendo_core.bits import Indices
from arguendo_core.data.schema import Schema
from arguendo_core.data.site_data import RowData
from arguendo_core.messages.statistics import Sums
from arguendo_core.messages.survey import CountEndings, CountRepeats
from arguendo_core.reading import endings, identifiers
from arguendo_core.settings.spec import RunSpec
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import counted

FaultQuestion: TypeAlias = CountRepeats | CountEndings


def answer(
    question: FaultQuestion, data: RowData, spec: RunSpec, schema: Schema | None, rows: Indices
) -> Draft:
    """About these `rows` of the table. There is a `schema` once the run has begun."""
    noisy, response = bool(spec.epsilon), spec.response
    hidden = noisy or spec.masked
    if isinstance(question, CountEndings) and hidden and schema and response and response.event:
        counts = endings.counted_by_row(data, schema, response, rows)
        return Draft(Sums(), {"endings": counted(counts, noisy)})
    if isinstance(question, CountRepeats) and noisy and question.columns:
        offered = {text.key(column.name) for column in outline(data, spec).columns}
        # One row more or fewer changes a column's repeats by 1 at most.
        repeats = [
            identifiers.repeated(name, data.names(name).take(rows)).sum()
            if text.key(name) in offered
            else 0
            for name in question.columns
        ]
        return Draft(Sums(), {"repeats": counted(np.array(repeats), noisy, len(repeats))})
    raise out_of_turn(question)
