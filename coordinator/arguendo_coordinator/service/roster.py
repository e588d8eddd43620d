"""Who belongs to the study. The file is looked at on every call, so a change holds at once."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from arguendo_core.errors import InputError
from arguendo_core.host import files, state
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import Settings
from arguendo_core.settings.spec import Name

log = logging.getLogger("arguendo.coordinator")


class Roster(Settings):
    version: Literal[1] = 1
    sites: tuple[Name, ...] = ()
    operators: tuple[Name, ...] = ()
    # Keys that count for nobody, as `arguendo_core.net.chain.key_id` writes them.
    revoked: tuple[Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")], ...] = ()

    def parties(self) -> list[Identity]:
        sites = (Identity("site", name) for name in self.sites)
        return [*sites, *(Identity("operator", name) for name in self.operators)]


def load_roster(path: Path) -> Roster:
    return files.validated(Roster, files.read_toml(path), path)


class RosterFile:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._seen: tuple[object, Roster | None] = None, load_roster(path) if path else None

    def current(self) -> Roster | None:
        """None if the study has no roster. A file that cannot be read admits nobody."""
        if self._path is None:
            return None
        if (stamp := state.stamp_of(self._path)) != self._seen[0]:
            try:
                before, self._seen = self._seen[1], (stamp, now := load_roster(self._path))
                for key in set(before.revoked if before else ()) - set(now.revoked):
                    log.warning("key no longer revoked", extra={"key": key})
            except InputError as error:
                log.error("roster unreadable", extra={"detail": str(error)})
                self._seen = stamp, Roster(revoked=self._seen[1].revoked if self._seen[1] else ())
        return self._seen[1]

    def revoked(self) -> tuple[str, ...]:
        roster = self.current()
        return roster.revoked if roster else ()

    def has_site(self, name: str) -> bool:
        roster = self.current()
        return roster is None or name in roster.sites
