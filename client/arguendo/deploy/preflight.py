"""What a site can check before a run. Only an empty health check leaves the site."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from arguendo.deploy import disclosures
from arguendo.launch.settings import DEFAULT_EPSILON
from arguendo_agent.admission import no_route
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError, DataError, InputError, PolicyError, RunError
from arguendo_core.host.files import validated
from arguendo_core.net import credentials, links, signing
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.reading import Sheet, agree, read
from arguendo_core.settings.spec import RunSpec
from arguendo_core.settings.strategies import DEFAULT_STRATEGY, STRATEGIES
from arguendo_learners.registry import check_learner

_CALL_SECONDS = 10


@dataclass(frozen=True)
class Finding:
    """The result of one check. `error` is set if it failed."""

    check: str
    verdict: Literal["ok", "warning", "skipped", "FAILED"]
    detail: str
    error: ArguendoError | None = None


class _LeftOutError(Exception):
    """The check cannot be made, or does not apply."""


class _WarningError(Exception):
    """The check passes, but not for long or not for every purpose."""


class Preflight:
    """The checks of one site, for a run of `strategy` that has noise unless it is `exact`."""

    def __init__(
        self,
        config: AgentConfig,
        study: StudySchema,
        target: str | None,
        strategy: str | None,
        exact: bool,
        **outcome: Any,
    ) -> None:
        """`outcome` has the settings of a target that is no class."""
        self._spec = validated(
            RunSpec, {"target": target or "any", "sites": [config.name], **outcome}
        )
        self._config, self._target = config, target
        self._strategy, self._exact = strategy, exact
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
                yield Finding(name, "ok", check())
            except ArguendoError as error:
                yield Finding(name, "FAILED", str(error), error)
            except _LeftOutError as reason:
                yield Finding(name, "skipped", str(reason))
            except _WarningError as warning:
                yield Finding(name, "warning", str(warning))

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
        asked = self._strategy
        if asked is None and (self._exact or not allowed):
            listed = [name for name in policy.strategies or () if name in STRATEGIES]
            asked = listed[0] if listed and not self._exact else DEFAULT_STRATEGY
        if asked and (refusal := refusals[asked]):
            raise PolicyError(f"{refusal}.")
        lines = [f"allows {', '.join(allowed)}", *disclosures.permissions(policy)]
        if config.tls is None:
            lines.append(
                "without [tls] the keys are unsigned, and a coordinator could take the masks off"
            )
        return "\n".join(lines)

    def _refusal(self, strategy: str) -> PolicyError | None:
        """Why the policy refuses a strategy, whatever the run's other sites and its schema are."""
        config, policy = self._config, self._config.policy
        unknown: dict[str, Any] = dict.fromkeys(("recipients", "partners", "study_schema"))
        if self._target is None:
            unknown |= {"targets": None, "columns": None}
        noisy = not (self._exact or STRATEGIES[strategy].uses_learner)
        policy = policy.model_copy(update=unknown | {"min_partners": 0})
        sites = (config.name, f"{config.name}'s partner")
        spec = self._spec.model_copy(
            update={
                "strategy": strategy,
                "sites": sites,
                "epsilon": DEFAULT_EPSILON if noisy else None,
            }
        )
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
        budget = disclosures.readiness(self._config)
        if budget is None:
            return f"none yet: the agent will start one in {self._config.state}"
        left = budget.epsilon_left
        if budget.rho_spent and left is not None and left < DEFAULT_EPSILON and not self._exact:
            raise _WarningError(
                f"{disclosures.spending(budget)}.\nA run at the default of "
                f"ε = {DEFAULT_EPSILON:g} would be refused"
            )
        return disclosures.spending(budget)

    def _certificate(self) -> str:
        config = self._config
        for address in filter(None, (config.coordinator, config.listen)):
            config.check_protected(address)
        site = Identity("site", config.name)
        expiry = credentials.check_own(config.tls, site, listens=bool(config.listen))
        self._can_dial = True
        if expiry is None:
            raise _LeftOutError("there is no [tls] section, so the links are plaintext")
        if config.tls:
            signing.Signer(config.tls).check(config.name)
        if warnings := credentials.warnings(config.tls):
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
