"""A study's output folder: its record, its report, and a folder for each analysis."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from arguendo.results import output, remarks
from arguendo.results.documents import Documents
from arguendo.results.summary import aligned, filled
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.errors import InputError
from arguendo_core.formats.metrics import Metrics
from arguendo_core.formats.study import STUDY_FILE, StudyMetrics, StudyRecord, files_of
from arguendo_core.host.files import read_text, validated_json
from arguendo_core.settings.plan import Plan

_METRICS, _REPORT = "metrics.json", "report.html"


def record_in(folder: Path) -> StudyRecord | None:
    path = folder / STUDY_FILE
    output.check_writable(folder, [STUDY_FILE])
    return validated_json(StudyRecord, read_text(path), path) if path.exists() else None


def load(folder: Path, record: StudyRecord) -> dict[str, bytes]:
    """What `save` was given. An analysis's report is written last, and shows that it is whole."""
    names = [one.name for one in record.plan.analyses if (folder / one.name / _REPORT).is_file()]
    paths = [f"{name}/{own}" for name in names for own in output.saved_in(folder / name)]
    found = {path: (folder / path).read_bytes() for path in paths if path.endswith(".json")}
    return found | {STUDY_FILE: record.dumps()}


def check_writable(folder: Path, plan: Plan, study: str | None = None) -> None:
    """That no results would be lost, but those of a study on files, which cost nothing."""
    output.check_writable(folder, (STUDY_FILE, _METRICS, _REPORT))
    earlier = record_in(folder)
    own = [analysis.name for analysis in earlier.plan.analyses] if earlier else []
    if earlier and earlier.deployed and earlier.id != study and len(load(folder, earlier)) > 1:
        raise InputError(
            f"{folder} holds the results of study {earlier.id} from a deployment, with another "
            "plan or other sites. They cannot be had again for free, so choose another folder."
        )
    places = [folder / analysis.name for analysis in plan.analyses if analysis.name not in own]
    for place in places if earlier else [folder, *places]:
        output.check_writable(place)
        if (place / _METRICS).exists():
            raise InputError(f"{place} holds the results of a run. Choose another folder.")


def save(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a study as far as it has come, in place of an earlier one."""
    record = StudyRecord.model_validate_json(files[STUDY_FILE])
    check_writable(folder, record.plan, record.id)
    if (earlier := record_in(folder)) and earlier.id != record.id:
        _clear(folder, earlier)
    # Until the last write, the record says that the study has not ended.
    output.replace(folder, {STUDY_FILE: record.model_copy(update={"ended": ""}).dumps()})
    for analysis in record.plan.analyses:
        own, place = files_of(analysis.name, files), folder / analysis.name
        if own and not (place / _REPORT).is_file():
            output.save(place, own)
    if record.ended:
        output.replace(folder, {**_pages(files), STUDY_FILE: files[STUDY_FILE]})


def _pages(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {_METRICS: (StudyMetrics.of(files).model_dump_json(indent=2) + "\n").encode()}


def _clear(folder: Path, earlier: StudyRecord) -> None:
    output.replace(folder, {}, (_REPORT, _METRICS))
    for place in (folder / analysis.name for analysis in earlier.plan.analyses):
        if place.is_dir():
            output.replace(place, {}, output.saved_in(place))
            with suppress(OSError):  # someone else's file is in it
                place.rmdir()


def warnings(files: Mapping[str, bytes]) -> list[str]:
    """Each once, with the analyses that gave it."""
    found: dict[str, list[str]] = {}
    for analysis in StudyRecord.model_validate_json(files[STUDY_FILE]).plan.analyses:
        metrics = Metrics.model_validate_json(files[f"{analysis.name}/{_METRICS}"])
        for warning in remarks.warnings(metrics):
            found.setdefault(warning, []).append(analysis.name)
    return [f"({', '.join(names)}) {warning}" for warning, names in found.items()]


def summary(files: Mapping[str, bytes], folder: Path) -> str:
    """Of a study that has ended, and has been saved in `folder`."""
    plan = StudyRecord.model_validate_json(files[STUDY_FILE]).plan
    rows = [[one.name, _finding(files_of(one.name, files))] for one in plan.analyses]
    protection = "exact sums, with no privacy bound"
    if plan.epsilon:
        protection = f"differential privacy, with ε = {plan.epsilon:g} and δ = {plan.delta:g}"
    where = [["Report:", str(folder / _REPORT)], ["Analyses:", str(folder / "NAME") + "/"]]
    blocks = [
        filled([made_up.NOTICE], "") if StudyMetrics.of(files).made_up else "",
        aligned([["Analysis", "Result"], *rows], left=2),
        filled([f"No row left its site. Protection: {protection}."]),
        filled(warnings(files), remarks.MARK),
        aligned(where, left=2),
    ]
    return "\n\n".join(filter(None, blocks))


def _finding(files: Mapping[str, bytes]) -> str:
    metrics, documents = Metrics.model_validate_json(files[_METRICS]), Documents.of(files)
    if documents.description:
        return f"Table 1 of {text.count(documents.description.flow.used, 'row')}"
    return text.count(metrics.terms, "term")
