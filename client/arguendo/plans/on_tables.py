"""A study on tables that its operator holds. One on files can be taken up again after a stop."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from arguendo.launch import local
from arguendo.plans.checks import check_headers
from arguendo.plans.file import PlanFile
from arguendo.results import output
from arguendo.results import study as saved
from arguendo.results.progress import live_progress
from arguendo_agent.disclosure.policy import Policy
from arguendo_coordinator.runs.study import execute_study
from arguendo_core import __version__, text
from arguendo_core.data.site_data import SiteData
from arguendo_core.data.study import Source
from arguendo_core.errors import ArguendoError
from arguendo_core.formats.study import StudyRecord, files_of, now
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec

# Beside the results, and not in them: a hash of the tables would spoil a published bound.
_INPUTS = ".inputs.json"

Run = Callable[[RunSpec], Mapping[str, bytes]]


def check(written: PlanFile, plan: Plan, data: Mapping[str, SiteData], out: Path | None) -> None:
    if out:
        saved.check_writable(out, plan)
    with written.locating():
        check_headers(plan, lambda analysis: local.headers(data, analysis.spec))


def fingerprint(sources: Mapping[str, Source], min_group: int) -> str:
    """Of all but the plan that a study's results on files depend on."""
    digest = hashlib.sha256(f"{__version__} {min_group}".encode())
    for site, source in sources.items():
        assert source.path
        with source.path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        digest.update(repr((site, source.path.suffixes, source.settings(), content)).encode())
    return digest.hexdigest()


@contextmanager
def in_processes(sources: Mapping[str, Source], min_group: int) -> Iterator[Run]:
    """One coordinator and its agents for all the analyses. The first to be run starts them."""
    from arguendo.launch.cluster import on_processes  # gRPC is slow to import

    policy = Policy(min_group=min_group, allow_exact=True, epsilon_budget=10**6)
    with ExitStack() as stack:
        started = cache(lambda: stack.enter_context(on_processes(sources, policy)))

        def run(spec: RunSpec) -> Mapping[str, bytes]:
            with live_progress() as show:
                return started()(spec, show)

        yield run


def carry_out(
    plan: Plan,
    run: Run,
    out: Path | None,
    inputs: str | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> dict[str, bytes]:
    """The study's files. What `out` holds of the same plan and the same `inputs` is kept."""
    record, kept = StudyRecord.new(plan, deployed=False), dict[str, bytes]()
    if out and inputs and (earlier := saved.record_in(out)):
        with suppress(FileNotFoundError):
            if (out / _INPUTS).read_bytes() == _stamp(earlier.id, plan, inputs):
                record, kept = earlier, saved.load(out, earlier)
    if out and saved.is_whole(out, record):
        say(f"{out} already holds this study, of the same files. Nothing was run again.")
        return kept
    analyses, done = plan.runs(record.id), list[str]()

    def run_once(run_id: str, spec: RunSpec) -> Mapping[str, bytes]:
        name = analyses[run_id].name
        own = files_of(name, kept)
        say(f"{'Keeping' if own else 'Running'} {name}.")
        return own or run(spec)

    def keep(files: Mapping[str, bytes]) -> None:
        if out:
            done[:] = saved.finished(out, saved.save_analyses(out, files))
        if out and inputs:
            output.replace(out, {_INPUTS: _stamp(record.id, plan, inputs)})

    try:
        with _each_note_once():
            files = execute_study(record, run_once, now, keep)
    except ArguendoError as error:
        if done:
            error.args = (f"{error}\nThe results of {text.listed(done)} are saved in {out}.",)
        raise
    if out:
        saved.save(out, files)
    return files


def _stamp(study: str, plan: Plan, inputs: str) -> bytes:
    """The plan's digest would miss the order of the schema's columns, which Table 1 follows."""
    digest = hashlib.sha256(f"{study} {plan.model_dump_json()} {inputs}".encode()).hexdigest()
    return json.dumps({"format": "arguendo-inputs", "version": 1, "sha256": digest}).encode()


@contextmanager
def _each_note_once() -> Iterator[None]:
    """Every analysis reads the same tables, and would say the same of them."""
    log, told = logging.getLogger("arguendo.reading"), set[str]()

    def is_new(note: logging.LogRecord) -> bool:
        new = note.getMessage() not in told
        told.add(note.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
