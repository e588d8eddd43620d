"""What the console knows of its site. It is looked up for each page, and kept while it holds."""

import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from arguendo.deploy import disclosures, partners
from arguendo.deploy.disclosures import Statement
from arguendo.deploy.preflight import Finding, Preflight
from arguendo_agent.disclosure.ledger import anchors, upkeep
from arguendo_agent.disclosure.ledger.folder import FILE_NAME
from arguendo_agent.service import in_force
from arguendo_agent.service.config import AgentConfig
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import ArguendoError, InputError
from arguendo_core.host import database, state
from arguendo_core.net import credentials
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import load_config

# A database does not show that it has changed, so its check is kept for this long.
_DATABASE_SECONDS = 60
# A coordinator that is silent holds a page up, and with it the switch.
_CALL_SECONDS = 5


@dataclass(frozen=True)
class Link:
    """`keys` are the partners', if the coordinator has `answered` with a list that can be true."""

    running: bool
    answered: bool = False
    connected: bool = False
    keys: dict[str, str] | None = None
    trouble: str = ""
    refused: bool = False


class Site:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.last_config = load_config(AgentConfig, path, {})
        self._statement: tuple[object, Statement] | None = None

    def config(self) -> AgentConfig:
        """With the policy that is in force. `last_config` is the file's, when it last loaded."""
        self.last_config = written = load_config(AgentConfig, self._path, {})
        return in_force.applied(written)

    def statement(self, config: AgentConfig) -> Statement:
        """From a ledger that was verified since it last changed. Raises if it cannot be."""
        noted = anchors.read_all(config.state, config.keys)
        mark = config, state.stamp_of(config.state / FILE_NAME), noted
        if (kept := self._statement) is None or kept[0] != mark:
            copy = upkeep.snapshot(config.state, config.keys)
            copy = copy or upkeep.Snapshot(database.connect(None), False, False)
            kept = mark, disclosures.statement_of(copy, config.state, config.policy)
            self._statement = kept
        return kept[1]


def link(config: AgentConfig) -> Link:
    running = state.is_in_use(config.state, "agent")
    try:
        credentials.check_own(config.tls, Identity("site", config.name))
        answer = partners.asked(config, _CALL_SECONDS)
    except ArguendoError as error:
        return Link(running, trouble=str(error), refused=isinstance(error, InputError))
    try:
        return Link(running, True, answer.connected, partners.checked(config, answer.keys))
    except ArguendoError as error:
        return Link(running, True, answer.connected, trouble=str(error))


def findings(config: AgentConfig, *checks: str, study: StudySchema | None = None) -> list[Finding]:
    try:
        return list(Preflight(config, study).findings(*checks))
    except ArguendoError as error:  # the schema's file
        return [Finding(checks[0], "FAILED", str(error), error)]


def table_findings(config: AgentConfig, study: StudySchema | None = None) -> list[Finding]:
    """Against this schema, or else the site's own copy of the study's."""
    paths = [path for path in (config.data.path, config.study_schema) if path]
    minute = int(time.monotonic() / _DATABASE_SECONDS) if config.data.database else 0
    modes = [path.stat().st_mode for path in paths if state.stamp_of(path)]
    return _checked(_Check(config, study, (*map(state.stamp_of, paths), *modes, minute)))


@dataclass(frozen=True)
class _Check:
    config: AgentConfig
    study: StudySchema | None
    stamps: tuple[object, ...]

    def __hash__(self) -> int:
        return hash(self.stamps)  # a schema has no hash


@lru_cache(16)
def _checked(check: _Check) -> list[Finding]:
    return findings(check.config, "data", "schema", study=check.study)
