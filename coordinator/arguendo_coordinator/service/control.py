"""The service that operators call."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import grpc
from pydantic import ValidationError

from arguendo_coordinator.service.config import CoordinatorConfig
from arguendo_coordinator.service.connections import Connection, Connections
from arguendo_coordinator.service.roster import RosterFile
from arguendo_coordinator.service.scheduler import Runs
from arguendo_coordinator.service.store import Job, Run, StoreError, Study, UnreadableRun
from arguendo_core import __version__
from arguendo_core.errors import InputError, RunError
from arguendo_core.host import files
from arguendo_core.messages.study import STUDY_ID
from arguendo_core.net import links, parts
from arguendo_core.net.callers import CallerCertificate
from arguendo_core.net.identity import Identity
from arguendo_core.net.protocol import PROTOCOL, Software
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import Packet
from arguendo_core.wire.v1 import control_pb2 as pb
from arguendo_core.wire.v1.control_pb2_grpc import ControlServicer
from arguendo_core.wire.v1.transport_pb2 import Part

log = logging.getLogger("arguendo.coordinator")

MAX_LISTED_RUNS = 100
MAX_WAIT_SECONDS = 10

_Settings = TypeVar("_Settings", RunSpec, Plan)


def _status(run: Job | UnreadableRun) -> pb.RunStatus:
    if isinstance(run, UnreadableRun):
        return pb.RunStatus(run=run.id, state="unreadable", detail=run.detail)
    status = pb.RunStatus(
        run=run.id,
        state=run.state,
        detail=run.detail,
        submitted=run.submitted,
        submitted_by=run.submitted_by,
        ended=run.ended,
        cancelled_by=run.cancelled_by,
    )
    if isinstance(run, Study):
        status.strategy, status.target = "study", run.plan.title
        awaited = run.awaited if run.state == "running" else ()
        study = pb.StudyStatus(digest=run.plan.digest, awaited=awaited, approved=run.approved_by)
        status.study.CopyFrom(study)
    else:
        status.strategy, status.target = run.spec.strategy, run.spec.target
        _add_progress(status, run)
    return status


def _add_progress(status: pb.RunStatus, run: Run) -> None:
    progress = run.progress
    status.detail, status.warning = run.detail, run.warning
    status.round, status.rules = progress.round, progress.rules
    for name, site in progress.sites.items():
        status.sites.add(name=name, **site.model_dump())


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
        self, config: CoordinatorConfig, roster: RosterFile, agents: Connections, runs: Runs
    ) -> None:
        self._config, self._roster, self._agents, self._runs = config, roster, agents, runs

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

    def SubmitStudy(self, request: pb.StudyRequest, context: grpc.ServicerContext) -> pb.RunStatus:
        with self._operator(context) as operator:
            plan = self._plan(request)
            unstarted = self._agents.unheard(plan.sites)
            keys = {site: key for site in plan.sites if (key := self._agents.keys.get(site))}
            if self._config.tls:  # an approval is bound to the keys, so none can come later
                unstarted = [site for site in plan.sites if site not in keys]
            study = Study(id=request.study, plan=plan, keys=keys, submitted_by=operator)
            return _status(self._runs.submit_study(study, unstarted))

    def DryRun(self, request: pb.SubmitRequest, context: grpc.ServicerContext) -> Iterator[Part]:
        with self._operator(context) as operator:
            yield from self._dry_run(request.run, self._spec(request), operator, context)

    def QuoteStudy(self, request: pb.StudyRequest, context: grpc.ServicerContext) -> Iterator[Part]:
        with self._operator(context) as operator:
            yield from self._dry_run(request.study, self._plan(request), operator, context)

    def _dry_run(
        self, run: str, about: RunSpec | Plan, operator: str, context: grpc.ServicerContext
    ) -> Iterator[Part]:
        given_up = threading.Event()
        context.add_callback(given_up.set)
        for site, packet in self._runs.dry_run(run, about, operator, given_up).items():
            yield from parts.split(packet, run, peer=site)

    def _spec(self, request: pb.SubmitRequest) -> RunSpec:
        if not re.fullmatch(r"[a-z0-9-]{8,64}", request.run):
            raise InputError("a run's id is 8 to 64 small letters, digits and hyphens.")
        return self._read(RunSpec, request.spec)

    def _plan(self, request: pb.StudyRequest) -> Plan:
        if not re.fullmatch(STUDY_ID, request.study):
            raise InputError("a study's id is 8 to 60 small letters, digits and hyphens.")
        return self._read(Plan, request.plan)

    def _read(self, kind: type[_Settings], content: str) -> _Settings:
        try:
            settings = kind.model_validate_json(content)
        except ValidationError as error:
            raise InputError(files.first_problem(error)) from error
        for site in settings.sites:
            if not self._roster.has_site(site):
                raise InputError(f"site {site} is not on the study's roster.")
        return settings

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
            if isinstance(run, Study):
                self._add_analyses(status, run)
            elif not wait:
                status.spec = run.spec.model_dump_json(exclude_defaults=True)
            return status

    def _add_analyses(self, status: pb.RunStatus, study: Study) -> None:
        for run_id, analysis in study.plan.runs(study.id).items():
            run = self._runs.find(run_id)
            state = _status(run).state if run else ""
            status.study.analyses.add(name=analysis.name, run=run_id, state=state)
            if isinstance(run, Run) and run.state == study.state == "running":
                _add_progress(status, run)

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
            for name, content in self._runs.files(request.run).items():
                yield from parts.split(Packet(name, content), request.run)
