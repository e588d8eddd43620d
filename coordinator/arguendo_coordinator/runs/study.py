"""A study from its first analysis to its files, wherever its runs take place."""

from collections.abc import Callable, Mapping

from arguendo_core.formats.study import STUDY_FILE, StudyRecord
from arguendo_core.settings.plan import Analysis
from arguendo_core.settings.spec import RunSpec

# Gives the files of the run with this id. One that is done already is not run again.
Runner = Callable[[str, RunSpec], Mapping[str, bytes]]


def execute_study(record: StudyRecord, run: Runner, now: Callable[[], str]) -> dict[str, bytes]:
    """The study's files, by their paths."""
    files: dict[str, bytes] = {}
    for run_id, analysis in record.plan.runs(record.id).items():
        own = run(run_id, _with_models(analysis, files))
        files |= {f"{analysis.name}/{name}": content for name, content in own.items()}
    ended = record.model_copy(update={"ended": now()})
    return files | {STUDY_FILE: (ended.model_dump_json(indent=2) + "\n").encode()}


def _with_models(analysis: Analysis, files: Mapping[str, bytes]) -> RunSpec:
    named = {"model": analysis.model, "against": analysis.against}
    models = {part: files[f"{name}/model.json"].decode() for part, name in named.items() if name}
    return analysis.spec.model_copy(update=models)
