"""`describe`: the study's Table 1, by outcome and by site."""

from dataclasses import replace

from arguendo_coordinator.description import differences, noisy, noisy_checks
from arguendo_coordinator.description.exact import ExactTable
from arguendo_coordinator.description.terms import column_terms
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.spelling import spelled
from arguendo_core.data.response import tabulated_schema
from arguendo_core.data.schema import Kind
from arguendo_core.formats.description import Cohort, Description, RowFlow
from arguendo_core.rules.wording import ordered_categories, spelling

_CHECKS_SHARE = 0.3  # under noise, the most of the budget that goes on checking the sites


def table_one(study: Federation) -> Description:
    response = study.spec.response
    federation = replace(study, schema=tabulated_schema(study.schema, response))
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
        gaps = noisy_checks.check(study, _CHECKS_SHARE, labels=labels)
        description.checked = bool(gaps)
        description.differences = differences.widest(gaps[:1], gaps[1:])
        overall, *by_class = noisy.cohorts(federation, schema, binnings, labels)
        description.flow = _flow(overall.rows or 0, federation.rows_unlabelled)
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
