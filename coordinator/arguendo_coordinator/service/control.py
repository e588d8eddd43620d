"""The service that operators call."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import grpc
from pydantic import ValidationError

from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connection, Connections
from arguendo_coordinator.service.roster import RosterFile
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import Run, Store, StoreError, UnreadableRun
from arguendo_core import __version__
from arguendo_core.errors import InputError, RunError
from arguendo_core.host import files
from arguendo_core.net import links, parts
from arguendo_core.net.callers import CallerCertificate
from arguendo_core.net.identity import Identity
from arguendo_core.net.protocol import PROTOCOL, Software
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1 import control_pb2 as pb
from arguendo_core.wire.v1.control_pb2_grpc import ControlServicer
from arguendo_core.wire.v1.transport_pb2 import Part

log = logging.getLogger("arguendo.coordinator")

MAX_LISTED_RUNS = 100
MAX_WAIT_SECONDS = 10


def _status(run: Run | UnreadableRun) -> pb.RunStatus:
    if isinstance(run, UnreadableRun):
        return pb.RunStatus(run=run.id, state="unreadable", detail=run.detail)
    progress = run.progress
    return pb.RunStatus(
        run=run.id,
        strategy=run.spec.strategy,
        state=run.state,
        detail=run.detail,
        warning=run.warning,
        submitted=run.submitted,
        submitted_by=run.submitted_by,
        ended=run.ended,
        cancelled_by=run.cancelled_by,
        target=run.spec.target,
        round=progress.round,
        rules=progress.rules,
        sites=[pb.SiteProgress(name=name, **s.model_dump()) for name, s in progress.sites.items()],
    )


def _site_status(name: str, connection: Connection | None, warning: str) -> pb.SiteStatus:
    if connection is None:
        return pb.SiteStatus(name=name, warning=warning)
    return pb.SiteStatus(
        name=name,
        warning=warning,
        connected=True,
        address=connection.hello.address,
        version=connection.software.name,
    )


class ControlService(ControlServicer):
    def __init__(
        self,
        config: CoordinatorConfig,
        roster: RosterFile,
        agents: Connections,
        runs: Runs,
        store: Store,
    ) -> None:
        self._config, self._roster, self._agents = config, roster, agents
        self._runs, self._store = runs, store

    @contextmanager
    def _operator(self, context: grpc.ServicerContext) -> Iterator[str]:
        """Admits and names an operator on the roster, and turns an error into a short status."""
        roster = self._roster.current()
        names = roster.operators if roster and self._config.tls else ()
        callers = [
            n for n in names if links.is_caller(context, self._config, Identity("operator", n))
        ]
        if self._config.tls and not callers:
            log.warning("operator refused", extra={"from": context.peer()})
            reason = "the certificate is not that of an operator on the study's roster."
            context.abort(grpc.StatusCode.PERMISSION_DENIED, reason)
        certificate = CallerCertificate.of(context)
        if certificate and (fault := certificate.fault(self._roster.revoked())):
            log.warning("operator refused", extra={"from": context.peer(), "detail": fault})
            context.abort(grpc.StatusCode.PERMISSION_DENIED, f"the certificate {fault}.")
        operator = callers[0] if callers else ""
        software = Software.of_caller(dict(context.invocation_metadata()))
        party = f"operator {operator}" if operator else "the operator"
        if mismatch := software.mismatch(party, "the coordinator"):
            log.warning("operator refused", extra={"from": context.peer(), "detail": mismatch})
            # With this code, an operator of any version is shown the words.
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"{mismatch}.")
        try:
            yield operator
        except InputError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:600])
        except StoreError as error:
            log.error("store fault", extra={"detail": str(error)})
            context.abort(grpc.StatusCode.INTERNAL, f"a fault: {error}"[:600])
        except RunError as error:
            context.abort(grpc.StatusCode.INTERNAL, f"that {error}"[:600])
        except Exception:
            log.exception("call failed")
            context.abort(grpc.StatusCode.INTERNAL, "an internal error. See the coordinator's log.")

    def ListSites(self, request: pb.ListSitesRequest, context: grpc.ServicerContext) -> pb.SiteList:
        with self._operator(context):
            roster = self._roster.current()
            with self._agents.changed:
                connections = dict(self._agents.connections)
                names = roster.sites if roster else self._agents.known()
                warnings = {name: self._agents.warning(name) for name in names}
            return pb.SiteList(
                sites=[_site_status(n, connections.get(n), warnings[n]) for n in sorted(names)],
                version=__version__,
                protocol=PROTOCOL,
            )

    def Submit(self, request: pb.SubmitRequest, context: grpc.ServicerContext) -> pb.RunStatus:
        with self._operator(context) as operator:
            spec = self._spec(request)
            # A site that has ever taken part may only be restarting, and is waited for.
            new = [site for site in spec.sites if site not in self._runs.ledger_heads]
            unstarted = self._agents.unheard(new)
            return _status(self._runs.submit(request.run, spec, operator, unstarted))

    def DryRun(self, request: pb.SubmitRequest, context: grpc.ServicerContext) -> Iterator[Part]:
        with self._operator(context) as operator:
            given_up = threading.Event()
            context.add_callback(given_up.set)
            answers = self._runs.dry_run(request.run, self._spec(request), operator, given_up)
            for site, packet in answers.items():
                yield from parts.split(packet, request.run, peer=site)

    def _spec(self, request: pb.SubmitRequest) -> RunSpec:
        if not re.fullmatch(r"[a-z0-9-]{8,64}", request.run):
            raise InputError("a run's id is 8 to 64 small letters, digits and hyphens.")
        try:
            spec = RunSpec.model_validate_json(request.spec)
        except ValidationError as error:
            raise InputError(files.first_problem(error)) from error
        for site in spec.sites:
            if not self._roster.has_site(site):
                raise InputError(f"site {site} is not on the study's roster.")
        return spec

    def ListRuns(self, request: pb.ListRunsRequest, context: grpc.ServicerContext) -> pb.RunList:
        with self._operator(context):
            ids = self._runs.ids()
            if request.older_than:
                ids = ids[ids.index(request.older_than) + 1 :] if request.older_than in ids else []
            runs = filter(None, map(self._runs.find, ids[:MAX_LISTED_RUNS]))
            return pb.RunList(runs=map(_status, runs), more=len(ids) > MAX_LISTED_RUNS)

    def GetStatus(self, request: pb.StatusRequest, context: grpc.ServicerContext) -> pb.RunStatus:
        with self._operator(context):
            wait = min(MAX_WAIT_SECONDS, max(0, request.wait_seconds))
            run = self._runs.get(request.run, wait)
            status = _status(run)
            if not wait:
                status.spec = run.spec.model_dump_json(exclude_defaults=True)
            return status

    def Cancel(self, request: pb.RunRequest, context: grpc.ServicerContext) -> pb.RunStatus:
        with self._operator(context) as operator:
            return _status(self._runs.cancel(request.run, operator))

    def Prune(self, request: pb.PruneRequest, context: grpc.ServicerContext) -> pb.Pruned:
        with self._operator(context) as operator:
            if not request.HasField("days"):
                raise InputError("say how many days old a run must be to be pruned.")
            age = timedelta(min(request.days, timedelta.max.days))
            return pb.Pruned(runs=len(self._runs.prune(age, operator)))

    def Fetch(self, request: pb.RunRequest, context: grpc.ServicerContext) -> Iterator[Part]:
        with self._operator(context):
            run = self._runs.get(request.run)
            if run.state != "done":
                raise InputError(f"run {run.id} has no results: its state is {run.state}.")
            for name, content in self._store.files(run.id).items():
                yield from parts.split(Packet(name, content), run.id)
