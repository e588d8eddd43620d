"""A process of `arguendo run`: `python -m arguendo.launch.child ROLE NAME CONFIG`.

It is the service of `arguendo agent` or `arguendo coordinator`, tied to its launcher's life.
"""

import json
import os
import sys
import threading
from pathlib import Path

from arguendo_core.host.logs import log_as_json


def _follow_launcher() -> None:
    # The launcher holds the other end, which closes however the launcher dies.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main(role: str, config: Path) -> None:
    threading.Thread(target=_follow_launcher, daemon=True).start()
    log_as_json()
    values = json.loads(config.read_bytes())
    if role == "agent":
        from arguendo_agent.service.config import AgentConfig
        from arguendo_agent.service.process import AgentService

        AgentService(AgentConfig.model_validate(values)).serve()
    else:
        from arguendo_coordinator.service.config import CoordinatorConfig
        from arguendo_coordinator.service.process import CoordinatorService

        CoordinatorService(CoordinatorConfig.model_validate(values)).serve()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[3]))
