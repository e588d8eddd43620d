"""A run over files on this machine, each of which stands for one site."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError
from arguendo_core.formats.metrics import Progress
from arguendo_core.host.files import check_path
from arguendo_core.settings.spec import COORDINATOR, DEFAULT_MIN_GROUP, RunSpec
from arguendo_learners.registry import check_learner


def site_names(files: Sequence[Path]) -> list[str]:
    """Each file's stem or, where two have one stem, what else tells them apart."""
    for file in files:
        check_path(file)
    for path, times in Counter(os.path.realpath(path) for path in files).items():
        if times > 1:
            raise InputError(f"{path} is given twice. Each site needs a file of its own.")
    namings: list[Callable[[Path], str]] = [
        lambda path: path.stem,
        lambda path: path.name,
        lambda path: path.absolute().parent.name,
        lambda path: f"{path.absolute().parent.name}-{path.stem}",
    ]
    for naming in namings:
        names = [_safe(naming(path)) for path in files]
        if len({name.casefold() for name in names}) == len(files):
            return names
    return [f"{number}-{_safe(path.stem)}"[:64] for number, path in enumerate(files, 1)]


def _safe(name: str) -> str:
    name = "".join(c if c.isprintable() and c != "\\" else "_" for c in name)[:64]
    return f"{name}-site" if name in ("", COORDINATOR) else name


def run_files(
    files: Sequence[Path],
    spec: RunSpec,
    *,
    in_process: bool = False,
    min_group: int = DEFAULT_MIN_GROUP,
    study: StudySchema | None = None,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> dict[str, bytes]:
    """The run's output files, by name. `spec.sites` are the `site_names` of the files.

    `study` is the whole study schema, of which `spec.study` is the part that travels.
    """
    for learner in spec.learners.values():
        check_learner(learner)
    layouts = study or spec.study
    sources = dict(sorted(zip(site_names(files), map(layouts.for_file, files), strict=True)))
    if not in_process:
        from arguendo.launch.cluster import run_on_processes

        return run_on_processes(spec, sources, min_group, on_progress)

    from arguendo.launch.local import run_in_process
    from arguendo_core.reading import Faults, read

    data = {
        site: read(source, spec.study, faults=Faults(by_row=bool(spec.epsilon)))
        for site, source in sources.items()
    }
    return run_in_process(spec, data, min_group, on_progress).files()
