"""A study's output folder: its record, its report, and a folder for each analysis."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from arguendo.report import study as report
from arguendo.results import findings, output, remarks
from arguendo.results.analyses import StudyResults
from arguendo.results.summary import aligned, filled
from arguendo_core.data import made_up
from arguendo_core.errors import InputError
from arguendo_core.formats.study import STUDY_FILE, StudyMetrics, StudyRecord, files_of
from arguendo_core.host.files import read_text, validated_json
from arguendo_core.settings.plan import Plan

_METRICS, _REPORT = "metrics.json", "report.html"
_PAGES = (*report.EXTRAS, _METRICS, _REPORT)


def record_in(folder: Path) -> StudyRecord | None:
    path = folder / STUDY_FILE
    output.check_writable(folder, [STUDY_FILE])
    return validated_json(StudyRecord, read_text(path), path) if path.exists() else None


def finished(folder: Path, record: StudyRecord) -> list[str]:
    """The analyses that are saved. A report is written last, and so shows that they are whole."""
    return [one.name for one in record.plan.analyses if (folder / one.name / _REPORT).is_file()]


def is_whole(folder: Path, record: StudyRecord) -> bool:
    done = len(finished(folder, record)) == len(record.plan.analyses)
    return bool(record.ended) and done and (folder / _REPORT).is_file()


def load(folder: Path, record: StudyRecord) -> dict[str, bytes]:
    """What `save` was given."""
    return {STUDY_FILE: record.dumps()} | {
        f"{analysis}/{name}": content
        for analysis in finished(folder, record)
        for name, content in output.load(folder / analysis).items()
    }


def check_writable(folder: Path, plan: Plan, study: str | None = None) -> None:
    """That nothing would be lost but a study on files, which cost nothing, or this very `study`."""
    earlier = record_in(folder)
    if earlier and earlier.deployed and earlier.id != study:
        state = "Its results cannot be had again for free."
        if not earlier.ended:
            state = f"It has not finished: see `arguendo status {earlier.id}`, `fetch` or `cancel`."
        raise InputError(
            f"{folder} belongs to study {earlier.id} on a deployment, which is not this one. "
            f"{state} Choose another folder."
        )
    output.check_writable(folder, _PAGES)
    own = [analysis.name for analysis in earlier.plan.analyses] if earlier else []
    places = [folder / analysis.name for analysis in plan.analyses if analysis.name not in own]
    for place in places if earlier else [folder, *places]:
        output.check_writable(place)
        if any((place / name).exists() for name in _PAGES):
            raise InputError(f"{place} holds other results, which would be lost. Choose another.")


def save_analyses(folder: Path, files: Mapping[str, bytes]) -> StudyRecord:
    """Write a study as far as it has come, in place of an earlier one, and as yet with no end."""
    record = StudyRecord.model_validate_json(files[STUDY_FILE])
    check_writable(folder, record.plan, record.id)
    if (earlier := record_in(folder)) and earlier.id != record.id:
        clear(folder, earlier)
    output.replace(folder, {STUDY_FILE: record.model_copy(update={"ended": ""}).dumps()})
    done = finished(folder, record)
    for analysis in record.plan.analyses:
        if analysis.name not in done and (own := files_of(analysis.name, files)):
            output.save(folder / analysis.name, own)
    return record


def save(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a study's files, which are by path, and its report. It may have stopped part-way."""
    record = save_analyses(folder, files)
    if not finished(folder, record):
        return
    pages = report.extras(files) | {_REPORT: report.render(files)}
    if record.ended:
        pages[_METRICS] = (StudyMetrics.of(files).model_dump_json(indent=2) + "\n").encode()
    output.replace(folder, pages | {STUDY_FILE: files[STUDY_FILE]})


def clear(folder: Path, earlier: StudyRecord) -> None:
    """Remove a study's files, and nobody else's."""
    output.replace(folder, {}, _PAGES)
    for place in (folder / analysis.name for analysis in earlier.plan.analyses):
        if place.is_dir():
            output.replace(place, {}, [_REPORT])  # first, since it says that the rest is whole
            output.replace(place, {}, output.saved_in(place))
            with suppress(OSError):  # someone else's file is in it
                place.rmdir()
    output.replace(folder, {}, [STUDY_FILE])


def summary(files: Mapping[str, bytes], folder: Path) -> str:
    """`folder` is where the study has been saved."""
    study = StudyResults(files)
    plan, protection = study.plan, "exact sums, with no privacy bound"
    if plan.epsilon:
        bound = f"ε = {plan.epsilon:g} and δ = {plan.delta:g}"
        protection = f"differential privacy, with {bound} for the whole study"
    where = [["Report:", str(folder / _REPORT)]]
    where += [[f"{own.name}:", str(folder / own.name / _REPORT)] for own in study.done]
    blocks = [
        filled([made_up.NOTICE], "") if study.made_up else "",
        filled([f"{own.name}: {findings.of(study, own)}" for own in study.done]),
        filled([f"No row left its site. Protection: {protection}."], ""),
        filled(findings.warnings(study), remarks.MARK),
        aligned(where, left=2),
    ]
    return "\n\n".join(filter(None, blocks))
