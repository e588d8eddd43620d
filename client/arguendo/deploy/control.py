"""An operator's client for a running coordinator."""

import logging
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Self, TypeVar

import grpc

from arguendo_core.errors import ArguendoError, InputError, RunError
from arguendo_core.formats.metrics import Progress, SiteProgress
from arguendo_core.messages.dry_run import Quote
from arguendo_core.messages.session import Refusal
from arguendo_core.messages.study import SHOWN_DIGITS, PlanQuote
from arguendo_core.net import credentials, issuance, links, parts
from arguendo_core.net.identity import THE_COORDINATOR
from arguendo_core.net.protocol import METADATA, Software
from arguendo_core.net.settings import DEFAULT_COORDINATOR, Address, LinkSettings
from arguendo_core.rules.wording import visible
from arguendo_core.settings.plan import Plan
from arguendo_core.settings.spec import RunSpec
from arguendo_core.wire.codec import decode
from arguendo_core.wire.v1 import control_pb2 as pb
from arguendo_core.wire.v1.control_pb2_grpc import ControlStub
from arguendo_core.wire.v1.transport_pb2 import Part

log = logging.getLogger("arguendo.operator")

_CALL_SECONDS = 30
_FETCH_SECONDS = 600
_POLL_SECONDS = 0.2
# How a dry run's id starts, for the readers of the sites' ledgers.
_DRY = "dry-run-"
# How long `wait` outlasts a coordinator that is down. Its runs resume when it is back.
_RESTART_SECONDS = 120
# A study's files lie in the folders of its analyses.
_FILE_NAME = re.compile(r"(\w[\w-]*/)?[^/\\]*\.json")

_Answer = TypeVar("_Answer", Quote, PlanQuote)


class OperatorConfig(LinkSettings):
    party = "an operator"

    coordinator: Address = DEFAULT_COORDINATOR


class UnreachableError(RunError):
    pass


def progress_of(status: pb.RunStatus) -> Progress:
    sites = {s.name: SiteProgress(rules=s.rules, rows_shared=s.rows_shared) for s in status.sites}
    rows = sum(site.rows_shared for site in sites.values())
    return Progress(round=status.round, rules=status.rules, rows_shared=rows, sites=sites)


def _request(spec: RunSpec, prefix: str = "") -> pb.SubmitRequest:
    settings = spec.model_dump_json(exclude_defaults=True)
    return pb.SubmitRequest(run=prefix + secrets.token_hex(6), spec=settings)


def _study_request(study: str, plan: Plan) -> pb.StudyRequest:
    request = pb.StudyRequest(study=study, plan=plan.model_dump_json(exclude_defaults=True))
    if request.ByteSize() > links.MAX_FRAME_BYTES:
        raise InputError(
            f"the plan and its models are over the limit of {links.MAX_FRAME_BYTES:,} bytes. "
            "Divide it."
        )
    return request


def _answers(
    stream: Iterable[Part], sites: Collection[str], kind: type[_Answer]
) -> dict[str, _Answer | Refusal]:
    answers: dict[str, _Answer | Refusal] = {}
    assembler = parts.Assembler()
    for part in stream:
        if (packet := assembler.add(part)) and part.peer in sites:
            answer = decode(packet, expected=(kind, Refusal))
            assert isinstance(answer, (kind, Refusal))
            answers[part.peer] = answer
    return dict(sorted(answers.items()))


def kind_of(status: pb.RunStatus) -> str:
    return "study" if status.HasField("study") else "run"


def waiting(status: pb.RunStatus) -> str:
    """Whom a run or a study waits for, and what they should do. Empty if it waits for nobody."""
    if not status.detail.startswith("waiting for"):
        return ""
    words = f"The {kind_of(status)} is {status.detail}."
    if not status.study.awaited:
        return words
    digest = status.study.digest[:SHOWN_DIGITS]
    return f"{words} An owner decides in `arguendo console`, or with: arguendo approve {digest}"


