"""A run's output folder."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from arguendo_core.errors import InputError
from arguendo_core.formats.metrics import Metrics
from arguendo_core.host.files import write_files


def check_writable(folder: Path) -> None:
    """Before a run, so that no row is sent for results that could not be kept."""
    existing = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
    if not existing.is_dir():
        raise InputError(f"cannot write to {folder}: {existing} is not a folder.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {folder}: no permission to write in {existing}.")


def save(folder: Path, files: Mapping[str, bytes]) -> Metrics:
    """Write a run's files and its report, in place of an earlier run's."""
    from arguendo.report import render

    earlier: set[str] = set()
    with suppress(OSError, ValueError):
        models = Metrics.model_validate_json((folder / "metrics.json").read_bytes()).models
        earlier = {*models.values(), "debate.json", "generalization.json", "generalization.png"}
    write_files(folder, {**files, "report.html": render(files)})
    for name in earlier - files.keys():
        (folder / Path(name).name).unlink(missing_ok=True)
    return Metrics.model_validate_json(files["metrics.json"])
