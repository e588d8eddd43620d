"""A study on a deployment. Its folder names it before it is submitted, so none is paid twice."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from arguendo.deploy import studies
from arguendo.deploy.control import Control, UnreachableError
from arguendo.plans.file import PlanFile
from arguendo.plans.overview import overview
from arguendo.plans.settling import settle
from arguendo.results import study as saved
from arguendo_core import text
from arguendo_core.errors import ArguendoError, InputError
from arguendo_core.formats.study import STUDY_FILE, StudyRecord

# Follows the study with this id to its end, and gives its files.
Wait = Callable[[str], dict[str, bytes]]


def begun(
    written: PlanFile,
    noise: Mapping[str, Any],
    out: Path | None,
    sites: Sequence[str] | None = None,
) -> StudyRecord | None:
    """The study in `out`, if it is of this plan. A site that has joined since is no part of it."""
    if out and (earlier := saved.record_in(out)) and earlier.deployed:
        with suppress(InputError):  # it names a site that the earlier one lacks
            plan = settle(written, sites or earlier.plan.sites, deployed=True, **noise)
            return earlier if plan.digest == earlier.plan.digest else None
    return None


def checked(
    control: Control,
    written: PlanFile,
    noise: Mapping[str, Any],
    sites: Sequence[str],
    show: Callable[[str], None] = lambda _: None,
) -> StudyRecord:
    """A new study that no site would refuse. Nothing is proposed or spent."""
    plan = settle(written, sites, deployed=True, **noise)
    show(overview(plan))
    with written.locating():
        show(studies.check(control, plan))
    return StudyRecord.new(plan, deployed=True)


def take_folder(control: Control, record: StudyRecord, out: Path) -> None:
    """Put a new study's record in `out`. One that ended with no results there gives way."""
    if (earlier := saved.record_in(out)) and earlier.deployed and not saved.finished(out, earlier):
        with suppress(InputError):  # it is another coordinator's, and so may be under way
            ended = control.status(earlier.id).state in ("refused", "failed", "cancelled")
            if ended and not _salvage(control, earlier.id):
                saved.clear(out, earlier)
    saved.save(out, {STUDY_FILE: record.dumps()})


def collect(control: Control, study: str, out: Path | None, wait: Wait) -> dict[str, bytes]:
    """Wait for a study, and save it. One that ends early is saved as far as it came."""
    try:
        files = wait(study)
    except UnreachableError:
        raise
    except ArguendoError as error:
        with suppress(ArguendoError):
            error.args = (f"{error}\n{_rescue(control, study, out)}",)
        raise
    if out:
        saved.save(out, files)
    return files


def _salvage(control: Control, study: str) -> dict[str, bytes]:
    try:
        return control.fetch(study)
    except InputError:  # it finished no analysis
        return {}


def _rescue(control: Control, study: str, out: Path | None) -> str:
    """Save what a study had finished, and say where that is."""
    files = _salvage(control, study)
    done = dict.fromkeys(path.partition("/")[0] for path in files if "/" in path)
    kept = f"Study {study} has ended with no results."
    if done and out:
        saved.save(out, files)
        kept = f"The results of {text.listed(done)} are saved in {out}."
    elif done:
        kept = f"`arguendo fetch {study}` gives the results of {text.listed(done)}."
    return (
        f"{kept} To submit the plan again, as a new study, choose another folder." if out else kept
    )
