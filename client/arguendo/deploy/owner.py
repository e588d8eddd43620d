"""How a site's owner reaches the ledger, whether or not the agent is running."""

import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager

from arguendo_agent.disclosure.ledger import Ledger, upkeep
from arguendo_agent.service.config import AgentConfig
from arguendo_core.errors import InputError
from arguendo_core.host import state

LONGEST_NAME = 200
# For a user with no name, as in a container. Only a plan's verdict insists on one.
UNNAMED = "the owner"


def signed(by: str) -> str:
    """The name that a decision is recorded with."""
    name = unicodedata.normalize("NFKC", by).strip()  # a no-break space is a space
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(
            f"say who decides, in 1 to {LONGEST_NAME} printable characters. A command takes the "
            "name as --by."
        )
    return name


def reading(config: AgentConfig) -> closing[Ledger]:
    """A verified copy, which is empty before the agent's first start."""
    copy = upkeep.snapshot(config.state, config.keys)
    return closing(Ledger(copy.db if copy else None))


@contextmanager
def deciding(config: AgentConfig) -> Iterator[Ledger]:
    place = config.state, config.keys
    with upkeep.for_the_agent(*place), closing(Ledger(*place)) as ledger:
        yield ledger


def switch(config: AgentConfig, paused: bool, by: str) -> str:
    """Pause the site or let it go on, and say how it now stands."""
    with deciding(config) as ledger:
        changed = ledger.switch(paused, signed(by or UNNAMED))
    if not paused:
        return f"Site {config.name} {'takes part again' if changed else 'was not paused'}."
    words = f"Site {config.name} is paused{'' if changed else ' already'}."
    if state.is_in_use(config.state, "agent"):
        return f"{words} Nothing more leaves until you resume it."
    return f"{words} No agent is running on {config.state}, and one that starts there stays paused."
