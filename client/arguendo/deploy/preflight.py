"""What a site can check before a run. Nothing about its table leaves the site."""

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from arguendo.deploy import disclosures, owner, partners
from arguendo.launch.settings import DEFAULT_EPSILON, run_spec
from arguendo.results.protection import best_guess
from arguendo_agent.admission import no_route, outline
from arguendo_agent.disclosure import budget
from arguendo_agent.service import in_force
from arguendo_agent.service.config import AgentConfig
from arguendo_core import text
from arguendo_core.data import made_up
from arguendo_core.data.sampling import sampled
from arguendo_core.data.schema import Schema
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError, DataError, InputError, PolicyError, RunError
from arguendo_core.host import state
from arguendo_core.net import credentials, links, signing
from arguendo_core.net.identity import THE_COORDINATOR, Identity
from arguendo_core.reading import Faults, Sheet, agree, departures, load_study, problems, read
from arguendo_core.reading.flat import FlatSheet
from arguendo_core.settings.spec import DEFAULT_DELTA
from arguendo_core.settings.strategies import DEFAULT_STRATEGY, STRATEGIES
from arguendo_core.statistics.accounting import rho_for
from arguendo_learners.registry import check_learner

_CALL_SECONDS = 10
_IN_SILENCE = "A run with noise tells the coordinator of no bad cell, so only you can mend these."
_STALE_POLICY = "The running agent has another policy, which holds until it is restarted."
_NO_ROW = "no row meets the criteria, so this site would add nothing"
_REFUSED = "A run with exact sums is refused at a bad cell that it reads."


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


def _bad_cells(sheet: Sheet, schema: Schema) -> Iterator[str]:
    """Where each column first goes wrong. An exact run would stop at the first."""
    for column in () if schema.nested else schema.columns:
        try:
            sheet.table(replace(schema, columns=(column,)))
        except DataError as error:
            yield str(error)


def _shut_out(config: AgentConfig) -> int | None:
    """The agent's user, who owns its state, if this one can read the table and that one may not."""
    if not (config.data.path and os.name == "posix" and config.state.is_dir()):
        return None
    agent, table = config.state.stat(), config.data.path.stat()
    in_group = table.st_gid == agent.st_gid and table.st_mode & stat.S_IRGRP
    may_read = agent.st_uid in (0, os.geteuid(), table.st_uid) or table.st_mode & stat.S_IROTH
    return None if may_read or in_group else agent.st_uid