class Control:
    """An operator's calls. The first checks that the coordinator speaks the same protocol."""

    def __init__(self, config: OperatorConfig) -> None:
        credentials.check_own(config.tls, credentials.ANY_OPERATOR)
        if config.tls and credentials.wants_renewal(config.tls):
            try:
                issuance.renew(config, config.coordinator, credentials.ANY_OPERATOR)
            except ArguendoError as error:
                log.warning("%s", error)
        self._config = config
        self._channel = links.dial(config, config.coordinator, THE_COORDINATOR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            code, config = error.code(), self._config
            if code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.PERMISSION_DENIED):
                raise InputError(error.details()) from None
            if code is grpc.StatusCode.INTERNAL:
                raise RunError(f"the coordinator reports {error.details()}") from None
            cause = links.why_unreachable(config, config.coordinator, THE_COORDINATOR)
            raise UnreachableError(f"{cause}.") from None

    @cached_property
    def _stub(self) -> ControlStub:
        stub = ControlStub(self._channel)
        listed = stub.ListSites(pb.ListSitesRequest(), timeout=_CALL_SECONDS, metadata=METADATA)
        software = Software(listed.version, listed.protocol)
        if mismatch := software.mismatch("the coordinator", "the operator"):
            raise InputError(f"{mismatch}.")
        return stub

    def site_list(self) -> pb.SiteList:
        """The sites, with the coordinator's own version."""
        request = pb.ListSitesRequest()
        with self._calling():
            return self._stub.ListSites(request, timeout=_CALL_SECONDS, metadata=METADATA)

    def sites(self) -> list[pb.SiteStatus]:
        return list(self.site_list().sites)

    def submit(self, spec: RunSpec) -> str:
        """Start a run, and give its id."""
        with self._calling():
            return self._stub.Submit(_request(spec), timeout=_CALL_SECONDS, metadata=METADATA).run

    def dry_run(self, spec: RunSpec) -> dict[str, Quote | Refusal]:
        """What each site says of a run, which is not started."""
        request = _request(spec, _DRY)
        with self._calling():
            stream = self._stub.DryRun(request, timeout=_FETCH_SECONDS, metadata=METADATA)
            return _answers(stream, spec.sites, Quote)

    def submit_study(self, study: str, plan: Plan) -> None:
        """Have the coordinator carry a plan out, under this id. A repeat changes nothing."""
        request = _study_request(study, plan)
        with self._calling():
            self._stub.SubmitStudy(request, timeout=_CALL_SECONDS, metadata=METADATA)

    def quote_study(self, plan: Plan) -> dict[str, PlanQuote | Refusal]:
        """What each site says of a plan, which is not proposed."""
        request = _study_request(_DRY + secrets.token_hex(6), plan)
        with self._calling():
            stream = self._stub.QuoteStudy(request, timeout=_FETCH_SECONDS, metadata=METADATA)
            return _answers(stream, plan.sites, PlanQuote)

    def runs(self, every: bool = False) -> list[pb.RunStatus]:
        """The newest first: a hundred of them, or every one."""
        runs: list[pb.RunStatus] = []
        with self._calling():
            while True:
                request = pb.ListRunsRequest(older_than=runs[-1].run if runs else "")
                page = self._stub.ListRuns(request, timeout=_CALL_SECONDS, metadata=METADATA)
                runs += page.runs
                if not (every and page.more):
                    return runs

    def prune(self, days: int) -> int:
        """Delete the runs that ended this many days ago or more, and say how many."""
        request = pb.PruneRequest(days=days)
        with self._calling():
            return self._stub.Prune(request, timeout=_FETCH_SECONDS, metadata=METADATA).runs

    def status(self, run: str, wait: float = 0) -> pb.RunStatus:
        request = pb.StatusRequest(run=run, wait_seconds=wait)
        with self._calling():
            return self._stub.GetStatus(request, timeout=_CALL_SECONDS, metadata=METADATA)

    def cancel(self, run: str) -> pb.RunStatus:
        request = pb.RunRequest(run=run)
        with self._calling():
            return self._stub.Cancel(request, timeout=_CALL_SECONDS, metadata=METADATA)

    def fetch(self, run: str) -> dict[str, bytes]:
        """A finished run's files by name, or those that a study has finished, by path."""
        files, assembler = {}, parts.Assembler()
        with self._calling():
            request = pb.RunRequest(run=run)
            for part in self._stub.Fetch(request, timeout=_FETCH_SECONDS, metadata=METADATA):
                if file := assembler.add(part):
                    if not _FILE_NAME.fullmatch(file.kind):
                        raise RunError("the coordinator sent a file with an unsafe name.")
                    files[file.kind] = file.data
        return files

    def wait(
        self,
        run: str,
        on_progress: Callable[[Progress], None] = lambda _: None,
        check: Callable[[], None] = lambda: None,
    ) -> dict[str, bytes]:
        """Follow a run or study to its end, and fetch its files. `check` may raise to stop."""
        last_heard, told = time.monotonic(), {""}
        while True:
            check()
            try:
                status = self.status(run, _POLL_SECONDS)
                last_heard = time.monotonic()
                for warning in (status.warning, waiting(status)):
                    if warning not in told:
                        told.add(warning)
                        log.warning("%s", visible(warning))
                on_progress(progress_of(status))
                if status.state == "done":
                    return self.fetch(run)
            except UnreachableError:
                if time.monotonic() - last_heard > _RESTART_SECONDS:
                    raise
                time.sleep(_POLL_SECONDS)
                continue
            if status.state == "refused":
                raise InputError(status.detail)
            if status.state != "running":
                raise RunError(status.detail or f"{kind_of(status)} {run} was {status.state}.")
