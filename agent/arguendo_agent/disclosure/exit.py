"""The one exit for figures: the noise or the group rule, and then the masks."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from arguendo_agent.disclosure import noise
from arguendo_agent.disclosure.allowance import Allowance
from arguendo_agent.disclosure.composition import Charges
from arguendo_agent.disclosure.derivation import derive
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.masks import masked
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.disclosure.proposals import Proposals
from arguendo_core.arrays import Integers
from arguendo_core.bits import Bits, Mask
from arguendo_core.errors import InputError, ProtocolError
from arguendo_core.host.interrupt import interruptible
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import Partnered, Partners, Vector
from arguendo_core.statistics import residues
from arguendo_core.statistics.draft import Draft
from arguendo_core.statistics.statistic import Statistic, is_small
from arguendo_core.wire.codec import MAX_MESSAGE_BYTES

_DEVIATIONS = 16  # of noise that a masked total has room for
_MOST = 2**63 - 1
# The most bytes on the wire: of an entry, and of all else in a vector or a reply.
_ENTRY_BYTES, _HEADING_BYTES = 10, 256
_TOO_LARGE = "a sum over its rows is too large to send. Look for a wild value in its table"


@dataclass(frozen=True)
class Cleared:
    """A message that may leave. `exposed` are the rows that were charged for its small figures."""

    message: Message
    exposed: Bits = 0
    rho: float = 0


@dataclass(frozen=True)
class Holdings:
    """What the exit knows of a run that has begun. A run with no masks has no `keys`."""

    allowance: Allowance
    proposals: Proposals
    keys: Keys | None
    # Secret, and bound to the run, the table and the policy.
    seed: bytes = b""


class Exit:
    """Fills in a reply's figures, as far as they may leave.

    `context` is a hash of the run's id and of its questions so far, alike at every site.
    """

    def __init__(self, run: str, policy: Policy) -> None:
        self.context = self._settled = derive(b"arguendo run", run)
        self.holdings: Holdings | None = None
        # Set as soon as a run with noise is opened.
        self.noisy = False
        # A run's criteria may turn it off, and nothing turns it on.
        self.own_figures = policy.own_figures
        self._policy, self._charges = policy, Charges()
        self._rho, self._rows = 0.0, residues.MAX_ROWS
        self._step, self._room = -1, MAX_MESSAGE_BYTES

    @property
    def protection(self) -> str:
        """The run's protection, in the ledger's words. Empty until the run has begun."""
        if self.holdings is None:
            return ""
        masks = "masked" if self.holdings.keys else "unmasked"
        return f"{masks}, {'noise' if self.noisy else 'exact'}"

    def hear(self, step: int, question: Message, data: bytes, common: bool) -> None:
        """Add a question to the context.

        One that need not be `common` to the sites counts only if its answer is masked.
        """
        self.context = derive(self._settled, str(step), type(question).__name__, data)
        self._rho = getattr(question, "rho", 0)
        if step != self._step:
            self._step, self._room = step, MAX_MESSAGE_BYTES
        if common:
            self._settled = self.context
        if self.noisy:
            noise.check_question(question, self._rho)

    def partner(self, request: Partners, rows: int) -> Partnered:
        """Agree the masks' keys. `rows` are the site's own, training and held out."""
        if not (self.holdings and self.holdings.keys):
            raise ProtocolError("keys were sent for a run with no masks")
        self.holdings.keys.agree(request.offers)
        # Checked now, against what the coordinator knows. Later, a refusal of a sum that did not
        # fit would tell of that sum.
        if request.rows < (rows if self._gives_own_figures else residues.MAX_ROWS):
            raise ProtocolError("the masks would be too narrow for the study's sums")
        self._rows = min(request.rows, residues.MAX_ROWS)
        with interruptible(False):  # it reads the ledger
            return Partnered(float(self.holdings.keys.noise_share()))

    def narrow(self, allowance: Allowance, proposals: Proposals) -> None:
        """From now on the figures are about a fold's training rows."""
        assert self.holdings is not None
        self.holdings = replace(self.holdings, allowance=allowance, proposals=proposals)

    def clear(self, draft: Draft) -> Cleared:
        reply, held = draft.reply, self.holdings
        if held:
            reply = held.proposals.cleared(reply)
        if self.noisy:
            reply = noise.public_part(reply)
        statistics = {}
        for path, figure in draft.figures.items():
            if isinstance(figure, Statistic):
                statistics[path] = figure
            elif self._gives_own_figures and not self._small(figure.about).any():
                reply = _with(reply, path, figure.value)
        if self.noisy:
            self._make_room(statistics.values())
        if not statistics:
            return Cleared(reply)
        if not held or (held.keys and not held.keys.pairwise):
            raise ProtocolError("sums were asked for before the keys were agreed")
        if self.noisy:
            key = derive(held.seed, "noise", self._bound_context())
            honest = 1 / held.keys.noise_share() if held.keys else 1
            noisy = noise.noisy(statistics, self._rho, key, honest)
            # The ledger knows a replay by its bytes. If two questions could give the same ones,
            # a replay that was let through would show, at no cost, that their answers are near.
            told = {name: replace(v, questions=self.context) for name, v in noisy.items()}
            exposed, rho = 0, self._charges.cost(self._rho, draft.part)
        else:
            (told, exposed), rho = self._grouped(statistics, held), 0
        vectors = self._masked(statistics, told, held.keys)
        return Cleared(_with(reply, "vectors", vectors), exposed, rho)

    def _make_room(self, statistics: Iterable[Statistic]) -> None:
        """By the shapes alone: whether the bytes would fit depends on the sums, at no cost."""
        sizes = (_HEADING_BYTES + _ENTRY_BYTES * own.values.size for own in statistics)
        self._room -= _HEADING_BYTES + sum(sizes)
        if self._room < 0:
            raise ProtocolError("the coordinator asked for more than one message can hold")

    def _bound_context(self) -> bytes:
        self._settled = self.context
        return self.context

    @property
    def _gives_own_figures(self) -> bool:
        """Whether figures that are no statistics may leave: only a statistic can be given noise."""
        return self.own_figures and not self.noisy

    @property
    def min_group(self) -> int:
        """In rows. It is more than the policy's where a person may have several."""
        allowed = self.holdings.allowance.min_group if self.holdings else 0
        return max(self._policy.min_group, allowed)

    def _small(self, about: Iterable[ArrayLike]) -> Mask:
        small: Any = np.False_
        for sizes in about:
            small = small | is_small(sizes, self.min_group)
        return np.asarray(small)

    def _grouped(
        self, statistics: Mapping[str, Statistic], held: Holdings
    ) -> tuple[dict[str, Vector], Bits]:
        """The exact sums, and the rows that were charged for them.

        A masked total is whole. Of anything else, an entry about a small set of rows is 0, as it is
        for no rows at all, unless the site pays for it in rows.
        """
        told, exposed = {}, 0
        for name, statistic in statistics.items():
            values = statistic.values
            # A float that overflowed has become the least or the greatest of the whole numbers.
            if _largest(values) >= _MOST:
                raise InputError(_TOO_LARGE)
            if statistic.own and not statistic.about:
                raise ValueError("a site's own statistic must say which rows it is about")
            if statistic.payable is not None and held.allowance.allow_rows:
                values = values.copy()
                for index, rows in enumerate(statistic.payable):
                    if not is_small(rows.bit_count(), self.min_group):
                        continue
                    if held.allowance.covers(rows):
                        exposed |= rows
                    else:
                        values[index] = 0
            elif statistic.own or not held.keys:
                values = np.where(self._small(statistic.about), 0, values)
            told[name] = Vector(name, statistic.steps, values.ravel(), own=statistic.own)
        return told, exposed

    def _masked(
        self, statistics: Mapping[str, Statistic], told: Mapping[str, Vector], keys: Keys | None
    ) -> tuple[Vector, ...]:
        own = [vector for vector in told.values() if vector.own and self.own_figures]
        parts = [vector for vector in told.values() if not vector.own]
        if not (keys and parts):
            return *own, *parts
        widths = [self._bits(statistics[v.name], v, len(keys.pairwise) + 1) for v in parts]
        plain = [(vector.values, bits) for vector, bits in zip(parts, widths, strict=True)]
        blanks = (replace(vector, values=vector.values[:0]) for vector in parts)
        return *own, *map(
            residues.packed, masked(keys, self._bound_context(), plain), widths, blanks
        )

    def _bits(self, statistic: Statistic, vector: Vector, sites: int) -> int:
        """The width of the whole study's total. Each site's sums may be rounded by a step."""
        own = _largest(vector.values)
        if vector.variance and statistic.sensitivity is not None:
            own, spread = 0, math.sqrt(sites * vector.variance)
            most = statistic.sensitivity * self._rows + _DEVIATIONS * spread
        elif statistic.bound is None:
            own, most = own * sites, _MOST
        else:
            most = statistic.bound * self._rows + sites
        if own > most or most > _MOST:
            raise InputError(_TOO_LARGE)
        return residues.bits_for(most)


def _largest(values: Integers) -> int:
    """In size. Numpy's `abs` would leave the least whole number negative."""
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def _with(record: Any, path: str, value: object) -> Any:
    """The record with a value at a path of field names."""
    name, _, rest = path.partition(".")
    return replace(record, **{name: _with(getattr(record, name), rest, value) if rest else value})
