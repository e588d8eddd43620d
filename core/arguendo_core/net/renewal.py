"""A service's own certificate over time: it warns before the end, and takes up a renewal."""

import logging
import threading
import time
from collections.abc import Callable

from arguendo_core.errors import InputError
from arguendo_core.net import chain, credentials
from arguendo_core.net.identity import Identity
from arguendo_core.net.settings import Tls

log = logging.getLogger("arguendo.tls")

_LOOK_SECONDS = 1
_REPEAT_SECONDS = 24 * 3600


class OwnCertificate:
    """Holds the last files that passed `credentials.check_own`, so half a renewal does no harm."""

    def __init__(self, tls: Tls, holder: Identity, listens: bool = False) -> None:
        self._tls, self._holder, self._listens = tls, holder, listens
        self.pem = credentials.read_pem(tls)
        credentials.check_own(tls, holder, listens)
        self.expiries = credentials.expiries(tls)
        self._said: dict[tuple[str, object], float] = {}

    def watch(self, stopped: threading.Event, on_renewal: Callable[[], None] | None = None) -> None:
        def keep_looking() -> None:
            while not stopped.wait(_LOOK_SECONDS):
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
