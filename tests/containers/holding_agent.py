"""The `arguendo` command, but an agent can be held still at one point of a run.

While /holds/SITE exists, the site's agent stops at the point that the file names, in the first
step that sends a row. A test then lands its fault there, however fast or slow the machine is.
"""

import logging
import time
import tomllib
from pathlib import Path

from arguendo.cli import main
from arguendo_agent.disclosure.ledger import Ledger
from arguendo_agent.service.courier import Courier

HOLD = Path("/holds", tomllib.loads(Path("/etc/arguendo/config.toml").read_text())["name"])
append, deliver = Ledger.append, Courier.deliver
step_with_rows = {}


def is_wanted(point):
    try:
        return HOLD.read_text() == point
    except FileNotFoundError:
        return False


def hold(point):
    if step_with_rows and is_wanted(point):
        logging.getLogger("arguendo.test").info("held", extra=step_with_rows)
        while is_wanted(point):
            time.sleep(0.05)


def append_then_hold(ledger, entries, *others):
    fresh = append(ledger, entries, *others)
    step_with_rows.clear()
    step_with_rows.update(next(({"run": e.run, "step": e.step} for e in entries if e.rows), {}))
    hold("recorded")  # the rows are in the ledger, and have not left
    return fresh


def deliver_then_hold(courier, step, mail):
    repeated = deliver(courier, step, mail)
    hold("delivered")  # the peers have the rows, and the coordinator has not been told
    return repeated


if __name__ == "__main__":
    Ledger.append, Courier.deliver = append_then_hold, deliver_then_hold
    main()
