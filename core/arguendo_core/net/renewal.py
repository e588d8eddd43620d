"""A service's own certificate over time: it asks for a renewal or warns, and takes up a new one."""

import logging
import threading
import time
from collections.abc import Callable

from arguendo_core.errors import ArguendoError, InputError
from arguendo_core.net import chain, credentials
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import Tls

log = logging.getLogger("arguendo.tls")

_LOOK_SECONDS = 1
_ASK_SECONDS = 600
_REPEAT_SECONDS = 24 * 3600


class OwnCertificate:
    """Holds the last files that passed `credentials.check_own`, so half a renewal does no harm.

    `ask` writes new ones, if the coordinator issues them.
    """

    def __init__(
        self,
        tls: Tls,
        holder: Identity,
        listens: bool = False,
        ask: Callable[[], None] | None = None,
    ) -> None:
        self._ask, self._ask_at = ask, time.monotonic()
        self._tls, self._holder, self._listens = tls, holder, listens
        self.pem = credentials.read_pem(tls)
        credentials.check_own(tls, holder, listens)
        self.expiries = credentials.expiries(tls)
        self._said: dict[tuple[str, object], float] = {}

    def watch(self, stopped: threading.Event, on_renewal: Callable[[], None] | None = None) -> None:
        def keep_looking() -> None:
            while not stopped.wait(_LOOK_SECONDS):
                self._ask_if_due()
                if self.look() and on_renewal:
                    on_renewal()

        self.look()
        threading.Thread(target=keep_looking, name="certificate", daemon=True).start()

    def look(self) -> bool:
        """Whether new files were taken up."""
        renewed = False
        try:
            renewed = self._renew()
        except InputError as error:
            self._say(logging.ERROR, "certificate not renewed", str(error), str(error))
        for end in self.expiries:
            if chain.is_past(end.time):
                self._say(logging.ERROR, "certificate expired", end, end.warning())
            elif chain.is_due(end.time):
                self._say(logging.WARNING, "certificate expiring", end, end.warning())
        return renewed

    def _ask_if_due(self) -> None:
        if self._ask is None or time.monotonic() < self._ask_at:
            return
        self._ask_at = time.monotonic() + _ASK_SECONDS
        try:
            if credentials.wants_renewal(self._tls):
                self._ask()
        except (ArguendoError, ValueError) as error:  # the second is a key that cannot be read
            self._say(logging.WARNING, "certificate not renewed", str(error), str(error))

    def _renew(self) -> bool:
        pem = credentials.read_pem(self._tls)
        if pem == self.pem:
            return False
        credentials.check_own(self._tls, self._holder, self._listens)
        expiries = credentials.expiries(self._tls)
        if credentials.read_pem(self._tls) != pem:  # they changed while they were checked
            return False
        self.pem, self.expiries = pem, expiries
        self._said.clear()
        log.info("certificate renewed", extra={"until": min(expiries).time.isoformat()})
        return True

    def _say(self, level: int, event: str, subject: object, detail: str) -> None:
        last = self._said.get((event, subject))
        if last is None or time.monotonic() - last > _REPEAT_SECONDS:
            self._said[event, subject] = time.monotonic()
            log.log(level, event, extra={"detail": detail})
