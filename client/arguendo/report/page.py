"""From a run's output files to the page."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from operator import attrgetter

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from arguendo.report import charts, figures, rules, scores, traffic
from arguendo.results import protection
from arguendo_core import text
from arguendo_core.formats import model_file
from arguendo_core.formats.generalization import GENERALIZATION_FILE, Generalization
from arguendo_core.formats.metrics import Debate, Metrics
from arguendo_core.settings.spec import COORDINATOR


def _asset(name: str) -> Markup:
    return Markup((resources.files("arguendo.report") / "templates" / name).read_text("utf-8"))


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("arguendo.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=text.count,
        whole=figures.whole,
        percent=figures.percent,
        size=figures.size,
        signed=figures.signed,
    )
    script = _asset("tables.js")
    environment.globals.update(
        coordinator=COORDINATOR,
        style=_asset("report.css"),
        script=script,
        # The page's content security policy lets this script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return environment.get_template("report.html")


def render(files: Mapping[str, bytes]) -> bytes:
    """The report of the run that wrote these files, which are given by name."""
    metrics = Metrics.model_validate_json(files["metrics.json"])
    names = dict.fromkeys(metrics.models.values())
    models = {name: model_file.loads(files[name], name) for name in names}
    debate = generalization = None
    if "debate.json" in files:
        debate = Debate.model_validate_json(files["debate.json"])
    if GENERALIZATION_FILE in files:
        generalization = Generalization.model_validate_json(files[GENERALIZATION_FILE])
    turns = figures.in_turns(debate.entries if debate else (), attrgetter("round", "proposer"))
    page = _template().render(
        metrics=metrics,
        models=list(models.values()),
        schema=next(iter(models.values())).schema,
        book=rules.rule_book(models, metrics),
        protection=protection.level(metrics.privacy),
        protection_means=protection.meaning(metrics.privacy),
        overall=scores.overall(metrics),
        traffic=traffic.of(metrics),
        charts=charts.of(metrics.history),
        debate=debate,
        turns=sorted(turns, key=attrgetter("round")),
        generalization=generalization,
    )
    return page.encode()
