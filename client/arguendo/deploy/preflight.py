"""What a site can check before a run. Only an empty health check leaves the site."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from arguendo.deploy import disclosures
from arguendo_agent.admission import no_route
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError, DataError, InputError, PolicyError, RunError
from arguendo_core.host.files import validated
from arguendo_core.net import credentials, links, signing
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.reading import Sheet, agree, read
from arguendo_core.settings.spec import RunSpec
from arguendo_core.settings.strategies import STRATEGIES
from arguendo_learners.registry import check_learner

_CALL_SECONDS = 10


@dataclass(frozen=True)
class Finding:
    """`error` is set for a check that failed, and `made` is false for one that was left out."""

    check: str
    detail: str
    error: ArguendoError | None = None
    made: bool = True
    warns: bool = False

    @property
    def verdict(self) -> str:
        if self.error:
            return "FAILED"
        return "warning" if self.warns else "ok" if self.made else "skipped"


class _LeftOutError(Exception):
    pass


class _WarningError(Exception):
    """The check passes, but not for long or not for every purpose."""


def _protections(policy: Policy, signed: bool) -> Iterator[str]:
    demanded = policy.require_masks or not policy.own_figures
    yield "demands masks" if demanded else "masks its sums whenever all the sites can"
    if not signed:
        yield "without [tls] the keys are unsigned, and a coordinator could take the masks off"
    if policy.partners is not None or policy.min_partners:
        names = "any" if policy.partners is None else ", ".join(policy.partners) or "none"
        yield f"takes part with at least {policy.min_partners} of these other sites: {names}"
    if not policy.require_noise:
        yield f"groups count {'over the study' if policy.groups == 'study' else 'at this site'}"
    if not policy.own_figures:
        yield "gives no figure that is about this site alone"
    if policy.allows_noise:
        most = f", up to ε = {policy.max_epsilon:g} a run" if policy.max_epsilon else ""
        colluders = text.count(policy.colluders, "site")
        stance = "demands" if policy.require_noise else "allows"
        yield f"{stance} noise{most}; {colluders} may collude"
    if not policy.require_noise:
        yield "allows runs without noise, whose sums can give each row's outcome away"


class Preflight:
    def __init__(
        self,
        config: AgentConfig,
        study: StudySchema,
        target: str | None,
        strategy: str | None,
        **outcome: Any,
    ) -> None:
        """`outcome` has the settings of a target that is no class."""
        self._spec = validated(
            RunSpec, {"target": target or "any", "sites": [config.name], **outcome}
        )
        self._config, self._target, self._strategy = config, target, strategy
        study = config.policy.study_schema or study
        self._study = study.shared()  # as in a run, only the site says how its file is laid out
        self._sheet: Sheet | None = None
        self._can_dial = False

    def findings(self) -> Iterator[Finding]:
        checks: dict[str, Callable[[], str]] = {
            "data": self._data,
            "schema": self._schema,
            "policy": self._policy,
            "ledger": self._ledger,
            "certificate": self._certificate,
            "coordinator": self._coordinator,
        }
        for name, check in checks.items():
            try:
                yield Finding(name, check())
            except ArguendoError as error:
                yield Finding(name, str(error), error)
            except _LeftOutError as reason:
                yield Finding(name, str(reason), made=False)
            except _WarningError as warning:
                yield Finding(name, str(warning), warns=True)

    def _data(self) -> str:
        config = self._config
        self._sheet = read(config.data, self._study, config.policy.columns)
        if not self._sheet.size:
            raise InputError(f"{config.data} has no rows that the policy lets a run read.")
        lines = [f"{text.count(self._sheet.size, 'row')} in {config.data}"]
        for column in config.policy.columns or ():
            try:
                self._sheet.text(column)
            except DataError:
                lines.append(f"policy.columns lists {column!r}, which the table does not have")
        return "\n".join(lines)

    def _schema(self) -> str:
        if self._sheet is None:
            raise _LeftOutError("needs the data")
        if self._target is None:
            raise _LeftOutError("give --target to check the columns")
        response = self._spec.response
        profile = self._sheet.profile(self._target, response)
        agreement = agree({self._config.name: profile}, self._study, {}, response)
        self._sheet.examples(schema := agreement.schema, response)
        classes = text.count(len(profile.classes), "class", "classes")
        if response:
            classes, schema = text.count(profile.rows, "value"), response.predictors(schema)
        columns = text.count(len(schema.columns), "column")
        return "\n".join(
            [f"{classes} of {profile.target!r}, and {columns} to learn from", *agreement.notes]
        )

    def _policy(self) -> str:
        config, policy = self._config, self._config.policy
        check_learner(config.learner)
        refusals = {name: self._refusal(name) for name in STRATEGIES}
        allowed = [name for name, refusal in refusals.items() if refusal is None]
        if self._strategy or not allowed:
            asked = self._strategy or next(iter(policy.strategies or STRATEGIES))
            if refusal := refusals[asked]:
                raise PolicyError(f"{refusal}.")
        rows = "no row may leave"
        if policy.allow_rows:
            peers = "any site" if policy.recipients is None else ", ".join(policy.recipients)
            rows = f"rows may go to {peers or 'no site'}"
            rows += ", encrypted through the coordinator" * policy.relay
        lines = [
            f"allows {', '.join(allowed)}",
            f"{rows}, and a group is {policy.min_group} or more",
        ]
        return "\n".join([*lines, *_protections(policy, signed=config.tls is not None)])

    def _refusal(self, strategy: str) -> PolicyError | None:
        """A run's other sites are not known here, so the recipients go unchecked."""
        config, policy = self._config, self._config.policy
        if self._target is None:
            policy = policy.model_copy(update={"targets": None, "columns": None})
        alone = {"min_partners": 0, "require_noise": policy.require_noise and strategy != "sealed"}
        policy = policy.model_copy(update=alone | {"study_schema": None})
        spec = self._spec.model_copy(update={"strategy": strategy})
        if spec.response and spec.traits.uses_learner:
            return PolicyError(f"{strategy} learns only classes")
        try:
            policy.check(config.name, spec)
        except PolicyError as error:
            return error
        if spec.traits.sends_rows and not (spec.traits.has_hub or config.listen or policy.relay):
            return no_route(strategy)
        return None

    def _ledger(self) -> str:
        return disclosures.readiness(self._config)

    def _certificate(self) -> str:
        config = self._config
        for address in filter(None, (config.coordinator, config.listen)):
            config.check_protected(address)
        site = Identity("site", config.name)
        expiry = credentials.check_own(config.tls, site, listens=bool(config.listen))
        self._can_dial = True
        if expiry is None:
            raise _LeftOutError("there is no [tls] section, so the links are plaintext")
        warnings = credentials.warnings(config.tls)
        if config.tls and not signing.Signer(config.tls).is_verifiable(config.name):
            warnings.append(signing.UNVERIFIABLE)
        if warnings:
            raise _WarningError("\n".join(warnings))
        days = text.count((expiry - datetime.now(UTC)).days, "more day")
        return f"for {site}, valid for {days}, until {expiry:%Y-%m-%d}"

    def _coordinator(self) -> str:
        config = self._config
        if not self._can_dial:
            raise _LeftOutError("needs a good certificate")
        # Attending would put this process in the place of the site's running agent.
        with links.dial(config, config.coordinator, THE_COORDINATOR) as channel:
            stub: Any = health_pb2_grpc.HealthStub(channel)
            try:
                stub.Check(health_pb2.HealthCheckRequest(), timeout=_CALL_SECONDS)
            except grpc.RpcError:
                cause = links.why_unreachable(config, config.coordinator, THE_COORDINATOR)
                raise RunError(f"{cause}.") from None
        return f"answers at {config.coordinator}"