class Preflight:
    """The checks of one site, for a run of `strategy` that has noise unless it is `exact`."""

    def __init__(
        self,
        config: AgentConfig,
        study: StudySchema | None = None,
        target: str | None = None,
        strategy: str | None = None,
        exact: bool = False,
        **settings: Any,
    ) -> None:
        """`settings` are the run's: its epsilon, and those of a target that is no class."""
        settings |= {"target": target or "any", "sites": [config.name]}
        settings["strategy"] = strategy or DEFAULT_STRATEGY
        if study is None:
            study = load_study(config.study_schema) if config.study_schema else StudySchema()
        # As in a run, only the site says how its file is laid out.
        self._study = settings["study"] = (config.policy.study_schema or study).shared()
        self._spec = run_spec(settings, deployed=True, exact=exact)
        if self._spec.epsilon and not self._spec.person:
            self._spec = self._spec.model_copy(update={"person": config.policy.person})
        self._epsilon_given = settings.get("epsilon") is not None
        self._config, self._target = config, target
        self._strategy, self._exact = strategy, exact
        self._sheet: Sheet | None = None
        self._can_dial = False

    def findings(self, *only: str) -> Iterator[Finding]:
        checks: dict[str, Callable[[], str]] = {
            "data": self._data,
            "schema": self._schema,
            "policy": self._policy,
            "ledger": self._ledger,
            "certificate": self._certificate,
            "coordinator": self._coordinator,
        }
        for name in only or checks:
            try:
                yield Finding(name, "ok", checks[name]())
            except ArguendoError as error:
                yield Finding(name, "FAILED", str(error), error)
            except _LeftOutError as reason:
                yield Finding(name, "skipped", str(reason))
            except _WarningError as warning:
                yield Finding(name, "warning", str(warning))

    def _data(self) -> str:
        config = self._config
        by_row = bool(self._spec.epsilon)
        faults = Faults(by_row, logged=not (by_row or self._target))  # or the next check tells
        sheet = read(config.data, self._study, config.policy.columns, faults=faults)
        if not (rows := len(sheet.flow(()).passed)):
            raise InputError(f"{config.data} has no rows that the policy lets a run read.")
        self._sheet = sheet
        lines = [f"{text.count(rows, 'row')} in {config.data}"]
        if self._study.where:
            lines.append(f"The study's criteria leave {self._sheet.size:,} of them")
        for column in config.policy.columns or ():
            try:
                self._sheet.text(column)
            except DataError:
                lines.append(f"policy.columns lists {column!r}, which the table does not have")
        if isinstance(self._sheet, FlatSheet) and self._sheet.made_up:
            mark = f"Its column {made_up.HEADER!r} marks them as made up, and any result with them"
            raise _WarningError("\n".join([*lines, mark]))
        if (user := _shut_out(config)) is not None:
            shut = f"The agent runs as user {user}, whom the file's mode does not let read it"
            raise _WarningError("\n".join([*lines, shut]))
        return "\n".join(lines)

    def _schema(self) -> str:
        if self._sheet is None:
            raise _LeftOutError("its columns are not checked, since the table cannot be used")
        if self._target is None:
            return self._columns(self._sheet)
        if self._spec.epsilon:
            return self._by_row(self._sheet, self._target)
        if not self._sheet.size:
            raise _WarningError(_NO_ROW)
        response = self._spec.response
        profile = self._sheet.profile(self._target, response, self._spec.leaves_out)
        agreement = agree({self._config.name: profile}, self._study, {}, response)
        if bad := list(_bad_cells(self._sheet, schema := agreement.schema)):
            raise InputError("\n".join(bad))
        person = self._config.policy.person_headers(self._spec)
        sampled(self._sheet.examples(schema, response), self._sheet, person, self._spec.weights)
        classes = text.count(len(profile.classes), "class", "classes")
        if response:
            classes, schema = text.count(profile.rows, "value"), response.predictors(schema)
        columns = text.count(len(schema.columns), "column")
        return "\n".join(
            [f"{classes} of {profile.target!r}, and {columns} to learn from", *agreement.notes]
        )

    def _columns(self, sheet: Sheet) -> str:
        """All that can be said before a target is chosen."""
        config, study = self._config, self._study
        if found := departures(config.data, study, config.policy.columns):
            raise _WarningError("\n".join([*found, _IN_SILENCE, _REFUSED]))
        if not sheet.size:
            raise _WarningError(_NO_ROW)
        if not study.columns:
            raise _LeftOutError("every row can be read. There is no study schema to hold them to")
        return "The table has the study schema's columns, and every cell fits"

    def _by_row(self, sheet: Sheet, target: str) -> str:
        """Under noise only the header can fail a run, so a bad cell is a warning."""
        data, policy, spec = self._config.data, self._config.policy, self._spec
        header = outline(sheet.by_row(), spec)
        columns = text.count(len(header.columns), "column")
        offered = "the study schema's columns" if header.headless else columns
        line = f"{header.target!r}, and {offered} beside it"
        person = policy.person_headers(spec)
        if found := problems(
            data, self._study, policy.columns, target, spec.response, person, spec.weights
        ):
            raise _WarningError("\n".join([line, *found, _IN_SILENCE]))
        return line

    def _policy(self) -> str:
        config, policy = self._config, self._config.policy
        check_learner(config.learner)
        refusals = {name: self._refusal(name) for name in STRATEGIES}
        allowed = [name for name, refusal in refusals.items() if refusal is None]
        asked = self._strategy
        if asked is None and (self._exact or self._epsilon_given or not allowed):
            listed = [name for name in policy.strategies or () if name in STRATEGIES]
            asked = (
                listed[0]
                if listed and not (self._exact or self._epsilon_given)
                else DEFAULT_STRATEGY
            )
        if asked and (refusal := refusals[asked]):
            raise PolicyError(f"{refusal}.")
        lines = [
            f"allows {', '.join(allowed)}",
            *disclosures.permissions(policy, config.proves_recipients),
        ]
        if config.tls is None:
            lines.append(
                "without [tls] the keys are unsigned, and a coordinator could take the masks off"
            )
        if in_force.applied(config).policy != policy:
            raise _WarningError("\n".join([*lines, _STALE_POLICY]))
        return "\n".join(lines)

    def _refusal(self, strategy: str) -> PolicyError | None:
        """Why the policy refuses a strategy, whatever the run's other sites and its schema are."""
        config, policy = self._config, self._config.policy
        unknown: dict[str, Any] = dict.fromkeys(("recipients", "partners", "study_schema"))
        if self._target is None:
            unknown |= {"targets": None, "columns": None}
        noisy = not (self._exact or STRATEGIES[strategy].uses_learner)
        policy = policy.model_copy(update=unknown | {"min_partners": 0, "require_approval": False})
        sites = (config.name, f"{config.name}'s partner")
        spec = self._spec.model_copy(
            update={
                "strategy": strategy,
                "sites": sites,
                "epsilon": DEFAULT_EPSILON if noisy else None,
                "person": self._spec.person or (policy.person if noisy else None),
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
        config, spec = self._config, self._spec
        lines = [f"None yet: the agent will start one in {config.state}"]
        if spending := disclosures.readiness(config):
            lines = [disclosures.spending(spending)]
        with owner.reading(config) as ledger:
            if ledger.is_paused():
                paused = "The site is paused, so nothing leaves. See `arguendo pause --resume`"
                raise _WarningError(".\n".join([*lines, paused]))
            lines.append(partners.standing(config, ledger.partners()))
            if spec.epsilon is None:
                return ".\n".join(lines)
            rho = rho_for(spec.epsilon, spec.delta or DEFAULT_DELTA)
            try:
                budget.check(ledger, config.policy, rho)
            except PolicyError as error:
                if self._epsilon_given:
                    raise PolicyError(f"{error}.") from None
                refusal = f"A run with no --epsilon would be refused:\n{error}"
                raise _WarningError(".\n".join([*lines, refusal])) from None
        lines.append(f"A run at ε = {spec.epsilon:g} fits")
        return ".\n".join([*lines, disclosures.remark(best_guess(rho, spec.person))]).rstrip(".")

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
        renewed = ". It renews itself" if config.tls and config.tls.from_coordinator else ""
        return f"the certificate of {site} is valid for {days}, until {expiry:%Y-%m-%d}{renewed}"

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
        if not state.is_in_use(config.state, "agent"):
            return f"answers at {config.coordinator}. The agent is not running"
        linked = "connected" if partners.asked(config).connected else "running, but not connected"
        return f"answers at {config.coordinator}. The agent is {linked}"
