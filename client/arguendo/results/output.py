"""A run's output folder."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from arguendo.results import manuscript
from arguendo.results.documents import NAMES, Documents
from arguendo_core.errors import InputError
from arguendo_core.formats.effects import EFFECTS_FILE
from arguendo_core.formats.metrics import Metrics
from arguendo_core.formats.study import STUDY_FILE
from arguendo_core.host.files import check_path, write_files
from arguendo_core.model.card import FULL_MODEL_FILE

_ALWAYS_WRITTEN = ("model.json", "metrics.json", "report.html")
_REPORT_TITLE = " · Arguendo report</title>".encode()


def check_folder(folder: Path) -> None:
    """That a folder could be made, if need be, and written."""
    check_path(folder)
    existing = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
    if not existing.is_dir():
        raise InputError(f"cannot write to {folder}: {existing} is not a folder.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: no permission to write in {existing}.")


def check_writable(folder: Path, names: Iterable[str] = _ALWAYS_WRITTEN) -> None:
    """Before a run, so that no row is sent for results that could not be kept."""
    check_folder(folder)
    for name in _foreign(folder, names):
        raise InputError(
            f"{folder / name} was not written by Arguendo, and would be replaced. "
            "Move it, or choose another folder."
        )


def check_keeps_model(folder: Path, job: str) -> None:
    """No run may take a study's place, nor a job that learns nothing that of a run that did."""
    if _is_ours(folder / STUDY_FILE):
        raise InputError(f"{folder} holds a study, whose report would be replaced. Choose another.")
    if job not in ("describe", "validate") or not any(folder.glob("model*.json")):
        return
    with suppress(OSError, ValueError):
        earlier = Metrics.model_validate_json((folder / "metrics.json").read_bytes())
        if earlier.strategy == "validate":
            return
    raise InputError(f"{folder} holds a model, whose results {job} would replace. Choose another.")


def _foreign(folder: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if (folder / name).exists() and not _is_ours(folder / name)]


def _is_ours(path: Path) -> bool:
    """A plot or a table does not say who made it, so it is judged by the documents beside it."""
    with suppress(OSError, ValueError, RecursionError):
        if not path.is_file():
            return False
        if path.suffix == ".html":
            return _REPORT_TITLE in path.read_bytes()
        if manuscript.is_part(path):
            return True
        if path.suffix != ".json" and _is_ours(path.parent / STUDY_FILE):
            from arguendo.report.study import EXTRAS

            return path.name in EXTRAS
        if path.suffix in (".csv", ".svg"):
            return path.name in Documents.saved_in(path.parent).for_a_manuscript()
        if path.suffix != ".json":
            return any(map(_is_ours, path.parent.glob("*.json")))
        document = json.loads(path.read_bytes())
        return isinstance(document, dict) and str(document.get("format")).startswith("arguendo-")
    return False


def replace(folder: Path, files: Mapping[str, bytes], earlier: Iterable[str] = ()) -> None:
    """Write results, and remove the `earlier` ones. Nobody else's file is touched."""
    outdated = {Path(name).name for name in earlier} - files.keys()
    outdated -= set(_foreign(folder, outdated))
    if in_the_way := _foreign(folder, files):
        aside = Path(tempfile.mkdtemp(prefix="results-", dir=folder))
        write_files(aside, files)
        raise InputError(
            f"{folder / in_the_way[0]} was not written by Arguendo, so it is kept. "
            f"The results are in {aside} instead."
        )
    write_files(folder, files)
    for name in outdated:
        (folder / name).unlink(missing_ok=True)


def saved_in(folder: Path) -> set[str]:
    """The names of the files that a run may have there."""
    names: set[str] = set()
    with suppress(OSError, ValueError):
        models = Metrics.model_validate_json((folder / "metrics.json").read_bytes()).models
        names = {
            *models.values(),
            FULL_MODEL_FILE,
            "debate.json",
            "generalization.json",
            "generalization.png",
        }
        names |= {*NAMES, EFFECTS_FILE, *Documents.saved_in(folder).for_a_manuscript()}
        names |= {path.name for path in folder.iterdir() if manuscript.is_part(path)}
        names |= {"metrics.json", "report.html"}
    return names


def load(folder: Path) -> dict[str, bytes]:
    """What `save` was given."""
    return {path.name: path.read_bytes() for path in folder.glob("*.json") if _is_ours(path)}


def save(folder: Path, files: Mapping[str, bytes]) -> Metrics:
    """Write a run's files and its report, in place of an earlier run's."""
    from arguendo.report import render

    metrics = Metrics.model_validate_json(files["metrics.json"])
    check_keeps_model(folder, metrics.strategy)
    extras = Documents.of(files).for_a_manuscript() | manuscript.Manuscript(files).files()
    replace(folder, {**files, **extras, "report.html": render(files)}, saved_in(folder))
    return metrics
