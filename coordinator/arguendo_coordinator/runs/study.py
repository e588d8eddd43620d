"""A study from its first analysis to its files, wherever its runs take place."""

from collections.abc import Callable, Mapping

from arguendo_coordinator.validation.against import compared
from arguendo_core.errors import ArguendoError
from arguendo_core.formats import model_file
from arguendo_core.formats.study import STUDY_FILE, StudyRecord
from arguendo_core.settings.plan import Analysis
from arguendo_core.settings.spec import RunSpec

# Gives the files of the run with this id. One that is done already is not run again.
Runner = Callable[[str, RunSpec], Mapping[str, bytes]]


def execute_study(
    record: StudyRecord,
    run: Runner,
    now: Callable[[], str],
    on_saved: Callable[[Mapping[str, bytes]], None] = lambda _: None,
) -> dict[str, bytes]:
    """The study's files, by their paths. `on_saved` gets them so far, after each analysis."""
    files = {STUDY_FILE: record.dumps()}
    for run_id, analysis in record.plan.runs(record.id).items():
        try:
            own = run(run_id, _with_models(analysis, files))
        except ArguendoError as error:
            error.args = (f"analysis {analysis.name!r}: {error}",)
            raise
        files |= {f"{analysis.name}/{name}": content for name, content in own.items()}
        on_saved(files)
    return files | {STUDY_FILE: record.model_copy(update={"ended": now()}).dumps()}


def _with_models(analysis: Analysis, files: Mapping[str, bytes]) -> RunSpec:
    """Only the models' files are added, so that the sites are told just what the plan says."""
    spec = analysis.spec
    model, rival = (
        files[f"{name}/model.json"] if name else saved
        for name, saved in ((analysis.model, spec.model), (analysis.against, spec.against))
    )
    if model is None or spec.strategy != "validate":
        return spec
    whole = compared(model_file.loads(model), model_file.loads(rival) if rival else None, spec)
    return spec.model_copy(update={"model": whole.model, "against": whole.against})
