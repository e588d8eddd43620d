"""The one way out of an agent: policy first, then the ledger, and only then the network."""

import hashlib
from collections.abc import Mapping

import numpy as np

from arguendo_agent.disclosure.allowance import exposed_by
from arguendo_agent.disclosure.ledger import Entry, Ledger
from arguendo_agent.disclosure.policy import Policy
from arguendo_core import bits
from arguendo_core.bits import Bits
from arguendo_core.data.table import Examples
from arguendo_core.errors import PolicyError
from arguendo_core.messages import Message
from arguendo_core.messages.session import Usage
from arguendo_core.settings.spec import COORDINATOR
from arguendo_core.wire.codec import Encoded, Packet, encode


class Gate:
    """Judges a message by the rules and rows that went into its bytes, whatever its kind."""

    def __init__(self, run: str, policy: Policy, ledger: Ledger) -> None:
        self.retransmitted_bytes = 0
        self._run, self._policy, self._ledger = run, policy, ledger
        self._examples: Examples | None = None
        self._data = ""
        self._allow_rows = False
        self._recipients: tuple[str, ...] = ()

    def guard(
        self, examples: Examples, data: str, recipients: tuple[str, ...], allow_rows: bool
    ) -> None:
        """Name the training rows and the peers of the run. Until then no rule or row passes."""
        self._examples, self._data, self._recipients = examples, data, recipients
        self._allow_rows = allow_rows and self._policy.allow_rows

    def release(
        self, step: int, messages: Mapping[str, Message], exposed: Bits = 0
    ) -> dict[str, Packet]:
        """Packets by recipient. `exposed` rows lie under small figures for the coordinator."""
        encodings: dict[int, Encoded] = {}  # one message often goes to several peers
        packets, entries = {}, []
        for recipient, message in messages.items():
            if id(message) not in encodings:
                encodings[id(message)] = encode(message)
            encoded = encodings[id(message)]
            packets[recipient] = encoded.packet
            if not isinstance(message, Usage):  # it reports the ledger, so it cannot be in it
                figures = exposed if recipient == COORDINATOR else 0
                entries.append(self._admit(step, recipient, encoded, figures))
        fresh = self._ledger.append(entries, self._data, self._policy.row_budget)
        self.retransmitted_bytes += sum(
            entry.bytes for entry, new in zip(entries, fresh, strict=True) if not new
        )
        return packets

    def _admit(self, step: int, recipient: str, encoded: Encoded, exposed: Bits) -> Entry:
        if recipient != COORDINATOR and recipient not in self._recipients:
            raise PolicyError(f"{recipient} is not a recipient in this run")
        if encoded.row_ids and recipient == COORDINATOR:
            raise PolicyError("no row may go to the coordinator")
        exposed_ids = []
        if encoded.bodies or encoded.row_ids or exposed:
            if self._examples is None:
                raise PolicyError("no rule or row may leave before the run has begun")
            exposed |= exposed_by(encoded.bodies, self._examples.table, self._policy.min_group)
            exposed_ids = self._examples.ids[bits.to_indices(exposed)].tolist()
            if encoded.row_ids and not np.isin(encoded.row_ids, self._examples.ids).all():
                raise PolicyError("only the site's own training rows may leave")
        if (encoded.row_ids or exposed) and not self._allow_rows:
            raise PolicyError(
                "a row, or a rule that covers fewer rows than policy.min_group, may not leave "
                "unless policy.allow_rows is true and the strategy needs it"
            )
        kind, data = encoded.packet.kind, encoded.packet.data
        return Entry(
            self._run,
            step,
            recipient,
            kind,
            hashlib.sha256(data).hexdigest(),
            len(data),
            len(encoded.bodies),
            encoded.row_ids,
            exposed_ids,
        )
