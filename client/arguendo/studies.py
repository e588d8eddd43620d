"""`arguendo.study`: all the analyses of a plan."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from arguendo.api import Result
from arguendo.launch import local
from arguendo.plans import on_tables
from arguendo.plans.file import PlanFile, read_plan
from arguendo.plans.settling import settle
from arguendo.public_model import FilePath
from arguendo.results import findings
from arguendo.results import study as saved
from arguendo.results.analyses import StudyResults
from arguendo.sites import Deployment, Sites, reach, read_tables
from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.formats.study import STUDY_FILE, StudyMetrics, StudyRecord, files_of
from arguendo_core.settings.spec import DEFAULT_MIN_GROUP, RunSpec


class StudyResult(Mapping[str, Result]):
    """What `study` returns: each analysis's `Result` by its name, in the plan's order."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self._plan = StudyRecord.model_validate_json(files[STUDY_FILE]).plan
        self._results = {one.name: Result(files_of(one.name, files)) for one in self._plan.analyses}

    def __getitem__(self, name: str) -> Result:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of the study's own metrics.json."""
        return StudyMetrics.of(self.files).model_dump(mode="json")

    @property
    def warnings(self) -> list[str]:
        """Those of all the analyses, each once."""
        return findings.warnings(StudyResults(self.files))

    def save(self, folder: FilePath) -> None:
        """Write what `arguendo study --out` writes."""
        saved.save(Path(folder), self.files)

    def __repr__(self) -> str:
        plan = self._plan
        noise = f", with noise at ε = {plan.epsilon:g}" if plan.epsilon else ""
        sites = text.count(len(plan.sites), "site")
        return f"<arguendo.StudyResult: {text.listed(self)} at {sites}{noise}>"


def study(
    plan: FilePath | Mapping[str, Any],
    sites: Sites,
    *,
    out: FilePath | None = None,
    exact: bool = False,
    epsilon: float | None = None,
    delta: float | None = None,
    min_group: int = DEFAULT_MIN_GROUP,
) -> StudyResult:
    """Run all the analyses of a plan, as `arguendo study` does.

    Args:
        plan: The path of a plan's TOML file, or the same settings as a dict.
        sites: The sites' tables, by the names that the plan has for them. Or a `Deployment`.
        out: A folder for the results. On a `Deployment`, a second call with the same plan and
            folder takes up the same study, and spends nothing twice.
        exact: Ask for exact sums, whatever the plan says.
        epsilon: The bound of the whole study, in place of the plan's.
        delta: The chance that the bound fails, in place of the plan's.
        min_group: With tables, the fewest rows about which a site gives a figure.
    """
    written, folder = read_plan(plan), None if out is None else Path(out)
    noise: dict[str, Any] = {"exact": exact, "epsilon": epsilon, "delta": delta}
    if isinstance(sites, Deployment):
        return StudyResult(_on_deployment(written, sites, min_group, noise, folder))
    noisy = not exact and bool(epsilon or written.top.epsilon)
    parts = ("target", "event", "exposure", "entry")
    outcomes = [written.options_of(entry).get(key) for entry in written.entries for key in parts]
    schema, data = read_tables(sites, written.schema, min_group, outcomes, noisy)
    written = replace(written, schema=schema)
    settled = settle(written, list(data), deployed=False, **noise)
    stored = any(one.model_sha256 or one.against_sha256 for one in settled.analyses)
    if stored and not isinstance(sites, Mapping):  # a model may have a baseline for each site
        raise InputError("a plan with a saved model needs the tables by their sites' names.")
    on_tables.check(written, settled, data, folder)

    def run(spec: RunSpec) -> dict[str, bytes]:
        return local.run_in_process(spec, data, min_group).files()

    return StudyResult(on_tables.carry_out(settled, run, folder))


def _on_deployment(
    written: PlanFile, sites: Deployment, min_group: int, noise: dict[str, Any], out: Path | None
) -> dict[str, bytes]:
    from arguendo.plans import deployed  # gRPC is slow to import

    record = deployed.begun(written, noise, out, sites._chosen)
    if out and record and saved.is_whole(out, record):
        return saved.load(out, record)
    with sites._control() as control:
        if not record:
            names, _, _ = reach(sites, written.schema, min_group)
            record = deployed.checked(control, written, noise, names)
            if out:
                deployed.take_folder(control, record, out)
        control.submit_study(record.id, record.plan)
        try:
            return deployed.collect(control, record.id, out, control.wait)
        except KeyboardInterrupt:
            if not out:  # nothing else names the study, so none would fetch it
                control.cancel(record.id)
            raise
