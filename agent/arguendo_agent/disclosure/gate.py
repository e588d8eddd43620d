"""The one way out of an agent: the exit and the policy, then the ledger, and last the network."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from arguendo_agent.disclosure import fields
from arguendo_agent.disclosure.allowance import Allowance, exposed_by
from arguendo_agent.disclosure.exit import Cleared, Exit, Holdings
from arguendo_agent.disclosure.keys import unproved
from arguendo_agent.disclosure.ledger import Entry, Ledger, RhoCaps, Warrant
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.disclosure.proposals import Proposals
from arguendo_core import bits
from arguendo_core.data.table import Examples
from arguendo_core.errors import PolicyError, RunError
from arguendo_core.messages import Message
from arguendo_core.messages.session import Refusal, Usage
from arguendo_core.settings.spec import COORDINATOR, RunSpec
from arguendo_core.statistics.draft import Draft
from arguendo_core.wire.codec import Encoded, Packet, encode, joined


class Gate:
    """Judges a message by the rules and rows that went into its bytes, whatever its kind."""

    def __init__(
        self, run: str, policy: Policy, ledger: Ledger, proves_recipients: bool = False
    ) -> None:
        self._proves_recipients = proves_recipients
        self.retransmitted_bytes = 0
        self.caps = RhoCaps(run=0)  # until a run with noise has reserved its cost
        self.warrant: Warrant | None = None  # for a run of a study
        self._run, self._policy, self._ledger = run, policy, ledger
        self._examples: Examples | None = None
        self._data = ""
        self.exit = Exit(run, policy)
        self._sites: tuple[str, ...] = ()
        self._recipients: tuple[str, ...] = ()

    def guard(
        self, examples: Examples, data: str, spec: RunSpec, site: str, holdings: Holdings
    ) -> None:
        """Name the training rows and the peers of the run. Until then no rule or row passes."""
        self._examples, self._data, self.exit.holdings = examples, data, holdings
        self._sites, self._recipients = spec.sites, spec.recipients_of(site)

    def narrow(self, examples: Examples, allowance: Allowance, proposals: Proposals) -> None:
        """A fold's training rows take the place of the run's."""
        self._examples = examples
        self.exit.narrow(allowance, proposals)

    def release(self, step: int, drafts: Mapping[str, Message | Draft]) -> dict[str, Packet]:
        """Clear, check and record a step's messages. Gives the packets, by recipient."""
        distinct = {id(draft): draft for draft in drafts.values()}  # one often goes to several
        cleared = {key: [self.clear(draft)] for key, draft in distinct.items()}
        return self.send(step, {to: cleared[id(draft)] for to, draft in drafts.items()})

    def clear(self, message: Message | Draft) -> Cleared:
        """Pass the exit, as the answer to the question that it heard last."""
        draft = message if isinstance(message, Draft) else Draft(message, {})
        for path, nature in fields.filled(draft.reply):
            if nature is fields.Nature.FIGURE:
                raise PolicyError(f"the figure {path} has not passed the exit")
        return self.exit.clear(draft)

    def send(self, step: int, messages: Mapping[str, Sequence[Cleared]]) -> dict[str, Packet]:
        """Check and record what was cleared for each recipient. Several go as one `Batch`."""
        encodings: dict[int, Encoded] = {}
        packets, entries = {}, []
        for recipient, cleared in messages.items():
            if id(cleared) not in encodings:
                encodings[id(cleared)] = joined([encode(part.message) for part in cleared])
            encoded = encodings[id(cleared)]
            packets[recipient] = encoded.packet
            if encoded.packet.kind != Usage.__name__:  # it reports the ledger, so cannot be in it
                entries.append(self._admit(step, recipient, encoded, cleared))
        sent = (entry for entry in entries if entry.kind != Refusal.__name__)
        # A study's sites never change, so even its first replies are given only once.
        sites = None if self.warrant else self._sites
        if any(self._ledger.contradicts(entry, sites) for entry in sent):
            raise RunError(
                "the resumed run asks what it did not ask before, as it may if a party was "
                "upgraded or a table changed meanwhile. A second answer would disclose more. "
                "Submit a new run"
            )
        budget = self._policy.row_budget
        fresh = self._ledger.append(entries, self._data, budget, self.caps, self.warrant)
        self.retransmitted_bytes += sum(
            entry.bytes for entry, new in zip(entries, fresh, strict=True) if not new
        )
        return packets

    def _allows_rows(self) -> bool:
        held = self.exit.holdings
        return bool(self._policy.allow_rows and held and held.allowance.allow_rows)

    def _check_recipient(self, site: str) -> None:
        if site not in self._recipients:
            raise PolicyError(f"{site} is not a recipient in this run")
        if self._proves_recipients:
            held = self.exit.holdings
            signer = held.keys.signers.get(site) if held and held.keys else None
            if not signer or signer != self._ledger.partners().get(site):
                raise unproved(site)

    def _admit(
        self, step: int, recipient: str, encoded: Encoded, cleared: Sequence[Cleared]
    ) -> Entry:
        exposed = reduce(or_, (part.exposed for part in cleared))
        if recipient != COORDINATOR:
            self._check_recipient(recipient)
        if encoded.row_ids and recipient == COORDINATOR:
            raise PolicyError("no row may go to the coordinator")
        exposed_ids = []
        if encoded.bodies or encoded.row_ids or exposed:
            if self._examples is None:
                raise PolicyError("no rule or row may leave before the run has begun")
            exposed |= exposed_by(encoded.bodies, self._examples.table, self.exit.min_group)
            exposed_ids = self._examples.ids[bits.to_indices(exposed)].tolist()
            if encoded.row_ids and not np.isin(encoded.row_ids, self._examples.ids).all():
                raise PolicyError("only the site's own training rows may leave")
        if (encoded.row_ids or exposed) and not self._allows_rows():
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
            protection=self.exit.protection,
            rho=math.fsum(part.rho for part in cleared),
        )
