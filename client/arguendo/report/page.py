"""From a run's output files to the page."""

from collections.abc import Mapping
from functools import cache
from operator import attrgetter

from jinja2 import Environment

from arguendo.pages import templates
from arguendo.report import charts, figures, flow, plots, rules, scores, traffic
from arguendo.results import analyses, protection, remarks, validation_tables
from arguendo.results.documents import Documents
from arguendo.results.flow import Run
from arguendo.results.manuscript import Manuscript
from arguendo.results.tables import INDENT
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.formats import model_file
from arguendo_core.formats.generalization import GENERALIZATION_FILE, Generalization
from arguendo_core.formats.metrics import Debate, Metrics
from arguendo_core.settings.spec import COORDINATOR


@cache
def _environment() -> Environment:
    environment = templates("arguendo.report", "report.css", "tables.js")
    environment.filters.update(
        amount=text.count,
        whole=figures.whole,
        percent=figures.percent,
        size=figures.size,
        signed=figures.signed,
        coded=figures.coded,
        number=validation_tables.number,
    )
    environment.globals.update(
        coordinator=COORDINATOR,
        indent=INDENT,
        made_up_notice=made_up.NOTICE,
        span=validation_tables.span,
    )
    return environment


def filled(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()


def render(files: Mapping[str, bytes]) -> bytes:
    """The report of the run that wrote these files, which are given by name."""
    metrics = Metrics.model_validate_json(files["metrics.json"])
    documents = Documents.of(files)
    names = dict.fromkeys(metrics.models.values())
    models = {name: model_file.loads(files[name], name) for name in names}
    rows = next(iter(models.values())).rows if len(models) == 1 else 0
    common = {
        "metrics": metrics,
        "made_up": metrics.made_up,
        "flow": flow.of([Run("This run", metrics, documents, rows)]) if metrics.flow else None,
        "derived": analyses.derived(model.schema.study for model in models.values()),
        "notes": remarks.notes(metrics),
        "warnings": remarks.warnings(metrics),
        "tables": documents.tables,
        "protection": protection.level(metrics),
        "protection_means": protection.meaning(metrics),
        "traffic": traffic.of(metrics),
        "unit": protection.unit(metrics),
    }
    if documents.description:
        return filled("description.html", **common, description=documents.description)
    validation = documents.validation
    at = metrics.at or (validation.horizon if validation else None)
    debate = generalization = None
    if "debate.json" in files:
        debate = Debate.model_validate_json(files["debate.json"])
    if GENERALIZATION_FILE in files:
        generalization = Generalization.model_validate_json(files[GENERALIZATION_FILE])
    turns = figures.in_turns(debate.entries if debate else (), attrgetter("round", "proposer"))
    return filled(
        "report.html",
        **common,
        validation=validation,
        fair_test=scores.fair_test(metrics),
        headline=documents.headline,
        rows_scored=validation and validation_tables.ROWS_SCORED[validation.scored_on],
        leading=validation and validation_tables.cards(validation.overall),
        plots=validation and plots.of(validation),
        models=list(models.values()),
        schema=next(iter(models.values())).schema,
        book=rules.rule_book(models, metrics, [at] if at else []),
        manuscript=Manuscript(files),
        overall=scores.overall(metrics),
        charts=charts.of(metrics.history, "Terms" if metrics.terms > metrics.rules else "Rules"),
        debate=debate,
        turns=sorted(turns, key=attrgetter("round")),
        generalization=generalization,
    )
