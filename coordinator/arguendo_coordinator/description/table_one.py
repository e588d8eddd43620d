"""`describe`: the study's Table 1, by outcome and by site."""

from dataclasses import replace

from arguendo_coordinator.description import differences, noisy
from arguendo_coordinator.description.exact import ExactTable
from arguendo_coordinator.description.terms import column_terms
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.spelling import spelled
from arguendo_core import text
from arguendo_core.data.response import tabulated_schema
from arguendo_core.data.schema import Kind
from arguendo_core.formats.description import Cohort, Description, RowFlow
from arguendo_core.messages.description import Summarise
from arguendo_core.messages.statistics import Sums
from arguendo_core.rules.wording import ordered_categories, spelling


def table_one(federation: Federation) -> Description:
    response = federation.spec.response
    federation = replace(federation, schema=tabulated_schema(federation.schema, response))
    binnings = column_terms(federation, [column.name for column in federation.schema.columns])
    schema = spelled(federation, {b.column: set(b.categories) for b in binnings if b.categories})
    labels = {}
    for column, binning in zip(schema.columns, binnings, strict=True):
        if ordered := ordered_categories(column, schema):
            labels[column.name] = list(ordered)
        elif column.kind is Kind.CATEGORY:
            labels[column.name] = [spelling(key, column) for key in binning.categories]
    description = Description(
        target=schema.target,
        noisy=not federation.mechanism.exact,
        kinds={column.name: column.kind for column in schema.columns},
        overall=Cohort(rows=None),
        by_class={},
        flow=_flow(federation.rows, federation.rows_unlabelled),
    )
    if description.noisy:
        totals = federation.total(
            Summarise(tuple(binnings), rho=federation.mechanism.spend(1)), Sums
        )
        counts = totals.real("counts", len(schema.classes), 1 + sum(b.size for b in binnings))
        kept = noisy.without_false_gaps(counts, binnings, totals.noise("counts"))
        overall, *by_class = (noisy.cohort(c, binnings, labels) for c in (kept.sum(0), *kept))
        if bare := [b.column for b in binnings if not b.thresholds and b.column not in labels]:
            federation.notes.append(
                f"Under noise a number is described only if the study schema gives its range. "
                f"Declare one for {text.listed(bare)}."
            )
        overall.classes = {c: own.rows for c, own in zip(schema.classes, by_class, strict=True)}
    else:
        table = ExactTable(federation, schema, binnings, labels)
        overall, *parts = table.cohorts()
        by_class, by_site = parts[: len(schema.classes)], parts[len(schema.classes) :]
        description.flow.complete, *complete = table.complete()
        for site, cohort, rows in zip(table.sites, by_site, complete, strict=True):
            flow = _flow(federation.sites[site].rows, federation.unlabelled[site], rows)
            description.by_site[site], description.flow_by_site[site] = cohort, flow
    description.overall = overall
    description.by_class = dict(zip(schema.classes, by_class, strict=True))
    if overall.rows and description.by_site:
        description.differences = differences.between_sites(description)
    if response and not response.event:
        description.by_class = {}
        for cohort in (overall, *description.by_site.values()):
            cohort.classes = {}
    return description


def _flow(rows: int, unlabelled: int, complete: int | None = None) -> RowFlow:
    return RowFlow(read=rows + unlabelled, unlabelled=unlabelled, used=rows, complete=complete)
