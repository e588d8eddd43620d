"""A study carried out from the operator's machine, and taken up again after a stop."""

import hashlib
import json
import logging
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from arguendo.results import output
from arguendo.results import study as saved
from arguendo_coordinator.runs.study import execute_study
from arguendo_core import __version__, text
from arguendo_core.errors import ArguendoError
from arguendo_core.formats.study import StudyRecord, files_of
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec

# Beside the results, and not in them: a hash of the tables would spoil a published bound.
_INPUTS = ".inputs.json"

Say = Callable[[str], None]


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def new_record(plan: Plan, deployed: bool) -> StudyRecord:
    return StudyRecord(id=secrets.token_hex(6), plan=plan, deployed=deployed, started=now())


def on_tables(
    plan: Plan,
    run: Callable[[RunSpec], Mapping[str, bytes]],
    out: Path | None = None,
    inputs: str = "",
    say: Say = lambda _: None,
) -> dict[str, bytes]:
    """The study's files. What `out` holds of the same plan and the same `inputs` is kept."""
    record, kept = new_record(plan, deployed=False), dict[str, bytes]()
    if out and (earlier := saved.record_in(out)):
        with suppress(FileNotFoundError):
            if (out / _INPUTS).read_bytes() == _stamp(earlier.id, plan, inputs):
                record, kept = earlier, saved.load(out, earlier)
    names = {run_id: analysis.name for run_id, analysis in plan.runs(record.id).items()}
    if out and record.ended and all(files_of(name, kept) for name in names.values()):
        say(f"{out} already holds this study, of the same tables. Nothing was run.")
        return kept

    def run_once(run_id: str, spec: RunSpec) -> Mapping[str, bytes]:
        done = files_of(names[run_id], kept)
        say(f"{names[run_id]}: {'kept from the last time' if done else 'running'}")
        return done or run(spec)

    def keep(files: Mapping[str, bytes]) -> None:
        if out:
            saved.save(out, files)
            output.replace(out, {_INPUTS: _stamp(record.id, plan, inputs)})

    with _each_note_once(), telling_what_is_kept(out, record):
        files = execute_study(record, run_once, now, keep)
    keep(files)
    return files


def _stamp(study: str, plan: Plan, inputs: str) -> bytes:
    digest = hashlib.sha256(f"{study} {plan.digest} {inputs} {__version__}".encode()).hexdigest()
    return json.dumps({"format": "arguendo-inputs", "version": 1, "sha256": digest}).encode()


@contextmanager
def telling_what_is_kept(out: Path | None, record: StudyRecord) -> Iterator[None]:
    try:
        yield
    except ArguendoError as error:
        there = saved.record_in(out) if out else None
        files = saved.load(out, there) if out and there and there.id == record.id else {}
        if done := [one.name for one in record.plan.analyses if files_of(one.name, files)]:
            error.args = (f"{error}\nThe results of {text.listed(done)} are saved in {out}.",)
        raise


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
