"""What sets a study apart from its runs: the wait for its sites' consent, and its files."""

import secrets
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from arguendo_coordinator.runs.exchange import Exchange
from arguendo_coordinator.runs.study import execute_study
from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import (
    Connection,
    Connections,
    InterruptedRunError,
    RemoteNetwork,
    SitesAwayError,
)
from arguendo_coordinator.service.store import Store, Study
from arguendo_core import text
from arguendo_core.errors import InputError
from arguendo_core.formats.study import StudyRecord, now
from arguendo_core.messages.study import Consent, ProposePlan
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.v1.transport_pb2 import Join


def await_consent(
    study: Study,
    agents: Connections,
    config: CoordinatorConfig,
    interrupted: threading.Event,
    on_answer: Callable[[], None],
) -> None:
    """Returns once every site is here and willing, however long that takes. Raises on a no.

    A site is asked again only when it has connected anew, or its owner has decided something.
    """
    sites = study.plan.sites
    answered: dict[str, tuple[Connection, int]] = {}
    while not interrupted.is_set():
        with agents.changed:
            here = {s: (c, c.decisions) for s in sites if (c := agents.connections.get(s))}
            due = {site: mark for site, mark in here.items() if answered.get(site) != mark}
            if not due:
                waits = [f"approval at {text.listed(study.awaited)}"] if study.awaited else []
                waits += [agents.explained(site) for site in sites if site not in here]
                study.detail = f"waiting for {', and for '.join(waits)}" if waits else ""
                if not waits:
                    return
                agents.changed.wait(1)
                continue
        with suppress(SitesAwayError):
            consents = _propose(study, list(due), agents, config, interrupted)
            kept = {site: given for site, given in study.approvals.items() if site not in due}
            study.approvals = kept | {site: c.given for site, c in consents.items() if c.needed}
            answered |= due
            on_answer()
    raise InterruptedRunError


def _propose(
    study: Study,
    sites: list[str],
    agents: Connections,
    config: CoordinatorConfig,
    interrupted: threading.Event,
) -> dict[str, Consent]:
    # An agent repeats its answer to an attempt that it knows, and may outlast our restart.
    attempt = secrets.randbits(32)
    join = Join(run=study.id, attempt=attempt, patience_seconds=config.site_timeout_seconds)
    # One site's absence must not delay the others' answers.
    hasty = config.model_copy(update={"site_timeout_seconds": 0})
    remote = RemoteNetwork(agents, hasty, join, interrupted, lambda _: None)
    request = ProposePlan(study.plan.told(), study.keys, study.submitted_by)
    return Exchange(remote).ask(dict.fromkeys(sites, request), Consent)


def record_of(study: Study) -> StudyRecord:
    return StudyRecord(
        id=study.id,
        plan=study.plan,
        deployed=True,
        approved_by=study.approved_by,
        started=study.started or study.submitted,
    )


class _UnfinishedError(Exception):
    pass


def finished_files(study: Study, store: Store) -> dict[str, bytes]:
    """What a study that ended early has to show. Empty if it finished no analysis."""

    def stored(run: str, _: RunSpec) -> Mapping[str, bytes]:
        if files := store.files(run):
            return files
        raise _UnfinishedError

    so_far: dict[str, bytes] = {}
    with suppress(_UnfinishedError, InputError):  # or a model did not suit a later analysis
        execute_study(record_of(study), stored, now, on_saved=so_far.update)
    return so_far
