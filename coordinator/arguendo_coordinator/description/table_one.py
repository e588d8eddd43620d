"""`describe`: the study's Table 1, by outcome and by site."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from arguendo_coordinator.description import comparisons, differences, digits, noisy, noisy_checks
from arguendo_coordinator.description.exact import ExactTable
from arguendo_coordinator.description.terms import column_terms
from arguendo_coordinator.runs.federation import Federation
from arguendo_coordinator.runs.spelling import spelled
from arguendo_core import text
from arguendo_core.data.response import tabulated_schema
from arguendo_core.data.schema import Kind
from arguendo_core.data.study import StudySchema
from arguendo_core.formats.description import Cohort, ColumnFigures, Description, RowFlow
from arguendo_core.reading.vocabulary import BOOLEANS
from arguendo_core.rules.wording import ordered_categories, spelling

_CHECKS_SHARE = 0.3  # under noise, the most of the budget that goes on checking the sites
_YES_AND_NO = [*BOOLEANS, ["present", "absent"], ["positive", "negative"]]
_Value = TypeVar("_Value")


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
        labels=schema.study.labels([schema.target, *schema.by_name]),
        units={
            name: unit for name in schema.by_name if (unit := schema.study.column(name)[1].unit)
        },
        overall=Cohort(rows=None),
        by_class={},
        flow=_flow(federation.rows, federation.rows_unlabelled),
    )
    bins, few_gaps = {}, set()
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
        bins = {name: table.bins(name) for name in description.kinds}
        few_gaps = {name for name in description.kinds if table.gaps(name) < study.min_group}
        by_class, by_site = parts[: len(schema.classes)], parts[len(schema.classes) :]
        description.flow.complete, *complete = table.complete()
        for site, cohort, rows in zip(table.sites, by_site, complete, strict=True):
            flow = _flow(federation.sites[site].rows, federation.unlabelled[site], rows)
            description.by_site[site], description.flow_by_site[site] = cohort, flow
    description.overall = overall
    description.by_class = dict(zip(schema.classes, by_class, strict=True))
    if response and not response.event:
        description.by_class = {}
        for cohort in (overall, *description.by_site.values()):
            cohort.classes = {}
    _put_in_order(description, schema.study)
    description.yes = {name: yes for name, own in overall.columns.items() if (yes := _yes(own))}
    if len(description.by_class) > 1:
        description.endings = bool(response)
        if study.spec.person and study.people != study.rows:
            description.untested = "people"
        elif response and response.entry and not study.spec.person:
            description.untested = "periods"
        description.comparisons = {
            name: comparisons.compare(
                description, name, bins.get(name, {}), study.min_group if name in few_gaps else None
            )
            for name in description.kinds
            if name != study.schema.target  # a follow-up time is a part of the outcome
        }
    if not description.noisy:
        digits.coarsen(description, study.min_group)
    if overall.rows and description.by_site:
        description.differences = differences.between_sites(description)
    return description


def _yes(pooled: ColumnFigures) -> str | None:
    """The category that stands for yes, in a column that holds only that and no."""
    levels = {text.key(level): level for level in pooled.levels}
    pairs = (pair for pair in _YES_AND_NO if pooled.other == 0 and levels.keys() <= {*pair})
    return next((levels[yes] for yes, _ in pairs if yes in levels), None)


def _put_in_order(description: Description, study: StudySchema) -> None:
    classes = study.column(description.target)[1].categories
    description.kinds = _in_order(description.kinds, study.columns)
    description.by_class = _in_order(description.by_class, classes)
    parts = (*description.by_class.values(), *description.by_site.values())
    for cohort in (description.overall, *parts):
        cohort.classes = _in_order(cohort.classes, classes)
        cohort.columns = _in_order(cohort.columns, study.columns)
    for name in description.kinds:
        categories = study.column(name)[1].categories
        for cohort in (description.overall, *parts):
            if own := cohort.columns.get(name):
                own.levels = _in_order(own.levels, categories)


def _in_order(found: Mapping[str, _Value], listed: Iterable[str]) -> dict[str, _Value]:
    """Those that are `listed` come first, and the others stay in their order."""
    places = {text.key(name): at for at, name in enumerate(listed)}
    return dict(sorted(found.items(), key=lambda item: places.get(text.key(item[0]), len(places))))


def _flow(rows: int, unlabelled: int, complete: int | None = None) -> RowFlow:
    return RowFlow(read=rows + unlabelled, unlabelled=unlabelled, used=rows, complete=complete)
