"""Noise and masks that are the same whenever a test runs."""

import hashlib
import itertools
from unittest import mock

from arguendo_agent.disclosure.ledger.storage import InMemory

_OPEN_IN_MEMORY = InMemory.__init__


def secrets_from(name):
    """Gives each ledger in memory a secret of its own, which follows from `name` and its turn.

    A run's noise and masks follow from those secrets.
    """
    turns = itertools.count()

    def opened(storage, db):
        _OPEN_IN_MEMORY(storage, db)
        storage._secret = hashlib.sha256(f"{name} {next(turns)}".encode()).digest()

    return mock.patch.object(InMemory, "__init__", opened)
