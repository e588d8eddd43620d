"""A study's one report, in the order of a manuscript, and the files that go beside it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import TypeVar

from arguendo.models import notes
from arguendo.report import curves, flow, page, plots
from arguendo.report.drawing import stamped
from arguendo.report.plots import Plot
from arguendo.results import findings, methods, tripod
from arguendo.results.analyses import Finished, StudyResults
from arguendo.results.documents import marked
from arguendo.results.flow import Run
from arguendo.results.tables import ResultTable
from arguendo_core.rules.wording import visible

EXTRAS = _FLOW, _METHODS, _TRIPOD = "figure-flow.svg", "methods.txt", "table-tripod.csv"

_Shown = TypeVar("_Shown", ResultTable, Plot)


class _Numbers:
    """Numbers tables and figures in the order of the page, and keeps their ids apart."""

    def __init__(self) -> None:
        self._next = {"Table": count(1), "Figure": count(1)}

    def __call__(self, shown: _Shown, own: Finished | None = None) -> _Shown:
        kind = "Figure" if isinstance(shown, Plot) else "Table"
        title = shown.title.replace("Table 1", "Characteristics")
        name = f"{own.name}.{shown.name}" if own else shown.name
        return replace(shown, name=name, title=f"{kind} {next(self._next[kind])}. {title}")


def _flow(study: StudyResults) -> Plot | None:
    runs = [Run(own.name, own.metrics, own.documents, own.rows) for own in study.done]
    return flow.of(runs) if runs else None


def render(files: Mapping[str, bytes]) -> bytes:
    """The report of the study that wrote these files, which are given by path."""
    study = StudyResults(files)
    return page.filled(
        "study.html",
        study=study,
        made_up=study.made_up,
        findings={own.name: findings.of(study, own) for own in study.done},
        warnings=findings.warnings(study),
        flow=_flow(study),
        numbered=_Numbers(),
        curves=curves.of,
        plots=plots.of,
        notes=notes,
        methods=methods.paragraphs(study),
        tripod=tripod,
    )


def extras(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """What a manuscript takes from the study as a whole, by file name."""
    study = StudyResults(files)
    checklist = tripod.table(study)
    made = {
        _METHODS: ("\n\n".join(map(visible, methods.paragraphs(study))) + "\n").encode(),
        _TRIPOD: (marked(checklist) if study.made_up else checklist).csv(),
    }
    if figure := _flow(study):
        made[_FLOW] = stamped(figure.svg, study.made_up)
    return made
