"""The one exit for figures: the group rule or the noise, and then the masks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arguendo_agent.disclosure import noise
from arguendo_agent.disclosure.allowance import Allowance
from arguendo_agent.disclosure.derivation import derive
from arguendo_agent.disclosure.keys import Keys
from arguendo_agent.disclosure.masks import masked
from arguendo_agent.disclosure.policy import Policy
from arguendo_agent.disclosure.proposals import Proposals
from arguendo_agent.disclosure.study_groups import Pooling, StudyGroups
from arguendo_core.bits import Bits, Mask
from arguendo_core.data.study import StudySchema
from arguendo_core.errors import InputError, ProtocolError
from arguendo_core.messages import Message
from arguendo_core.messages.statistics import (
    GroupSecret,
    Integers,
    Partnered,
    Partners,
    Protection,
    Vector,
)
from arguendo_core.statistics import residues
from arguendo_core.statistics.statistic import Draft, RowSets, Statistic, is_small

_DEVIATIONS = 16  # of noise that a masked total has room for


@dataclass(frozen=True)
class Cleared:
    """A message that may leave. `exposed` are the rows that were charged for its small figures."""

    message: Message
    exposed: Bits = 0
    rho: float = 0


@dataclass(frozen=True)
class Holdings:
    """What the exit knows of a run that has begun."""

    protection: Protection
    allowance: Allowance
    proposals: Proposals
    keys: Keys | None
    # Secret, and bound to the run, the table and the policy.
    seed: bytes = b""


class Exit:
    """`context` is a hash of the run's id and of its questions so far, alike at every site."""

    def __init__(self, run: str, policy: Policy) -> None:
        self.context = self._settled = derive(b"arguendo run", run)
        self.holdings: Holdings | None = None
        # Set as soon as a run with noise is opened.
        self.noisy_study: StudySchema | None = None
        self._policy = policy
        self._rho, self._honest = 0.0, 1
        self._rows, self._min_group = residues.MAX_ROWS, policy.min_group
        self._groups: StudyGroups | None = None

    @property
    def protection(self) -> str:
        """In the ledger's words. Empty until the run has begun."""
        if self.holdings is None:
            return ""
        chosen = self.holdings.protection
        guard = "study-wide groups" if chosen.study_groups else "own groups"
        return (
            f"{'masked' if chosen.masked else 'unmasked'}, {'noise' if self.noisy_study else guard}"
        )

    def hear(self, step: int, question: Message, data: bytes, common: bool) -> None:
        """A question that need not be `common` to the sites counts only if its answer is masked."""
        self.context = derive(self._settled, str(step), type(question).__name__, data)
        self._rho = getattr(question, "rho", 0)
        if common:
            self._settled = self.context
        if self.noisy_study:
            noise.check_question(question, self._rho)

    def partner(self, request: Partners | GroupSecret, rows: int) -> Partnered:
        """`rows` are the site's own, training and held out."""
        keys = self.holdings and self.holdings.keys
        if not (self.holdings and keys):
            raise ProtocolError("keys were sent for a run with no masks")
        study = self.holdings.protection.study_groups
        if isinstance(request, Partners):
            keys.agree(request.offers)
            # Checked now, against what the coordinator knows. Later, a refusal of a sum that did
            # not fit would tell of that sum.
            if request.rows < (rows if self._gives_own_figures else residues.MAX_ROWS):
                raise ProtocolError("the masks would be too narrow for the study's sums")
            self._rows = min(request.rows, residues.MAX_ROWS)
            colluders = max(offer.colluders for offer in request.offers)
            self._honest = max(len(request.offers) - colluders, 1)
            self._min_group = max(offer.min_group for offer in request.offers)
            return Partnered(keys.envelopes() if study and keys.leads else ())
        if self._groups or not (study and keys.pairwise):
            raise ProtocolError("a GroupSecret out of turn")
        secret = keys.common(request.envelopes)
        self._groups = StudyGroups(keys, secret, self._min_group, self._bound_context)
        return Partnered()

    def narrow(self, allowance: Allowance, proposals: Proposals) -> None:
        """From now on the figures are about a fold's training rows."""
        assert self.holdings is not None
        self.holdings = replace(self.holdings, allowance=allowance, proposals=proposals)
        if self._groups:
            self._groups.forget()

    def _bound_context(self) -> bytes:
        self._settled = self.context
        return self.context

    def clear(self, draft: Draft) -> Pooling[Cleared]:
        """Fill in the reply's figures, as far as they may leave."""
        reply = draft.reply
        if self.holdings:
            reply = yield from self.holdings.proposals.cleared(reply, self._groups, self._rows)
        if self.noisy_study:
            reply = noise.public_part(reply, self.noisy_study)
        statistics = {}
        for path, figure in draft.figures.items():
            if isinstance(figure, Statistic):
                statistics[path] = figure
            elif self._gives_own_figures and not self._small(figure.about).any():
                reply = _with(reply, path, figure.value)
        if not statistics:
            return Cleared(reply)

        held = self.holdings
        keys = held.keys if held else None
        if not held or (
            keys and not (self._groups if held.protection.study_groups else keys.pairwise)
        ):
            raise ProtocolError("sums were asked for before the keys were agreed")
        if self.noisy_study:
            key = derive(held.seed, "noise", self._bound_context())
            noisy = noise.noisy(statistics, self._rho, key, self._honest)
            # The ledger knows a replay by its bytes. If two questions could give the same ones,
            # a replay that was let through would show, at no cost, that their answers are near.
            told = {name: replace(v, questions=self.context) for name, v in noisy.items()}
            cleared = Cleared(reply, rho=self._rho)
        else:
            values, exposed = yield from self._grouped(statistics, held.allowance)
            told = {
                n: Vector(n, s.steps, values[n].ravel(), own=s.own) for n, s in statistics.items()
            }
            cleared = Cleared(reply, exposed)
        return replace(cleared, message=self._written(reply, statistics, told, keys))

    @property
    def _gives_own_figures(self) -> bool:
        """Only a statistic can be given noise."""
        return self._policy.own_figures and not self.noisy_study

    def _written(
        self,
        reply: Message,
        statistics: Mapping[str, Statistic],
        told: Mapping[str, Vector],
        keys: Keys | None,
    ) -> Any:
        vectors, hidden = [], {}
        for name, vector in told.items():
            statistic = statistics[name]
            if vector.own:
                vectors += [vector] * self._policy.own_figures
            elif self._is_locked(statistic) and self._groups:
                vectors.append(self._groups.locked(name, vector.values))
            elif keys:
                bits = self._bits(statistic, vector, len(keys.pairwise) + 1)
                hidden[replace(vector, values=vector.values[:0])] = vector.values, bits
            elif hasattr(reply, name) and not vector.variance:  # as the first release reads it
                reply = _with(reply, name, vector.values)
            else:
                vectors.append(vector)
        if keys and hidden:
            shares = masked(keys, self._bound_context(), list(hidden.values()))
            vectors += map(residues.packed, shares, (bits for _, bits in hidden.values()), hidden)
        return _with(reply, "vectors", tuple(vectors))

    def _small(self, about: tuple[RowSets, ...]) -> Mask:
        return _any([is_small(sets.sizes, self._policy.min_group) for sets in about])

    def _is_locked(self, statistic: Statistic) -> bool:
        study = self._groups is not None and self._min_group > 1
        return study and statistic.by_outcome and not statistic.own

    def _grouped(
        self, statistics: Mapping[str, Statistic], allowance: Allowance
    ) -> Pooling[tuple[dict[str, Integers], Bits]]:
        """An entry that is withheld is a zero, as it is for no rows at all."""
        told, pooled, exposed = {}, {}, 0
        for name, statistic in statistics.items():
            if not statistic.about:
                raise ValueError("a statistic must say which rows it is about")
            if self._is_locked(statistic):
                told[name] = statistic.values
            elif self._groups and not statistic.own:
                pooled[name] = statistic
            elif statistic.payable is None or not allowance.allow_rows:
                told[name] = np.where(self._small(statistic.about), 0, statistic.values)
            else:
                told[name] = statistic.values.copy()
                for index, rows in enumerate(statistic.payable):
                    if is_small(rows.bit_count(), self._policy.min_group):
                        paid = allowance.covers(rows)
                        told[name][index] *= paid
                        exposed |= rows * paid
        if self._groups and pooled:
            about = [sets for statistic in pooled.values() for sets in statistic.about]
            small = iter((yield from self._groups.small(about)))
            for name, statistic in pooled.items():
                withheld = _any([next(small) for _ in statistic.about])
                told[name] = np.where(withheld, 0, statistic.values)
        return told, exposed

    def _bits(self, statistic: Statistic, vector: Vector, sites: int) -> int:
        """Enough for the total of the whole study. Each site's sums may be rounded by a step."""
        if vector.variance and statistic.sensitivity is not None:
            own, spread = 0, math.sqrt(sites * vector.variance)
            most = statistic.sensitivity * self._rows + _DEVIATIONS * spread
        else:
            most = 2**63 - 1 if statistic.bound is None else statistic.bound * self._rows + sites
            own = int(np.abs(vector.values).max(initial=0)) * (
                sites if statistic.bound is None else 1
            )
        if own > most or most >= 2**63:
            raise InputError("a sum is too large to be masked. Use smaller units, or fewer rows")
        return residues.bits_for(most)


def _any(masks: list[Mask]) -> Mask:
    found: Any = np.False_
    for mask in masks:
        found = found | mask
    return np.asarray(found)


def _with(record: Any, path: str, value: object) -> Any:
    name, _, rest = path.partition(".")
    if rest:
        value = _with(getattr(record, name), rest, value)
    elif isinstance(value, np.ndarray) and isinstance(getattr(record, name), tuple):
        value = tuple(value.tolist())
    return replace(record, **{name: value})
