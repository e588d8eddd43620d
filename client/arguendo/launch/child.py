"""A process of `arguendo run`: `python -m arguendo.launch.child ROLE NAME CONFIG`.

It is the service of `arguendo agent` or `arguendo coordinator`, tied to its launcher's life.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from arguendo_core.host.logs import log_as_json

# Beside an agent's config: the keys of the launcher's own sites, which it accepts.
PARTNERS = "partners.json"


def _follow_launcher() -> None:
    """The launcher holds the other end of stdin, which closes however the launcher dies.

    On Windows, numpy and scipy hang as they load while a thread waits on stdin. So the wait begins
    after the service's imports, and on a descriptor of its own for the sake of later ones.
    """
    pipe = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _service(role: str, config: Path) -> Callable[[], None]:
    values = json.loads(config.read_bytes())
    if role == "agent":
        from arguendo_agent.disclosure.ledger import Ledger
        from arguendo_agent.service.config import AgentConfig
        from arguendo_agent.service.process import AgentService

        # Its folder goes with the run, so a ledger on disk would only be slower.
        ledger = Ledger(None)
        ledger.accept_partners(json.loads(config.with_name(PARTNERS).read_bytes()))
        return AgentService(AgentConfig.model_validate(values), ledger).serve
    from arguendo_coordinator.service.config import CoordinatorConfig
    from arguendo_coordinator.service.process import CoordinatorService

    return CoordinatorService(CoordinatorConfig.model_validate(values)).serve


def main(role: str, config: Path) -> None:
    log_as_json()
    serve = _service(role, config)
    _follow_launcher()
    serve()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[3]))
