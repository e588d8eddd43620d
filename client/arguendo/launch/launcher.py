"""A run over files on this machine, each of which stands for one site."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from arguendo_agent.disclosure.policy import Policy
from arguendo_core.data.site_data import SiteData
from arguendo_core.data.study import Source, StudySchema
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
    sources = sources_of(files, study or spec.study)
    if not in_process:
        from arguendo.launch.cluster import on_processes

        policy = Policy.granting(spec.strategy, min_group, spec)
        with on_processes(sources, policy, listen=spec.traits.sends_rows) as run:
            return run(spec, on_progress)

    from arguendo.launch.local import run_in_process

    data = read_all(sources, spec.study, noisy=bool(spec.epsilon))
    return run_in_process(spec, data, min_group, on_progress).files()


def sources_of(files: Sequence[Path], study: StudySchema) -> dict[str, Source]:
    """By the name of the site, in order."""
    return dict(sorted(zip(site_names(files), map(study.for_file, files), strict=True)))


def read_all(sources: Mapping[str, Source], study: StudySchema, noisy: bool) -> dict[str, SiteData]:
    from arguendo_core.reading import Faults, read

    return {site: read(own, study, faults=Faults(by_row=noisy)) for site, own in sources.items()}
