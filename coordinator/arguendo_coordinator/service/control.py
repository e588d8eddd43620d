"""The service that operators call."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import grpc
from pydantic import ValidationError

from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connection, Connections
from arguendo_coordinator.service.roster import RosterFile
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import Run, Store
from arguendo_core.abilities import THIS_BUILD
from arguendo_core.errors import InputError
from arguendo_core.host import files
from arguendo_core.net import links, parts
from arguendo_core.net.identity import Identity
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1 import control_pb2 as pb
from arguendo_core.wire.v1.control_pb2_grpc import ControlServicer
from arguendo_core.wire.v1.transport_pb2 import Part

log = logging.getLogger("arguendo.coordinator")

MAX_LISTED_RUNS = 100
MAX_WAIT_SECONDS = 10


def _status(run: Run) -> pb.RunStatus:
    progress = run.progress
    return pb.RunStatus(
        run=run.id,
        strategy=run.spec.strategy,
        state=run.state,
        detail=run.detail,
        submitted=run.submitted,
        round=progress.round,
        rules=progress.rules,
        sites=[pb.SiteProgress(name=name, **s.model_dump()) for name, s in progress.sites.items()],
    )


def _site_status(name: str, connection: Connection | None) -> pb.SiteStatus:
    if connection is None:
        return pb.SiteStatus(name=name)
    return pb.SiteStatus(
        name=name,
        connected=True,
        address=connection.hello.address,
        version=connection.build.version,
        abilities=sorted(connection.build.abilities),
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
    def _operator(self, context: grpc.ServicerContext) -> Iterator[None]:
        """Admits only an operator on the roster, and turns an error into a short status."""
        roster = self._roster.current()
        operators = (Identity("operator", name) for name in (roster.operators if roster else ()))
        if self._config.tls and not any(
            links.is_caller(context, self._config, o) for o in operators
        ):
            log.warning("operator refused", extra={"from": context.peer()})
            reason = "the certificate is not that of an operator on the study's roster."
            context.abort(grpc.StatusCode.PERMISSION_DENIED, reason)
        try:
            yield
        except InputError as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:600])
        except Exception:
            log.exception("call failed")
            context.abort(grpc.StatusCode.INTERNAL, "an internal error. See the coordinator's log.")

    def ListSites(self, request: pb.ListSitesRequest, context: grpc.ServicerContext) -> pb.SiteList:
        with self._operator(context):
            roster = self._roster.current()
            with self._agents.changed:
                connections = dict(self._agents.connections)
                names = roster.sites if roster else {*connections, *self._agents.left_at}
            return pb.SiteList(
                sites=[_site_status(name, connections.get(name)) for name in sorted(names)],
                version=THIS_BUILD.version,
                abilities=sorted(THIS_BUILD.abilities),
            )

    def Submit(self, request: pb.SubmitRequest, context: grpc.ServicerContext) -> pb.RunStatus:
        with self._operator(context):
            if not re.fullmatch(r"[a-z0-9-]{8,64}", request.run):
                raise InputError("a run's id is 8 to 64 small letters, digits and hyphens.")
            try:
                spec = RunSpec.model_validate_json(request.spec)
            except ValidationError as error:
                raise InputError(files.first_problem(error)) from error
            for site in spec.sites:
                if not self._roster.has_site(site):
                    raise InputError(f"site {site} is not on the study's roster.")
            return _status(self._runs.submit(request.run, spec))

    def ListRuns(self, request: pb.ListRunsRequest, context: grpc.ServicerContext) -> pb.RunList:
        with self._operator(context):
            return pb.RunList(runs=map(_status, self._runs.newest(MAX_LISTED_RUNS)))

    def GetStatus(self, request: pb.StatusRequest, context: grpc.ServicerContext) -> pb.RunStatus:
        with self._operator(context):
            wait = min(MAX_WAIT_SECONDS, max(0, request.wait_seconds))
            return _status(self._runs.get(request.run, wait))

    def Cancel(self, request: pb.RunRequest, context: grpc.ServicerContext) -> pb.RunStatus:
        with self._operator(context):
            return _status(self._runs.cancel(request.run))

    def Fetch(self, request: pb.RunRequest, context: grpc.ServicerContext) -> Iterator[Part]:
        with self._operator(context):
            run = self._runs.get(request.run)
            if run.state != "done":
                raise InputError(f"run {run.id} has no results: its state is {run.state}.")
            for name, content in self._store.files(run.id).items():
                yield from parts.split(Packet(name, content), run.id)
